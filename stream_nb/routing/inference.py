"""One ticket against the model: its probabilities, and the ranking, reasons or shares that follow.

`infer` leaves the ticket's terms and probabilities in the scratch arrays, for the others to read.
"""

from typing import Final, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_nb.compiling import inlined, step, vectorised
from stream_nb.routing.calibration import Calibration
from stream_nb.routing.disputes import Disputes, Search
from stream_nb.routing.fusion import (
    BARRED,
    COUNT_TERMS,
    Fusion,
    Numbers,
    fuse,
    softmax,
    temper,
    tempering_of,
)
from stream_nb.scorers.categorical import is_copy
from stream_nb.scorers.interface import FUSED, MULTINOMIAL, Scoring, Shares, Tables, Ticket
from stream_nb.scorers.registry import score_counts, score_vectors
from stream_nb.scorers.surprise import set_shares
from stream_nb.tables.arithmetic import Reals, add_scaled, fill, next_highest, prefetch
from stream_nb.tables.counts import FILLED, NO_ROW, Counts, find, header, home_slot
from stream_nb.text.features import PAIR, VALUE, WORD, Features, Seen
from stream_nb.text.tokens import Cells

_DECIMALS: Final = 1e6
_SURE: Final = 0.98
_WORDS_FOR_A_NEW_ONE: Final = 13  # Any long ticket has some names and numbers.
_LINES_AHEAD: Final = 4  # Cache lines of a row that are fetched before it is scored.
_CELLS_IN_A_LINE: Final = 16


class Choices(NamedTuple):
    """What may be chosen, by queue."""

    is_open: NDArray[np.bool_]
    """False once a queue is retired or merged away."""
    mask: Reals
    """0 for an open queue with examples, else BARRED."""
    costs: Reals


class Scratch(NamedTuple):
    """Each thread has its own."""

    characters: Cells
    features: Features
    seen: Seen
    search: Search
    terms: Reals
    """A row for each term. This and the next two are as wide as the table's dense rows."""
    belief: Reals
    spare: Reals


class State(NamedTuple):
    tables: Tables
    fusion: Fusion
    calibration: Calibration
    vector_calibration: Calibration
    disputes: Disputes
    choices: Choices
    scoring: Scoring


class Top(NamedTuple):
    """The best queues and their probabilities: of one ticket, or of many laid end to end."""

    queues: NDArray[np.int64]
    chances: Numbers


class Inference(NamedTuple):
    model: int
    """The model whose terms the scratch arrays hold, or -1."""
    has_evidence: bool
    tempering: np.float32
    is_sure: bool
    """Whether the counts leave so little doubt that a vector would add nothing."""
    used_vector: bool


@step
def _look_up(counts: Counts, features: Features, model: int) -> int:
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
            skip = feature.kind == VALUE and is_copy(counts, features, i)
        else:
            skip = feature.kind != WORD and (feature.kind != VALUE or model == MULTINOMIAL)
        feature.row *= (header(counts, feature.row, FILLED) != 0) & (not skip)
        known += feature.row != NO_ROW
    return known


@step
def _score(tables: Tables, ticket: Ticket, scoring: Scoring, terms: Reals) -> None:
    for term in range(COUNT_TERMS):
        fill(terms[term], 0)
    score_counts(tables, ticket, scoring, terms)


@step
def infer(state: State, scratch: Scratch, ticket: Ticket, model: int) -> Inference:
    """Score a ticket, and fuse its probabilities."""
    terms, belief, scoring = scratch.terms, scratch.belief, state.scoring
    known = _look_up(state.tables.counts, ticket.features, model)
    _score(state.tables, ticket, Scoring(model, scoring.alpha, scoring.formula), terms)
    tempering = tempering_of(terms, state.choices.mask, scratch.spare)
    temper(terms, tempering)
    fuse(terms, state.fusion.learned if model == FUSED else state.fusion.textbook, belief)
    add_scaled(belief, 1, state.choices.mask)
    highest = softmax(belief, BARRED)
    is_sure = (known > 0 and highest >= _SURE) or model != FUSED
    return Inference(model, known > 0, tempering, is_sure, False)


