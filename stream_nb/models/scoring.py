"""One ticket's features against the tables: scoring them, and counting them in or out."""

from typing import Any, Final, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_nb.compiling import inlined, step
from stream_nb.models.categorical import add_value, always_agree, count_value
from stream_nb.models.complement import add_masses, add_word
from stream_nb.models.fusion import (
    FIELD_TERM,
    FUSED,
    MULTINOMIAL,
    PRIOR_TERM,
    SURPRISE_TERM,
    TERMS,
    TEXT_TERM,
    TEXTBOOK,
)
from stream_nb.models.multinomial import add_likelihood, add_logs
from stream_nb.models.surprise import count_shares
from stream_nb.tables.arithmetic import Reals, fill, prefetch
from stream_nb.tables.counts import (
    FILLED,
    NO_ROW,
    SURPRISE,
    TOTAL,
    Counts,
    accumulate,
    count,
    find,
    header,
    home_slot,
)
from stream_nb.text.features import PIECE, VALUE, WORD, Features

# Sums over the table. The textbook models read words; the fusion's Complement NB also reads pairs
# and subject words. Row WORDS or ALL_TERMS has, for each queue, the sum of those counts.
WORDS: Final = 0
ALL_TERMS: Final = 1
EXAMPLES: Final = 2
# Each row ends with its sum over the queues, and the number of distinct features (or queues) in it.
SUM: Final = -1
DISTINCT: Final = -2

_LINES_AHEAD: Final = 4  # Cache lines of a row that are fetched before it is scored.
_CELLS_IN_A_LINE: Final = 16
_FEW_TIMES: Final = 1024  # More mentions of a word in one ticket could overflow its count.
_NO_EXAMPLES: Final = 1e-30  # Keeps the prior of an empty queue finite.
# Of the mean size. The prior's weight is often negative, and must not make a tiny queue win.
_PRIOR_SMOOTHING: Final = 0.25


class Tables(NamedTuple):
    """The sum of the ledger."""

    counts: Counts
    sums: NDArray[np.int64]


class Recipe(NamedTuple):
    """How to score. It changes no count, so it can differ from one process to the next."""

    model: int
    alpha: float
    formula: int
    """A number for this alpha, by which rows know that their weights are fresh."""


@step
def look_up(counts: Counts, features: Features, model: int) -> int:
    """Find each feature's row, or NO_ROW if the model skips it. Returns how many it knows."""
    for i in range(len(features)):
        prefetch(counts.slots, home_slot(counts, features[i].key))
    for i in range(len(features)):
        row = features[i].row = find(counts, features[i].key)
        for line in range(_LINES_AHEAD):
            prefetch(counts.cells, row + line * _CELLS_IN_A_LINE)
    known = 0
    for i in range(len(features)):
        feature = features[i]
        if model == FUSED:
            skip = feature.kind == VALUE and _is_copy(counts, features, i)
        else:
            skip = feature.kind != WORD and (feature.kind != VALUE or model == MULTINOMIAL)
        feature.row *= (header(counts, feature.row, FILLED) != 0) & (not skip)
        known += feature.row != NO_ROW
    return known


@step
def _is_copy(counts: Counts, features: Features, at: int) -> bool:
    """Whether an earlier value says just the same. Evidence that is copied counts once."""
    for earlier in range(at - 1, -1, -1):
        if features[earlier].kind != VALUE:
            break
        if always_agree(counts, features[at].row, features[earlier].row):
            return True
    return False


@inlined
def _fused_text(tables: Tables, features: Features, recipe: Recipe, scores: Reals) -> None:
    counts, surprise, text = tables.counts, scores[SURPRISE_TERM], scores[TEXT_TERM]
    known = np.float32(0)
    for i in range(len(features)):
        row, x = features[i].row, features[i].x
        if row != NO_ROW:
            accumulate(counts, row, SURPRISE, x, surprise)
            if features[i].kind < PIECE and header(counts, row, TOTAL):
                add_word(counts, row, x, recipe.alpha, recipe.formula, text)
                known += x
    if known:
        sums = tables.sums[ALL_TERMS]
        add_masses(sums, sums[SUM], recipe.alpha * sums[DISTINCT], known, text)


