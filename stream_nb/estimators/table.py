"""A count table whose features and classes are any hashable objects.

Amounts are fixed-point integers, so that unlearning restores exactly what was there before.
"""

from collections.abc import Hashable, Iterable, Sequence
from itertools import count
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from stream_nb.compiling import kernel
from stream_nb.tables.counts import CELLS_USED, COUNT, TOTAL, Counts, find, header, read
from stream_nb.tables.storage import counts_from, has_room, new_counts, widen, with_room

Keys = NDArray[np.uint64]
Amounts = NDArray[np.int64]

UNIT: Final = 2**30
"""The amount that stands for a count of 1."""
MAX_TOTAL: Final = 8e9
"""The most that a model can count: times UNIT, it stays below 2 to the 63rd."""
NO_CLASS: Final = 0
"""The number of a class that is never predicted."""
# The table places a key by its high bits, over which this odd number spreads a serial number.
_SPREAD: Final = 0x9E3779B97F4A7C15


@kernel
def _has_room(counts: Counts, rows: int) -> bool:
    return has_room(counts, rows)


@kernel
def _read(counts: Counts, keys: Keys, number: int, own: Amounts, totals: Amounts) -> None:
    for at in range(len(keys)):
        row = find(counts, keys[at])
        own[at], totals[at] = read(counts, row, COUNT, number), header(counts, row, TOTAL)


class Table:
    def __init__(self) -> None:
        self.counts = new_counts(np.int64)
        self.keys: dict[Hashable, int] = {}
        """Of the features that have counts."""
        self.numbers: dict[Any, int] = {}
        """Of the classes, in the order in which they came."""
        self.examples: Amounts = np.zeros(1, np.int64)
        """For each class number, the summed weight of its examples."""
        self.masses: Amounts = np.zeros(1, np.int64)
        """For each class number, the sum of its counts."""
        self._serial = 0

    def __getstate__(self) -> dict[str, Any]:
        # Two of the arrays share their memory, which a copy of each would not.
        slots, cells, _, usage = self.counts
        return vars(self) | {"counts": (slots, cells[: usage[CELLS_USED]].copy(), usage)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, counts=counts_from(*map(np.array, state["counts"])))

    def new_key(self) -> int:
        self._serial += 1
        return self._serial * _SPREAD % 2**64

    def keys_of(self, features: Iterable[Hashable]) -> Keys:
        return np.array([self.keys[feature] for feature in features], np.uint64)

    def number_for(self, label: Hashable) -> int:
        """A class's number. A new class takes the lowest that is free."""
        if label not in self.numbers:
            taken = {NO_CLASS, *self.numbers.values()}
            number = self.numbers[label] = next(n for n in count() if n not in taken)
            if number == len(self.examples):
                widen(self.counts, number)
                self.examples, self.masses = np.append(self.examples, 0), np.append(self.masses, 0)
        return self.numbers[label]

    def make_room(self, rows: int) -> None:
        if not _has_room(self.counts, rows):
            self.counts = with_room(self.counts, rows)

    def read(self, features: Sequence[Hashable], number: int) -> tuple[Amounts, Amounts]:
        """Known features' counts in one class, and in all."""
        own, totals = np.empty(len(features), np.int64), np.empty(len(features), np.int64)
        _read(self.counts, self.keys_of(features), number, own, totals)
        return own, totals