@step
def add_meaning(state: State, scratch: Scratch, ticket: Ticket, inference: Inference) -> Inference:
    """After `infer`: fuse again, with the scorers of the ticket's vector."""
    terms, belief = scratch.terms, scratch.belief
    for term in range(COUNT_TERMS, len(terms)):
        fill(terms[term], 0)
    score_vectors(state.tables, ticket, state.scoring, terms[COUNT_TERMS:])
    fuse(terms, state.fusion.with_vectors, belief)
    add_scaled(belief, 1, state.choices.mask)
    softmax(belief, BARRED)
    return Inference(FUSED, True, inference.tempering, inference.is_sure, True)


@vectorised
def _savings(belief: Reals, costs: Reals, out: Reals) -> None:
    for queue in range(min(len(belief), len(costs), len(out))):
        out[queue] = belief[queue] * costs[queue]


@step
def rank(scratch: Scratch, costs: Reals, allowed: NDArray[np.bool_], top: Top) -> None:
    """List the best queues: of the allowed ones, unless that array is empty.

    Choosing a queue saves the cost of misrouting its tickets, so the choice with the least
    expected cost has the highest probability x cost.
    """
    belief, savings, total = scratch.belief, scratch.spare, 0.0 if len(allowed) else 1.0
    _savings(belief, costs, savings)
    for queue in range(len(savings) if len(allowed) else 0):
        if queue < len(allowed) and allowed[queue]:
            total += belief[queue]
        else:
            savings[queue] = 0
    queue = -1
    for at in range(min(len(top.queues), len(savings))):
        queue = next_highest(savings, queue)
        if not savings[queue]:
            break
        top.queues[at] = queue
        top.chances[at] = np.rint(belief[queue] / total * _DECIMALS) / _DECIMALS


@step
def novelty_of(features: Features) -> float:
    """The share of a ticket's distinct words that are unknown, beyond the usual few."""
    words = known = 0
    while words < len(features) and features[words].kind == WORD:
        known += features[words].row != NO_ROW
        words += 1
    return max(0, words - known - words // _WORDS_FOR_A_NEW_ONE) / max(1, words)


@step
def _lead(terms: Reals, weights: Numbers, top: Top, fused: Reals) -> float:
    """How far the terms put the winner ahead of the runner-up, or of 0 if there is none."""
    winner, runner_up = top.queues[0], top.queues[1]
    fuse(terms, weights, fused)
    return float(fused[winner] - (fused[runner_up] if runner_up >= 0 else 0))


@inlined
def explain(
    state: State, scratch: Scratch, ticket: Ticket, inference: Inference, top: Top, out: Reals
) -> tuple[float, float]:
    """Score each feature alone, and credit its token. Returns the margin, and the vector's part."""
    features, terms, spare = ticket.features, scratch.terms, scratch.spare
    weights = state.fusion.learned if inference.model == FUSED else state.fusion.textbook
    weights = state.fusion.with_vectors if inference.used_vector else weights
    margin = _lead(terms, weights, top, spare)
    weights = weights[:COUNT_TERMS]
    meaning = margin - _lead(terms, weights, top, spare)
    for i in range(len(features)):
        if features[i].row != NO_ROW:
            alone = Ticket(features[i : i + 1], ticket.tokens, ticket.meaning, False)
            _score(state.tables, alone, state.scoring, terms)
            temper(terms, inference.tempering)
            is_pair = int(features[i].kind == PAIR)
            out[features[i].token, is_pair] += _lead(terms, weights, top, spare)
    return margin, meaning


@inlined
def weigh(state: State, scratch: Scratch, label: int, shares: Shares) -> None:
    belief = scratch.spare
    fuse(scratch.terms, state.fusion.sharing, belief)
    own = belief[label]
    add_scaled(belief, 1, state.choices.mask)
    belief[label] = own  # A new queue is barred until this example is counted.
    # A queue yet to come would score 0. Without it, the very first queue would never be surprised.
    softmax(belief, np.float32(0))
    set_shares(belief, label, shares)
