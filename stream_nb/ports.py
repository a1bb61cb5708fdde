"""What connectors and front ends must offer one another."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from stream_nb.changes import Change
from stream_nb.errors import BadRecord
from stream_nb.events import Event
from stream_nb.results import Rejected, Result

if TYPE_CHECKING:
    from stream_nb.engine.predictions import Answered
    from stream_nb.router import Router


class Batch(NamedTuple):
    """Records in their order, and where the source stands once they are applied."""

    records: Sequence[Event | Rejected]
    positions: Mapping[str, bytes | None] = {}
    """Saved in the same commit as the records' effects. None removes a key."""
    has_more: bool = False
    """The next batch, or the end, comes without waiting. So the two may share a commit."""
    is_replay: bool = False
    """The source has given these records before, so their predictions are marked as repeats."""
    outbox: Mapping[str, bytes | None] = {}
    """Rows that are committed with the records' effects."""


Source = Iterable[Batch]
Sink = Callable[[Sequence["Answered"]], None]
Observer = Callable[[Sequence[Result], float], None]
"""Hears of results, and of the seconds from reading their records to being done with them."""
Stager = Callable[[Sequence[Result]], Mapping[str, bytes | None]]
"""Makes outbox rows of a batch's results. They are committed with its effects, or never."""


class Outbox(Protocol):
    """Durable work for other systems, as values by key. Any thread may call it.

    Rows are held in memory too, and a delete does not erase them: keep them few and free of text.
    """

    def rows(self, prefix: str = "") -> dict[str, bytes]:
        """The committed rows whose keys start so, oldest first."""

    def get(self, key: str) -> bytes | None:
        """A row, even one that a stager made and that is not yet committed."""

    def write(self, rows: Mapping[str, bytes | None]) -> None:
        """Return once the rows are durable. None removes a key."""

    def wait(self, prefix: str, timeout: float) -> bool:
        """Wait until a row with this prefix has been committed since the last `rows(prefix)`."""


class Health(NamedTuple):
    role: str
    """`standalone`, `router`, `learner`, `router+learner` or `standby`."""
    ready: bool
    lag: Mapping[str, int] = {}
    """Records not yet read, for each topic."""
    fault: str | None = None
    """What keeps it from being ready, if that is more than a start."""
    restarts: Mapping[str, int] = {}
    """How often each of a worker's loops has started over."""
    has_learner: bool = True
    has_model: bool = True
    """False while it is being loaded."""


class Service(Protocol):
    """A running router as the HTTP front end sees it. Any thread may call it."""

    @property
    def router(self) -> Router:
        """For predicting and looking; never for writing."""

    @property
    def outbox(self) -> Outbox: ...

    def submit(
        self, records: Sequence[Mapping[str, Any] | BadRecord], first: int = 1
    ) -> list[Result]:
        """Take tickets, labels and deletes, and return only once they are durable.

        Returns the results that are known by then: on Kafka, only rejections. Records are
        numbered from `first`, and an error among them is rejected in its place.
        """

    def accept(
        self, events: Sequence[Event], rows: Mapping[str, bytes | None] = {}
    ) -> list[Result]:
        """As `submit`, for decoded events. The outbox rows are committed together with them."""

    def change(self, change: Change) -> None:
        """Return once the change is durable, or raise SettingsError and change nothing."""

    def health(self) -> Health: ...
