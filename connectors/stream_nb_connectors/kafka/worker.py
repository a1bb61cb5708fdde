"""One process of a deployment: a replica, and the loops that its role calls for.

Each loop has its own thread and connections, so one can fail and recover while the others work.
"""

import logging
import threading
import time
import uuid
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, Final

from stream_nb.changes import Change
from stream_nb.drift.monitor import DriftMonitor
from stream_nb.engine.predictions import Answered, to_results
from stream_nb.errors import BadRecord, ServiceError, StateError
from stream_nb.events import Event
from stream_nb.integrations import Integrations
from stream_nb.ports import Health, Observer
from stream_nb.results import Result
from stream_nb.router import Router
from stream_nb.runner import Runner
from stream_nb.settings import Settings
from stream_nb_connectors.kafka import commands
from stream_nb_connectors.kafka.agreement import Agreement
from stream_nb_connectors.kafka.clients import TIMEOUT, Consumer
from stream_nb_connectors.kafka.connecting import connect, reach
from stream_nb_connectors.kafka.election import NO_LEARNER, Election
from stream_nb_connectors.kafka.learning import Learning
from stream_nb_connectors.kafka.loops import Loop
from stream_nb_connectors.kafka.outbox import Rows, SharedOutbox, outbox_records
from stream_nb_connectors.kafka.overview import Overview
from stream_nb_connectors.kafka.partitioning import partitions_of
from stream_nb_connectors.kafka.replica import Replica
from stream_nb_connectors.kafka.routing import Routing
from stream_nb_connectors.kafka.session import Session
from stream_nb_connectors.kafka.submissions import Submission
from stream_nb_connectors.kafka.topics import Topics
from stream_nb_connectors.kafka.writer import Writer

log = logging.getLogger(__name__)

_STUCK_AFTER: Final = 300.0
_PATIENCE: Final = 3  # Session timeouts, of which a takeover can take two.


