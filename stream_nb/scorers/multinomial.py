"""Multinomial naive Bayes, the usual baseline for text. The fusion does not use it.

    score(c) = sum over known words w of count(w) ln P(w | c)
    P(w | c) = (count(c, w) + alpha) / (mass(c) + alpha x vocabulary)

It reads the counts that Complement NB keeps.
"""

from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from stream_nb.compiling import inlined, step, vectorised
from stream_nb.scorers.interface import (
    DISTINCT,
    MULTINOMIAL,
    WORDS,
    Scorer,
    Scoring,
    Tables,
    Ticket,
)
from stream_nb.tables.arithmetic import Reals, add_logs, ln
from stream_nb.tables.counts import (
    NO_ROW,
    WEIGHT,
    Counts,
    accumulate,
    is_fresh,
    mark_fresh,
    to_renew,
)


@vectorised
def _numerators(tallies: NDArray[np.signedinteger], weights: Reals, alpha: float) -> None:
    """ln(count + alpha), less its value at a count of 0, which all queues share."""
    real = weights.dtype.type
    scale = real(1 / alpha)
    for i in range(min(len(weights), len(tallies))):
        weights[i] = ln((real(tallies[i]) + real(alpha)) * scale) if tallies[i] else real(0)


@inlined
def add_likelihood(
    counts: Counts, row: int, x: Any, alpha: float, formula: int, scores: Reals
) -> None:
    if not is_fresh(counts, row, formula):
        tallies, weights = to_renew(counts, row)
        _numerators(tallies, weights, alpha)
        mark_fresh(counts, row, formula)
    accumulate(counts, row, WEIGHT, x, scores)


@step
def _score(tables: Tables, ticket: Ticket, scoring: Scoring, scores: Reals) -> None:
    features, sums, known = ticket.features, tables.sums[WORDS], np.float32(0)
    formula = -scoring.formula  # Complement NB's weights share the column.
    for i in range(len(features) if scoring.model == MULTINOMIAL else 0):
        if features[i].row != NO_ROW:
            times = np.float32(features[i].times)
            add_likelihood(tables.counts, features[i].row, times, scoring.alpha, formula, scores)
            known += times
    if known:
        add_logs(sums, scoring.alpha * sums[DISTINCT], -known, scores)


SCORER: Final = Scorer("multinomial", _score)
