"""Complement naive Bayes as a river classifier."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, Final

import numpy as np
from river.base import tags

from stream_nb.compiling import kernel
from stream_nb.estimators.frames import sparse_rows
from stream_nb.estimators.naive_bayes import Features, NaiveBayes, Scores
from stream_nb.estimators.table import NO_CLASS, UNIT, Amounts, Keys
from stream_nb.scorers.complement import add_masses, add_word
from stream_nb.tables.counts import TOTAL, Counts, count, find, header

# With one word in the vocabulary every weight is 0, give or take rounding, and so is their sum.
_LEAST_NORM: Final = 1e-9


@kernel
def _count_words(counts: Counts, keys: Keys, amounts: Amounts, number: int) -> None:
    for at in range(len(keys)):
        count(counts, keys[at], number, amounts[at])


@kernel
def _add_words(
    counts: Counts, keys: Keys, values: Scores, alpha: float, formula: int, scores: Scores
) -> float:
    """Add the numerators of the words that have counts; return the part that all classes share."""
    shared = 0.0
    for at in range(len(keys)):
        row = find(counts, keys[at])
        total = header(counts, row, TOTAL)
        if total:
            add_word(counts, row, values[at], alpha, formula, scores)
            shared -= values[at] * math.log((total + alpha) / UNIT)
    return shared


@kernel
def _add_denominators(masses: Amounts, smoothing: float, length: float, scores: Scores) -> float:
    """As `_add_words`, for a document of this length."""
    mass = 0
    for part in masses:
        mass += part
    add_masses(masses, mass, smoothing, length, scores)
    return length * math.log((mass + smoothing) / UNIT)


class ComplementNB(NaiveBayes):
    """Complement naive Bayes, for word counts or TF-IDF values.

    A class scores high when a document's words are rare in all the other classes. There is no
    class prior, and unknown words are ignored, as in scikit-learn.

    Parameters
    ----------
    alpha
        Additive smoothing; above 0.
    norm
        Whether to divide each class's weights by their sum.

    Examples
    --------
    >>> model = ComplementNB()
    >>> model.learn_one({"lens": 8, "bread": 1}, "A")
    >>> model.learn_one({"lens": 1, "bread": 8}, "B")
    >>> model.learn_one({"lens": 1, "bread": 1}, "C")
    >>> {c: round(score, 3) for c, score in model.joint_log_likelihood({"lens": 2}).items()}
    {'A': 2.933, 'B': 0.525, 'C': 1.386}

    References
    ----------
    Rennie, Shih, Teevan and Karger, "Tackling the Poor Assumptions of Naive Bayes Text
    Classifiers", 2003.
    """

    def __init__(self, alpha: float = 1.0, norm: bool = False) -> None:
        super().__init__(alpha)
        self.norm = norm
        # The sum of a class's weights is its score for a document that has each word once. Once
        # `norm` needs that, its numerators are kept up to date as words are counted.
        self._every_word: tuple[int, Scores] | None = None

    @property
    def _mutable_attributes(self) -> set[str]:
        return {"alpha", "norm"}

    def _more_tags(self) -> set[str]:
        return {tags.POSITIVE_INPUT}

    def _rows(self, X: Any) -> Iterator[Features]:
        return sparse_rows(X)

    def _values(self, x: Features) -> dict[Any, float]:
        try:
            if all(0 <= value < math.inf for value in x.values()):
                return {word: float(value) for word, value in x.items() if value}
        except TypeError, ValueError:
            pass
        raise ValueError(
            "a feature is negative, missing, infinite or no number; expected counts of at least 0. "
            "Fill a frame's gaps with 0"
        )

    def _describe(self, feature: Any, value: float) -> str:
        return f"{feature} x {value:.3g}"

    def _numerators(self, keys: Keys, values: Scores) -> Scores:
        scores, alpha = np.zeros(len(self._table.masses)), float(self.alpha * UNIT)
        shared = _add_words(self._table.counts, keys, values, alpha, self._formula, scores)
        return scores + shared

    def _with_denominators(self, numerators: Scores, length: float) -> Scores:
        scores, smoothing = numerators.copy(), float(self.alpha * UNIT * len(self._table.keys))
        return scores + _add_denominators(self._table.masses, smoothing, length, scores)

    def _kept_numerators(self) -> Scores | None:
        if not self.norm or not self._every_word or self._every_word[0] != self._formula:
            self._every_word = None
            return None
        kept = self._every_word[1]
        # A class that came since has no counts yet, like the one that is never predicted.
        return np.append(kept, [kept[NO_CLASS]] * (len(self._table.masses) - len(kept)))

    def _count(self, features: Sequence[Any], amounts: Amounts, number: int) -> None:
        table = self._table
        keys, kept = table.keys_of(features), self._kept_numerators()
        if kept is not None:
            kept -= self._numerators(keys, np.ones(len(keys)))
        table.make_room(len(keys))
        _count_words(table.counts, keys, amounts, number)
        if kept is not None:
            self._every_word = self._formula, kept + self._numerators(keys, np.ones(len(keys)))

    def _norms(self) -> Scores:
        words = self._table.keys
        if (kept := self._kept_numerators()) is None:
            kept = self._numerators(self._table.keys_of(words), np.ones(len(words)))
            self._every_word = self._formula, kept
        norms = self._with_denominators(kept, float(len(words)))
        return np.where(norms > _LEAST_NORM, norms, np.inf)

    def _evidence(self, values: dict[Any, float]) -> Scores:
        if not values:
            return np.zeros(len(self._table.masses))
        numerators = self._numerators(self._table.keys_of(values), np.array([*values.values()]))
        scores = self._with_denominators(numerators, sum(values.values()))
        return scores / self._norms() if self.norm else scores
