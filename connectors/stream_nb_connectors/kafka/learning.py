"""The learner: joins tickets, labels and predictions, and commits what they change.

One transaction holds the changed examples, the alerts and rejections, the outbox's new rows, and
everything that a successor needs, the learner's own positions included.
"""

import time
from collections.abc import Mapping, Sequence
from typing import Final

import msgspec
import numpy as np

from stream_nb.errors import SettingsError
from stream_nb.events import Event, Mode
from stream_nb.ports import Observer, Stager
from stream_nb.results import Prediction, Rejected, Result
from stream_nb.settings import Settings
from stream_nb_connectors.kafka import commands, journal
from stream_nb_connectors.kafka.clients import Consumer, Message, Outgoing, Partition
from stream_nb_connectors.kafka.election import Election
from stream_nb_connectors.kafka.inputs import Decoded, Inputs
from stream_nb_connectors.kafka.intake import BATCH, Intake
from stream_nb_connectors.kafka.loops import Loop
from stream_nb_connectors.kafka.outbox import SharedOutbox, outbox_records
from stream_nb_connectors.kafka.outputs import emitted_in, findings, predictions_in
from stream_nb_connectors.kafka.positions import Bookmark, Checkpoint
from stream_nb_connectors.kafka.replica import Replica
from stream_nb_connectors.kafka.session import Session
from stream_nb_connectors.kafka.vectors import ENCODED_AT_ONCE, VectorReader, events_by_offset

# It can be generous: a successor aborts an open transaction at once.
_TRANSACTION_TIMEOUT: Final = 120.0
# Light traffic is gathered for this long, since a transaction costs the same however small.
_GATHER: Final = 0.1
# A backlog is learned for this long before a commit. A ticket, its prediction and its label that
# meet in one transaction are one record to write. Apart, they are up to four.
_LONGEST_STEP: Final = 1.0
# Producers set timestamps, and one in the wrong unit would be no date at all.
_LAST_TIMESTAMP: Final = 10**14

Taken = Mapping[Partition, Sequence[Message]]


