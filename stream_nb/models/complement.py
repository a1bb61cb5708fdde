"""Complement naive Bayes: Rennie, Shih, Teevan and Karger, "Tackling the Poor Assumptions of
Naive Bayes Text Classifiers", 2003.

    theta(c, w) = (total(w) - count(c, w) + alpha) / (mass - mass(c) + alpha x vocabulary)
    score(c)    = -sum over known words w of x(w) ln theta(c, w)

The numerators are added word by word, for the queues that have the word, and the denominators
once for each queue. Parts that all queues share are left out.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_nb.compiling import inlined, vectorised
from stream_nb.tables.arithmetic import Reals, ln
from stream_nb.tables.counts import WEIGHT, Counts, accumulate, refresh


@inlined
def add_word(counts: Counts, row: int, x: Any, alpha: float, formula: int, scores: Reals) -> None:
    refresh(counts, row, formula, alpha, True)
    accumulate(counts, row, WEIGHT, x, scores)


@vectorised
def add_masses(
    masses: NDArray[np.int64], mass: int, smoothing: float, x: Any, scores: Reals
) -> None:
    """Add the denominators. `x` is summed over the known words; `smoothing` is alpha x V."""
    real = scores.dtype.type
    scale = real(1 / (mass + smoothing))
    for queue in range(min(len(scores), len(masses))):
        scores[queue] += x * ln((real(mass - masses[queue]) + real(smoothing)) * scale)
