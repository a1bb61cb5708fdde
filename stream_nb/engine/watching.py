"""The drift monitor's place in the engine: what it is told, and how its state travels."""

import struct
from collections.abc import Mapping, Sequence
from itertools import starmap
from typing import TYPE_CHECKING, Final

import numpy as np

from stream_nb.drift.observations import OBSERVATION, Observations
from stream_nb.results import Alert
from stream_nb.settings import Settings
from stream_nb.text.tokens import Tokens

if TYPE_CHECKING:
    from stream_nb.drift.monitor import DriftMonitor

Row = tuple[float, int, int, int, float, bool, bool, float]
_pack: Final = struct.Struct("diiif??f").pack  # As OBSERVATION is laid out.


class Watching:
    """Starts the monitor only when it is needed: a replica or `predict` never does."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._monitor: DriftMonitor | None = None
        self._adopted: dict[str, bytes] = {}
        self._is_leading = False

    @property
    def monitor(self) -> DriftMonitor:
        if self._monitor is None:
            from stream_nb.drift.monitor import DriftMonitor

            self._monitor = DriftMonitor(self._settings, self._adopted)
        return self._monitor

    def configure(self, settings: Settings) -> None:
        self._settings = settings
        if self._monitor:
            self._monitor.configure(settings)

    def observe(
        self, rows: Sequence[Row], ids: Sequence[str], tokens: Tokens, names: Sequence[str]
    ) -> list[tuple[int, Alert]]:
        """Return the alerts, each with the row that set it off."""
        if not self._settings.sensitivity:
            return []
        observed = np.frombuffer(bytearray().join(starmap(_pack, rows)), OBSERVATION)
        self._is_leading = True
        return self.monitor.observe(Observations(observed, ids, tokens, names))

    def forget(self, ticket_id: str) -> None:
        self._is_leading = True
        self.monitor.forget(ticket_id)

    def restart_rates(self) -> None:
        self._is_leading = True
        self.monitor.restart_rates()

    def announce(self, message: str, ticket_id: str, details: Mapping[str, object]) -> list[Alert]:
        """Raise an alert of the engine's own, unless alerts are off."""
        if not self._settings.sensitivity:
            return []
        self._is_leading = True
        return [self.monitor.announce("quality", message, ticket_id, (), dict(details))]

    def alerts(self, limit: int) -> list[Alert]:
        return self.monitor.alerts(limit)

    def alert_tickets(self, alert_id: str) -> list[str] | None:
        return self.monitor.tickets_of(alert_id)

    def take_changes(self) -> dict[str, bytes | None]:
        changes = self.monitor.take_changes() if self._is_leading else {}
        if self._settings.kafka:
            self._merge(changes)
        elif self._is_leading:
            self._adopted = {}  # It is tens of megabytes, and only a worker may follow again.
        return changes

    def adopt(self, changes: Mapping[str, bytes | None]) -> None:
        if changes:
            self._merge(changes)
            self._monitor, self._is_leading = None, False

    def _merge(self, changes: Mapping[str, bytes | None]) -> None:
        for key, value in changes.items():
            if value is None:
                self._adopted.pop(key, None)
            else:
                self._adopted[key] = value

    def state(self) -> Mapping[str, bytes]:
        return self.monitor.state() if self._is_leading else self._adopted
