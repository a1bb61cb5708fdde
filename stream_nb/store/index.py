"""Where to look for a name, in a few bytes of memory for each.

An index in SQLite would cost more than routing the ticket does, because ids come in no order.
"""

from typing import Final

import numpy as np
from numpy.typing import NDArray

_PLACE_BITS: Final = 48
_UNMARKED_BITS: Final = 17  # Of a key's 32. The others fit in a slot beside the place.
_SLOTS_FOR_EACH: Final = 3
_FULLEST: Final = 0.6
_LEAST_SLOTS: Final = 2**16

Keys = NDArray[np.uint32]
Places = NDArray[np.int64]


class Index:
    """A hash table from keys to places above 0. Nothing is removed, so a place may be outdated.

    >>> index = Index(3)
    >>> index.add(np.array([7, 7, 90], np.uint32), np.array([1, 2, 3]))
    >>> sorted(index.find(np.array([7, 5], np.uint32)).tolist())
    [1, 2]
    """

    def __init__(self, count: int) -> None:
        self._slots = np.zeros(max(_SLOTS_FOR_EACH * count, _LEAST_SLOTS) | 1, np.int64)
        self.room = int(_FULLEST * len(self._slots))
        """How many more it takes."""

    def add(self, keys: Keys, places: Places) -> None:
        slots, (at, marks) = self._slots, self._start(keys)
        values = marks << _PLACE_BITS | places
        self.room -= len(keys)
        while len(at):
            is_free = slots[at] == 0
            slots[at[is_free]] = values[is_free]  # Of several for one slot, one gets it.
            goes_on = slots[at] != values
            at, values = (at[goes_on] + 1) % len(slots), values[goes_on]

    def find(self, keys: Keys) -> Places:
        """All places of these keys, and rarely another's."""
        slots, (at, marks) = self._slots, self._start(keys)
        found = [slots[:0]]
        while len(at):
            values = slots[at]
            goes_on = values != 0
            found.append(values[goes_on & (values >> _PLACE_BITS == marks)])
            at, marks = (at[goes_on] + 1) % len(slots), marks[goes_on]
        return np.concatenate(found) & (1 << _PLACE_BITS) - 1

    def _start(self, keys: Keys) -> tuple[Places, Places]:
        wide = keys.astype(np.int64)
        return wide % len(self._slots), wide >> _UNMARKED_BITS
