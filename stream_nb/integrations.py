"""What a helpdesk and notifications offer to the process that hosts them, and to its pages."""

from collections.abc import Callable, Mapping, Sequence
from typing import Literal, Protocol, TypedDict

from stream_nb.errors import StreamNBError
from stream_nb.results import Result

DeliveryState = Literal["waiting", "sent", "failed", "skipped", "shadow"]
"""`skipped` was rightly not sent. `shadow` would have waited, had write-back been on."""


class Delivery(TypedDict):
    """One write to the helpdesk, or one message. It holds no ticket text."""

    key: str
    action: Literal["move", "note", "alert", "digest"]
    ticket_id: str | None
    queue: str | None
    state: DeliveryState
    reason: str | None
    attempts: int
    time: str


class ChannelStatus(TypedDict):
    name: str
    """`helpdesk` or `notifications`."""
    shadow: bool
    paused: bool
    counts: dict[DeliveryState, int]
    """Of the deliveries that are listed. Old ones are dropped, so a count can fall."""
    problem: str | None
    """Why nothing is being sent or fetched just now."""


class Channel(Protocol):
    """One line of the outbox, as people watch and steer it. Any worker and thread may call it."""

    @property
    def name(self) -> str: ...

    def status(self) -> ChannelStatus: ...

    def deliveries(self, state: DeliveryState | None = None, limit: int = 100) -> list[Delivery]:
        """Newest first."""

    def pause(self, paused: bool) -> None: ...

    def retry(self, key: str | None = None) -> int:
        """Put a failed delivery, or all of them, back in line. Returns how many."""


class NotAuthentic(StreamNBError):
    """A webhook does not prove that the helpdesk sent it."""


class Helpdesk(Protocol):
    """Any worker and thread may call it. No call waits for the helpdesk's API."""

    def receive(self, headers: Mapping[str, str], body: bytes) -> list[Result]:
        """Take a webhook, and return once it is durable. Raises NotAuthentic or BadRecord."""

    def link(self, ticket_id: str) -> str | None:
        """The ticket's page in the helpdesk, if it is known."""

    def move(self, ticket_id: str, queue: str) -> None:
        """Have a ticket moved to the queue that a person picked on the dashboard."""


class Integrations(Protocol):
    @property
    def helpdesk(self) -> Helpdesk | None: ...

    @property
    def channels(self) -> Sequence[Channel]: ...

    def take(self, results: Sequence[Result]) -> Mapping[str, bytes | None]:
        """The outbox rows that predictions and alerts give rise to, for the host to commit."""

    def deliver(self, going: Callable[[], bool]) -> None:
        """Send and poll until `going` is false. One process of a deployment runs this."""