@step
def _textbook_text(tables: Tables, features: Features, recipe: Recipe, text: Reals) -> None:
    counts, sums, known = tables.counts, tables.sums[WORDS], np.float32(0)
    for i in range(len(features)):
        row, times = features[i].row, np.float32(features[i].times)
        if row != NO_ROW and features[i].kind == WORD:
            known += times
            if recipe.model == MULTINOMIAL:
                add_likelihood(counts, row, times, recipe.alpha, -recipe.formula, text)
            else:
                add_word(counts, row, times, recipe.alpha, recipe.formula, text)
    if known and recipe.model == MULTINOMIAL:
        add_logs(sums, recipe.alpha * sums[DISTINCT], -known, text)
    elif known:
        add_masses(sums, sums[SUM], recipe.alpha * sums[DISTINCT], known, text)


@step
def score(
    tables: Tables, features: Features, tokens: NDArray[Any], recipe: Recipe, scores: Reals
) -> None:
    """Fill each term's scores from features that were looked up. Scores add up over features."""
    for term in range(TERMS):
        fill(scores[term], 0)
    if recipe.model == FUSED:
        _fused_text(tables, features, recipe, scores)
    else:
        _textbook_text(tables, features, recipe, scores[TEXT_TERM])
    for i in range(len(features) - 1, -1, -1):
        if features[i].kind != VALUE:
            break
        if features[i].row != NO_ROW:
            field, out = tokens[features[i].token].field, scores[FIELD_TERM]
            add_value(tables.counts, field, features[i].row, recipe.alpha, recipe.formula, out)


@step
def add_prior(tables: Tables, features: Features, model: int, scores: Reals) -> None:
    """Complement NB has no prior, so the textbook models have one only with a known field."""
    sizes = tables.sums[EXAMPLES]
    smoothing, has_prior = _NO_EXAMPLES, model != TEXTBOOK
    if model == FUSED:
        smoothing += _PRIOR_SMOOTHING * sizes[SUM] / max(1, sizes[DISTINCT])
    for i in range(len(features) if model == TEXTBOOK else 0):
        has_prior |= features[i].kind == VALUE and features[i].row != NO_ROW
    if has_prior:
        add_logs(sizes, smoothing, np.float32(1), scores[PRIOR_TERM])


@step
def familiarity_of(features: Features) -> float:
    """The share of a ticket's distinct words that were found; 1 if it has none."""
    words = known = 0
    while words < len(features) and features[words].kind == WORD:
        known += features[words].row != NO_ROW
        words += 1
    return known / words if words else 1.0


@inlined
def _add_to_sums(sums: NDArray[np.int64], queue: int, amount: int, distinct: int) -> None:
    sums[queue] += amount
    sums[SUM] += amount
    sums[DISTINCT] += distinct


@step
def count_example(
    tables: Tables, features: Features, tokens: NDArray[Any], card: Any, sign: int
) -> None:
    """Add an example to every table (sign 1), or take it out (sign -1)."""
    counts, queue = tables.counts, int(card.queues[0])
    for i in range(len(features)):
        feature = features[i]
        if feature.kind == VALUE:
            count_value(counts, tokens[feature.token].field, feature.key, queue, sign)
        elif feature.kind != PIECE:
            amount = sign * min(feature.times, _FEW_TIMES)
            distinct = count(counts, feature.key, queue, amount)
            _add_to_sums(tables.sums[ALL_TERMS], queue, amount, distinct)
            if feature.kind == WORD:
                _add_to_sums(tables.sums[WORDS], queue, amount, distinct)
    sizes = tables.sums[EXAMPLES]
    _add_to_sums(sizes, queue, sign, (sizes[queue] == 0) - (sizes[queue] + sign == 0))
    count_shares(counts, features, card, sign)
