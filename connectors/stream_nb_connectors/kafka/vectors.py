"""Tickets' vectors, from the routers that made them to the learner, so that none is made twice.

A vector gives away its ticket's meaning, so it travels in an internal topic with a short
retention. Nothing depends on its arrival: the learner encodes what came without one.
"""

import time
from collections import defaultdict, deque
from collections.abc import Sequence
from contextlib import suppress
from typing import Final

import msgspec

from stream_nb.events import Event
from stream_nb_connectors.kafka.clients import Message, Offsets, Outgoing
from stream_nb_connectors.kafka.inputs import Decoded
from stream_nb_connectors.kafka.positions import resume
from stream_nb_connectors.kafka.session import Session

ENCODED_AT_ONCE: Final = 500
"""Tickets in a step while an encoder is in use. More would look like a stall."""
_IN_A_RECORD: Final = 200
_MOST_HELD: Final = 100_000
_PATIENCE: Final = 1.0

Placed = Sequence[tuple[int, Event]]
"""Events of one partition of the tickets topic, each after its offset."""


class _Vectors(msgspec.Struct, array_like=True):
    topic_id: str
    partition: int
    by_offset: list[tuple[int, bytes]]


def events_by_offset(messages: Sequence[Message], decoded: Decoded) -> Placed:
    pairs = zip(messages, decoded, strict=True)
    return [(m.offset, one) for m, one in pairs if isinstance(one, Event)]


def vector_records(session: Session, partition: int, placed: Placed) -> list[Outgoing]:
    topic_id = session.layout[session.topics.tickets].id
    made = [(offset, event.vector) for offset, event in placed if event.vector]
    parts = (made[start : start + _IN_A_RECORD] for start in range(0, len(made), _IN_A_RECORD))
    return [(None, msgspec.msgpack.encode(_Vectors(topic_id, partition, p)), None) for p in parts]


class VectorReader:
    """Reads only as far as the tickets at hand need."""

    def __init__(self, session: Session, saved: Offsets) -> None:
        self._session, self._partition = session, (session.topics.vectors, 0)
        self._consumer = session.consumer()
        self._consumer.seek(resume(session.admin, [self._partition], saved)[0])
        self._held: defaultdict[int, deque[tuple[int, bytes]]] = defaultdict(deque)

    def positions(self) -> Offsets:
        return self._consumer.positions()

    def attach(self, partition: int, placed: Placed) -> None:
        """Give tickets that a router has committed the vectors that it committed with them."""
        if not (tickets := {at: event for at, event in placed if event.content is not None}):
            return
        held, last = self._held[partition], max(tickets)
        self._read_until(held, last)
        while held and held[0][0] <= last:
            offset, vector = held.popleft()
            if offset in tickets:
                tickets[offset].vector = vector

    def _read_until(self, held: deque[tuple[int, bytes]], offset: int) -> None:
        session, partition = self._session, self._partition
        topic_id, deadline = session.layout[session.topics.tickets].id, time.monotonic() + _PATIENCE
        end = session.admin.offsets([partition], "last")[partition]
        while not (held and held[-1][0] >= offset) and self.positions()[partition] < end:
            if time.monotonic() > deadline or sum(map(len, self._held.values())) > _MOST_HELD:
                return
            for message in self._consumer.poll(10, 0.05).get(partition, ()):
                with suppress(ValueError):
                    found = msgspec.msgpack.decode(message.value or b"", type=_Vectors)
                    if found.topic_id == topic_id:
                        self._held[found.partition] += found.by_offset
