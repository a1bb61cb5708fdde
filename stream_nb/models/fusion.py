"""The fusion: one probability from the models' scores, as softmax(sum of weight x score).

The weights are learned online, by a Newton step on each labelled ticket before it is counted.
That calibrates the confidence, and discounts a model that repeats what another says.
"""

from typing import Final

import numpy as np
from numpy.typing import NDArray

from stream_nb.compiling import step, vectorised
from stream_nb.tables.arithmetic import Reals, add_scaled, exp, fill, next_highest

# The terms, as rows of the scores.
SURPRISE_TERM: Final = 0
TEXT_TERM: Final = 1  # Complement NB.
FIELD_TERM: Final = 2  # Categorical NB.
PRIOR_TERM: Final = 3  # The log of the queue's size.
# The first two again, scaled down where the best queue leads by much. Naive Bayes is too sure of
# clear cases and too unsure of close ones, and one temperature cannot mend both.
TEMPERED_SURPRISE: Final = 4
TEMPERED_TEXT: Final = 5
TERMS: Final = 6
BELIEF: Final = TERMS  # The fused probabilities.
SPARE: Final = TERMS + 1
SCORE_ROWS: Final = TERMS + 2

# A fusion's rows. The numbers of those that hold weights also name the models.
FUSED: Final = TERMS  # Before it lies the curvature matrix.
LEARNED_ROWS: Final = FUSED + 1
TEXTBOOK: Final = FUSED + 1
MULTINOMIAL: Final = FUSED + 2
SHARING: Final = FUSED + 3  # Not learned, so that noisy labels cannot slow the tables' learning.
_GRADIENT: Final = FUSED + 4
_SYSTEM: Final = FUSED + 5

BARRED: Final = np.float32(-1e30)  # Added to the score of a queue that cannot be chosen.

_TEXT_IN_LEAD: Final = 0.7
_SUM_UNIT: Final = np.float32(2**30)
_MEMORY: Final = 0.998  # For each label, so about the last 500 set the weights.
_CAUTION: Final = 10.0  # Curvature that is there from the start, and keeps the first steps small.
_LONGEST_STEP: Final = 0.1  # One label out of the blue must not upset every other ticket.
_HELD: Final = 1e12
_NEGLIGIBLE: Final = 1e-4
# If only mistakes are ever labelled, the best fit turns the model upside down. It may not.
_LEAST: Final = (0.25, 0.0, 0.0, -1.25, 0.25, 0.0)

Fusion = NDArray[np.float64]


def new_fusion() -> Fusion:
    fusion = np.zeros((_SYSTEM + TERMS, TERMS))
    fusion[FUSED] = 1.5, 1.0, 0.3, 0.0, 1.0, 1.0
    fusion[TEXTBOOK] = fusion[MULTINOMIAL] = 0.0, 1.0, 1.0, 1.0, 0.0, 0.0
    fusion[SHARING] = 2.8, 0.6, 0.0, 0.2, 0.0, 0.0
    return fusion


@vectorised
def _multiply(values: Reals, factor: np.float32) -> None:
    for i in range(len(values)):
        values[i] *= factor


@step
def temper(scores: Reals, bars: Reals, scale: np.float32) -> np.float32:
    """Fill the tempered terms, at the scale that the best queue's lead sets unless one is given."""
    if not scale:
        rough = scores[SPARE]
        fill(rough, 0)
        add_scaled(rough, 1, scores[SURPRISE_TERM])
        add_scaled(rough, _TEXT_IN_LEAD, scores[TEXT_TERM])
        add_scaled(rough, 1, bars)
        best = next_highest(rough, -1)
        second = rough[next_highest(rough, best)]
        scale = np.float32(2 / (1 + (rough[best] - second)) if second > BARRED else 1)
    add_scaled(scores[TEMPERED_SURPRISE], scale, scores[SURPRISE_TERM])
    add_scaled(scores[TEMPERED_TEXT], scale, scores[TEXT_TERM])
    return scale


@step
def fuse(scores: Reals, weights: Fusion, out: Reals) -> None:
    fill(out, 0)
    for term in range(TERMS):
        if weights[term]:
            add_scaled(out, weights[term], scores[term])


@vectorised
def _exponentiate(values: Reals, highest: np.float32) -> float:
    """Returns the sum, which is taken in fixed point: then its order is free, and it vectorises."""
    total = 0
    for i in range(len(values)):
        values[i] = exp(values[i] - highest) if values[i] > BARRED else np.float32(0)
        total += int(np.int32(values[i] * _SUM_UNIT))
    return total / float(_SUM_UNIT)


@step
def softmax(values: Reals, outsider: np.float32) -> None:
    """Turn scores into probabilities, in place. Only barred queues get exactly 0.

    `outsider` is the score of one more queue, which takes its part and is not listed.
    """
    highest = max(outsider, values[next_highest(values, -1)])
    total = _exponentiate(values, highest) + exp(outsider - highest)
    _multiply(values, np.float32(1 / total))


@vectorised
def _solve(system: Fusion, x: Fusion) -> None:
    """Solve a symmetric system, given by its upper triangle, in place: Gaussian elimination."""
    for i in range(TERMS):
        system[i, i] = 1 / system[i, i]
        for j in range(i + 1, TERMS):
            factor = system[i, j] * system[i, i]
            x[j] -= factor * x[i]
            for k in range(j, TERMS):
                system[j, k] -= factor * system[i, k]
    for i in range(TERMS - 1, -1, -1):
        for j in range(i + 1, TERMS):
            x[i] -= system[i, j] * x[j]
        x[i] *= system[i, i]


@vectorised
def _add_moments(
    scores: Reals, belief: Reals, label: int, mean: Fusion, curvature: Fusion, lead: Fusion
) -> None:
    """The gradient is the label's mean lead in each term, and the curvature the covariance."""
    for i in range(TERMS):
        mean[i] = 0
        for j in range(i, TERMS):
            curvature[i, j] *= _MEMORY
    for queue in range(len(belief)):
        if belief[queue] > _NEGLIGIBLE:
            for i in range(TERMS):
                lead[i] = scores[i, label] - scores[i, queue]
            for i in range(TERMS):
                mean[i] += belief[queue] * lead[i]
                for j in range(i, TERMS):
                    curvature[i, j] += belief[queue] * lead[i] * lead[j]
    for i in range(TERMS):
        for j in range(i, TERMS):
            curvature[i, j] -= mean[i] * mean[j]


@step
def calibrate(fusion: Fusion, scores: Reals, belief: Reals, label: int) -> None:
    """Take one Newton step on the log loss of a ticket, given its fused probabilities."""
    weights, gradient = fusion[FUSED], fusion[_GRADIENT]
    curvature, system = fusion[:TERMS], fusion[_SYSTEM:]
    _add_moments(scores, belief, label, gradient, curvature, system[0])
    for i in range(TERMS):
        # A weight that is held at its bound must not drag the others along.
        is_held = weights[i] <= _LEAST[i] and gradient[i] < 0
        for j in range(i, TERMS):
            system[i, j] = curvature[i, j]
        system[i, i] += _HELD if is_held else _CAUTION
    _solve(system, gradient)
    longest = _LONGEST_STEP
    for i in range(TERMS):
        longest = max(longest, abs(gradient[i]))
    for i in range(TERMS):
        weights[i] = max(weights[i] + gradient[i] * _LONGEST_STEP / longest, _LEAST[i])
