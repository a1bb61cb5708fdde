"""A plan: the ledger's instructions to the model, carried out in order by one kernel call.

A plan lists tickets, each with its content and its card, and steps that refer to them. Because
steps run strictly in order, results do not depend on where a stream is cut into plans.
"""

import struct
from collections.abc import Sequence
from functools import lru_cache
from typing import Final, NamedTuple

import numpy as np

from stream_nb.results import Decision, Rejected

RIVALS: Final = 5
DECISIONS: Final[tuple[Decision, ...]] = ("unknown", "review", "auto")
UNKNOWN, REVIEW, AUTO = range(3)

# What the model remembers of a ticket: the prediction that it got and, once it is an example,
# its label (queues[0]), its rivals and their shares.
CARD: Final = np.dtype(
    [
        ("confidence", "<f4"),
        ("predicted", "<i2"),
        ("decision", "<i2"),
        ("queues", "<i2", RIVALS + 1),
        ("shares", "<i2", RIVALS + 1),
    ]
)
_PREDICTION: Final = struct.Struct("<fhh")
BLANK_CARD: Final = bytes(CARD.itemsize)

# A step is a set of these actions.
REMOVE: Final = 1 << 0  # Take the example out of the tables.
PREDICT: Final = 1 << 1
KEEP: Final = 1 << 2  # Note that prediction on the card.
SHOW: Final = 1 << 3  # Give that prediction as a result.
EXPLAIN: Final = 1 << 4
WATCH: Final = 1 << 5  # Tell the drift detectors of the ticket, or of the outcome.
BASELINE: Final = 1 << 6
JUDGE: Final = 1 << 7  # Record the outcome of the card's prediction, given `queue`.
TEST: Final = 1 << 8  # Record the outcome of the prediction just made, which nobody saw.
REVISE: Final = 1 << 9  # Change outcome `number`: was `queue` predicted?
CALIBRATE: Final = 1 << 10  # Fit the fusion to the label `queue`.
WEIGH: Final = 1 << 11  # Give the card new shares, for the label `queue`.
HOLD_OUT: Final = 1 << 12  # Make those shares zero.
DISPUTE: Final = 1 << 13  # A person gave the label `queue`: see `disputes`.
ADD: Final = 1 << 14  # Count the example, with the card's shares.

STEP: Final = np.dtype(
    [("actions", "<i2"), ("queue", "<i2"), ("ticket", "<i4"), ("number", "<i8"), ("time", "<f8")]
)
pack_step: Final = struct.Struct("<hhiqd").pack
"""A prediction's `number` is the model version, and its `time` is when the ticket was created."""


@lru_cache(maxsize=4)  # Between two labels, one batch's steps are the next one's.
def _questions(actions: int, version: int, first: int, count: int) -> bytes:
    return b"".join([pack_step(actions, 0, at, version, 0) for at in range(first, first + count)])


class Noted(NamedTuple):
    confidence: float
    queue: int
    decision: int


def noted_on(card: bytes) -> Noted:
    return Noted(*_PREDICTION.unpack_from(card))


def shares_on(card: bytes) -> bytes:
    return card[_PREDICTION.size :]


def with_noted(card: bytes, noted: Noted) -> bytes:
    return _PREDICTION.pack(*noted) + shares_on(card)


class Plan:
    __slots__ = ("cards", "contents", "rejections", "shown", "steps", "watched")

    def __init__(self) -> None:
        self.contents: list[bytes] = []
        self.cards: list[bytes] = []
        self.steps: list[bytes] = []
        self.shown: list[str] = []
        """The ticket id of each SHOW step."""
        self.watched: list[str] = []
        """The ticket id of each WATCH step."""
        self.rejections: list[tuple[int, float, Rejected]] = []
        """Each after so many SHOW and WATCH steps."""

    def reject(self, rejection: Rejected) -> None:
        self.rejections.append((len(self.shown), len(self.watched), rejection))

    def add_ticket(self, content: bytes, card: bytes = BLANK_CARD) -> int:
        self.contents.append(content)
        self.cards.append(card)
        return len(self.cards) - 1

    def ask(
        self, ids: Sequence[str], contents: Sequence[bytes], actions: int, version: int
    ) -> None:
        """Add predictions that leave no trace."""
        first, count = len(self.cards), len(contents)
        self.steps.append(_questions(actions, version, first, count))
        self.contents += contents
        self.cards += [BLANK_CARD] * count
        self.shown += ids
