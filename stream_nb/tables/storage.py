"""The memory behind a count table: making it, making room in it, and reading it whole.

The index and the pool grow apart, and the pool is compacted in place, so that a table is seldom in
memory twice. A new index leaves out the features whose counts are all zero. The cost of all this is
spread over the additions that filled the table.
"""

from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from stream_nb.compiling import inlined, kernel
from stream_nb.tables.arithmetic import LANES, fill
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
)
from stream_nb.text.tokens import combine

_LEAST_SLOTS: Final = 1 << 14
_LEAST_CELLS: Final = 1 << 22
_FULLEST: Final = 0.625  # Of the slots. Beyond that, looking for an absent key takes long.
_LEAST_LIVE: Final = 0.8  # Of the pool's used part.
_GROWTH: Final = 1.25  # From one look at how much is live to the next.
# Cells beyond the need, once a table has outgrown the least. Memory that was never written is not
# resident, so they cost only addresses.
_RESERVE: Final = 1 << 26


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
    return bool(cells <= len(counts.cells) and slots <= _FULLEST * len(counts.slots))


@inlined
def _size(counts: Counts, row: int) -> int:
    return HEADER + COLUMNS * header(counts, row, CAPACITY)


@kernel
def _measure(counts: Counts, features: int) -> tuple[int, int, int]:
    """Return the live features, the cells that all need, and those that more features may need."""
    live, cells = 0, HEADER * (1 + counts.usage[SLOTS_USED])
    for slot in counts.slots:
        is_live = header(counts, slot.row, FILLED) != 0
        live += is_live
        cells += (_size(counts, slot.row) - HEADER) * is_live
    return live, cells, _worst_case(counts.usage[WIDTH], features + 1)


@kernel
def _index(entries: NDArray[np.void], counts: Counts) -> None:
    for entry in entries:
        if header(counts, entry.row, FILLED):
            slot = counts.slots[slot_of(counts, entry.key)]
            slot.key, slot.row = entry.key, entry.row


@kernel
def _list_rows(counts: Counts, places: NDArray[np.int64]) -> None:
    """Give each feature one number, which sorts by its row and tells its slot."""
    listed = 0
    for slot in range(len(counts.slots)):
        if counts.slots[slot].row != NO_ROW:
            places[listed] = counts.slots[slot].row * len(counts.slots) + slot
            listed += 1


@kernel
def _move_rows(places: NDArray[np.int64], counts: Counts) -> None:
    """Move rows to the start of the pool, given in the pool's order. Mostly spare ones shrink."""
    cells, used, end = counts.cells, counts.usage[CELLS_USED], HEADER
    for place in places:
        entry = counts.slots[place & len(counts.slots) - 1]
        row, live = entry.row, 0
        for at in range(header(counts, row, SPAN)):
            live += has_counts(counts, row, at)
        if 4 * live <= header(counts, row, CAPACITY):
            row = copy_row(counts, row, 2 * live)
        entry.row, size = end, _size(counts, row)
        for at in range(size):
            cells[end + at] = cells[row + at]
        end += size
        fill(cells[used : counts.usage[CELLS_USED]], 0)
        counts.usage[CELLS_USED] = used
    fill(cells[end:used], 0)
    counts.usage[CELLS_USED] = end


def _close_gaps(counts: Counts, more: int) -> Counts:
    counts, places = _with_cells(counts, more), np.empty(counts.usage[SLOTS_USED], np.int64)
    _list_rows(counts, places)
    places.sort()
    _move_rows(places, counts)
    return _with_cells(counts, more)


def _with_slots(counts: Counts, live: int, features: int) -> Counts:
    needed, entries = int(_GROWTH * (live + features) / _FULLEST), counts.slots
    counts = counts._replace(slots=np.zeros(max(_LEAST_SLOTS, 1 << needed.bit_length()), SLOT))
    _index(entries, counts)
    counts.usage[SLOTS_USED] = live
    return counts


def _with_cells(counts: Counts, more: int) -> Counts:
    """`cells` is the start of a pool, which is replaced if it is too short or has emptied."""
    used, pool = counts.usage[CELLS_USED], counts.cells.base
    length = max(_LEAST_CELLS, int(_GROWTH * used) + 2 * more)
    if not (isinstance(pool, np.ndarray) and len(counts.cells) // 2 <= length <= len(pool)):
        reserve = 0 if length == _LEAST_CELLS else length + _RESERVE
        pool = np.zeros(length + reserve, counts.cells.dtype)
        pool[:used] = counts.cells[:used]
    return counts_from(counts.slots, pool[:length], counts.usage)


def compacted(counts: Counts, features: int = 0) -> Counts:
    """Like `with_room`, and with nothing left of the features that are gone."""
    live, _, more = _measure(counts, features)
    return _close_gaps(_with_slots(counts, live, features), more)


def with_room(counts: Counts, features: int) -> Counts:
    """The table to use in place of this one. `has_room` is true of it, and will be for a while."""
    live, cells, more = _measure(counts, features)
    indexed = counts.usage[SLOTS_USED]
    if indexed + features > _FULLEST * len(counts.slots) or 2 * live < indexed:
        counts = _with_slots(counts, live, features)
    if cells < _LEAST_LIVE * counts.usage[CELLS_USED]:
        return _close_gaps(counts, more)
    return _with_cells(counts, more)


@kernel
def checksum(counts: Counts) -> np.uint64:
    """Equal for equal counts, whatever order they were added in."""
    total = np.uint64(0)
    for slot in range(len(counts.slots)):
        row = counts.slots[slot].row
        for at in range(header(counts, row, SPAN)):
            if has_counts(counts, row, at):
                cell = combine(counts.slots[slot].key, np.uint64(counts.cells[row + HEADER + at]))
                for which in range(COUNT, COLUMNS):
                    cell = combine(cell, np.uint64(counts.cells[column(counts, row, which) + at]))
                total += cell
    return total
