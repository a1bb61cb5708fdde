"""What a scorer is: two compiled functions over the tables, and its weights in the fusion."""

from collections.abc import Callable
from typing import Final, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_nb.compiling import inlined
from stream_nb.tables.arithmetic import Reals
from stream_nb.tables.counts import Counts
from stream_nb.text.features import Features

FUSED, TEXTBOOK, MULTINOMIAL = range(3)
MODELS: Final = {"fused": FUSED, "textbook": TEXTBOOK, "multinomial": MULTINOMIAL}

# Rows of `Tables.sums`, each with a number for every queue.
WORDS: Final = 0  # The words of its examples.
ALL_TERMS: Final = 1  # Those, and their pairs and subject words.
EXAMPLES: Final = 2
# Each row ends with its sum over the queues, and the number of distinct features (or queues) in it.
SUM: Final = -1
DISTINCT: Final = -2

# How an example is counted: under its label (queues[0]), and against a few rivals.
RIVALS: Final = 5
SHARES: Final = np.dtype([("queues", "<i2", RIVALS + 1), ("shares", "<i2", RIVALS + 1)])
type Shares = np.record


class Tables(NamedTuple):
    """The sum of the ledger."""

    counts: Counts
    sums: NDArray[np.int64]


class Ticket(NamedTuple):
    features: Features
    """For scoring they are looked up: each has its row, or NO_ROW if it is to be skipped."""
    tokens: NDArray[np.void]
    meaning: Reals
    """What `embedding` made of its vector, by queue. Without a vector it has no columns."""
    is_whole: bool
    """False while one feature is scored alone, to explain a prediction."""


class Scoring(NamedTuple):
    """How to score. It changes no count."""

    model: int
    alpha: float
    formula: int
    """A number for this alpha, by which rows know that their weights are fresh."""


class Weight(NamedTuple):
    """A weight that the fusion learns."""

    start: float
    least: float = 0.0
    """If only mistakes are ever labelled, the best fit turns the model upside down. It may not."""


@inlined
def count_nothing(tables: Tables, ticket: Ticket, shares: Shares, sign: int) -> None:
    pass


class Scorer(NamedTuple):
    name: str
    score: Callable[[Tables, Ticket, Scoring, Reals], None]
    """Adds each queue's score to the last argument. A part that all share may be left out."""
    learn: Callable[[Tables, Ticket, Shares, int], None] = count_nothing
    """Adds an example (sign 1) or takes it out (sign -1), in integers, so that the two cancel."""
    weight: Weight = Weight(0.0)
    sharing: float = 0.0
    """Its weight in the belief that sets shares. That is fixed, so noisy labels cannot slow it."""
    tempered: Weight | None = None
    """The weight of a second copy of the score, scaled down where the best queue leads by much."""
    lead: float = 0.0
    """Its part in that lead."""
    needs_vector: bool = False
    """Then it is part of a second fusion, for the tickets that the others leave in doubt."""


@inlined
def add_to_sums(sums: NDArray[np.int64], queue: int, amount: int, distinct: int) -> None:
    sums[queue] += amount
    sums[SUM] += amount
    sums[DISTINCT] += distinct
