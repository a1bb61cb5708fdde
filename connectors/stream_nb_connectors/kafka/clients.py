"""The little that stream-nb asks of a Kafka client library.

No call blocks for ever. One that fails raises `Interrupted`, after which the object is only
closed, or `ServiceError` if trying again cannot help.
"""

import threading
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import Future
from typing import Any, Final, Literal, NamedTuple, Protocol

from stream_nb.errors import ServiceError

TIMEOUT: Final = 15.0
"""Seconds that a call may take."""
FETCH_BYTES: Final = 1 << 16
"""From each partition in turn. It is small, so that they are read in step behind a backlog."""
READ_AHEAD_BYTES: Final = 1 << 24
"""It keeps memory flat behind a backlog."""
UNREADABLE_HEADERS: Final = (("stream-nb-format", b"unreadable headers"),)
"""What a message has in place of its headers, if one's name is not UTF-8."""

Partition = tuple[str, int]
Offsets = dict[Partition, int]
Headers = list[tuple[str, bytes]]
Outgoing = tuple[bytes | None, bytes | None, Headers | None]
"""Key, value and headers."""
Edge = Literal["first", "stable", "last"]
"""Of a partition: its start, the start of its oldest open transaction, and its end."""


class Interrupted(ServiceError):
    """Work broke off, and may succeed on new connections."""


class TooLarge(Interrupted):
    """A topic refused a batch, so nothing was committed. The next producer makes smaller ones."""


class Message(Protocol):
    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None
    headers: Sequence[tuple[str, bytes | None]]


class Committed(NamedTuple):
    offset: int
    note: str


Commits = dict[Partition, Committed]


class Topic(NamedTuple):
    id: str
    """Differs between a topic and one that was made again under its name."""
    partitions: int


class Admin(Protocol):
    def brokers(self) -> int: ...

    def describe(self, topics: Collection[str]) -> dict[str, Topic]:
        """Those of the topics that exist."""

    def configuration(self, topic: str) -> dict[str, str]: ...

    def create(self, topic: str, partitions: int, replicas: int, config: dict[str, str]) -> None:
        """It is no error if another worker was quicker."""

    def offsets(self, partitions: Collection[Partition], edge: Edge) -> Offsets: ...

    def group_offsets(self, group: str, partitions: Collection[Partition]) -> Commits:
        """What a group has committed so far, without waiting for its open transactions."""

    def close(self) -> None: ...


class Consumer(Protocol):
    """Reads committed records only, commits nothing, and never picks an offset itself."""

    def subscribe(self, topic: str) -> None: ...

    def reassigned(self) -> list[Partition] | None:
        """This member's partitions, if the group has dealt them since the last call."""

    def membership(self) -> Any | None:
        """What a transaction needs to commit offsets as this member.

        None from when it loses its partitions until `reassigned` has news.
        """

    def committed(self, partitions: Collection[Partition]) -> Commits:
        """The group's offsets, once no open transaction can change them."""

    def seek(self, offsets: Offsets) -> None:
        """Read these partitions, from these offsets."""

    def poll(self, limit: int, timeout: float) -> Mapping[Partition, Sequence[Message]]: ...

    def positions(self) -> Offsets:
        """The next offsets to read. Transaction markers move them too."""

    def pause(self, partition: Partition, paused: bool) -> None: ...

    def close(self) -> None: ...


class Producer(Protocol):
    """Transactional. Making one ends the work of every earlier one with its id."""

    def begin(self) -> None: ...

    def send(self, topic: str, records: Sequence[Outgoing], partitions: int) -> None:
        """Keys pick one of the topic's `partitions` as in Kafka's Java client."""

    def flush(self) -> dict[str, int]:
        """Fail unless every record was written; return the offset after each topic's last."""

    def send_offsets(self, offsets: Mapping[Partition, Committed], membership: Any) -> None: ...

    def commit(self) -> None: ...

    def close(self) -> None: ...


class Client(Protocol):
    def admin(self) -> Admin: ...

    def consumer(self, group: str | None = None, name: str | None = None) -> Consumer:
        """A group deals its partitions to members in the order of their names."""

    def producer(self, transactional_id: str, timeout: float) -> Producer: ...


def bounded[T](call: Callable[[], T], timeout: float) -> T:
    """Make a call that may never return, on a thread that can be left behind."""
    outcome: Future[T] = Future()

    def run() -> None:
        try:
            outcome.set_result(call())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    try:
        return outcome.result(timeout)
    except TimeoutError:
        raise Interrupted(f"Kafka gave no answer in {timeout:.0f} seconds") from None


def known(offsets: Offsets) -> Offsets:
    """While a partition has no leader, confluent-kafka gives a negative offset and no error.

    Taken at its word, that would make any reader seem caught up.
    """
    for (topic, index), offset in offsets.items():
        if offset < 0:
            raise Interrupted(f"{topic} partition {index} has no leader")
    return offsets
