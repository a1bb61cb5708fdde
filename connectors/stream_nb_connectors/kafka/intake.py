"""What the learner reads next.

Labels, tickets and predictions each have a consumer, and an equal share of a batch. So no backlog
starves another, and a ticket is read at about the same time as its prediction.
A ticket is held back until a router has committed it, so that it is predicted, then learned.
"""

import logging
import time
from bisect import bisect_left
from collections.abc import Sequence
from itertools import chain
from operator import attrgetter
from typing import Final

from stream_nb.results import Rejected
from stream_nb_connectors.kafka.clients import Commits, Consumer, Message, Partition
from stream_nb_connectors.kafka.loops import Headway, Loop
from stream_nb_connectors.kafka.positions import (
    Bookmark,
    Checkpoint,
    Note,
    distance,
    group_notes,
    group_positions,
    has_reached,
    lost,
    resume,
)
from stream_nb_connectors.kafka.session import Session
from stream_nb_connectors.kafka.vectors import ENCODED_AT_ONCE

log = logging.getLogger(__name__)

BATCH: Final = 2000
_MEASURE_EVERY: Final = 2.0
_FETCHED_WITHIN: Final = 0.5
# Heavy traffic that lasts longer is no burst, and must not keep every wait from ending.
_LONGEST_BURST: Final = 60.0
# A learner that no router has joined by then stops waiting for one.
_ROUTERS_START_WITHIN: Final = 10.0


class Intake:
    def __init__(
        self, session: Session, loop: Loop, saved: Checkpoint, *, has_router: bool
    ) -> None:
        self._session, topics = session, session.topics
        shares = (topics.labels, topics.commands), (topics.tickets,), (topics.predictions,)
        partitions = session.partitions(*chain(*shares))
        self.routed = saved.routed
        """The routers' offsets, as they were last seen."""
        notes, tickets_id = group_notes(self._look_at_routers()), session.layout[topics.tickets].id
        notes = {p: note for p, note in notes.items() if note.topic_id == tickets_id}
        # What is new in a known topic is wanted whole. A first learner wants all that was routed.
        wanted = {partition: 0 for partition in partitions if partition[0] in saved.topics}
        if not saved.topics:
            wanted = {partition: note.gap.stop for partition, note in notes.items()}
        wanted |= saved.offsets(session.layout)
        self.positions, gaps = resume(session.admin, partitions, wanted)
        self.gaps = self._reports(gaps, notes)
        self._headway = Headway(session.admin, loop)
        self._consumers = self._labels, self._tickets, self._predictions = [
            session.consumer() for _ in shares
        ]
        for consumer, names in zip(self._consumers, shares, strict=True):
            consumer.seek({p: self.positions[p] for p in session.partitions(*names)})
        self._held: dict[Partition, list[Message]] = {}
        self._paused: set[Partition] = set()
        self._alone_from = float("inf") if has_router else time.monotonic() + _ROUTERS_START_WITHIN
        self._calm_at = time.monotonic()
        self.busy = self.behind = True
        """Whether more is ready to be read; whether what was taken may have unread partners."""
        self._measure()
        log.info("learning, with a backlog of %d records", distance(self.positions, self._ends))

    def take(self) -> dict[Partition, Sequence[Message]]:
        """Return the next messages, and move `positions` past them."""
        if time.monotonic() - self._measured_at > _MEASURE_EVERY:
            self._measure()
        was_caught_up = has_reached(self.positions, self._ends)
        labels = ENCODED_AT_ONCE if self._session.has_vectors else BATCH
        taken: dict[Partition, Sequence[Message]] = {**self._poll(self._labels, labels)}
        for partition, messages in self._poll(self._tickets, BATCH).items():
            self._held.setdefault(partition, []).extend(messages)
        taken |= self._release() | self._poll(self._predictions, BATCH)
        waiting = {partition: held[0].offset for partition, held in self._held.items()}
        read = {p: at for consumer in self._consumers for p, at in consumer.positions().items()}
        self.positions = read | waiting
        self.busy = sum(map(len, taken.values())) >= BATCH // 4
        self._headway.note(
            {p: at for p, at in read.items() if p not in self._paused}, busy=self.busy
        )
        if not (self.busy or self._held):
            self._calm_at = time.monotonic()
        in_burst = (self.busy or self._held) and time.monotonic() - self._calm_at < _LONGEST_BURST
        self.behind = bool(in_burst) or not was_caught_up
        return taken

    def _poll(self, consumer: Consumer, limit: int) -> dict[Partition, list[Message]]:
        """Where a backlog is known, wait for its next fetch, or the shares would drift apart."""
        found: dict[Partition, list[Message]] = {}
        while limit:
            positions = consumer.positions().items()
            is_due = any(at < self._ends[p] for p, at in positions if p not in self._paused)
            polled = consumer.poll(limit, _FETCHED_WITHIN if is_due else 0)
            for partition, messages in polled.items():
                found.setdefault(partition, []).extend(messages)
                limit -= len(messages)
            if not (polled and is_due):
                break
        return found

    def _release(self) -> dict[Partition, Sequence[Message]]:
        if not self._held:
            return {}
        routed = self.routed.offsets(self._session.layout)
        if any(held[-1].offset >= routed.get(p, 0) for p, held in self._held.items()):
            self._look_at_routers()
            routed = self.routed.offsets(self._session.layout)
        is_alone = not self.routed.topics and time.monotonic() > self._alone_from
        unrouted = float("inf") if is_alone else 0
        released: dict[Partition, Sequence[Message]] = {}
        for partition, held in list(self._held.items()):
            count = bisect_left(held, routed.get(partition, unrouted), key=attrgetter("offset"))
            if count:
                released[partition] = held[:count]
                del held[:count]
            if not held:
                del self._held[partition]
            is_full = len(held) > 2 * BATCH
            if is_full != (partition in self._paused):
                self._tickets.pause(partition, is_full)
                self._paused ^= {partition}
        return released

    def _look_at_routers(self) -> Commits:
        group, layout = self._session.routed(), self._session.layout
        if routed := group_positions(group, layout):
            self.routed = Bookmark.at(self.routed.offsets(layout) | routed, layout)
        return group

    def _reports(
        self, gaps: dict[Partition, range], notes: dict[Partition, Note]
    ) -> list[Rejected]:
        """Tickets that the routers missed too are theirs to report."""
        topics = self._session.topics
        routed, reports = self.routed.offsets(self._session.layout), []
        for partition, gap in gaps.items():
            if partition[0] == topics.labels:
                reports.append(lost(partition, gap))
            elif partition[0] == topics.tickets:
                theirs = notes[partition].gap if partition in notes else range(0)
                will_report = routed.get(partition, gap.stop) <= gap.start
                if not (will_report or (gap[0] in theirs and gap[-1] in theirs)):
                    reports.append(lost(partition, gap, "the learner read them"))
        return reports

    def _measure(self) -> None:
        self._look_at_routers()
        self._measured_at = time.monotonic()
        self._ends = self._session.admin.offsets(list(self.positions), "stable")
