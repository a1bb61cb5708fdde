"""Fitting the fusion's weights: a Newton step on the loss of one example, scored as if unseen.

That calibrates the confidence, and discounts a scorer that repeats what another says.
"""

from typing import Final, NamedTuple

import numpy as np

from stream_nb.compiling import step, vectorised
from stream_nb.routing.fusion import WEIGHTS, Numbers
from stream_nb.tables.arithmetic import LANES, Reals, add_scaled, fill

_LEAST: Final = tuple(weight.least for weight in WEIGHTS.values())
_MEMORY: Final = 0.998  # For each step, so about the last 500 set the weights.
_CAUTION: Final = 10.0  # Curvature that is there from the start, and keeps the first steps small.
_LONGEST_STEP: Final = 0.1  # One label out of the blue must not upset every other ticket.
# The loss is -ln(p + this), so a label that is far less likely than this is taken for a mistake.
_WRONG_LABEL: Final = 0.0005
_HELD: Final = 1e12
_NEGLIGIBLE: Final = 1e-4


class Calibration(NamedTuple):
    curvature: Numbers
    """Of the recent examples' loss, as a matrix whose upper triangle counts."""
    gradient: Numbers
    system: Numbers
    """This and the gradient are scratch space."""


def new_calibration(terms: int) -> Calibration:
    width = terms + -terms % LANES  # Rows are padded with zeros, to be added as whole vectors.
    return Calibration(np.zeros((terms, width)), np.zeros(width), np.zeros((terms, width)))


@vectorised
def _solve(system: Numbers, x: Numbers) -> None:
    """Solve a symmetric system, given by its upper triangle, in place: Gaussian elimination."""
    size = len(x)
    for i in range(size):
        system[i, i] = 1 / system[i, i]
        for j in range(i + 1, size):
            factor = system[i, j] * system[i, i]
            x[j] -= factor * x[i]
            for k in range(j, size):
                system[j, k] -= factor * system[i, k]
    for i in range(size - 1, -1, -1):
        for j in range(i + 1, size):
            x[i] -= system[i, j] * x[j]
        x[i] *= system[i, i]


@vectorised
def _add_moments(terms: Reals, belief: Reals, label: int, calibration: Calibration) -> None:
    """The gradient is the label's mean lead in each term, and the curvature the covariance."""
    curvature, mean, lead = calibration.curvature, calibration.gradient, calibration.system[0]
    size = len(curvature)
    fill(mean, 0)
    for i in range(size):
        for j in range(len(mean)):
            curvature[i, j] *= _MEMORY
    for queue in range(len(belief)):
        if belief[queue] > _NEGLIGIBLE:
            for i in range(size):
                lead[i] = terms[i, label] - terms[i, queue]
            add_scaled(mean, belief[queue], lead)
            for i in range(size):
                add_scaled(curvature[i], belief[queue] * lead[i], lead)
    for i in range(size):
        add_scaled(curvature[i], -mean[i], mean)


@step
def calibrate(
    weights: Numbers, calibration: Calibration, terms: Reals, belief: Reals, label: int
) -> None:
    """Take one step, given an example's terms and fused probabilities."""
    curvature, gradient, system = calibration
    size = len(weights)
    _add_moments(terms, belief, label, calibration)
    for i in range(size):
        # A weight that is held at its bound must not drag the others along.
        is_held = weights[i] <= _LEAST[i] and gradient[i] < 0
        for j in range(i, size):
            system[i, j] = curvature[i, j]
        system[i, i] += _HELD if is_held else _CAUTION
    _solve(system, gradient[:size])
    trust = belief[label] / (belief[label] + _WRONG_LABEL)
    for i in range(size):
        gradient[i] *= trust
    longest = _LONGEST_STEP
    for i in range(size):
        longest = max(longest, abs(gradient[i]))
    for i in range(size):
        weights[i] = max(weights[i] + gradient[i] * _LONGEST_STEP / longest, _LEAST[i])
