"""The kernel that carries out a plan. One ticket or thousands, it is the same code."""

from typing import Final, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_nb.compiling import inlined, kernel, step
from stream_nb.routing import plan
from stream_nb.routing.calibration import calibrate
from stream_nb.routing.disputes import find_veto, note_label
from stream_nb.routing.fusion import BARRED, Numbers
from stream_nb.routing.inference import (
    Inference,
    Scratch,
    State,
    Top,
    add_meaning,
    explain,
    infer,
    novelty_of,
    rank,
    weigh,
)
from stream_nb.scorers.categorical import ROWS_PER_VALUE
from stream_nb.scorers.interface import EXAMPLES, FUSED, Shares, Ticket
from stream_nb.scorers.registry import count_all
from stream_nb.tables.arithmetic import Reals, fill
from stream_nb.tables.storage import has_room
from stream_nb.text.features import extract
from stream_nb.text.tokens import Tokens

ANSWER: Final = np.dtype(
    [
        ("confidence", np.float64),
        ("margin", np.float64),  # Over the runner-up, if it was explained.
        ("meaning", np.float64),  # The vector's part in that.
        ("novelty", np.float64),
        ("ticket", np.int32),
        ("allowed", np.int32),  # Given: its row in `Work.allowed`, where 0 allows every queue.
        ("queue", np.int32),  # -1 if nothing in the ticket is known.
        ("disputed", np.bool_),
        ("is_sure", np.bool_),  # From the counts alone.
    ],
    align=True,
)


class Work(NamedTuple):
    """A plan as arrays, and the arrays that take its results."""

    batch: Tokens
    steps: NDArray[np.void]
    shares: NDArray[np.void]
    allowed: NDArray[np.bool_]
    meanings: Reals
    """By a step's `meaning`, where 0 stands for none."""
    answers: NDArray[np.void]
    top: Top
    """Equally many places for each answer, padded with -1."""
    contributions: Numbers
    """For each token: what it adds alone, and with the one before. Empty unless explaining."""


@inlined
def _no_inference() -> Inference:
    return Inference(-1, False, np.float32(0), False, False)


@step
def _count(state: State, ticket: Ticket, shares: Shares, sign: int) -> None:
    count_all(state.tables, ticket, shares, sign)
    queue = shares.queues[0]
    can_choose = state.choices.is_open[queue] and state.tables.sums[EXAMPLES, queue] > 0
    state.choices.mask[queue] = 0 if can_choose else BARRED


@inlined
def _answer(
    state: State, scratch: Scratch, work: Work, at: int, ticket: Ticket, inference: Inference
) -> None:
    answer, width = work.answers[at], len(work.top.queues) // len(work.answers)
    start, end = at * width, (at + 1) * width
    top = Top(work.top.queues[start:end], work.top.chances[start:end])
    for place in range(width):
        top.queues[place], top.chances[place] = -1, 0
    answer.is_sure = inference.is_sure
    if ticket.meaning.size and not answer.is_sure:
        inference = add_meaning(state, scratch, ticket, inference)
    if inference.has_evidence:
        allowed = work.allowed[answer.allowed, : work.allowed.shape[1] if answer.allowed else 0]
        rank(scratch, state.choices.costs, allowed, top)
    queue = answer.queue = top.queues[0]
    answer.confidence, answer.novelty = top.chances[0], novelty_of(ticket.features)
    answer.disputed = find_veto(state.disputes, scratch.search, queue, ticket) >= 0
    if len(work.contributions) and queue >= 0:
        out = work.contributions[work.batch.first[answer.ticket] :]
        answer.margin, answer.meaning = explain(state, scratch, ticket, inference, top, out)


@inlined
def _learn(
    state: State,
    scratch: Scratch,
    ticket: Ticket,
    inference: Inference,
    todo: np.record,
    shares: Shares,
) -> None:
    """Learn from a label, given the inference on a ticket that is not in the tables."""
    terms, belief, label = scratch.terms, scratch.belief, int(np.int64(todo.queue))
    if todo.actions & plan.CALIBRATE and inference.has_evidence and belief[label] > 0:
        calibrate(state.fusion.learned, state.calibration, terms, belief, label)
    if todo.actions & plan.CALIBRATE and ticket.meaning.size and belief[label] > 0:
        add_meaning(state, scratch, ticket, inference)
        calibrate(state.fusion.with_vectors, state.vector_calibration, terms, belief, label)
    if todo.actions & plan.DISPUTE:
        note_label(state.disputes, scratch.search, label, belief, ticket)
    if todo.actions & plan.WEIGH:
        weigh(state, scratch, label, shares)
    if todo.actions & plan.HOLD_OUT:
        fill(shares.shares, 0)


@inlined
def _highest_queue(label: int, shares: Shares) -> int:
    for queue in shares.queues:
        label = max(label, queue)
    return label


@kernel
def execute(state: State, scratch: Scratch, work: Work, start: int) -> tuple[int, int, int]:
    """Carry out the steps from `start` on. Features and inferences are reused while they hold.

    Returns the first step not done. If that is not the end, the other two numbers say what must
    be made room for first: how many features, and which queue.
    """
    batch = work.batch
    extracted, length, inference, answered = -1, 0, _no_inference(), 0
    for at in range(start):
        answered += work.steps[at].actions & plan.PREDICT != 0
    for at in range(start, len(work.steps)):
        todo = work.steps[at]
        actions, shares = todo.actions, work.shares[todo.ticket]
        tokens = batch.tokens[batch.first[todo.ticket] : batch.first[todo.ticket + 1]]
        if todo.ticket != extracted:
            length = extract(batch.data, scratch.characters, tokens, scratch.features, scratch.seen)
            extracted, inference = todo.ticket, _no_inference()
        meaning = work.meanings[todo.meaning, :, : work.meanings.shape[2] if todo.meaning else 0]
        ticket = Ticket(scratch.features[:length], tokens, meaning, True)
        if actions & plan.ADD:
            highest = _highest_queue(int(np.int64(todo.queue)), shares)
            if highest >= len(scratch.belief):
                return at, 0, highest
            if not has_room(state.tables.counts, ROWS_PER_VALUE * length):
                return at, ROWS_PER_VALUE * length, highest
        if actions & plan.REMOVE:
            _count(state, ticket, shares, -1)
            inference = _no_inference()
        if actions & plan.PREDICT:
            if inference.model != state.scoring.model:
                inference = infer(state, scratch, ticket, state.scoring.model)
            work.answers[answered].ticket = todo.ticket
            _answer(state, scratch, work, answered, ticket, inference)
            answered += 1
            inference = _no_inference() if len(work.contributions) or todo.meaning else inference
        if actions & (plan.CALIBRATE | plan.WEIGH):
            if inference.model != FUSED:
                inference = infer(state, scratch, ticket, FUSED)
            _learn(state, scratch, ticket, inference, todo, shares)
            inference = _no_inference()
        if actions & plan.ADD:
            _count(state, ticket, shares, 1)
            inference = _no_inference()
    return len(work.steps), 0, 0
