"""The outbox in a compacted topic, so that every worker sees it and any learner can deliver it."""

import threading
from collections.abc import Mapping
from typing import Final

from stream_nb.store.outbox import CommittedRows
from stream_nb_connectors.kafka.clients import TIMEOUT, Interrupted, Outgoing
from stream_nb_connectors.kafka.loops import Headway, Loop
from stream_nb_connectors.kafka.positions import resume
from stream_nb_connectors.kafka.session import Session
from stream_nb_connectors.kafka.writer import Writer

_BATCH: Final = 5000

Rows = Mapping[str, bytes | None]


def outbox_records(rows: Rows) -> list[Outgoing]:
    return [(key.encode(), value, None) for key, value in rows.items()]


class SharedOutbox:
    """Implements `ports.Outbox`. Of two writes to a key, the later in the topic holds."""

    def __init__(self, topic: str, writer: Writer) -> None:
        self.topic, self._writer = topic, writer
        self._changed = threading.Condition()
        self._rows = CommittedRows({})
        self._topic_id, self._position, self.is_loaded = "", 0, False
        self._ahead: dict[str, int] = {}
        """For rows that this worker wrote and has not read back, the offset after their write."""

    def rows(self, prefix: str = "") -> dict[str, bytes]:
        with self._changed:
            self._require_loaded()
            return self._rows.starting(prefix)

    def get(self, key: str) -> bytes | None:
        with self._changed:
            self._require_loaded()
            return self._rows.get(key)

    def write(self, rows: Rows) -> None:
        self.written(rows, self._writer.write({self.topic: outbox_records(rows)}))

    def wait(self, prefix: str, timeout: float) -> bool:
        with self._changed:
            return self._changed.wait_for(lambda: prefix not in self._rows.up_to_date, timeout)

    def written(self, rows: Rows, ends: Mapping[str, int]) -> None:
        """Show at once the rows of a transaction that this worker has committed."""
        with self._changed:
            if (end := ends.get(self.topic, 0)) > self._position:
                news = {key: row for key, row in rows.items() if self._ahead.get(key, 0) < end}
                self._ahead |= dict.fromkeys(news, end)
                self._show(news)

    def catch_up(self, session: Session, loop: Loop) -> bool:
        """Wait for all that others have written. Returns False if the worker is stopping."""
        (end,) = session.admin.offsets([(self.topic, 0)], "last").values()
        while not (self.is_loaded and self._position >= end):
            loop.expect(False, "the outbox has not been read")
            if not loop.going(0.02):
                return False
        loop.expect(True, "the outbox has not been read")
        return True

    def follow(self, session: Session, loop: Loop) -> None:
        partition, topic_id = (self.topic, 0), session.layout[self.topic].id
        with self._changed:
            if topic_id != self._topic_id:
                self._topic_id, self._position, self.is_loaded = topic_id, 0, False
                self._rows, self._ahead = CommittedRows({}), {}
        consumer, headway = session.consumer(), Headway(session.admin, loop)
        saved = {partition: self._position} if self._position else {}
        consumer.seek(resume(session.admin, [partition], saved)[0])
        end = session.admin.offsets([partition], "stable")[partition]
        while loop.going():
            messages = consumer.poll(_BATCH, 0.1).get(partition, ())
            session.check()
            headway.note(positions := consumer.positions())
            with self._changed:
                ahead, self._position = self._ahead, positions[partition]
                keyed = (((m.key or b"").decode(errors="replace"), m) for m in messages)
                self._show({key: m.value for key, m in keyed if m.offset >= ahead.get(key, 0)})
                self._ahead = {key: at for key, at in ahead.items() if at > self._position}
                if not self.is_loaded and self._position >= end:
                    self.is_loaded = True
                    self._changed.notify_all()
            loop.working = self.is_loaded

    def _require_loaded(self) -> None:
        if not self._changed.wait_for(lambda: self.is_loaded, TIMEOUT / 5):
            raise Interrupted(f"this worker has not yet read the topic {self.topic}; try again")

    def _show(self, rows: Rows) -> None:
        self._rows.update(rows)
        if rows:
            self._changed.notify_all()
