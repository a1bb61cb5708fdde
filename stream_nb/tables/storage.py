"""The memory behind a count table: making it, making room in it, and reading it whole.

Room is made by copying the live rows to a new pool, sized by what they need. That drops the
features whose counts are all zero, and its cost is spread over the additions that filled the pool.
"""

from typing import Any, Final

import numpy as np

from stream_nb.compiling import inlined, kernel
from stream_nb.tables.arithmetic import LANES, prefetch
from stream_nb.tables.counts import (
    CAPACITY,
    CELLS_USED,
    COLUMNS,
    COUNT,
    FILLED,
    HEADER,
    NO_ROW,
    SLOT,
    SLOTS_USED,
    SPAN,
    WIDTH,
    Counts,
    column,
    copy_row,
    has_counts,
    header,
    slot_of,
    suits_dense,
)
from stream_nb.text.tokens import combine

_LEAST_SLOTS: Final = 1 << 14
_LEAST_CELLS: Final = 1 << 22
_LOOK_AHEAD: Final = 16


def counts_from(slots: Any, cells: Any, usage: Any) -> Counts:
    return Counts(slots, cells, cells.view(f"f{cells.itemsize}"), usage)


def new_counts(
    cell: Any = np.int32, slots: int = 1, cells: int = HEADER, width: int = LANES
) -> Counts:
    """An empty table. With np.int64 cells, its weights have double precision."""
    return counts_from(np.zeros(slots, SLOT), np.zeros(cells, cell), np.array([HEADER, 0, width]))


def widen(counts: Counts, queue: int) -> None:
    """Let the table count a queue. This comes before `has_room`."""
    counts.usage[WIDTH] = max(counts.usage[WIDTH], (queue // LANES + 1) * LANES)


@inlined
def _worst_case(width: int, features: int) -> int:
    """Cells enough for each feature's row to double its way up to a dense one."""
    return features * 3 * (HEADER + COLUMNS * width)


@inlined
def has_room(counts: Counts, features: int) -> bool:
    """Whether this many features can be counted."""
    cells = counts.usage[CELLS_USED] + _worst_case(counts.usage[WIDTH], features)
    slots = counts.usage[SLOTS_USED] + features
    return bool(cells <= len(counts.cells) and 2 * slots <= len(counts.slots))


@inlined
def _live_row(counts: Counts, slot: int) -> int:
    if slot + _LOOK_AHEAD < len(counts.slots):
        prefetch(counts.cells, counts.slots[slot + _LOOK_AHEAD].row)
    row = counts.slots[slot].row
    return int(row) if header(counts, row, FILLED) else NO_ROW


@inlined
def _live_cells(counts: Counts, row: int) -> int:
    live = 0
    for at in range(header(counts, row, SPAN)):
        live += has_counts(counts, row, at)
    return live


@inlined
def _capacity(counts: Counts, row: int) -> int:
    """A row keeps its spare cells unless most of them are spare."""
    return min(header(counts, row, CAPACITY), 2 * _live_cells(counts, row))


@kernel
def _measure(counts: Counts, features: int) -> tuple[int, int, int]:
    """Return the live features, the cells that they need, and those that more features may."""
    live = cells = 0
    width = counts.usage[WIDTH]
    for slot in range(len(counts.slots)):
        row = _live_row(counts, slot)
        if row != NO_ROW:
            capacity = _capacity(counts, row)
            live += 1
            cells += HEADER + COLUMNS * (width if suits_dense(capacity, width) else capacity)
    return live, cells, _worst_case(width, features)


@kernel
def _copy(source: Counts, target: Counts) -> None:
    for slot in range(len(source.slots)):
        row = _live_row(source, slot)
        if row != NO_ROW:
            key = source.slots[slot].key
            entry = target.slots[slot_of(target, key)]
            entry.key, entry.row = key, copy_row(source, row, target, _capacity(source, row))
            target.usage[SLOTS_USED] += 1


def with_room(counts: Counts, features: int = 0) -> Counts:
    """A compact copy, of which `has_room` is true and will be for a good while."""
    live, cells, reserve = _measure(counts, features)
    slots = max(_LEAST_SLOTS, 1 << (3 * (live + features)).bit_length())
    # Memory that was never written is not resident, so the reserve costs only addresses.
    cells = _LEAST_CELLS + 2 * cells + 2 * reserve
    target = new_counts(counts.cells.dtype, slots, cells, counts.usage[WIDTH])
    _copy(counts, target)
    return target


@kernel
def checksum(counts: Counts) -> np.uint64:
    """Equal for equal counts, whatever order they were added in."""
    total = np.uint64(0)
    for slot in range(len(counts.slots)):
        row = _live_row(counts, slot)
        for at in range(header(counts, row, SPAN)):
            if has_counts(counts, row, at):
                cell = combine(counts.slots[slot].key, np.uint64(counts.cells[row + HEADER + at]))
                for which in range(COUNT, COLUMNS):
                    cell = combine(cell, np.uint64(counts.cells[column(counts, row, which) + at]))
                total += cell
    return total
