"""Surprise-weighted tables: an example counts as much as the model got it wrong.

The idea is from Su, Zhang, Ling and Matwin, "Discriminative Parameter Learning for Bayesian
Networks", 2008, extended here to the complement side. With y the label and p the model's belief:

    own[y, f]   += x[f] (1 - p[y])
    rival[c, f] += x[f] p[c]        for the few other queues c that the model believed in
    score[c]     = sum over f of x[f] ln((own[c, f] + a) / (rival[c, f] + a))

The numbers 1 - p[y] and p[c] are the example's shares. They are stored with it, in fixed point.
"""

from typing import Any, Final

import numpy as np

from stream_nb.compiling import inlined, step
from stream_nb.models.plan import RIVALS
from stream_nb.tables.arithmetic import Reals, ln
from stream_nb.tables.counts import OWN, RIVAL, SURPRISE, Counts, add, column, slot_of
from stream_nb.text.features import Features

# A million examples, each with a share of 1, still fit in a 32-bit count.
UNIT: Final = 2048

_SMOOTHING: Final = np.float32(0.4 * UNIT)
_LEAST_RIVAL: Final = 0.01
_LEAST_COUNT: Final = int(0.005 * UNIT)  # Smaller additions would double the table for nothing.


@step
def set_shares(belief: Reals, label: int, card: Any) -> None:
    """Write an example's shares: its own first, then those of its strongest rivals."""
    card.queues[0], card.shares[0] = label, round((1 - belief[label]) * UNIT)
    for rank in range(1, RIVALS + 1):
        card.queues[rank] = card.shares[rank] = 0
    for queue in range(len(belief)):
        if belief[queue] >= _LEAST_RIVAL and queue != label:
            share, rank = round(belief[queue] * UNIT), RIVALS
            if share > card.shares[rank]:
                while rank > 1 and share > card.shares[rank - 1]:
                    card.queues[rank], card.shares[rank] = (
                        card.queues[rank - 1],
                        card.shares[rank - 1],
                    )
                    rank -= 1
                card.queues[rank], card.shares[rank] = queue, share


@inlined
def _reweigh(counts: Counts, row: int, at: int) -> None:
    """A cell's weight follows from that cell alone, so it is cheapest to keep it fresh."""
    own = np.float32(counts.cells[np.uint64(column(counts, row, OWN) + at)])
    rival = np.float32(counts.cells[np.uint64(column(counts, row, RIVAL) + at)])
    weight = ln((own + _SMOOTHING) / (rival + _SMOOTHING))
    counts.weights[np.uint64(column(counts, row, SURPRISE) + at)] = weight


@step
def count_shares(counts: Counts, features: Features, card: Any, sign: int) -> None:
    """Add an example to the tables (sign 1) or take it out (sign -1)."""
    for i in range(len(features) if card.shares[0] > _LEAST_COUNT else 0):
        key, x, slot = features[i].key, features[i].x, -1
        for rank in range(RIVALS + 1):  # From the largest share down.
            amount = int(x * np.float32(card.shares[rank]) + np.float32(0.5))
            if amount <= _LEAST_COUNT:
                break
            slot = slot if rank else slot_of(counts, key)
            which = RIVAL if rank else OWN
            row, at = add(counts, slot, key, which, card.queues[rank], sign * amount)
            _reweigh(counts, row, at)
