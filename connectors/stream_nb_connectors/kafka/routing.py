"""A router: one poll of the tickets topic is one transaction of results and offsets."""

import logging
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from stream_nb.engine.predictions import Answered
from stream_nb.events import Event, Mode
from stream_nb.results import Rejected
from stream_nb.settings import Settings
from stream_nb_connectors.kafka.clients import (
    Commits,
    Committed,
    Interrupted,
    Message,
    Offsets,
    Outgoing,
    Partition,
)
from stream_nb_connectors.kafka.inputs import Inputs
from stream_nb_connectors.kafka.loops import Headway, Loop
from stream_nb_connectors.kafka.outputs import Outputs, findings
from stream_nb_connectors.kafka.pacing import Pace
from stream_nb_connectors.kafka.positions import (
    Note,
    distance,
    group_notes,
    group_positions,
    lost,
    resume,
)
from stream_nb_connectors.kafka.replica import Replica
from stream_nb_connectors.kafka.session import Session
from stream_nb_connectors.kafka.vectors import events_by_offset, vector_records

log = logging.getLogger(__name__)

Observe = Callable[[Sequence[Answered], float], None]


class Routing:
    def __init__(
        self, settings: Settings, session: Session, loop: Loop, replica: Replica, observe: Observe
    ) -> None:
        self._settings, self._session, self._loop = settings, session, loop
        self._replica, self._observe = replica, observe
        self._inputs, self._outputs = Inputs(settings, loop), Outputs(settings, session.topics)
        self._pace = Pace(session, replica, loop)
        self._headway = Headway(session.admin, loop)
        self._committed: Offsets = {}
        self._notes: dict[Partition, str] = {}

    def run(self, worker_id: str, skippable: int) -> None:
        """Route while the model is fit. The first `skippable` partitions may skip a backlog."""
        session, topics = self._session, self._session.topics
        # First, since this aborts the transaction that a killed run of this worker left open.
        timeout = self._settings.session_timeout.total_seconds()
        self._producer = session.producer(topics.own(f"router-{worker_id}"), timeout)
        group = session.routed()
        if not group and not self._replica.learned.routed.topics:
            self._pace.learn_first()
        self._skipped = self._may_skip(group, skippable)
        self._consumer = consumer = session.consumer(topics.router_group)
        consumer.subscribe(topics.tickets)
        dealt = None
        while self._loop.going() and self._replica.ready.is_set():
            if self._replica.encodes != session.has_vectors:
                return  # The next session has the topics that it needs.
            polled = consumer.poll(self._pace.limit, 0.25)
            is_busy = self._pace.is_busy(sum(map(len, polled.values())))
            read_at = time.monotonic()
            # Taken at once, and used before the next poll: brokers refuse it once it is outdated.
            membership = consumer.membership()
            if (news := consumer.reassigned()) is not None:
                dealt = news
            session.check()
            self._loop.expect(membership is not None, "it is not in its consumer group")
            if membership is None:
                if news == []:
                    # If that was for a broker's absence, the producer may be unfit too.
                    raise Interrupted("its consumer group took its partitions away")
                continue
            # What was polled around a rebalance is dropped; whoever is dealt it reads it again.
            if dealt is not None:
                self._take_over(dealt, membership)
                self._loop.working, dealt = True, None
            elif self._committed:
                self._route(polled, membership, read_at)
            if self._headway.is_due():
                # With no partition, it watches the others': it may have missed a rebalance.
                watched = self._committed or group_positions(session.routed(), session.layout)
                self._headway.note(watched, busy=is_busy)

    def _may_skip(self, group: Commits, skippable: int) -> int:
        """Only a deployment's first start skips. Deleting a topic deletes its group offsets."""
        name, learned = self._session.topics.tickets, self._replica.learned
        topic_id = self._session.layout[name].id
        if notes := group_notes(group).values():
            return min(skippable, *(n.skipped if n.topic_id == topic_id else 0 for n in notes))
        was_recreated = learned.topics.get(name, (topic_id,))[0] != topic_id
        return 0 if was_recreated or name in learned.routed.topics else skippable

    def _take_over(self, dealt: list[Partition], membership: Any) -> None:
        session, self._committed = self._session, {}
        if not dealt:
            log.info("other routers have every partition of %s", session.topics.tickets)
            return
        group = self._consumer.committed(dealt)
        self._committed = group_positions(group, session.layout)
        ends = session.admin.offsets(dealt, "stable")
        skipped = {p: ends[p] for p in dealt if p[1] < self._skipped}
        remembered = self._replica.learned.routed.offsets(session.layout)
        offsets, gaps = resume(session.admin, dealt, skipped | remembered | self._committed)
        topic_id = session.layout[session.topics.tickets].id
        missed = {p: range(first) for p, first in session.admin.offsets(dealt, "first").items()}
        missed |= {p: n.gap for p, n in group_notes(group).items() if n.topic_id == topic_id} | gaps
        self._notes = {p: str(Note(topic_id, self._skipped, missed[p])) for p in dealt}
        self._consumer.seek(offsets)
        if offsets != self._committed:
            reports = [lost(partition, gap) for partition, gap in gaps.items()]
            self._commit(findings(session.topics, reports), offsets, membership)
            self._observe(reports, 0)
        log.info(
            "routing %d of the partitions of %s, with a backlog of %d records",
            *(len(dealt), session.topics.tickets, distance(offsets, ends)),
        )

    def _route(
        self, polled: Mapping[Partition, Sequence[Message]], membership: Any, read_at: float
    ) -> None:
        positions = self._consumer.positions()
        if positions == self._committed:
            return
        answered: list[Message] = []
        records: list[Event | Rejected] = []
        vectors: list[Outgoing] = []
        labelled, engine = False, self._replica.runner.router.engine
        for partition, messages in polled.items():
            decoded = self._inputs.decode(partition, messages, Mode.PREDICT)
            for message, record in zip(messages, decoded, strict=True):
                if isinstance(record, Event):
                    labelled = labelled or record.label is not None
                    if record.content is None or record.mode is not Mode.PREDICT:
                        continue  # It is the learner's alone.
                if record is not None:
                    records.append(record)
                    answered.append(message)
            if self._session.has_vectors:
                placed = events_by_offset(messages, decoded)
                engine.attach_vectors(event for _, event in placed)
                vectors += vector_records(self._session, partition[1], placed)
        with engine.lock:  # No queue is renamed in between.
            results = engine.answer(records, spot_checks=True)
            self._outputs.follow_queues(engine.views.queue_named)
        written = self._outputs.routed(results, answered) | {self._session.topics.vectors: vectors}
        self._commit(written, positions, membership)
        self._observe(results, time.monotonic() - read_at)
        self._pace.routed(sum(map(len, polled.values())), positions, labelled=labelled)

    def _commit(
        self, records: Mapping[str, Sequence[Outgoing]], positions: Offsets, membership: Any
    ) -> None:
        moved = {
            partition: Committed(offset, self._notes[partition])
            for partition, offset in positions.items()
            if offset != self._committed.get(partition)
        }
        self._session.transact(self._producer, records, moved, membership)
        self._committed = positions