class Learning:
    def __init__(
        self, settings: Settings, session: Session, loop: Loop, replica: Replica, observe: Observer
    ) -> None:
        self._settings, self._session, self._loop = settings, session, loop
        self._replica, self._observe = replica, observe
        self._inputs = Inputs(settings, loop)
        self._outbox: tuple[SharedOutbox, Stager] | None = None
        # Its writes show that it lives, and let brokers compact what was deleted.
        self._pulse = min(settings.session_timeout, settings.erase_within / 4).total_seconds()

    def fill(self, outbox: SharedOutbox, stage: Stager) -> None:
        """Turn each committed prediction and alert into outbox rows, exactly once."""
        self._outbox = outbox, stage

    def take_over(self, follower: Consumer) -> bool:
        """Fence every earlier learner, then read all that they committed. False if stopping."""
        session, loop = self._session, self._loop
        self._producer = session.producer(session.topics.own("learner"), _TRANSACTION_TIMEOUT)
        if not self._replica.catch_up(session, follower, loop):
            return False
        follower.seek({})
        return not self._outbox or self._outbox[0].catch_up(session, loop)

    def run(self, election: Election) -> None:
        session, replica = self._session, self._replica
        has_router = self._settings.role == "all"
        intake = Intake(session, self._loop, replica.learned, has_router=has_router)
        saved = replica.learned.offsets(session.layout)
        self._vectors = VectorReader(session, saved) if session.has_vectors else None
        committed, unsettled, written_at = intake.positions, True, 0.0
        while self._loop.going(0 if intake.busy or unsettled else _GATHER) and election.won():
            if replica.encodes and not self._vectors:
                return  # The next learner's session has the topic of vectors.
            taken = intake.take()
            session.check()
            has_news = intake.positions != committed or intake.routed != replica.learned.routed
            if has_news or unsettled or time.monotonic() - written_at > self._pulse:
                written_at = time.monotonic()
                unsettled, committed = self._step(taken, intake), intake.positions

    def _step(self, taken: Taken, intake: Intake) -> bool:
        """Learn and commit. Returns whether examples remain to be moved or encoded."""
        session, replica, read_at = self._session, self._replica, time.monotonic()
        topics, engine = session.topics, replica.runner.router.engine
        results: list[Result] = [*intake.gaps]
        answers, predictions, intake.gaps = list[Outgoing](), list[Prediction](), []
        try:
            while True:
                results += engine.process(self._events(taken), intake.behind, time.time())
                answers += self._obey(taken.get((topics.commands, 0), ()))
                unsettled = engine.settle(ENCODED_AT_ONCE if replica.encodes else BATCH) > 0
                for (topic, _), messages in taken.items():
                    if self._outbox and topic == topics.predictions:
                        predictions += predictions_in(messages)
                if answers or not intake.busy or time.monotonic() - read_at > _LONGEST_STEP:
                    break
                taken = intake.take()
            alerts = [result for result in results if result["type"] == "alert"]
            rows = self._outbox[1]([*predictions, *alerts]) if self._outbox else {}
            changes, checkpoint = replica.runner.take(), self._checkpoint(intake)
            written = journal.write(session, changes, checkpoint) | findings(topics, results)
            written |= {topics.commands: answers, topics.outbox: outbox_records(rows)}
            ends = session.transact(self._producer, written)
        except Exception:
            replica.roll_back()
            raise
        followed = {(name, 0): ends[name] for name in replica.names}
        replica.record(session, changes, followed, checkpoint)
        if self._outbox:
            self._outbox[0].written(rows, ends)
        self._observe(results, time.monotonic() - read_at)
        return unsettled

    def _checkpoint(self, intake: Intake) -> Checkpoint:
        positions = intake.positions | (self._vectors.positions() if self._vectors else {})
        return Checkpoint(
            Bookmark.at(positions, self._session.layout).topics,
            intake.routed,
            self._session.topics.in_use(outbox=self._outbox is not None),
            self._pulse,
        )

    def _events(self, taken: Taken) -> list[Event | Rejected]:
        """Partitions are interleaved by time, and each keeps its own order."""
        topics, times, records = self._session.topics, list[int](), list[Event | Rejected | None]()
        for partition, messages in taken.items():
            if partition[0] == topics.predictions:
                records += emitted_in(messages)
            elif partition[0] != topics.commands:
                records += self._dated(partition, messages)
            else:
                continue
            times += np.maximum.accumulate([message.timestamp for message in messages]).tolist()
        order = sorted(range(len(times)), key=times.__getitem__)
        return [record for at in order if (record := records[at]) is not None]

    def _dated(self, partition: Partition, messages: Sequence[Message]) -> Decoded:
        is_labels, index = partition[0] == self._session.topics.labels, partition[1]
        decoded = self._inputs.decode(partition, messages, Mode.LEARN if is_labels else Mode.WATCH)
        if self._vectors and not is_labels:
            self._vectors.attach(index, events_by_offset(messages, decoded))
        for message, event in zip(messages, decoded, strict=True):
            # When an export was sent says nothing of its rows.
            if isinstance(event, Event) and not event.from_export:
                sent = message.timestamp
                seconds = sent / 1000 if 0 <= sent < _LAST_TIMESTAMP else None
                if event.created_at is None:
                    event.created_at, event.dated_on_arrival = seconds, True
                if event.label is not None:
                    event.rank = index, message.offset
                    if event.labeled_at is None:
                        event.labeled_at = seconds
        # A router has rejected the bad records among tickets.
        return decoded if is_labels else [e if isinstance(e, Event) else None for e in decoded]

    def _obey(self, messages: Sequence[Message]) -> list[Outgoing]:
        answers: list[Outgoing] = []
        for message in messages:
            if isinstance(command := commands.read(message.value), commands.Command):
                refusal = None
                try:
                    self._replica.runner.router.engine.change(command.change)
                except SettingsError as error:
                    refusal = str(error)
                answers.append((message.key, msgspec.json.encode(commands.Answer(refusal)), None))
        return answers
