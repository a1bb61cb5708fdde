"""Send a schedule through the engine that `run` uses, and keep what it said about each ticket."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from functools import cache
from itertools import chain
from typing import Final

from stream_nb import content
from stream_nb.encoder import load_encoder
from stream_nb.engine.engine import Engine
from stream_nb.engine.predictions import Answered, Predicted
from stream_nb.errors import InputError
from stream_nb.evaluation.export import Case
from stream_nb.evaluation.metrics import NO_QUEUE, Outcomes
from stream_nb.evaluation.schedule import Schedule, Step
from stream_nb.evaluation.spool import SpooledExamples
from stream_nb.events import Event
from stream_nb.results import Alert
from stream_nb.settings import Settings
from stream_nb.spelling import queue_key
from stream_nb.vectors import Encoder

BATCH: Final = 512
TOP: Final = 3

View = Callable[[bytes], bytes]
"""The part of a ticket's content that a model is shown."""
Desk = Callable[[Case, str], str | None]
"""The label that people give a ticket that was routed automatically to this queue, if any."""


def whole(packed: bytes) -> bytes:
    return packed


def text_only(packed: bytes) -> bytes:
    return content.PART.join(packed.split(content.PART)[:2])


def fields_only(packed: bytes) -> bytes:
    return content.PART.join([b"", b"", *packed.split(content.PART)[2:]])


def corrections_only(case: Case, queue: str) -> str | None:
    return None if queue == case.label else case.label


class Replay:
    """What one model said about each of a schedule's cases."""

    def __init__(self, cases: Sequence[Case], queues: Sequence[str]) -> None:
        numbers = {queue_key(queue): number for number, queue in enumerate(queues)}
        self._number = cache(lambda queue: NO_QUEUE if queue is None else numbers[queue_key(queue)])
        self._queues, self._said = queues, Outcomes.empty(len(cases))
        self._said.truth[:] = [self._number(case.label) for case in cases]
        self.answered = 0
        self.alerts: list[Alert] = []
        self.reported_precision: float | None = None
        self.advice: list[str] = []
        self.unknown_queues: list[str] = []
        """These three are what the router said of itself when the last label had come."""
        self.seconds = 0.0
        """Of CPU time."""

    @property
    def outcomes(self) -> Outcomes:
        """Of the labelled cases."""
        return self._said.only(self._said.truth != NO_QUEUE)

    def routed_to(self, position: int) -> str | None:
        """The queue that a case went to with no person."""
        return self._queues[self._said.predicted[position]] if self._said.auto[position] else None

    def add(self, top: Sequence[str], confidence: float) -> None:
        said, at, numbers = self._said, self.answered, [*map(self._number, top)]
        said.predicted[at], said.confidence[at] = numbers[0] if top else NO_QUEUE, confidence
        said.in_top[at] = said.truth.item(at) in numbers
        self.answered += 1

    def take(self, results: Iterable[Answered]) -> None:
        for result in results:
            if isinstance(result, Predicted):
                if result.decision == "auto":
                    self._said.auto[self.answered] = True
                elif result.why == "spot_check":
                    self._said.checked[self.answered] = True
                if result.rule:
                    self._said.rule[self.answered] = result.rule
                self.add([one.label for one in result.top], result.confidence)
            elif result["type"] == "alert":
                self.alerts.append(result)
            else:
                raise InputError(f"the router refused a label of this export: {result['reason']}")


def largest_queue(schedule: Schedule, queues: Sequence[str]) -> Replay:
    """Predict the queue with the most labels so far, whatever the ticket says."""
    replay, sizes, leaders, labels = Replay(schedule.cases, queues), Counter[str](), list[str](), 0
    for step in chain(schedule.steps, _held_out(schedule)):
        if step.is_ticket:
            replay.add(leaders, sizes[leaders[0]] / labels if leaders else 0.0)
        if step.label is not None:
            sizes[step.label] += 1
            labels += 1
            contenders = dict.fromkeys([*leaders, step.label])
            leaders = sorted(contenders, key=sizes.__getitem__, reverse=True)[:TOP]
    return replay


def _held_out(schedule: Schedule) -> Iterable[Step]:
    return (Step(at, is_ticket=True) for at, case in enumerate(schedule.cases) if case.held_out)


class _Loop:
    """People label every ticket that is left to them. A desk decides about the others."""

    def __init__(self, engine: Engine, replay: Replay, cases: Sequence[Case], view: View) -> None:
        self._engine, self._replay, self._cases, self._view = engine, replay, cases, view
        self._batch: list[Event] = []
        self._examples = SpooledExamples()

    def close(self) -> None:
        self._examples.close()

    def send(self, steps: Iterable[Step], desk: Desk | None) -> None:
        for step in steps:
            case, label = self._cases[step.position], step.label
            if step.is_ticket:
                if self._examples.is_due(shown := self._view(case.content)):
                    self._engine.pack_examples(self._examples)
                self._batch.append(ticket := Event(case.id, shown, case.created_at))
                if not desk:
                    ticket.label, label = label, None
            if desk and label:
                if step.position >= self._replay.answered:
                    self._flush()
                if queue := self._replay.routed_to(step.position):
                    label = desk(case, queue) if step.is_last else None
            if label:
                self._batch.append(Event(case.id, label=label))
            if len(self._batch) >= BATCH:
                self._flush()
        self._flush()

    def _flush(self) -> None:
        self._replay.take(self._engine.answer(self._batch))
        self._batch = []


def route(
    schedule: Schedule,
    queues: Sequence[str],
    settings: Settings,
    view: View = whole,
    desk: Desk | None = None,
    load: Callable[[str], Encoder] = load_encoder,
) -> Replay:
    """Replay a schedule through a new router. With no `desk`, every label comes."""
    replay, started = Replay(schedule.cases, queues), time.process_time()
    engine = Engine(settings.model_copy(update={"reasons": 0}), load)
    engine.top = TOP
    with closing(_Loop(engine, replay, schedule.cases, view)) as loop:
        loop.send(schedule.steps, desk)
        status, replay.unknown_queues = engine.views.status(), engine.views.unknown_queues()
        replay.reported_precision = status["precision"]
        replay.advice = [line for line in status["advice"] if line not in replay.unknown_queues]
        loop.send(_held_out(schedule), desk)
    replay.seconds = time.process_time() - started
    return replay
