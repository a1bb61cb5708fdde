"""Keeps routing from running far ahead of learning, through a backlog that teaches.

Otherwise a labelled export, piped into a new deployment, would be routed whole by an empty model.
Live traffic never fills a batch, so it never waits here.
"""

import logging
import time
from typing import Final

from stream_nb_connectors.kafka.clients import Offsets, Partition
from stream_nb_connectors.kafka.loops import Loop
from stream_nb_connectors.kafka.positions import distance, has_reached
from stream_nb_connectors.kafka.replica import Replica
from stream_nb_connectors.kafka.session import Session
from stream_nb_connectors.kafka.vectors import ENCODED_AT_ONCE

log = logging.getLogger(__name__)

# While the brokers commit a batch the router is idle, for about as long as 1,000 tickets take.
BATCH: Final = 16_000
# A young model changes most with each label, so batches start small and grow.
_FIRST_BATCH: Final = 50
_GROWTH: Final = 1.25
_GROWTH_UNTAUGHT: Final = 4
_TAUGHT_BATCH: Final = 1000
_PATIENCE: Final = 5.0
_PATIENCE_AT_FIRST_START: Final = 30.0


class Pace:
    def __init__(self, session: Session, replica: Replica, loop: Loop) -> None:
        self._session, self._replica, self._loop = session, replica, loop
        self.limit = _FIRST_BATCH
        self._most = ENCODED_AT_ONCE if session.has_vectors else BATCH
        self._labels_await = False
        self._missed: Offsets = {}

    def learn_first(self) -> None:
        """At a deployment's first start, let the learner read the labels that are already there."""
        partitions = self._session.partitions(self._session.topics.labels)
        ends = self._ends(partitions)
        if backlog := distance(self._session.admin.offsets(partitions, "first"), ends):
            log.info("routing starts once a backlog of %d labels has been read", backlog)
            self._labels_await = True
            self._await(ends, _PATIENCE_AT_FIRST_START)

    def is_busy(self, count: int) -> bool:
        return count >= min(self.limit, _TAUGHT_BATCH)

    def routed(self, count: int, positions: Offsets, *, labelled: bool) -> None:
        if count < _FIRST_BATCH:
            return
        taught = min(_TAUGHT_BATCH, self._most)
        if not (labelled or (self._labels_await and self.limit < taught)):
            self.limit = min(count * _GROWTH_UNTAUGHT, self._most)
        # A poll gives only what has been fetched, which says little of the backlog.
        elif self.is_busy(count + distance(positions, self._ends(list(positions)))):
            self.limit = min(int(self.limit * _GROWTH), taught)
            self._await(positions, _PATIENCE)

    def _ends(self, partitions: list[Partition]) -> Offsets:
        return self._session.admin.offsets(partitions, "stable")

    def _await(self, targets: Offsets, patience: float) -> None:
        """A learner that is absent or far behind is waited for once, not at every batch."""
        if not self._is_learned(self._missed):
            return
        deadline = time.monotonic() + patience
        while not self._is_learned(targets) and self._loop.going(0.01):
            if time.monotonic() > deadline:
                self._missed = targets
                return

    def _is_learned(self, targets: Offsets) -> bool:
        return has_reached(self._replica.learned.offsets(self._session.layout), targets)
