"""What is remembered of a helpdesk, as rows of the outbox: durable, and shared by all workers.

No row holds a secret or ticket text.
"""

import functools
import heapq
from typing import Any, Final

import msgspec

from stream_nb.ports import Outbox
from stream_nb_connectors.helpdesks.api import Address, Names, Position
from stream_nb_connectors.helpdesks.vendor import Vendor
from stream_nb_connectors.outbox.line import Rows

_TICKETS: Final = 50_000
_WEBHOOKS: Final = 10_000


class Sighting(msgspec.Struct, array_like=True):
    time: float
    address: Address
    is_routed: bool = False
    arrived_in: list[str] | None = None
    """The queues that it was created with, as the API spells them; None if nobody saw."""


class Reread(msgspec.Struct, array_like=True):
    """A webhook said that this ticket has changed, but not reliably how."""

    time: float
    address: Address
    actor: str | None


class Shelf[Value]:
    """Rows of one type, by key."""

    def __init__(self, outbox: Outbox, name: str, kind: type[Value]) -> None:
        self._outbox, self.prefix = outbox, f"helpdesk/{name}/"
        self._decode = msgspec.json.Decoder(kind).decode

    def get(self, key: str = "") -> Value | None:
        row = self._outbox.get(self.prefix + key)
        return None if row is None else self._decode(row)

    def all(self) -> dict[str, Value]:
        rows = self._outbox.rows(self.prefix)
        return {key.removeprefix(self.prefix): self._decode(row) for key, row in rows.items()}

    def rows(self, key: str, value: Value | None) -> Rows:
        return {self.prefix + key: None if value is None else msgspec.json.encode(value)}

    def set(self, key: str, value: Value | None) -> None:
        if value != self.get(key):
            self._outbox.write(self.rows(key, value))


class Memory:
    def __init__(self, outbox: Outbox, vendor: Vendor) -> None:
        self._outbox, self._vendor = outbox, vendor
        self.account = Shelf(outbox, "account", list[str])
        self.times = Shelf(outbox, "time", float)
        self.positions = Shelf(outbox, "position", Position)
        """Of polling, by project."""
        self.sightings = Shelf(outbox, "ticket", Sighting)
        self.rereads = Shelf(outbox, "reread", Reread)
        self.webhooks = Shelf(outbox, "webhook", float)
        """When each came, by the digest of its body."""
        self._names = Shelf(outbox, "queues", Names)

    def scope(self, project: str) -> str:
        """The project if it has queues of its own, and otherwise nothing."""
        return project if "{project}" in self._vendor.queues[0].path else ""

    def names(self, project: str) -> Names:
        return _decode_names(self._outbox.get(self._names.prefix + self.scope(project)) or b"{}")

    def set_names(self, project: str, names: Names) -> None:
        self._names.set(self.scope(project), names)

    def named(self, project: str, queue: str) -> str:
        """The name of a queue that is spelled as the API does."""
        return self.names(project).get(queue, queue) if self._vendor.queue_key else queue

    def prune(self) -> None:
        sighted = {key: sighting.time for key, sighting in self.sightings.all().items()}
        rows = _oldest(self.sightings, sighted, _TICKETS)
        if rows := rows | _oldest(self.webhooks, self.webhooks.all(), _WEBHOOKS):
            self._outbox.write(rows)


def _oldest(shelf: Shelf[Any], times: dict[str, float], kept: int) -> Rows:
    keys = heapq.nsmallest(len(times) - kept, times, key=times.__getitem__)
    return dict.fromkeys(shelf.prefix + key for key in keys)


@functools.lru_cache(maxsize=64)
def _decode_names(row: bytes) -> Names:
    return msgspec.json.decode(row, type=Names)
