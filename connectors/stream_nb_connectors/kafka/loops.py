"""A worker's threads. Each repeats one job, and starts it over when it fails or gets nowhere."""

import logging
import threading
import time
from collections.abc import Callable
from typing import Final

from stream_nb_connectors.kafka.clients import Admin, Interrupted, Offsets

log = logging.getLogger(__name__)

_SHORTEST_PAUSE: Final = 0.1
_LONGEST_PAUSE: Final = 3.0
_MEASURE_EVERY: Final = 1.0
_MOST_DOUBLINGS: Final = 4


class Loop(threading.Thread):
    """Repeats a job through interruptions. Any other error stops every loop that shares `stop`."""

    def __init__(
        self, name: str, job: Callable[[Loop], None], stop: threading.Event, patience: float
    ) -> None:
        super().__init__(name=name, daemon=True)
        self._job, self._stopping, self._patience = job, stop, patience
        self.error: Exception | None = None
        self.working = False
        """Set by the job once it is connected and doing its work."""
        self.restarts = 0
        self.seen_at = self._started_at = time.monotonic()
        self._lacks: dict[str, float] = {}
        """Since when each complaint has held. They outlast a start-over, which may not help."""
        self._failing: tuple[float, str] | None = None
        self._doublings = 0

    def going(self, pause: float = 0) -> bool:
        """Whether to go on, after a pause. Asking shows that the job is alive."""
        self.seen_at = time.monotonic()
        return not (self._stopping.wait(pause) if pause else self._stopping.is_set())

    def expect(self, is_well: bool, complaint: str) -> None:
        """Start over if something has been amiss for too long."""
        if is_well:
            self._lacks.pop(complaint, None)
            self._doublings *= bool(self._lacks)
            return
        now = time.monotonic()
        since = max(self._lacks.setdefault(complaint, now), self._started_at)
        # Each try gets longer, or work that is only slow would be cut short for ever.
        if now - since > self._patience * 2**self._doublings:
            self._doublings = min(self._doublings + 1, _MOST_DOUBLINGS)
            raise Interrupted(complaint)

    def wait_anew(self) -> None:
        """Something has happened that may help, so give it the full time."""
        self._started_at = time.monotonic()

    def succeeded(self) -> None:
        """The job has got past whatever interrupted it last."""
        self._failing = None

    def fault(self) -> str | None:
        """What has been amiss for too long. Any thread may ask."""
        troubles = [(since, complaint) for complaint, since in self._lacks.copy().items()]
        troubles += filter(None, [self._failing, (self.seen_at, "a call has not returned")])
        since, complaint = min(troubles)
        is_overdue = self.is_alive() and time.monotonic() - since > self._patience
        return f"{self.name}: {complaint}" if is_overdue else None

    def run(self) -> None:
        pause = 0.0
        while self.going(pause):
            self.wait_anew()
            try:
                self._job(self)
                pause = 0
            except Interrupted as error:
                pause = _SHORTEST_PAUSE if self.working else 2 * pause + _SHORTEST_PAUSE
                pause = min(pause, _LONGEST_PAUSE)
                self._failing = self._failing[0] if self._failing else time.monotonic(), str(error)
                if self.going():
                    self.restarts += 1
                    log.warning("%s starts again: %s", self.name, error)
            except Exception as error:
                self.error = error
                self._stopping.set()
            self.working = False


class Headway:
    """Tells a loop whether its reader gets on: no partition may keep a backlog and stand still."""

    def __init__(self, admin: Admin, loop: Loop) -> None:
        self._admin, self._loop = admin, loop
        self._measured_at = time.monotonic()
        self._positions: Offsets = {}
        self._stuck: Offsets = {}

    def is_due(self) -> bool:
        return time.monotonic() - self._measured_at >= _MEASURE_EVERY

    def note(self, positions: Offsets, *, busy: bool = False) -> None:
        """A reader that is `busy` gets all that it can take, so a partition may wait its turn."""
        if not self.is_due():
            return
        before, self._positions = self._positions, positions
        self._measured_at = time.monotonic()
        if positions and not before:
            return
        still = {p: at for p, at in (self._stuck or before).items() if positions.get(p) == at}
        ends = self._admin.offsets(still, "stable") if still and not busy else {}
        self._stuck = {p: still[p] for p, end in ends.items() if still[p] < end}
        self._loop.expect(not self._stuck, "it has a backlog, and makes no progress")
        if not self._stuck:
            self._loop.succeeded()
