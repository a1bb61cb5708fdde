"""Complement naive Bayes: Rennie, Shih, Teevan and Karger, "Tackling the Poor Assumptions of
Naive Bayes Text Classifiers", 2003.

    theta(c, w) = (total(w) - count(c, w) + alpha) / (mass - mass(c) + alpha x vocabulary)
    score(c)    = -sum over known words w of x(w) ln theta(c, w)

The numerators are added word by word, for the queues that have the word, and the denominators
once for each queue. The textbook model reads words, with x their count. In the fusion it also
reads pairs and subject words.
"""

from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from stream_nb.compiling import inlined, step, vectorised
from stream_nb.scorers.interface import (
    ALL_TERMS,
    DISTINCT,
    FUSED,
    MULTINOMIAL,
    SUM,
    WORDS,
    Scorer,
    Scoring,
    Shares,
    Tables,
    Ticket,
    Weight,
    add_to_sums,
)
from stream_nb.tables.arithmetic import Reals, ln
from stream_nb.tables.counts import (
    TOTAL,
    WEIGHT,
    Counts,
    accumulate,
    count,
    header,
    is_fresh,
    mark_fresh,
    to_renew,
)
from stream_nb.text.features import PIECE, WORD

_FEW_TIMES: Final = 1024  # More mentions of a word in one ticket could overflow its count.


@vectorised
def _numerators(tallies: NDArray[np.signedinteger], weights: Reals, total: int, a: float) -> None:
    """-ln(total - count + alpha), less its value at a count of 0, which all queues share."""
    real, whole = weights.dtype.type, tallies.dtype.type
    scale = real(1 / (total + a))
    for i in range(min(len(weights), len(tallies))):
        # The integers are combined first: a large total would swallow a small alpha.
        others = real(whole(total - tallies[i]))
        weights[i] = -ln((others + real(a)) * scale) if tallies[i] else real(0)


@inlined
def add_word(counts: Counts, row: int, x: Any, alpha: float, formula: int, scores: Reals) -> None:
    if not is_fresh(counts, row, formula):
        tallies, weights = to_renew(counts, row)
        _numerators(tallies, weights, header(counts, row, TOTAL), alpha)
        mark_fresh(counts, row, formula)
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


@step
def _score(tables: Tables, ticket: Ticket, scoring: Scoring, scores: Reals) -> None:
    counts, features, known = tables.counts, ticket.features, np.float32(0)
    for i in range(0 if scoring.model == MULTINOMIAL else len(features)):
        feature = features[i]
        if feature.kind >= PIECE:
            break
        if header(counts, feature.row, TOTAL):
            x = feature.x if scoring.model == FUSED else np.float32(feature.times)
            add_word(counts, feature.row, x, scoring.alpha, scoring.formula, scores)
            known += x
    if known:
        sums = tables.sums[ALL_TERMS if scoring.model == FUSED else WORDS]
        add_masses(sums, sums[SUM], scoring.alpha * sums[DISTINCT], known, scores)


@step
def _count(tables: Tables, ticket: Ticket, shares: Shares, sign: int) -> None:
    features, queue = ticket.features, int(shares.queues[0])
    for i in range(len(features)):
        feature = features[i]
        if feature.kind >= PIECE:
            break
        amount = sign * min(feature.times, _FEW_TIMES)
        distinct = count(tables.counts, feature.key, queue, amount)
        add_to_sums(tables.sums[ALL_TERMS], queue, amount, distinct)
        if feature.kind == WORD:
            add_to_sums(tables.sums[WORDS], queue, amount, distinct)


SCORER: Final = Scorer(
    "complement", _score, _count, Weight(1.0), sharing=0.6, tempered=Weight(1.0), lead=0.7
)
