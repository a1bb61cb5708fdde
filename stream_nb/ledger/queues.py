"""Queues' names and numbers. A queue keeps its number for good, and its old names lead to it."""

import msgspec

from stream_nb.changes import QueueChange
from stream_nb.errors import BadRecord, SettingsError
from stream_nb.spelling import queue_key, queue_name


class Queues(msgspec.Struct, array_like=True):
    names: list[str] = []
    """Each queue's present name. Replaced, never changed in place: predictions hold on to it."""
    numbers: dict[str, int] = {}
    """The key of every name, past or present, to the queue that its labels go to."""
    retired: set[int] = set()
    merged: dict[int, int] = {}

    def find(self, name: str) -> int | None:
        return self.numbers.get(queue_key(name))

    def are_one(self, name: str, other: str) -> bool:
        """Whether two names are of one queue, be that one that does not exist yet."""
        queue = self.find(name)
        return queue_key(name) == queue_key(other) if queue is None else queue == self.find(other)

    def number_of(self, name: str) -> int:
        """The queue that a label goes to, which is made if it is new."""
        if (queue := self.numbers.get(queue_key(name))) is None:
            queue = self.numbers[queue_key(name)] = len(self.names)
            self.names = [*self.names, name]
        return queue

    def successor(self, queue: int) -> int:
        return self.merged.get(queue, queue)

    def name_of(self, queue: int) -> str | None:
        """The present name of a queue, or of the one that it was merged into."""
        queue = self.successor(queue)
        return self.names[queue] if 0 <= queue < len(self.names) else None

    def is_open(self) -> list[bool]:
        closed = self.retired | self.merged.keys()
        return [queue not in closed for queue in range(len(self.names))]

    def refusal(self, name: str, limit: int) -> str | None:
        """Why a label cannot be learned, if it cannot."""
        if (queue := self.numbers.get(queue_key(name))) is not None:
            return "`label` names a retired queue" if queue in self.retired else None
        if len(self.names) >= limit:
            return (
                "`label` would make more queues than `max_queues` allows; check that the labels "
                "are queues, or raise it"
            )
        return None

    def check_all(self, names: set[str], limit: int) -> None:
        """Raise unless all of these labels can be learned."""
        others = max(0, len(set(map(queue_key, names)) - self.numbers.keys()) - 1)
        for name in names:
            if refusal := self.refusal(name, limit - others):
                raise BadRecord(refusal)

    def existing(self, name: str) -> int:
        if (queue := self.find(queue_name(name))) is None:
            raise SettingsError(f"there is no queue {name!r}; `stream-nb queues` lists them")
        return queue

    def change(self, change: QueueChange) -> None:
        """Apply a change whole, or raise. Applying it again changes nothing."""
        queue, into = self.existing(change.queue), queue_name(change.into)
        if change.action == "retire":
            self.retired.add(queue)
        elif not into:
            raise SettingsError(f"{change.action} needs a second queue name")
        elif change.action == "merge":
            self._merge(queue, self.existing(into))
        elif self.numbers.setdefault(queue_key(into), queue) != queue:
            raise SettingsError(f"{into!r} already names another queue; merge the two instead")
        elif change.action == "rename":
            self.names = [*self.names[:queue], into, *self.names[queue + 1 :]]

    def _merge(self, queue: int, into: int) -> None:
        if into in self.retired:
            raise SettingsError(f"cannot merge into {self.names[into]!r}, which is retired")
        if queue != into:
            self.retired.discard(queue)
            self.merged = {old: into if new == queue else new for old, new in self.merged.items()}
            self.merged[queue] = into
            self.numbers = {name: self.successor(old) for name, old in self.numbers.items()}