class Worker:
    """Implements `ports.Service`."""

    def __init__(self, settings: Settings, runner: Runner) -> None:
        self._settings = settings
        self.observers: list[Observer] = []
        self.integrations: Integrations | None = None
        """Set it before `run`. The learner fills the outbox for it, and has it deliver."""
        self._client, self._topics = connect(settings), (topics := Topics(settings))
        # A candidate must be able to take over at once, and a dashboard shows waiting tickets.
        is_whole = settings.role != "router" or settings.http
        self._replica = Replica(runner, [topics.examples, *([topics.state] if is_whole else [])])
        self._id = _worker_id(settings.state)
        self._names = [*topics.internal, *topics.in_use().values()]
        self._first_layout = reach(settings, self._client, self._names, create=False)
        self._written = [topics.tickets, topics.labels, topics.commands]
        self._writer = Writer(self._client, topics, self._written)
        self.outbox = SharedOutbox(topics.outbox, self._writer)
        self.overview = Overview(self._replica)
        self._agreement = Agreement(settings, self._replica)
        self._election, self._leading = Election(), False
        self._patience = _PATIENCE * settings.session_timeout.total_seconds()
        self._stop = threading.Event()
        self._loops: list[Loop] = []
        self._vital: list[Loop] = []
        """The loops without which the worker is not ready."""

    def run(self, stopping: Callable[[], bool]) -> None:
        """Work until told to stop; then finish the open transactions and leave the groups."""
        if self.integrations:
            self._names.append(self._topics.outbox)
            self._written.append(self._topics.outbox)
        # In a deployment that exists, a misspelt topic is refused before it is made.
        is_first = self._topics.examples not in self._first_layout
        reach(self._settings, self._client, self._names if is_first else self._topics.internal)
        self._warm_up()
        self._start_loops()
        try:
            while not stopping() and not self._stop.wait(0.1):
                self._watch()
        finally:
            self._stop.set()
            deadline = time.monotonic() + TIMEOUT * 1.5
            for loop in self._loops:
                loop.join(max(deadline - time.monotonic(), 0))
            self._writer.close()
        for loop in self._loops:
            if loop.error:
                raise loop.error

    @property
    def router(self) -> Router:
        return self._replica.runner.router

    def submit(
        self, records: Sequence[Mapping[str, Any] | BadRecord], first: int = 1
    ) -> list[Result]:
        submission = Submission(self._topics)
        submission.add_records(records, first, self._settings)
        return self._write(submission, {})

    def accept(
        self, events: Sequence[Event], rows: Mapping[str, bytes | None] = {}
    ) -> list[Result]:
        submission = Submission(self._topics)
        submission.add_events(events)
        return self._write(submission, rows)

    def change(self, change: Change) -> None:
        """Return once the learner has committed the change, and this worker shows it."""
        with self._session(self._topics.commands) as session:
            end = commands.ask(session, self._writer, change)
        deadline = time.monotonic() + TIMEOUT
        while not self._replica.has_obeyed(session, end):
            if time.monotonic() > deadline or self._stop.wait(0.02):
                return

    def health(self) -> Health:
        role = "learner" if self._leading else "standby"
        if self._settings.role != "learner":
            role = "router+learner" if self._leading else "router"
        has_learner = self._replica.silence() < self._patience
        faults = [*(loop.fault() for loop in self._vital), None if has_learner else NO_LEARNER]
        fault = next(filter(None, faults), None)
        has_model = self._replica.ready.is_set()
        return Health(
            role,
            ready=has_model and all(loop.working for loop in self._vital) and not fault,
            lag=self.overview.lag,
            fault=fault,
            restarts={loop.name: loop.restarts for loop in self._loops},
            has_learner=has_learner,
            has_model=has_model,
        )

    def _write(self, submission: Submission, rows: Rows) -> list[Result]:
        ends = self._writer.write(submission.records | {self.outbox.topic: outbox_records(rows)})
        self.outbox.written(rows, ends)
        self._observe(submission.rejections, 0)
        return submission.rejections

    def _warm_up(self) -> None:
        """Whatever loads on first use would stall routing for a second."""
        self.router.warm_up()
        partitions_of([b""], 2)
        if self._settings.role != "router":
            DriftMonitor.warm_up()

    def _start_loops(self) -> None:
        settings, hosts = self._settings, self.integrations is not None
        jobs = [  # Name, job, whether this worker has it, and whether it is vital.
            ("the model's upkeep", self._keep, True, True),
            ("routing", self._route, settings.role != "learner", True),
            ("the outbox's upkeep", self._keep_outbox, hosts, True),
            ("the election", self._stand, settings.role != "router", False),
            ("sharing its settings", self._share, bool(self._agreement.unshared), False),
            ("delivery", self._deliver, hosts, False),
            ("the overview", self._oversee, bool(settings.http), False),
        ]
        for name, job, is_wanted, is_vital in jobs:
            if is_wanted:
                self._loops.append(loop := Loop(name, job, self._stop, self._patience))
                self._vital += [loop] * is_vital
        for loop in self._loops:
            loop.start()

    def _observe(self, results: Sequence[Result], seconds: float) -> None:
        if results:
            for observe in self.observers:
                observe(results, seconds)

    def _show(self, answered: Sequence[Answered], seconds: float) -> None:
        if self.observers:
            self._observe(to_results(answered), seconds)

    def _session(self, *names: str) -> Session:
        return Session(self._client, self._topics, names or self._names)

    def _working_session(self) -> Session:
        """For a router or the learner. The topic of vectors is made when it is first needed."""
        if not self._replica.encodes:
            return self._session()
        with closing(self._client.admin()) as admin:
            self._topics.create_missing(admin, [self._topics.vectors])
        return self._session(*self._names, self._topics.vectors)

    def _await_model(self, loop: Loop) -> bool:
        while not self._replica.ready.wait(0.1) and loop.going():
            pass
        return loop.going()

    def _keep(self, loop: Loop) -> None:
        replica = self._replica
        with self._session(*self._topics.internal) as session:
            follower = replica.attach(session, loop)
            while replica.catch_up(session, follower, loop):
                self._require_agreement()
                if not replica.ready.is_set():
                    self._topics.create_missing(session.admin, self._names)
                    self._first_layout = session.admin.describe(self._names) | self._first_layout
                    replica.declare_ready()
                loop.working = True
                if self._election.won():
                    self._lead(follower, loop)
                    return
                replica.keep_up(session, follower, loop, until=self._election.won)

    def _require_agreement(self) -> None:
        self._agreement.require(self._topics.in_use(outbox=self.integrations is not None))

    def _lead(self, follower: Consumer, loop: Loop) -> None:
        log.info("elected as the learner")
        try:
            with self._working_session() as session:
                learning = Learning(self._settings, session, loop, self._replica, self._observe)
                if self.integrations:
                    learning.fill(self.outbox, self.integrations.take)
                if learning.take_over(follower):
                    self._require_agreement()
                    self._leading = True
                    learning.run(self._election)
        finally:
            self._leading = False
            log.info("no longer the learner")
            if self._election.won():
                self._election.resign()

    def _stand(self, loop: Loop) -> None:
        if self._await_model(loop):
            with self._session(self._topics.commands) as session:
                self._election.stand(session, loop, self._replica)

    def _share(self, loop: Loop) -> None:
        while self._await_model(loop) and loop.going(0.1):
            if self._agreement.can_share():
                with self._session(self._topics.commands) as session:
                    self._agreement.share(session, self._writer, loop)

    def _route(self, loop: Loop) -> None:
        if self._await_model(loop):
            with self._working_session() as session:
                now, first = session.layout[self._topics.tickets], self._first_layout
                first_seen = first.get(self._topics.tickets, now)
                skips = self._settings.route_from == "latest" and first_seen.id == now.id
                routing = Routing(self._settings, session, loop, self._replica, self._show)
                routing.run(self._id, skippable=first_seen.partitions if skips else 0)

    def _keep_outbox(self, loop: Loop) -> None:
        if self._await_model(loop):
            with self._session(self._topics.outbox) as session:
                self.outbox.follow(session, loop)

    def _deliver(self, loop: Loop) -> None:
        def leads() -> bool:
            # A learner that was suspended finds out here, before it sends anything.
            return loop.going() and self._leading and not self._replica.is_overdue()

        while loop.going(0.1):
            if self.integrations and leads():
                self.integrations.deliver(leads)

    def _oversee(self, loop: Loop) -> None:
        if self._await_model(loop):
            with self._session() as session:
                self.overview.follow(session, loop)

    def _watch(self) -> None:
        """The last guard against a client call that never returns: end the process."""
        for loop in self._loops:
            # Asked twice, since a process that was suspended has had no chance to run.
            if _is_stuck(loop) and not self._stop.wait(TIMEOUT) and _is_stuck(loop):
                raise ServiceError(
                    f"{loop.name} has been stuck for {_STUCK_AFTER:.0f} seconds; start the "
                    "worker again"
                )


def _is_stuck(loop: Loop) -> bool:
    return time.monotonic() - loop.seen_at > _STUCK_AFTER


def _worker_id(folder: Path) -> str:
    """It outlives the process, so that a restart aborts the transaction that a crash left open."""
    path = folder / "worker-id"
    try:
        if not path.is_file() or not path.read_bytes().isalnum():
            path.write_text(uuid.uuid4().hex)
        return path.read_text()
    except OSError as error:
        raise StateError(f"cannot use {path}: {error.strerror}") from None
