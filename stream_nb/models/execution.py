"""The kernel that carries out a plan. One ticket or thousands, it is the same code."""

from typing import Any, Final, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_nb.compiling import inlined, kernel, step
from stream_nb.models.categorical import ROWS_PER_VALUE
from stream_nb.models.decision import Choices, decide, rank
from stream_nb.models.evidence import Evidence, record, revise
from stream_nb.models.fusion import (
    BARRED,
    BELIEF,
    FUSED,
    SHARING,
    SPARE,
    Fusion,
    calibrate,
    fuse,
    softmax,
    temper,
)
from stream_nb.models.plan import (
    ADD,
    AUTO,
    CALIBRATE,
    EXPLAIN,
    HOLD_OUT,
    JUDGE,
    KEEP,
    PREDICT,
    REMOVE,
    REVISE,
    TEST,
    UNKNOWN,
    WEIGH,
)
from stream_nb.models.scoring import (
    EXAMPLES,
    Recipe,
    Tables,
    add_prior,
    count_example,
    familiarity_of,
    look_up,
    score,
)
from stream_nb.models.surprise import set_shares
from stream_nb.tables.arithmetic import Reals, add_scaled, fill
from stream_nb.tables.counts import NO_ROW
from stream_nb.tables.storage import has_room
from stream_nb.text.features import PAIR, Features, extract
from stream_nb.text.tokens import Cells, Tokens

_NO_EVIDENCE: Final = -1.0  # In place of a familiarity.

# What became of a step: the prediction that it made or judged.
VERDICT: Final = np.dtype(
    [
        ("margin", np.float64),
        ("confidence", np.float32),
        ("queue", np.int16),
        ("decision", np.int16),
    ]
)


class Scratch(NamedTuple):
    characters: Cells
    features: Features
    seen: NDArray[np.int16]
    scores: NDArray[np.float32]
    """As wide as the table's dense rows."""


class State(NamedTuple):
    tables: Tables
    fusion: Fusion
    evidence: Evidence
    choices: Choices
    recipe: Recipe
    scratch: Scratch


class Work(NamedTuple):
    """A plan as arrays, and the arrays that take its results."""

    batch: Tokens
    steps: NDArray[Any]
    cards: NDArray[Any]
    verdicts: NDArray[Any]
    """One for each step."""
    top: NDArray[Any]
    """For each step, its best candidates."""
    contributions: NDArray[np.float64]
    """For each token that is explained: what it adds alone, and what the pair ending in it adds."""


@inlined
def _believe(
    state: State, features: Features, tokens: NDArray[Any], model: int
) -> tuple[float, np.float32]:
    """Score a ticket and fuse its probabilities. Returns its familiarity and tempering scale."""
    tables, scores = state.tables, state.scratch.scores
    known = look_up(tables.counts, features, model)
    recipe = Recipe(model, state.recipe.alpha, state.recipe.formula)
    score(tables, features, tokens, recipe, scores)
    scale = temper(scores, state.choices.bars, np.float32(0))
    add_prior(tables, features, model, scores)
    belief = state.scratch.scores[BELIEF]
    fuse(scores, state.fusion[model], belief)
    add_scaled(belief, 1, state.choices.bars)
    softmax(belief, BARRED)
    return familiarity_of(features) if known else _NO_EVIDENCE, scale


@inlined
def _predict(state: State, familiarity: float, top: NDArray[Any], verdict: Any) -> None:
    scores = state.scratch.scores
    rank(scores[BELIEF], state.choices.costs, scores[SPARE], familiarity != _NO_EVIDENCE, top)
    verdict.queue, verdict.confidence, verdict.decision = top[0].queue, top[0].probability, UNKNOWN
    if top[0].queue >= 0:
        verdict.decision = decide(state.evidence, verdict.queue, verdict.confidence, familiarity)


@step
def _lead(state: State, winner: int, runner_up: int) -> float:
    """How far the scores put the winner ahead of the runner-up, or of 0 if there is none."""
    fused = state.scratch.scores[SPARE]
    fuse(state.scratch.scores, state.fusion[state.recipe.model], fused)
    return float(fused[winner] - (fused[runner_up] if runner_up >= 0 else 0))


