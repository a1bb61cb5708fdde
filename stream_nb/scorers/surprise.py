"""Surprise-weighted tables: an example counts as much as the model got it wrong.

The idea is from Su, Zhang, Ling and Matwin, "Discriminative Parameter Learning for Bayesian
Networks", 2008, extended here to the complement side. With y the label and p the model's belief:

    own[y, f]   += x[f] (1 - p[y])
    rival[c, f] += x[f] p[c]        for the few other queues c that the model believed in
    score[c]     = sum over f of x[f] ln((own[c, f] + a) / (rival[c, f] + a))

The numbers 1 - p[y] and p[c] are the example's shares. They are stored with it, in fixed point.
"""

from typing import Final

import numpy as np

from stream_nb.compiling import inlined, step
from stream_nb.scorers.interface import (
    FUSED,
    RIVALS,
    Scorer,
    Scoring,
    Shares,
    Tables,
    Ticket,
    Weight,
)
from stream_nb.tables.arithmetic import Reals, ln
from stream_nb.tables.counts import (
    NO_ROW,
    OWN,
    RIVAL,
    SURPRISE,
    Counts,
    accumulate,
    add,
    column,
    fetch_columns,
    find,
    slot_of,
)

# A million examples, each with a share of 1, still fit in a 32-bit count.
UNIT: Final = 2048

_SMOOTHING: Final = np.float32(0.4 * UNIT)
_LEAST_RIVAL: Final = 0.01
_LEAST_COUNT: Final = int(0.005 * UNIT)  # Smaller additions would double the table for nothing.


@step
def set_shares(belief: Reals, label: int, example: Shares) -> None:
    """Write an example's shares: its own first, then those of its strongest rivals."""
    example.queues[0], example.shares[0] = label, round((1 - belief[label]) * UNIT)
    for rank in range(1, RIVALS + 1):
        example.queues[rank] = example.shares[rank] = 0
    for queue in range(len(belief)):
        if belief[queue] >= _LEAST_RIVAL and queue != label:
            share, rank = round(belief[queue] * UNIT), RIVALS
            if share > example.shares[rank]:
                while rank > 1 and share > example.shares[rank - 1]:
                    example.queues[rank], example.shares[rank] = (
                        example.queues[rank - 1],
                        example.shares[rank - 1],
                    )
                    rank -= 1
                example.queues[rank], example.shares[rank] = queue, share


@inlined
def _reweigh(counts: Counts, row: int, at: int) -> None:
    """A cell's weight follows from that cell alone, so it is cheapest to keep it fresh."""
    own = np.float32(counts.cells[np.uint64(column(counts, row, OWN) + at)])
    rival = np.float32(counts.cells[np.uint64(column(counts, row, RIVAL) + at)])
    weight = ln((own + _SMOOTHING) / (rival + _SMOOTHING))
    counts.weights[np.uint64(column(counts, row, SURPRISE) + at)] = weight


@step
def _score(tables: Tables, ticket: Ticket, scoring: Scoring, scores: Reals) -> None:
    features = ticket.features
    for i in range(len(features) if scoring.model == FUSED else 0):
        if features[i].row != NO_ROW:
            accumulate(tables.counts, features[i].row, SURPRISE, features[i].x, scores)


@step
def _count(tables: Tables, ticket: Ticket, example: Shares, sign: int) -> None:
    if example.shares[0] <= _LEAST_COUNT:
        return
    counts, features = tables.counts, ticket.features
    for i in range(len(features)):
        fetch_columns(counts, find(counts, features[i].key), OWN, RIVAL)
    for i in range(len(features)):
        key, x, slot = features[i].key, features[i].x, -1
        for rank in range(RIVALS + 1):  # From the largest share down.
            amount = int(x * np.float32(example.shares[rank]) + np.float32(0.5))
            if amount <= _LEAST_COUNT:
                break
            slot = slot if rank else slot_of(counts, key)
            which = RIVAL if rank else OWN
            row, at = add(counts, slot, key, which, example.queues[rank], sign * amount)
            _reweigh(counts, row, at)


SCORER: Final = Scorer(
    "surprise", _score, _count, Weight(1.5, 0.25), sharing=2.8, tempered=Weight(1.0, 0.25), lead=1.0
)
