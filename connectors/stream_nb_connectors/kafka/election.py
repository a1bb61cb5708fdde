"""The learner is whichever candidate the group gives the commands topic's only partition.

An election only picks who should lead. Safety comes from the learner's fixed transactional id,
so a worker that wrongly believes that it leads can commit nothing stale.
"""

import threading
import time

from stream_nb_connectors.kafka.session import Loop, Session


class Election:
    def __init__(self) -> None:
        self._won = False
        self._resigning = threading.Event()

    def won(self) -> bool:
        return self._won and not self._resigning.is_set()

    def resign(self) -> None:
        """Stand again, so as not to fence a successor on the strength of an old win."""
        self._resigning.set()

    def stand(self, session: Session, loop: Loop) -> None:
        self._resigning.clear()
        # The first name wins, so the longest-standing candidate stays as others come and go.
        name = f"{session.topics.learner_group}-{time.time_ns():020}"
        consumer = session.consumer(session.topics.learner_group, name)
        consumer.subscribe(session.topics.commands)
        try:
            while loop.going() and not self._resigning.is_set():
                consumer.poll(100, 0.25)
                if (dealt := consumer.reassigned()) is not None:
                    self._won, loop.working = bool(dealt), True
                    if dealt:
                        consumer.seek(session.admin.offsets(dealt, "last"))
                session.check()
        finally:
            self._won = False
