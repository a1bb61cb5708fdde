"""The in-process jobs: for each, our way of doing it and the peers'."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, Final, NamedTuple

from river import naive_bayes
from river.feature_extraction import BagOfWords

import stream_nb
from benchmarks.peers import RiverMultinomial, VowpalWabbit, fit_scikit_learn
from benchmarks.synthetic import Ticket
from benchmarks.ticket_sets import TicketSet, labels_of, unlabelled, words_of
from stream_nb import Router

OURS: Final = "stream-nb"
# river's ComplementNB walks its whole table for each word that it scores, so it gets a small
# table, as ours does beside it, and few tickets.
_COMPLEMENT_TRAINING: Final = 1000
_COMPLEMENT_WORDS_TIMED: Final = 250

Work = Callable[[list[Any], list[str]], Sequence[Any]]
"""Takes inputs and their labels, and returns the predicted labels."""


class Contender(NamedTuple):
    name: str
    work: Work
    limit: int | None = None
    """The most tickets to time in a round."""
    check: Work | None = None
    """Where the work only learns: predicts, untimed, some tickets that it is never given."""


class Job(NamedTuple):
    name: str
    ours: Contender
    peers: list[Contender]
    prepare: Callable[[list[Ticket]], list[Any]] = unlabelled
    """Turns tickets into the inputs that all contenders take, untimed."""


def trained_router(tickets: Sequence[Ticket], **settings: Any) -> Router:
    router = Router(**settings)
    router.warm_up()
    router.learn_many(unlabelled(tickets), labels_of(tickets))
    return router


def _each(call: Callable[[Any], Any]) -> Work:
    return lambda inputs, _: [call(item) for item in inputs]


def _each_labelled(call: Callable[[Any, str], Any]) -> Work:
    return lambda inputs, labels: list(map(call, inputs, labels, strict=True))


def _batch_jobs(tickets: TicketSet) -> Iterator[Job]:
    router, pipeline = trained_router(tickets.train), fit_scikit_learn(tickets.train)
    wabbit = VowpalWabbit(tickets.queues)
    for ticket in tickets.train:
        wabbit.predict_then_learn(ticket, ticket["label"])
    yield Job(
        "`Router.predict_many`",
        Contender(OURS, lambda batch, _: router.predict_many(batch).labels),
        [
            Contender("scikit-learn", lambda batch, _: pipeline.predict([*map(words_of, batch)])),
            Contender("Vowpal Wabbit", _each(wabbit.predict)),
        ],
    )
    learner = trained_router(tickets.train)
    yield Job(
        "Predict, then learn",
        Contender(OURS, lambda batch, labels: learner.learn_many(batch, labels).labels),
        [Contender("Vowpal Wabbit", _each_labelled(wabbit.predict_then_learn))],
    )


def _single_jobs(tickets: TicketSet) -> Iterator[Job]:
    router, river = trained_router(tickets.train), RiverMultinomial()
    for ticket in tickets.train:
        river.learn_one(ticket, ticket["label"])
    yield Job(
        "`Router.predict_one`",
        Contender(OURS, _each(lambda ticket: router.predict_one(ticket)["label"])),
        [Contender("river MultinomialNB", _each(river.predict_one))],
    )
    learner = trained_router(tickets.train)
    ours = _each(lambda ticket: learner.predict_one(ticket)["label"])
    theirs = _each(river.predict_one)

    def learn_each(batch: list[Ticket], labels: list[str]) -> list[None]:
        nothing = list(map(learner.learn_one, batch, labels, strict=True))
        learner.predict_one("")  # Counting is put off until something needs it.
        return nothing

    yield Job(
        "`Router.learn_one`",
        Contender(OURS, learn_each, check=ours),
        [Contender("river MultinomialNB", _each_labelled(river.learn_one), check=theirs)],
    )


def _progressive(model: Any, training: list[Any], labels: list[str]) -> Work:
    for features, label in zip(training, labels, strict=True):
        model.learn_one(features, label)

    def predict_then_learn(features: Any, label: str) -> Any:
        predicted = model.predict_one(features)
        model.learn_one(features, label)
        return predicted

    return _each_labelled(predict_then_learn)


def _bags(tickets: list[Ticket]) -> list[Any]:
    return list(map(BagOfWords().transform_one, map(words_of, tickets)))


def _categories(tickets: list[Ticket]) -> list[Any]:
    """A ticket's single-valued fields. One that has none gets three that are made from its text."""
    return [
        {name: value for name, value in t.get("fields", {}).items() if isinstance(value, str)}
        or {"start": t["text"][:1], "end": t["text"][-2:], "size": len(t["text"]).bit_length()}
        for t in tickets
    ]


def estimator_jobs(tickets: TicketSet) -> Iterator[Job]:
    few = tickets.train[-_COMPLEMENT_TRAINING:]
    training = _bags(few), labels_of(few)
    limit = max(_COMPLEMENT_WORDS_TIMED * len(few) // max(sum(map(len, training[0])), 1), 1)
    yield Job(
        "`ComplementNB`, predict then learn",
        Contender(OURS, _progressive(stream_nb.ComplementNB(), *training)),
        [
            Contender(
                "river ComplementNB", _progressive(naive_bayes.ComplementNB(), *training), limit
            )
        ],
        _bags,
    )
    training = _categories(tickets.train), labels_of(tickets.train)
    yield Job(
        "`CategoricalNB`, predict then learn",
        Contender(OURS, _progressive(stream_nb.CategoricalNB(), *training), 200),
        [
            Contender(
                "river CategoricalNB", _progressive(naive_bayes.CategoricalNB(), *training), 200
            )
        ],
        _categories,
    )


def router_jobs(tickets: TicketSet) -> Iterator[Job]:
    yield from _batch_jobs(tickets)
    yield from _single_jobs(tickets)
