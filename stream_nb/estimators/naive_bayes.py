"""What both classifiers share: river's methods, sample weights and unlearning.

An example is checked before anything is counted, so a refused one leaves no trace. One row and
many rows take the same code.
"""

import abc
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from itertools import compress
from typing import Any, Final, NamedTuple

import numpy as np
from numpy.typing import NDArray
from river import base
from river.utils.dataframe import into_frame, to_native_frame
from river.utils.pandas import import_pandas
from river.utils.pretty import print_table

from stream_nb.estimators.frames import label_series, values_of
from stream_nb.estimators.table import MAX_TOTAL, UNIT, Amounts, Table

Features = Mapping[Any, Any]
Scores = NDArray[np.float64]

_DEBUG_CLASSES: Final = 5


class Example(NamedTuple):
    features: Sequence[Hashable]
    amounts: Amounts
    label: Hashable
    weight: int


def _softmax(scores: Scores) -> Scores:
    odds = np.exp(scores - scores.max(axis=-1, keepdims=True, initial=-np.inf))
    shares: Scores = odds / odds.sum(axis=-1, keepdims=True)
    return shares


class NaiveBayes(base.Classifier):
    """A naive Bayes classifier whose whole state is counts."""

    def __init__(self, alpha: float) -> None:
        self._table = Table()
        self._formula = 0
        self.alpha = alpha

    @abc.abstractmethod
    def _rows(self, X: Any) -> Iterator[Features]: ...

    @abc.abstractmethod
    def _values(self, x: Features) -> dict[Any, float]:
        """Check `x`, and return the features to count with how much of each it has."""

    @abc.abstractmethod
    def _count(self, features: Sequence[Any], amounts: Amounts, number: int) -> None:
        """Add to the table's counts. The features have keys."""

    @abc.abstractmethod
    def _evidence(self, values: dict[Any, float]) -> Scores:
        """For each class number, the score that known features add."""

    @abc.abstractmethod
    def _describe(self, feature: Any, value: float) -> str: ...

    def _prior(self) -> Scores | None:
        """For each class in order, the score that it starts from."""
        return None

    def _admit(self, label: Hashable) -> None:
        hash(label)  # Fails now, and not halfway through a batch.
        if label != label:
            raise ValueError("the label is NaN; leave out the examples that have none")

    def _drop(self, label: Hashable) -> None:
        del self._table.numbers[label]

    @property
    def alpha(self) -> float:
        return self._alpha

    @alpha.setter
    def alpha(self, alpha: float) -> None:
        if not 0 < alpha < MAX_TOTAL:
            raise ValueError(f"`alpha` is {alpha}, expected a positive number, such as 1")
        self._alpha = alpha
        self._formula += 1  # Every weight that was derived with the old value is now stale.

    @property
    def _mutable_attributes(self) -> set[str]:
        return {"alpha"}

    @property
    def _multiclass(self) -> bool:
        return True

    @property
    def class_counts(self) -> Counter[Any]:
        """A copy of each class's summed sample weight."""
        examples = (self._table.examples / UNIT).tolist()
        return Counter({label: examples[number] for label, number in self._table.numbers.items()})

    def p_class(self, c: Hashable) -> float:
        """The class's share of the examples."""
        counts = self.class_counts
        return counts[c] / (counts.total() or 1)

    def p_class_many(self) -> Any:
        """`p_class` of every class, as a pandas frame of one row."""
        return import_pandas().DataFrame([{c: self.p_class(c) for c in self._table.numbers}])

    def _example(self, x: Features, y: Hashable, w: float) -> Example:
        if not 0 <= w < MAX_TOTAL:
            raise ValueError(f"the sample weight is {w}, expected a finite number of at least 0")
        self._admit(y)
        values = self._values(x)
        self._check_room(w * sum(values.values()))
        amounts = {f: amount for f, value in values.items() if (amount := round(value * w * UNIT))}
        return Example(list(amounts), np.array([*amounts.values()], np.int64), y, round(w * UNIT))

    @staticmethod
    def _check_room(*totals: float) -> None:
        if max(totals) > MAX_TOTAL:
            raise ValueError(
                f"the counts would add up to {max(totals):.3g}, expected at most {MAX_TOTAL:.3g}; "
                "scale the values or the weights down"
            )

    def _learn(self, examples: Sequence[Example]) -> None:
        table = self._table
        masses = [int(example.amounts.sum()) for example in examples]
        self._check_room(
            (int(table.masses.sum()) + sum(masses)) / UNIT,
            (int(table.examples.sum()) + sum(example.weight for example in examples)) / UNIT,
        )
        for (features, amounts, label, weight), mass in zip(examples, masses, strict=True):
            if weight:
                number = table.number_for(label)
                self._enter(features)
                self._count(features, amounts, number)
                table.examples[number] += weight
                table.masses[number] += mass

    def _enter(self, features: Sequence[Any]) -> None:
        keys = self._table.keys
        for feature in features:
            if feature not in keys:
                keys[feature] = self._table.new_key()

    def _leave(self, features: Sequence[Any]) -> None:
        for feature in features:
            del self._table.keys[feature]

    def learn_one(self, x: Features, y: Hashable, w: float = 1.0) -> None:
        """Count an example `w` times."""
        self._learn([self._example(x, y, w)])

    def learn_many(self, X: Any, y: Any, w: Any = 1.0) -> None:
        """Count every row, or none if one is refused. `w` is one weight, or one for each row."""
        rows = list(self._rows(X))
        weights: list[Any] = [w] * len(rows) if np.isscalar(w) else values_of(w, "w", len(rows))
        self._learn(
            list(map(self._example, rows, values_of(y, "y", len(rows)), weights, strict=True))
        )

    def unlearn_one(self, x: Features, y: Hashable, w: float = 1.0) -> None:
        """Undo `learn_one(x, y, w)` exactly. A feature or class that is left with nothing goes."""
        table, (features, amounts, label, weight) = self._table, self._example(x, y, w)
        if not weight:
            return
        refusal = ValueError("this example was not learned with this label and weight")
        number = table.numbers.get(label)
        if number is None or not all(feature in table.keys for feature in features):
            raise refusal
        own, totals = table.read(features, number)
        weight_left, mass_left = (
            table.examples[number] - weight,
            table.masses[number] - amounts.sum(),
        )
        if (own < amounts).any() or weight_left < 0 or (mass_left and not weight_left):
            raise refusal
        self._count(features, -amounts, number)
        self._leave(list(compress(features, totals == amounts)))
        table.examples[number], table.masses[number] = weight_left, mass_left
        if not weight_left:
            self._drop(label)

    def _known(self, x: Features) -> dict[Any, float]:
        keys = self._table.keys
        return {feature: value for feature, value in self._values(x).items() if feature in keys}

    def _in_order(self, by_number: NDArray[Any]) -> NDArray[Any]:
        return by_number[list(self._table.numbers.values())]

    def _scores(self, x: Features) -> Scores:
        scores, prior = self._in_order(self._evidence(self._known(x))), self._prior()
        return scores if prior is None else scores + prior

    def _scores_many(self, X: Any) -> Scores:
        rows = [self._scores(x) for x in self._rows(X)]
        return np.array(rows).reshape(len(rows), len(self._table.numbers))

    def _by_label(self, scores: Scores) -> dict[Any, float]:
        return dict(zip(self._table.numbers, scores.tolist(), strict=True))

    def _as_frame(self, scores: Scores, like: Any) -> Any:
        return to_native_frame(scores, like=into_frame(like), columns=list(self._table.numbers))

    def joint_log_likelihood(self, x: Features) -> dict[Any, float]:
        """Each class's score. The probabilities are their softmax."""
        return self._by_label(self._scores(x))

    def joint_log_likelihood_many(self, X: Any) -> Any:
        return self._as_frame(self._scores_many(X), X)

    def predict_proba_one(self, x: Features, **kwargs: Any) -> dict[Any, float]:
        return self._by_label(_softmax(self._scores(x)))

    def predict_proba_many(self, X: Any) -> Any:
        return self._as_frame(_softmax(self._scores_many(X)), X)

    def predict_one(self, x: Features, **kwargs: Any) -> Any:
        """The class with the highest score, the earliest of equals; None if there is no class."""
        scores = self._scores(x)
        return list(self._table.numbers)[scores.argmax()] if len(scores) else None

    def predict_many(self, X: Any) -> Any:
        return label_series([self.predict_one(x) for x in self._rows(X)], X)

    def debug_one(self, x: Features, decimals: int = 3) -> str:
        """A table of what each known feature adds to the scores of the likeliest classes."""
        total, prior, labels = self._scores(x), self._prior(), list(self._table.numbers)
        if not labels:
            return "Nothing has been learned."
        best = np.argsort(-total, kind="stable")[:_DEBUG_CLASSES]
        rows = [
            (self._describe(feature, value), self._in_order(self._evidence({feature: value})))
            for feature, value in self._known(x).items()
        ]
        rows.sort(key=lambda row: row[1][best[:2][-1]] - row[1][best[0]])
        rows += [] if prior is None else [("(prior)", prior)]
        rows.append(("(total)", total))
        columns = [[f"{scores[at]:.{decimals}f}" for _, scores in rows] for at in best]
        headers = ["Feature", *(str(labels[at]) for at in best)]
        table = print_table(headers, [[name for name, _ in rows], *columns])
        return "\n".join(line.rstrip() for line in table.splitlines())
