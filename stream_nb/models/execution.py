"""The kernel that carries out a plan. One ticket or thousands, it is the same code."""

from typing import Any, Final, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_nb.compiling import inlined, kernel
from stream_nb.models import plan
from stream_nb.models.believing import (
    NOT_SCORED,
    Scored,
    State,
    Ticket,
    believe,
    dispute,
    explain,
    predict,
    weigh,
)
from stream_nb.models.categorical import ROWS_PER_VALUE
from stream_nb.models.decision import Top
from stream_nb.models.evidence import Evidence, record, revise
from stream_nb.models.fusion import BARRED, BELIEF, FUSED, calibrate
from stream_nb.models.scoring import EXAMPLES, count_example
from stream_nb.tables.arithmetic import fill
from stream_nb.tables.storage import has_room
from stream_nb.text.features import extract
from stream_nb.text.tokens import Tokens

# What became of a step: the prediction that it made or judged.
VERDICT: Final = np.dtype(
    [("margin", "f8"), ("confidence", "f4"), ("queue", "i2"), ("decision", "i2")]
)


class Work(NamedTuple):
    """A plan as arrays, and the arrays that take its results."""

    batch: Tokens
    steps: NDArray[Any]
    cards: NDArray[Any]
    verdicts: NDArray[Any]
    """One for each step."""
    top: Top
    answers: NDArray[np.int64]
    """For each SHOW step, its decision and model version. Here and in `top` is one spare place."""
    contributions: NDArray[np.float64]
    """For each token that is explained: what it adds alone, and what the pair ending in it adds."""


@inlined
def _unscored() -> Scored:
    return Scored(NOT_SCORED, False, np.float32(0))


@inlined
def _count(state: State, ticket: Ticket, card: Any, sign: int) -> None:
    count_example(state.tables, ticket.features, ticket.tokens, card, sign)
    queue = card.queues[0]
    can_choose = state.choices.is_open[queue] and state.tables.sums[EXAMPLES, queue] > 0
    state.choices.bars[queue] = 0 if can_choose else BARRED


@inlined
def _learn(state: State, ticket: Ticket, scored: Scored, step: Any, card: Any) -> None:
    """Learn from a label, given the fused scores of a ticket that is not in the tables."""
    scores, label = state.scratch.scores, int(np.int64(step.queue))
    if step.actions & plan.CALIBRATE and scored.has_evidence and scores[BELIEF, label] > 0:
        calibrate(state.fusion, scores, scores[BELIEF], label)
    if step.actions & plan.DISPUTE:
        dispute(state, ticket, label)
    if step.actions & plan.WEIGH:
        weigh(state, label, card)
    if step.actions & plan.HOLD_OUT:
        fill(card.shares, 0)


@inlined
def _keep_record(evidence: Evidence, step: Any, card: Any, verdict: Any) -> None:
    if step.actions & plan.KEEP:
        card.predicted, card.decision = verdict.queue, verdict.decision
        card.confidence = verdict.confidence
    if step.actions & plan.JUDGE:
        verdict.queue, verdict.decision = card.predicted, card.decision
        verdict.confidence = card.confidence
    if step.actions & (plan.JUDGE | plan.TEST):
        was_auto = step.actions & plan.JUDGE != 0 and verdict.decision == plan.AUTO
        record(evidence, verdict.queue, verdict.confidence, was_auto, step.queue)
    if step.actions & plan.REVISE:
        revise(evidence, step.number, card.predicted == step.queue)


@inlined
def _highest_queue(step: Any, card: Any) -> int:
    highest = step.queue
    for queue in card.queues:
        highest = max(highest, queue)
    return int(highest)


@kernel
def execute(state: State, work: Work, start: int) -> tuple[int, int, int]:
    """Carry out the steps from `start` on. Features and scores are reused while they hold.

    Returns the first step not done. If that is not the end, the other two numbers say what must
    be made room for first: how many features, and which queue.
    """
    scratch, batch = state.scratch, work.batch
    extracted, length, scored = -1, 0, _unscored()
    shown, listed = 0, 2 * len(work.top.queues) // len(work.answers)
    for at in range(start):
        shown += work.steps[at].actions & plan.SHOW != 0
    for at in range(start, len(work.steps)):
        step, verdict, place = work.steps[at], work.verdicts[at], listed * shown
        top = Top(work.top.queues[place : place + listed], work.top.chances[place : place + listed])
        actions, card, first = step.actions, work.cards[step.ticket], batch.first[step.ticket]
        tokens = batch.tokens[first : batch.first[step.ticket + 1]]
        if step.ticket != extracted:
            length = extract(batch.data, scratch.characters, tokens, scratch.features, scratch.seen)
            extracted, scored = step.ticket, _unscored()
        ticket = Ticket(scratch.features[:length], tokens)
        if actions & plan.ADD:
            highest = _highest_queue(step, card)
            if highest >= scratch.scores.shape[1]:
                return at, 0, highest
            if not has_room(state.tables.counts, ROWS_PER_VALUE * length):
                return at, ROWS_PER_VALUE * length, highest
        if actions & plan.REMOVE:
            _count(state, ticket, card, -1)
            scored = _unscored()
        if actions & plan.PREDICT:
            if scored.model != state.recipe.model:
                scored = believe(state, ticket, state.recipe.model)
            predict(state, ticket, scored, top, verdict)
        if actions & plan.SHOW:
            work.answers[2 * shown], work.answers[2 * shown + 1] = verdict.decision, step.number
            shown += 1
        if actions & plan.EXPLAIN and verdict.queue >= 0:
            verdict.margin = explain(state, ticket, scored, top, work.contributions[first:])
            scored = _unscored()
        if actions & (plan.CALIBRATE | plan.WEIGH):
            if scored.model != FUSED:
                scored = believe(state, ticket, FUSED)
            _learn(state, ticket, scored, step, card)
            scored = _unscored()
        if actions & plan.ADD:
            _count(state, ticket, card, 1)
            scored = _unscored()
        _keep_record(state.evidence, step, card, verdict)
    return len(work.steps), 0, 0
