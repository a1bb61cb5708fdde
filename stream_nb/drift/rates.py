"""Watches rates: of errors, of tickets sent to review, and each queue's share of the traffic.

Each rate keeps a run of its latest trials for as long as they look different from those before
(Page's cumulative-sum test). When they stop doing so, they join the baseline.
"""

import math
from typing import Any, Final, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_nb.compiling import inlined, kernel, step
from stream_nb.drift.state import OUTCOMES, QUEUES, RECENT_OUTCOMES, Row, State, touch


class Gauge(NamedTuple):
    odds: float
    """The change that a run looks for, as a factor on the odds."""
    warm_up: float
    """Trials that a baseline needs."""
    memory: float
    """Trials that it stands for at most. A young model's errors must soon be forgotten."""
    evidence: float
    """In nats, at sensitivity 1."""


ERRORS: Final = Gauge(odds=1.5, warm_up=300.0, memory=1500.0, evidence=10.0)
REVIEWS: Final = Gauge(odds=1.4, warm_up=300.0, memory=1500.0, evidence=7.0)
# One queue has few trials, so only a large change shows.
QUEUE_ERRORS: Final = Gauge(odds=8.0, warm_up=20.0, memory=60.0, evidence=9.0)
MIX: Final = Gauge(odds=3.0, warm_up=500.0, memory=4000.0, evidence=15.0)

YOUNG: Final = 1000  # Tickets during which the mix shows what the model has yet to learn.
BLOCK: Final = 50  # Tickets between looks at the mix.


@inlined
def required(nats: float, sensitivity: float) -> float:
    """The evidence that an alert needs at a sensitivity."""
    return nats / math.sqrt(math.sqrt(sensitivity))


@inlined
def _log_likelihood(hits: float, trials: float) -> float:
    misses = trials - hits
    if hits <= 0 or misses <= 0:
        return 0.0
    return hits * math.log(hits / trials) + misses * math.log(misses / trials)


@step
def _evidence(rate: Row) -> float:
    """The log of how much better two rates explain the baseline and the run than one does."""
    apart = _log_likelihood(rate.hits, rate.trials)
    apart += _log_likelihood(rate.run_hits, rate.run_trials)
    return apart - _log_likelihood(rate.hits + rate.run_hits, rate.trials + rate.run_trials)


@inlined
def _keeps_run(rate: Row, gauge: Gauge, odds: float) -> bool:
    """Whether the baseline's odds, times `odds`, explain the run better than the baseline does."""
    # A run that outlasts its baseline without an alert shows only that the baseline was off.
    if rate.trials < gauge.warm_up or rate.run_trials > rate.trials:
        return False
    usual = (rate.hits + 0.5) / (rate.trials + 1)
    return bool(rate.run_hits * math.log(odds) > rate.run_trials * math.log1p(usual * (odds - 1)))


@inlined
def _end_run(rate: Row, gauge: Gauge) -> None:
    trials = rate.trials + rate.run_trials
    kept = min(1.0, gauge.memory / trials)
    rate.hits, rate.trials = (rate.hits + rate.run_hits) * kept, trials * kept
    rate.run_hits = rate.run_trials = rate.due = 0


@step
def _has_risen(state: State, rate: Row, gauge: Gauge, hit: bool) -> bool:
    rate.run_hits += hit
    rate.run_trials += 1
    if not (rate.run_hits and _keeps_run(rate, gauge, gauge.odds)):
        _end_run(rate, gauge)
        return False
    if not hit or rate.run_trials < rate.due:
        return False
    return _evidence(rate) >= required(gauge.evidence, state.sensitivity)


@inlined
def _queue(state: State, queue: int) -> Row:
    state.totals.queues = max(state.totals.queues, queue + 1)
    touch(state, QUEUES, queue)
    return state.queues[queue]


@step
def count_outcome(state: State, row: Row) -> tuple[bool, bool]:
    """Return whether errors seem to have risen: overall, and in the predicted queue."""
    totals = state.totals
    place = totals.outcomes % RECENT_OUTCOMES
    outcome = state.outcomes[place]
    outcome.row, outcome.queue, outcome.actual = totals.rows, row.queue, row.actual
    touch(state, OUTCOMES, place)
    totals.outcomes += 1
    is_wrong = row.queue != row.actual
    overall = _has_risen(state, totals.errors, ERRORS, is_wrong)
    if row.queue < 0:
        return overall, False
    return overall, _has_risen(state, _queue(state, row.queue).errors, QUEUE_ERRORS, is_wrong)


@step
def count_decision(state: State, row: Row) -> bool:
    """Return whether the share sent to review seems to have risen."""
    return _has_risen(state, state.totals.reviews, REVIEWS, not row.auto)


@step
def count_queue(state: State, row: Row) -> bool:
    """Return whether some queue's share of the traffic has shifted."""
    if row.queue < 0 or state.totals.tickets < YOUNG:
        return False
    totals = state.totals
    _queue(state, row.queue).in_block += 1
    totals.in_block += 1
    if totals.in_block < BLOCK:
        return False
    totals.in_block = 0
    needed, has_shifted = required(MIX.evidence, state.sensitivity), False
    for number in range(totals.queues):
        queue = _queue(state, number)
        share = queue.share
        share.run_hits += queue.in_block
        share.run_trials += BLOCK
        queue.in_block = 0
        if _keeps_run(share, MIX, MIX.odds) or _keeps_run(share, MIX, 1 / MIX.odds):
            has_shifted |= _evidence(share) >= needed
        else:
            _end_run(share, MIX)
    return has_shifted


@kernel
def weigh_shifts(states: NDArray[Any], evidence: NDArray[np.float64]) -> None:
    for queue in range(len(evidence)):
        evidence[queue] = _evidence(states[0].queues[queue].share)
