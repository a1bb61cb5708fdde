"""The fusion: one probability from the models' scores, as softmax(sum of weight x score).

The weights are learned online, by a Newton step on each labelled ticket before it is counted.
That calibrates the confidence, and discounts a model that repeats what another says.
"""

from typing import Final

import numpy as np
from numpy.typing import NDArray

from stream_nb.compiling import inlined, step, vectorised
from stream_nb.tables.arithmetic import Reals, add_scaled, exp, fill

# The terms, as rows of the scores.
SURPRISE_TERM: Final = 0
TEXT_TERM: Final = 1
FIELD_TERM: Final = 2
TERMS: Final = 3

BARRED: Final = np.float32(-1e30)  # Added to the score of a queue that cannot be chosen.

_MEMORY: Final = 0.999  # For each label, so about the last thousand set the weights.
_CAUTION: Final = 10.0  # Curvature that is there from the start, and keeps the first steps small.
_NEGLIGIBLE: Final = 1e-4
# If only mistakes are ever labelled, the best fit turns the model upside down. It may not.
_LEAST: Final = (0.5, 0.0, 0.0)

# A fusion's rows: the weights, then the curvature matrix, then room to work in.
WEIGHTS: Final = 0
_CURVATURE: Final = 1
_MEAN: Final = _CURVATURE + TERMS
_STEP: Final = _MEAN + 1
LEARNED_ROWS: Final = _MEAN

Fusion = NDArray[np.float64]


def new_fusion() -> Fusion:
    fusion = np.zeros((_STEP + 1, TERMS))
    fusion[WEIGHTS] = 3.5, 1.0, 0.3
    return fusion


@step
def fuse(scores: Reals, weights: tuple[float, float, float], out: Reals) -> None:
    fill(out, 0)
    for term in range(TERMS):
        if weights[term]:
            add_scaled(out, np.float32(weights[term]), scores[term])


@vectorised
def _exponentiate(values: Reals, highest: np.float32) -> None:
    for i in range(len(values)):
        values[i] = exp(values[i] - highest) if values[i] > BARRED else np.float32(0)


@step
def softmax(values: Reals, outsider: np.float32) -> None:
    """Turn scores into probabilities, in place. Only barred queues get exactly 0.

    `outsider` is the score of one more queue, which takes its part and is not listed.
    """
    highest = outsider
    for i in range(len(values)):
        highest = values[i] if values[i] > highest else highest
    _exponentiate(values, highest)
    total = exp(outsider - highest)
    for i in range(len(values)):
        total += values[i]
    scale = np.float32(1) / total
    for i in range(len(values)):
        values[i] *= scale


@inlined
def _solve(fusion: Fusion) -> None:
    """Solve (curvature + caution) step = gradient, by Cramer's rule. The gradient is in _STEP."""
    a, b, c = fusion[_CURVATURE, 0] + _CAUTION, fusion[_CURVATURE, 1], fusion[_CURVATURE, 2]
    d, e = fusion[_CURVATURE + 1, 1] + _CAUTION, fusion[_CURVATURE + 1, 2]
    f = fusion[_CURVATURE + 2, 2] + _CAUTION
    u, v, w = fusion[_STEP, 0], fusion[_STEP, 1], fusion[_STEP, 2]
    determinant = a * (d * f - e * e) + b * (c * e - b * f) + c * (b * e - c * d)
    fusion[_STEP, 0] = (
        u * (d * f - e * e) + v * (c * e - b * f) + w * (b * e - c * d)
    ) / determinant
    fusion[_STEP, 1] = (
        u * (c * e - b * f) + v * (a * f - c * c) + w * (b * c - a * e)
    ) / determinant
    fusion[_STEP, 2] = (
        u * (b * e - c * d) + v * (b * c - a * e) + w * (a * d - b * b)
    ) / determinant


@step
def calibrate(fusion: Fusion, scores: Reals, belief: Reals, label: int) -> None:
    """Take one Newton step on the log loss of a ticket, given its fused probabilities."""
    for i in range(TERMS):
        fusion[_MEAN, i] = 0
        for j in range(TERMS):
            fusion[_CURVATURE + i, j] *= _MEMORY
    mass = 0.0
    for queue in range(len(belief)):
        if belief[queue] > _NEGLIGIBLE:
            mass += belief[queue]
            for i in range(TERMS):
                lead = belief[queue] * np.float64(scores[i, label] - scores[i, queue])
                fusion[_MEAN, i] += lead
                for j in range(i, TERMS):
                    fusion[_CURVATURE + i, j] += lead * (scores[j, label] - scores[j, queue])
    for i in range(TERMS):
        fusion[_STEP, i] = fusion[_MEAN, i]
        for j in range(i, TERMS):
            fusion[_CURVATURE + i, j] -= fusion[_MEAN, i] * fusion[_MEAN, j] / mass
    _solve(fusion)
    for i in range(TERMS):
        fusion[WEIGHTS, i] = max(fusion[WEIGHTS, i] + fusion[_STEP, i], _LEAST[i])
