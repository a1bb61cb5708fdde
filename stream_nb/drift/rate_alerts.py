"""Turns a rate that has moved into a `quality` or `queue_mix` alert.

river's ADWIN decides whether quality has fallen. It is given the remembered trials afresh each
time that the compiled test suspects a rise. So no detector has to be stored, which only pickle
could do, and a healthy stream seldom waits for river to be imported.
"""

import math
from collections import Counter
from collections.abc import Iterator
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from stream_nb.drift.adwin import load_adwin
from stream_nb.drift.rates import weigh_shifts
from stream_nb.drift.recent import MAX_EXAMPLES, Recent
from stream_nb.drift.state import REVIEW, UNCOUNTED, Row
from stream_nb.drift.wording import Kind, compose, listed
from stream_nb.results import Alert

ADWIN_DELTA: Final = 0.05  # Lenient, since it is asked only about a rise that is already suspect.
MAX_LISTED: Final = 3
# The threshold for `auto` wanders, and the review share with it. So a rise counts only if the
# tickets' confidence fell by so many standard errors, or if it is larger than such wandering.
LESS_CONFIDENT: Final = 4.0
LARGE_RISE: Final = 0.3


def _split(rate: Row, trials: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Cut trials that come newest first into those of a rate's baseline and of its run."""
    run = int(rate["run_trials"])
    return trials[run : run + int(rate["trials"])][::-1], trials[:run][::-1]


def _adwin_finds_change(before: NDArray[Any], run: NDArray[Any], sensitivity: float) -> bool:
    clock = 1 + len(run) // 32
    detector = load_adwin()(ADWIN_DELTA * sensitivity, clock=clock, min_window_length=1)
    for hit in before.tolist():
        detector.update(hit)
    for hit in run.tolist():
        detector.update(hit)
        if detector.drift_detected:
            return True
    return False


def _has_fallen(before: NDArray[Any], run: NDArray[Any]) -> bool:
    if not len(before):
        return False
    error = math.sqrt(before.var() / len(before) + run.var() / len(run))
    return bool(before.mean() - run.mean() > LESS_CONFIDENT * error)


def _figures(rate: Row) -> dict[str, Any]:
    hits, trials, run_hits, run_trials, _ = rate.item()
    return {
        "before": round(hits / trials, 4),
        "now": round(run_hits / run_trials, 4),
        "tickets": run_trials,
    }


def _change(figures: dict[str, Any], counted: str = "tickets") -> str:
    return (
        f"{'rose' if figures['now'] > figures['before'] else 'fell'} "
        f"from {figures['before']:.1%} to {figures['now']:.1%} "
        f"in the last {figures['tickets']:,} {counted}"
    )


def _ask_later(rate: Row) -> None:
    rate["due"] = rate["run_trials"] + rate["run_trials"] // 8


def _accept(rate: Row) -> None:
    """Make a reported run the baseline, so that only a further rise is reported."""
    rate["hits"], rate["trials"] = rate["run_hits"], rate["run_trials"]
    rate["run_hits"] = rate["run_trials"] = rate["due"] = 0


class RateReporter:
    def __init__(self, states: NDArray[Any], recent: Recent, sensitivity: float) -> None:
        self._states, self._recent, self._sensitivity = states, recent, sensitivity
        self._totals, self._queues = states["totals"][0], states["queues"][0]

    def errors(self, queue: int | None = None) -> Iterator[Alert]:
        """Report the errors among all predictions, or among those of one queue."""
        recent, outcomes = self._recent, self._recent.outcomes()
        if queue is not None:
            outcomes = outcomes[outcomes["queue"] == queue]
        rate = (self._totals if queue is None else self._queues[queue])["errors"]
        is_wrong, figures = outcomes["queue"] != outcomes["actual"], _figures(rate)
        if not _adwin_finds_change(*_split(rate, is_wrong), self._sensitivity):
            _ask_later(rate)
            return
        _accept(rate)
        wrong = outcomes[np.flatnonzero(is_wrong[: figures["tickets"]])]
        labels = Counter(map(recent.name_of, wrong["actual"].tolist())).most_common(MAX_LISTED)
        name = None if queue is None else recent.name_of(queue)
        yield compose(
            recent,
            "quality",
            f"The error rate{'' if name is None else f' of predictions for {name}'} "
            f"{_change(figures, 'labelled tickets')}. The misrouted ones most often belonged in "
            f"{listed([f'{label} ({count})' for label, count in labels])}.",
            map(recent.id_of, wrong["row"][:MAX_EXAMPLES].tolist()),
            details={"measure": "error_rate", "queue": name, **figures, "labels": dict(labels)},
        )

    def reviews(self) -> Iterator[Alert]:
        rate, tickets = self._totals["reviews"], self._recent.tickets()
        is_counted, is_review = tickets["decision"] != UNCOUNTED, tickets["decision"] == REVIEW
        figures = _figures(rate)
        is_large = figures["now"] - figures["before"] >= LARGE_RISE
        matters = is_large or _has_fallen(*_split(rate, tickets["confidence"][is_counted]))
        if matters and _adwin_finds_change(*_split(rate, is_review[is_counted]), self._sensitivity):
            _accept(rate)
            message = f"The share of tickets that need a person {_change(figures)}."
            details = {"measure": "review_share", **figures}
            yield self._with_tickets("quality", message, is_review, details)
        else:
            _ask_later(rate)

    def mix(self) -> Iterator[Alert]:
        """Report the queues that moved most. Shares add up to one, so all baselines start anew."""
        shares = self._queues["share"][: self._totals["queues"]]
        evidence = np.empty(len(shares))
        weigh_shifts(self._states, evidence)
        ranked = np.argsort(-evidence, kind="stable")[:MAX_LISTED].tolist()
        moved = [queue for queue in ranked if evidence[queue] >= evidence[ranked[0]] / 2]
        shifts = [{"queue": self._recent.name_of(q), **_figures(shares[q])} for q in moved]
        shares[:] = 0
        message = " ".join(f"The share of {shift['queue']} {_change(shift)}." for shift in shifts)
        is_example = self._recent.tickets()["queue"] == moved[0]
        yield self._with_tickets("queue_mix", message, is_example, {"shifts": shifts})

    def _with_tickets(
        self, kind: Kind, message: str, is_example: NDArray[np.bool_], details: dict[str, Any]
    ) -> Alert:
        ages = np.flatnonzero(is_example)[:MAX_EXAMPLES].tolist()
        tickets = [self._recent.ticket(age) for age in ages]
        ids, queues = (ticket.id for ticket in tickets), self._recent.shares(tickets)
        return compose(self._recent, kind, message, ids, queues=queues, details=details)
