"""Observations in, alerts out. The same rows give the same alerts, however they are batched."""

from collections import deque
from collections.abc import Mapping
from itertools import islice
from typing import Final

import numpy as np

from stream_nb.content import pack
from stream_nb.drift.journal import Journal
from stream_nb.drift.observations import OBSERVATION, Observations
from stream_nb.drift.privacy import Screen
from stream_nb.drift.rate_alerts import RateReporter
from stream_nb.drift.rates import weigh_shifts
from stream_nb.drift.recent import Recent
from stream_nb.drift.scan import (
    ERRORS_UP,
    FINISHED,
    MIX_SHIFTED,
    QUEUE_ERRORS_UP,
    REVIEWS_UP,
    TERMS_DUE,
    scan,
)
from stream_nb.drift.state import new_state
from stream_nb.drift.stories import settle
from stream_nb.drift.term_alerts import TermReporter
from stream_nb.results import Alert
from stream_nb.settings.drift import DriftSettings
from stream_nb.text.tokens import Tokeniser

KEPT_ALERTS: Final = 500


class Watch:
    def __init__(self, settings: DriftSettings) -> None:
        self._states = new_state()
        self._states["sensitivity"] = settings.sensitivity
        self._is_on = settings.sensitivity > 0
        self._journal = Journal(self._states)
        self._recent = Recent(self._states)
        self._ids = self._recent.ids
        self._terms = TermReporter(self._states, self._recent, Screen(settings.mute))
        self._rates = RateReporter(self._states, self._recent, settings.sensitivity)
        self._alerts: deque[Alert] = deque(maxlen=KEPT_ALERTS)
        self._new_ids = self._new_alerts = 0

    def observe(self, observations: Observations) -> list[tuple[int, Alert]]:
        """Count a batch; return its alerts, each after the row that set it off."""
        rows, ids, tokens, _ = observations
        if not self._is_on:
            return []
        raised: list[tuple[int, Alert]] = []
        start = 0
        while (row := scan(self._states, rows, start, *tokens)) != FINISHED:
            self._ids.extend(ids[start : row + 1])
            raised += [(row, alert) for alert in self._report(observations, row)]
            start = row + 1
        self._ids.extend(ids[start:] if start else ids)
        self._new_ids += len(rows)
        return raised

    def _report(self, observations: Observations, row: int) -> list[Alert]:
        found, observed = int(self._states["found"][0]), observations.rows[row]
        self._recent.queue_names = observations.queue_names
        alerts: list[Alert] = []
        if found & TERMS_DUE:
            alerts += self._terms.report(observations.tokens, observed["ticket"])
        if found & REVIEWS_UP:
            alerts += self._rates.reviews()
        if found & MIX_SHIFTED:
            alerts += self._rates.mix()
        if found & ERRORS_UP:
            alerts += self._rates.errors()
        if found & QUEUE_ERRORS_UP:
            alerts += self._rates.errors(int(observed["queue"]))
        self._alerts += alerts
        self._new_alerts += len(alerts)
        return alerts

    def alerts(self, limit: int) -> list[Alert]:
        """The latest alerts, newest first."""
        return list(islice(reversed(self._alerts), limit))

    def take_changes(self) -> dict[str, bytes | None]:
        """The state that has changed since the last call, as values to store and keys to remove."""
        ids, alerts, self._new_ids, self._new_alerts = self._new_ids, self._new_alerts, 0, 0
        if not ids:
            return {}
        if self._journal.wants_snapshot:
            return self._journal.snapshot(list(self._ids), list(self._alerts))
        new_ids = list(islice(reversed(self._ids), ids))
        return self._journal.delta(new_ids[::-1], self.alerts(alerts)[::-1])

    def state(self) -> dict[str, bytes]:
        """The whole state, as `restore` takes it. This does not affect `take_changes`."""
        return self._journal.whole(list(self._ids), list(self._alerts))

    def restore(self, state: Mapping[str, bytes]) -> None:
        """Take up, in a new watch, the sum of another's changes."""
        for page in self._journal.replay(state):
            self._ids.extend(page.ids)
            self._alerts.extend(page.alerts)

    def warm_up(self) -> None:
        """Compile or load the kernels, on a watch of their own."""
        spare, tokens = Watch(DriftSettings()), Tokeniser()([pack("", "")])
        spare.observe(Observations(np.zeros(1, OBSERVATION), [""], tokens, []))
        settle(spare._states, tokens.tokens, np.array([False]))
        weigh_shifts(spare._states, np.empty(0))
        spare.take_changes()
        spare.restore(spare.state())
