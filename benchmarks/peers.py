"""The peers, each used as its own documentation recommends, text handling included."""

import string
from collections.abc import Sequence
from typing import Any, Final

import vowpalwabbit
from river.feature_extraction import BagOfWords
from river.naive_bayes import MultinomialNB
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import ComplementNB
from sklearn.pipeline import Pipeline, make_pipeline

from benchmarks.synthetic import Ticket
from benchmarks.ticket_sets import labels_of, words_of

_SEPARATORS: Final = (string.punctuation + string.whitespace).encode()
_TO_SPACES: Final = bytes.maketrans(_SEPARATORS, b" " * len(_SEPARATORS))


def fit_scikit_learn(tickets: Sequence[Ticket]) -> Pipeline:
    model = make_pipeline(CountVectorizer(), ComplementNB())
    return model.fit([words_of(ticket) for ticket in tickets], labels_of(tickets))


class VowpalWabbit:
    """One against all on single words. Word pairs or logistic loss would make it slower."""

    def __init__(self, queues: Sequence[str]) -> None:
        self._queues = ["", *queues]
        self._numbers = {queue: number for number, queue in enumerate(self._queues)}
        self._model = vowpalwabbit.Workspace(oaa=len(queues), bit_precision=22, quiet=True)

    @staticmethod
    def _features(ticket: Ticket) -> str:
        text = words_of(ticket)
        if "fields" in ticket:
            text = " ".join([text, *map(str, ticket["fields"].values())])
        return "| " + text.lower().encode().translate(_TO_SPACES).decode()

    def predict(self, ticket: Ticket) -> str:
        return self._queues[self._model.predict(self._features(ticket))]

    def predict_then_learn(self, ticket: Ticket, label: str) -> str:
        # Learning leaves on the example the prediction that it made before the update.
        example = self._model.parse(f"{self._numbers[label]} {self._features(ticket)}")
        self._model.learn(example)
        predicted: int = example.get_multiclass_prediction()
        self._model.finish_example(example)
        return self._queues[predicted]


class RiverMultinomial:
    """The two steps are called directly, which is faster than through a `Pipeline`."""

    def __init__(self) -> None:
        self._words = BagOfWords().transform_one
        self._model = MultinomialNB()

    def predict_one(self, ticket: Ticket) -> Any:
        return self._model.predict_one(self._words(words_of(ticket)))

    def learn_one(self, ticket: Ticket, label: str) -> None:
        self._model.learn_one(self._words(words_of(ticket)), label)
