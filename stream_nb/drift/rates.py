"""Watches rates: of errors, of tickets sent to review, and each queue's share of the traffic.

Each rate keeps a run of its latest trials for as long as they look different from those before
(Page's cumulative-sum test). When they stop doing so, they join the baseline.
"""

import math
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from stream_nb.compiling import inlined, kernel, step
from stream_nb.drift.state import (
    OUTCOMES,
    QUEUE_SLOTS,
    QUEUES,
    RECENT_OUTCOMES,
    Row,
    State,
    touch,
)

# The changes in odds that runs look for. A single queue has few trials, so only a large one shows.
OVERALL_ODDS: Final = 1.8
QUEUE_ODDS: Final = 6.0
MIX_ODDS: Final = 3.0

BASELINE: Final = 4000  # Trials that a baseline stands for at most.
MIN_OVERALL: Final = 300  # Trials that a baseline needs.
MIN_QUEUE: Final = 20
MIN_MIX: Final = 1000
BLOCK: Final = 50  # Tickets between looks at the mix.

# Evidence, in nats, from which a rise goes to river's detector, and from which a mix has shifted.
SUSPICIOUS: Final = 11.0
SHIFTED: Final = 20.0


@inlined
def _log_likelihood(hits: float, trials: float) -> float:
    misses = trials - hits
    if hits <= 0 or misses <= 0:
        return 0.0
    return hits * math.log(hits / trials) + misses * math.log(misses / trials)


@step
def evidence(rate: Row) -> float:
    """The log of how much better two rates explain the baseline and the run than one does."""
    apart = _log_likelihood(rate.hits, rate.trials)
    apart += _log_likelihood(rate.run_hits, rate.run_trials)
    return apart - _log_likelihood(rate.hits + rate.run_hits, rate.trials + rate.run_trials)


@inlined
def required(nats: float, sensitivity: float) -> float:
    """The evidence that an alert needs at a sensitivity."""
    return nats / sensitivity**0.4


@step
def _favours(rate: Row, odds: float) -> bool:
    """Whether the baseline's odds, times `odds`, explain the run better than the baseline."""
    usual = (rate.hits + 0.5) / (rate.trials + 1)
    return bool(rate.run_hits * math.log(odds) > rate.run_trials * math.log1p(usual * (odds - 1)))


@step
def _end_run(rate: Row) -> None:
    trials = rate.trials + rate.run_trials
    kept = min(1.0, BASELINE / trials)
    rate.hits, rate.trials = (rate.hits + rate.run_hits) * kept, trials * kept
    rate.run_hits = rate.run_trials = rate.due = 0


@step
def _has_risen(state: State, rate: Row, hit: bool, odds: float, warm_up: int) -> bool:
    rate.run_hits += hit
    rate.run_trials += 1
    is_live = rate.run_hits and rate.trials >= warm_up and rate.run_trials < BASELINE
    if not (is_live and _favours(rate, odds)):
        _end_run(rate)
        return False
    if not hit or rate.run_trials < rate.due:
        return False
    return evidence(rate) >= required(SUSPICIOUS, state.sensitivity)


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
    overall = _has_risen(state, totals.errors, is_wrong, OVERALL_ODDS, MIN_OVERALL)
    if not 0 <= row.queue < QUEUE_SLOTS:
        return overall, False
    errors = _queue(state, row.queue).errors
    return overall, _has_risen(state, errors, is_wrong, QUEUE_ODDS, MIN_QUEUE)


@step
def count_decision(state: State, row: Row) -> bool:
    """Return whether the share sent to review seems to have risen."""
    return _has_risen(state, state.totals.reviews, not row.auto, OVERALL_ODDS, MIN_OVERALL)


@step
def count_queue(state: State, row: Row) -> bool:
    """Return whether some queue's share of the traffic has shifted."""
    if not 0 <= row.queue < QUEUE_SLOTS:
        return False
    totals = state.totals
    _queue(state, row.queue).in_block += 1
    totals.in_block += 1
    if totals.in_block < BLOCK:
        return False
    totals.in_block = 0
    needed, has_shifted = required(SHIFTED, state.sensitivity), False
    for number in range(totals.queues):
        queue = _queue(state, number)
        share = queue.share
        share.run_hits += queue.in_block
        share.run_trials += BLOCK
        queue.in_block = 0
        is_live = share.trials >= MIN_MIX and share.run_trials < BASELINE
        if is_live and (_favours(share, MIX_ODDS) or _favours(share, 1 / MIX_ODDS)):
            has_shifted |= evidence(share) >= needed
        else:
            _end_run(share)
    return has_shifted


@kernel
def shifts(states: NDArray[Any], found: NDArray[np.float64]) -> None:
    """Write the evidence that each queue's share has shifted."""
    for queue in range(len(found)):
        found[queue] = evidence(states[0].queues[queue].share)