@step
def _explain(
    state: State,
    features: Features,
    tokens: NDArray[Any],
    top: NDArray[Any],
    scale: np.float32,
    out: Reals,
) -> float:
    """Score each feature alone, and credit its token. Returns the whole ticket's margin."""
    winner, runner_up = top[0].queue, top[1].queue
    margin = _lead(state, winner, runner_up)
    for i in range(len(features)):
        if features[i].row != NO_ROW:
            score(state.tables, features[i : i + 1], tokens, state.recipe, state.scratch.scores)
            temper(state.scratch.scores, state.choices.bars, scale)
            out[features[i].token, int(features[i].kind == PAIR)] += _lead(state, winner, runner_up)
    return margin


@inlined
def _weigh(state: State, label: int, card: Any) -> None:
    belief = state.scratch.scores[SPARE]
    fuse(state.scratch.scores, state.fusion[SHARING], belief)
    own = belief[label]
    add_scaled(belief, 1, state.choices.bars)
    belief[label] = own  # A new queue is barred until this example is counted.
    # A queue yet to come would score 0. Without it, the very first queue would never be surprised.
    softmax(belief, np.float32(0))
    set_shares(belief, label, card)


@inlined
def _count(state: State, features: Features, tokens: NDArray[Any], card: Any, sign: int) -> None:
    count_example(state.tables, features, tokens, card, sign)
    queue = card.queues[0]
    can_choose = state.choices.is_open[queue] and state.tables.sums[EXAMPLES, queue] > 0
    state.choices.bars[queue] = 0 if can_choose else BARRED


@inlined
def _highest_queue(now: Any, card: Any) -> int:
    highest = now.queue
    for queue in card.queues:
        highest = max(highest, queue)
    return int(highest)


@kernel
def execute(state: State, work: Work, start: int) -> tuple[int, int, int]:
    """Carry out the steps from `start` on.

    Returns the first step not done. If that is not the end, the other two numbers say what must
    be made room for first: how many features, and which queue.
    """
    scratch, batch = state.scratch, work.batch
    ticket, length, scored_with = -1, 0, -1
    familiarity, scale = _NO_EVIDENCE, np.float32(0)
    for at in range(start, len(work.steps)):
        now, verdict = work.steps[at], work.verdicts[at]
        actions, card, first = now.actions, work.cards[now.ticket], batch.first[now.ticket]
        tokens = batch.tokens[first : batch.first[now.ticket + 1]]
        if now.ticket != ticket:
            length = extract(batch.data, scratch.characters, tokens, scratch.features, scratch.seen)
            ticket, scored_with = now.ticket, -1
        features = scratch.features[:length]
        if actions & ADD:
            highest = _highest_queue(now, card)
            if highest >= scratch.scores.shape[1]:
                return at, 0, highest
            if not has_room(state.tables.counts, ROWS_PER_VALUE * length):
                return at, ROWS_PER_VALUE * length, highest
        # An example is taken out before it is scored, and put back after.
        for stage in (REMOVE, PREDICT, CALIBRATE | WEIGH, ADD):
            if not actions & stage:
                continue
            if stage in (REMOVE, ADD):
                _count(state, features, tokens, card, 1 if stage == ADD else -1)
                scored_with = -1
                continue
            model = state.recipe.model if stage == PREDICT else FUSED
            if scored_with != model:
                familiarity, scale = _believe(state, features, tokens, model)
                scored_with = model
            if stage == PREDICT:
                _predict(state, familiarity, work.top[at], verdict)
                if actions & EXPLAIN and verdict.queue >= 0:
                    out = work.contributions[first:]
                    verdict.margin = _explain(state, features, tokens, work.top[at], scale, out)
                    scored_with = -1
                continue
            belief = state.scratch.scores[BELIEF]
            if actions & CALIBRATE and familiarity != _NO_EVIDENCE and belief[now.queue] > 0:
                calibrate(state.fusion, scratch.scores, belief, now.queue)
                scored_with = -1
            if actions & WEIGH:
                _weigh(state, now.queue, card)
            if actions & HOLD_OUT:
                fill(card.shares, 0)
        _keep_record(state.evidence, now, card, verdict)
    return len(work.steps), 0, 0


@inlined
def _keep_record(evidence: Evidence, now: Any, card: Any, verdict: Any) -> None:
    if now.actions & KEEP:
        card.predicted, card.decision = verdict.queue, verdict.decision
        card.confidence = verdict.confidence
    if now.actions & JUDGE:
        verdict.queue, verdict.decision = card.predicted, card.decision
        verdict.confidence = card.confidence
    if now.actions & (JUDGE | TEST):
        was_auto = now.actions & JUDGE != 0 and verdict.decision == AUTO
        record(evidence, verdict.queue, verdict.confidence, was_auto, now.queue)
    if now.actions & REVISE:
        revise(evidence, now.number, card.predicted == now.queue)
