"""What the model believes of one ticket, and what follows: a prediction, reasons, or shares.

`believe` leaves its scores in the scratch arrays, and the other functions read them there.
"""

from typing import Any, Final, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_nb.compiling import inlined, step
from stream_nb.models.decision import Choices, Top, decide, rank
from stream_nb.models.disputes import SURE, Disputes, find_veto, note_label
from stream_nb.models.evidence import Evidence
from stream_nb.models.fusion import BARRED, BELIEF, SHARING, SPARE, Fusion, fuse, softmax, temper
from stream_nb.models.plan import AUTO, REVIEW, UNKNOWN
from stream_nb.models.scoring import Recipe, Tables, add_prior, familiarity_of, look_up, score
from stream_nb.models.surprise import set_shares
from stream_nb.tables.arithmetic import Reals, add_scaled, next_highest
from stream_nb.tables.counts import NO_ROW
from stream_nb.text.features import PAIR, Features, Seen
from stream_nb.text.tokens import Cells

NOT_SCORED: Final = -1


class Scratch(NamedTuple):
    characters: Cells
    features: Features
    seen: Seen
    scores: NDArray[np.float32]
    """A row for each term and two more, as wide as the table's dense rows."""


class State(NamedTuple):
    tables: Tables
    fusion: Fusion
    evidence: Evidence
    disputes: Disputes
    choices: Choices
    recipe: Recipe
    scratch: Scratch


class Ticket(NamedTuple):
    features: Features
    tokens: NDArray[Any]


class Scored(NamedTuple):
    model: int
    """The model whose scores the scratch arrays hold, or NOT_SCORED."""
    has_evidence: bool
    tempering: np.float32


@step
def believe(state: State, ticket: Ticket, model: int) -> Scored:
    """Score a ticket, and fuse its probabilities."""
    tables, scores, recipe = state.tables, state.scratch.scores, state.recipe
    known = look_up(tables.counts, ticket.features, model)
    score(
        tables, ticket.features, ticket.tokens, Recipe(model, recipe.alpha, recipe.formula), scores
    )
    tempering = temper(scores, state.choices.bars, np.float32(0))
    add_prior(tables, ticket.features, model, scores)
    fuse(scores, state.fusion[model], scores[BELIEF])
    add_scaled(scores[BELIEF], 1, state.choices.bars)
    softmax(scores[BELIEF], BARRED)
    return Scored(model, known > 0, tempering)


@inlined
def predict(state: State, ticket: Ticket, scored: Scored, top: Top, verdict: Any) -> None:
    scores = state.scratch.scores
    rank(scores[BELIEF], state.choices.costs, scores[SPARE], scored.has_evidence, top)
    queue, confidence = top.queues[0], top.chances[0]
    verdict.queue, verdict.confidence, verdict.decision = queue, confidence, UNKNOWN
    if queue >= 0:
        is_safe = decide(state.evidence, queue, confidence, familiarity_of(ticket.features))
        is_safe = is_safe and find_veto(state.disputes, queue, ticket.features, ticket.tokens) < 0
        verdict.decision = AUTO if is_safe else REVIEW


@step
def _lead(scores: Reals, weights: Fusion, top: Top) -> float:
    """How far the scores put the winner ahead of the runner-up, or of 0 if there is none."""
    fused, winner, runner_up = scores[SPARE], top.queues[0], top.queues[1]
    fuse(scores, weights, fused)
    return float(fused[winner] - (fused[runner_up] if runner_up >= 0 else 0))


@inlined
def explain(state: State, ticket: Ticket, scored: Scored, top: Top, out: Reals) -> float:
    """Score each feature alone, and credit its token. Returns the whole ticket's margin."""
    features, scores, weights = ticket.features, state.scratch.scores, state.fusion[scored.model]
    margin = _lead(scores, weights, top)
    for i in range(len(features)):
        if features[i].row != NO_ROW:
            score(state.tables, features[i : i + 1], ticket.tokens, state.recipe, scores)
            temper(scores, state.choices.bars, scored.tempering)
            out[features[i].token, int(features[i].kind == PAIR)] += _lead(scores, weights, top)
    return margin


@inlined
def dispute(state: State, ticket: Ticket, label: int) -> None:
    belief = state.scratch.scores[BELIEF]
    best = next_highest(belief, -1)
    believed = best if belief[best] >= SURE else -1
    note_label(state.disputes, label, believed, ticket.features, ticket.tokens)


@inlined
def weigh(state: State, label: int, card: Any) -> None:
    belief = state.scratch.scores[SPARE]
    fuse(state.scratch.scores, state.fusion[SHARING], belief)
    own = belief[label]
    add_scaled(belief, 1, state.choices.bars)
    belief[label] = own  # A new queue is barred until this example is counted.
    # A queue yet to come would score 0. Without it, the very first queue would never be surprised.
    softmax(belief, np.float32(0))
    set_shares(belief, label, card)
