"""Multinomial naive Bayes, the usual baseline for text.

score(c) = ln prior(c) + sum over known words w of x(w) ln P(w | c)
P(w | c) = (count(c, w) + alpha) / (mass(c) + alpha x vocabulary)
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_nb.compiling import inlined, vectorised
from stream_nb.tables.arithmetic import Reals, ln
from stream_nb.tables.counts import WEIGHT, Counts, accumulate, refresh


@inlined
def add_likelihood(
    counts: Counts, row: int, x: Any, alpha: float, formula: int, scores: Reals
) -> None:
    """Add x ln(count + alpha), less the part that all queues share."""
    refresh(counts, row, formula, alpha, False)
    accumulate(counts, row, WEIGHT, x, scores)


@vectorised
def add_logs(tallies: NDArray[np.int64], smoothing: float, x: Any, scores: Reals) -> None:
    """Add x ln(tally + smoothing): the denominators, or a prior."""
    real = scores.dtype.type
    for queue in range(min(len(scores), len(tallies))):
        scores[queue] += x * ln(real(tallies[queue]) + real(smoothing))
