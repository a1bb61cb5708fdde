"""From probabilities to a choice of queue, and to whether it is safe to route by it."""

from typing import Final, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_nb.compiling import inlined, step, vectorised
from stream_nb.models.evidence import Evidence, level_of, threshold
from stream_nb.tables.arithmetic import Reals, next_highest

_DECIMALS: Final = 1e6
# Labels never show how an off-topic ticket fares, so the evidence cannot speak for one. With less
# than this share of its words known, a ticket's confidence counts for less.
_FAMILIAR: Final = 0.95
_LEAST_DISCOUNTED: Final = 0.7


class Top(NamedTuple):
    """The best queues and their probabilities: of one ticket, or of many laid end to end."""

    queues: NDArray[np.int64]
    chances: NDArray[np.float64]


class Choices(NamedTuple):
    """What may be chosen, by queue."""

    is_open: NDArray[np.bool_]
    """False once a queue is retired or merged away."""
    bars: NDArray[np.float32]
    """0 for an open queue with examples, else BARRED."""
    costs: NDArray[np.float32]


@vectorised
def _savings(belief: Reals, costs: Reals, out: Reals) -> None:
    for queue in range(min(len(belief), len(costs), len(out))):
        out[queue] = belief[queue] * costs[queue]


@step
def rank(belief: Reals, costs: Reals, savings: Reals, has_evidence: bool, top: Top) -> None:
    """List the best queues, padded with -1.

    Choosing a queue saves the cost of misrouting its tickets, so the choice with the least
    expected cost has the highest probability x cost.
    """
    _savings(belief, costs, savings)
    queue, goes_on = -1, has_evidence
    for at in range(len(top.queues)):
        top.queues[at], top.chances[at] = -1, 0
        if goes_on and at < len(savings):
            queue = next_highest(savings, queue)
            goes_on = belief[queue] > 0
            if goes_on:
                top.queues[at] = queue
                top.chances[at] = np.rint(belief[queue] * _DECIMALS) / _DECIMALS


@inlined
def decide(evidence: Evidence, queue: int, confidence: float, familiarity: float) -> bool:
    """Whether a choice is safe. `familiarity` is the share of the ticket's words that is known."""
    if level_of(confidence) < threshold(evidence, evidence.group_of[queue]):
        return False
    return (
        familiarity >= _FAMILIAR or confidence * (familiarity / _FAMILIAR) ** 2 >= _LEAST_DISCOUNTED
    )
