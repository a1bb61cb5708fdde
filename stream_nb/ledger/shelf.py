"""The shelf: where a store keeps waiting tickets, as the ledger sees it."""

from collections.abc import Collection, Container, Iterable, Iterator, Sequence
from typing import Final, Protocol
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from stream_nb.ledger.entry import EMITTED, NO_QUEUE, Entry
from stream_nb.results import Decision

SUMMARY: Final = np.dtype(
    [
        ("order", "<i8"),
        ("number", "<i8"),
        ("key", "<u4"),  # A hash of its id.
        ("name", "<u4"),  # The same, except in the further row that a store has for each alias.
        ("queue", "<i2"),  # The predicted one.
        ("left", "u1"),  # The decision that left it to a person, by its number in `LEFT`; or 0.
        ("has_labels", "?"),  # An undo can leave a ticket waiting with labels of a retired queue.
    ]
)
"""What can be known of a waiting ticket without reading it. It is stored as it is."""

Summaries = NDArray[np.void]

LEFT: Final[dict[Decision, int]] = {"auto": 0, "review": 1, "unknown": 2}


class Shelf(Protocol):
    """The waiting tickets of a store's last commit. Any thread may call it."""

    def summaries(self, after: int = 0) -> Iterator[Summaries]:
        """Those whose order is higher than `after`, in parts: each is older than the next."""

    def read(self, summaries: Summaries) -> Iterator[Entry]:
        """Their tickets, in any order. Those that a later commit took away are left out."""

    def named(self, names: Collection[str], but: Container[int]) -> Iterator[Entry]:
        """The tickets with these ids or aliases, and rarely another, but none of these orders."""


def keys_of(names: Iterable[str]) -> NDArray[np.uint32]:
    return np.fromiter(map(crc32, map(str.encode, names)), np.uint32)


def left_to_a_person(tickets: Iterable[Entry]) -> list[int]:
    return [
        LEFT[t.prediction.decision] if t.prediction and t.routed == EMITTED else 0 for t in tickets
    ]


def summarise(tickets: Sequence[Entry]) -> Summaries:
    rows = np.empty(len(tickets), SUMMARY)
    rows["order"] = [t.order for t in tickets]
    rows["number"] = [t.number for t in tickets]
    rows["key"] = rows["name"] = keys_of([t.id for t in tickets])
    rows["queue"] = [t.prediction.queue if t.prediction else NO_QUEUE for t in tickets]
    rows["left"] = left_to_a_person(tickets)
    rows["has_labels"] = [
        not all(label.undone for label in t.history) if t.history else False for t in tickets
    ]
    return rows
