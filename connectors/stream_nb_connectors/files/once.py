"""Apply each record of a file once, and let an interrupted run go on where it stopped.

Two kinds of mark are saved with the records' effects. `file` marks cover what was applied, and
stay. `answered` marks cover the records whose results were written. They go when a run reaches
the end of its last file, so only an interrupted run leaves any.
"""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager

from stream_nb.events import Event, Mode
from stream_nb.ports import Batch
from stream_nb.results import Rejected
from stream_nb.settings import Settings
from stream_nb_connectors.files.chunks import Chunk
from stream_nb_connectors.files.history import Fingerprint, History
from stream_nb_connectors.files.opening import OpenFile

_log = logging.getLogger(__name__)

Outcome = Event | Rejected | None
Decoded = Iterator[tuple[Chunk, Sequence[Outcome]]]
Reopen = Callable[[], AbstractContextManager[OpenFile]]


class Once:
    """The files of one command."""

    def __init__(self, positions: Mapping[str, bytes], settings: Settings, mode: Mode) -> None:
        self._settings, self._has_answers = settings, mode is Mode.ROUTE
        self._applied = History("file", positions, settings)
        self._answered = History("answered", positions, settings)
        self._own: set[str] = set()
        """The keys of this command's `answered` marks."""
        self._resumed: set[str] = set()

    def batches(self, name: str, decoded: Decoded, reopen: Reopen) -> Iterator[Batch]:
        fingerprint, known, done = Fingerprint(self._settings), 0, 0
        for chunk, outcomes in decoded:
            if not fingerprint.count:
                first = chunk.records[0]
                key, answered_key = self._applied.new_key(first), self._answered.new_key(first)
                known, done = self._recognise(name, first, reopen)
            skipped, old = (max(count - fingerprint.count, 0) for count in (done, known))
            fingerprint.add(chunk.records)
            replayed = list(_replayed(outcomes[skipped:old]))
            new = list(filter(None, outcomes[max(skipped, old) :]))
            positions: dict[str, bytes | None] = {}
            # A last line that is still being written is rejected now, and must not count as read.
            if any(type(outcome) is Event for outcome in new):
                positions |= self._applied.remember(key, fingerprint.mark)
            if self._has_answers and (replayed or new):
                positions |= self._answered.remember(answered_key, fingerprint.mark)
                self._own.add(answered_key)
            if replayed:
                yield Batch(replayed, {} if new else positions, has_more=True, is_replay=True)
            if new or not replayed:
                yield Batch(new, positions, has_more=True)

    def finish(self) -> Iterator[Batch]:
        if keys := self._own | self._resumed:
            yield Batch([], dict.fromkeys(keys))

    def _recognise(self, name: str, first: object, reopen: Reopen) -> tuple[int, int]:
        """Return how many records were applied before, and how many an interrupted run answered."""
        left = self._answered.marks_of(first) if self._has_answers else {}
        left = {key: mark for key, mark in left.items() if key not in self._own}
        if self._settings.read_again:
            self._resumed.update(left)
            return 0, 0
        known = _count(self._applied, self._applied.marks_of(first), reopen)
        if done := _count(self._answered, left, reopen):
            self._resumed.update(left)
            _log.info("%s: an earlier run was interrupted; going on after record %d", name, done)
        if known > done:
            _log.info(
                "%s: records that were read before and are not learned again: %d "
                "(--read-again applies them)",
                name,
                known - done,
            )
        return known, done


def _count(history: History, marks: Mapping[str, bytes], reopen: Reopen) -> int:
    if not marks:
        return 0
    with reopen() as file:
        return history.count_known(set(marks.values()), file.contents.chunks)


def _replayed(outcomes: Sequence[Outcome]) -> Iterator[Event | Rejected]:
    for outcome in filter(None, outcomes):
        if not isinstance(outcome, Event):
            yield outcome
        elif outcome.mode is Mode.ROUTE and outcome.content is not None:
            outcome.mode = Mode.PREDICT
            yield outcome
