"""The drift detectors' place in the engine: what they are told, and how their state travels."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from stream_nb.compiling import kernel
from stream_nb.drift.observations import OBSERVATION, Observations
from stream_nb.models.execution import Work
from stream_nb.models.plan import AUTO, BASELINE, JUDGE, SHOW, WATCH
from stream_nb.results import Alert
from stream_nb.settings import Settings

if TYPE_CHECKING:
    from stream_nb.drift.watch import Watch


@kernel
def _observe(
    steps: NDArray[Any], verdicts: NDArray[Any], rows: NDArray[Any], shown: NDArray[np.int64]
) -> None:
    """Fill a row for each WATCH step, and note how many predictions were shown up to it."""
    at = predictions = 0
    for i in range(len(steps)):
        actions, verdict = steps[i].actions, verdicts[i]
        predictions += actions & SHOW != 0
        if actions & WATCH:
            row, shown[at] = rows[at], predictions
            row.time, row.baseline = steps[i].time, actions & BASELINE != 0
            row.ticket = -1 if actions & JUDGE else steps[i].ticket
            row.actual = steps[i].queue if actions & JUDGE else -1
            row.queue = -1 if row.baseline else verdict.queue
            row.confidence, row.auto = verdict.confidence, verdict.decision == AUTO
            at += 1


class Watching:
    """Starts the detectors only when they are needed: a replica or `predict` never does."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._watch: Watch | None = None
        self._adopted: dict[str, bytes] = {}
        self._is_leading = False

    @property
    def watch(self) -> "Watch":
        if self._watch is None:
            from stream_nb.drift.watch import Watch

            self._watch = Watch(self._settings)
            self._watch.restore(self._adopted)
        return self._watch

    def observe(
        self, work: Work, ids: Sequence[str], names: Sequence[str]
    ) -> list[tuple[int, float, Alert]]:
        """Return the alerts, each after the number of predictions and rows that precede it."""
        rows, shown = np.zeros(len(ids), OBSERVATION), np.empty(len(ids), np.int64)
        _observe(work.steps, work.verdicts, rows, shown)
        raised = self.watch.observe(Observations(rows, ids, work.batch, names))
        self._is_leading = True
        return [(int(shown[row]), row + 0.5, alert) for row, alert in raised]

    def take_changes(self) -> dict[str, bytes | None]:
        changes = self.watch.take_changes() if self._is_leading else {}
        if self._settings.kafka:
            self._merge(changes)
        elif self._is_leading:
            self._adopted = {}  # It is tens of megabytes, and only a worker may follow again.
        return changes

    def adopt(self, changes: Mapping[str, bytes | None]) -> None:
        if changes:
            self._merge(changes)
            self._watch, self._is_leading = None, False

    def _merge(self, changes: Mapping[str, bytes | None]) -> None:
        for key, value in changes.items():
            if value is None:
                self._adopted.pop(key, None)
            else:
                self._adopted[key] = value

    def state(self) -> Mapping[str, bytes]:
        return self.watch.state() if self._is_leading else self._adopted
