"""Turns a rate that has moved into a `quality` or `queue_mix` alert.

river's ADWIN decides whether quality has fallen. It is given the remembered trials afresh each
time that the compiled test suspects a rise. So no detector has to be stored, which only pickle
could do, and a healthy stream never pays the second that importing river takes.
"""

from collections import Counter
from collections.abc import Iterator
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from stream_nb.drift.rates import BASELINE, shifts
from stream_nb.drift.recent import MAX_EXAMPLES, Recent
from stream_nb.drift.state import REVIEW, UNCOUNTED, Row
from stream_nb.drift.wording import Kind, compose, listed
from stream_nb.results import Alert

ADWIN_DELTA: Final = 0.01
MAX_LISTED: Final = 3


def _adwin_finds_rise(trials: NDArray[np.bool_], run: int, sensitivity: float) -> bool:
    """Whether ADWIN finds a rise within the first `run` of these trials, which come newest first."""
    from river.drift import ADWIN

    detector = ADWIN(delta=ADWIN_DELTA * sensitivity**2, clock=1 + run // 32)
    series = trials[: run + BASELINE][::-1].tolist()
    for number, hit in enumerate(series):
        detector.update(hit)
        if detector.drift_detected and number >= len(series) - run:
            return True
    return False


def _figures(rate: Row) -> dict[str, Any]:
    hits, trials, run_hits, run_trials, _ = rate.item()
    return {
        "before": round(hits / trials, 4),
        "now": round(run_hits / run_trials, 4),
        "tickets": run_trials,
    }


def _change(figures: dict[str, Any], counted: str = "tickets") -> str:
    return (
        f"from {figures['before']:.1%} to {figures['now']:.1%} "
        f"in the last {figures['tickets']:,} {counted}"
    )


class RateReporter:
    def __init__(self, states: NDArray[Any], recent: Recent) -> None:
        self._states, self._recent = states, recent
        self._totals, self._queues = states["totals"][0], states["queues"][0]

    def _confirm(self, rate: Row, trials: NDArray[np.bool_]) -> dict[str, Any] | None:
        """If ADWIN agrees, return the rise, which becomes the new baseline. If not, ask later."""
        hits, run = int(rate["run_hits"]), int(rate["run_trials"])
        if not _adwin_finds_rise(trials, run, float(self._states["sensitivity"][0])):
            rate["due"] = run + run // 8
            return None
        figures = _figures(rate)
        rate["hits"], rate["trials"] = hits, run
        rate["run_hits"] = rate["run_trials"] = rate["due"] = 0
        return figures

    def errors(self, queue: int | None = None) -> Iterator[Alert]:
        """Report the errors among all predictions, or among those of one queue."""
        recent, outcomes = self._recent, self._recent.outcomes()
        if queue is not None:
            outcomes = outcomes[outcomes["queue"] == queue]
        rate = (self._totals if queue is None else self._queues[queue])["errors"]
        if not (figures := self._confirm(rate, outcomes["queue"] != outcomes["actual"])):
            return
        run = outcomes[: figures["tickets"]]
        wrong = run[run["queue"] != run["actual"]]
        labels = Counter(map(recent.name_of, wrong["actual"].tolist())).most_common(MAX_LISTED)
        name = None if queue is None else recent.name_of(queue)
        yield compose(
            recent,
            "quality",
            f"The error rate{'' if name is None else f' of predictions for {name}'} rose "
            f"{_change(figures, 'labelled tickets')}. The misrouted ones most often belonged in "
            f"{listed([f'{label} ({count})' for label, count in labels])}.",
            map(recent.id_of, wrong["row"][:MAX_EXAMPLES].tolist()),
            details={"measure": "error_rate", "queue": name, **figures, "labels": dict(labels)},
        )

    def reviews(self) -> Iterator[Alert]:
        decisions = self._recent.tickets()["decision"]
        trials = decisions[decisions != UNCOUNTED] == REVIEW
        if figures := self._confirm(self._totals["reviews"], trials):
            message = f"The share of tickets that need a person rose {_change(figures)}."
            details = {"measure": "review_share", **figures}
            yield self._with_tickets("quality", message, decisions == REVIEW, details)

    def mix(self) -> Iterator[Alert]:
        """Report the queues that moved most. Shares add up to one, so all baselines start anew."""
        count = int(self._totals["queues"])
        evidence = np.empty(count)
        shifts(self._states, evidence)
        ranked = np.argsort(-evidence, kind="stable")[:MAX_LISTED].tolist()
        moved = [queue for queue in ranked if evidence[queue] >= evidence[ranked[0]] / 2]
        changes = [
            {"queue": self._recent.name_of(queue), **_figures(self._queues[queue]["share"])}
            for queue in moved
        ]
        message = " ".join(
            f"The share of {change['queue']} "
            f"{'rose' if change['now'] > change['before'] else 'fell'} {_change(change)}."
            for change in changes
        )
        chosen = self._recent.tickets()["queue"] == moved[0]
        yield self._with_tickets("queue_mix", message, chosen, {"shifts": changes})
        self._queues["share"][:count] = 0

    def _with_tickets(
        self, kind: Kind, message: str, chosen: NDArray[np.bool_], details: dict[str, Any]
    ) -> Alert:
        ages = np.flatnonzero(chosen)[:MAX_EXAMPLES].tolist()
        tickets = [self._recent.ticket(age) for age in ages]
        ids, queues = (ticket.id for ticket in tickets), self._recent.shares(tickets)
        return compose(self._recent, kind, message, ids, queues=queues, details=details)
