"""The count table: for each feature a row, and in it a cell for each queue that has counts.

- Counts are integers, so taking them out is exact and the order of addition is irrelevant.
- A row is sparse until a good part of all queues have a cell; then cell i belongs to queue i.
- A row that outgrows its place moves to the end of the pool. `storage` reclaims the gaps.
- Scoring writes only weights, which follow from the counts. So many threads may score at once.
- Nothing here takes time in proportion to the number of features.
"""

from typing import Any, Final, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_nb.compiling import inlined, step
from stream_nb.tables.arithmetic import LANES, Reals, add_scaled, keep_order, prefetch

SLOT: Final = np.dtype([("key", np.uint64), ("row", np.int64)])

# A row is this header, followed by its columns, each CAPACITY long.
# SPAN counts the cells in use, and FILLED the counts that are not zero: with none, the feature is
# unknown. TOTAL is the sum of the COUNT column. FRESH names the formula behind WEIGHT, or is STALE.
CAPACITY, SPAN, DENSE, FILLED, TOTAL, FRESH = range(6)
HEADER: Final = 6
STALE: Final = 0

# Columns. SURPRISE is the weight that follows from OWN and RIVAL, and WEIGHT the one that follows
# from COUNT. Scoring reads only the first three, so they lie together.
QUEUE, SURPRISE, WEIGHT, COUNT, OWN, RIVAL = range(6)
COLUMNS: Final = 6

NO_ROW: Final = 0  # The pool starts with an empty row, which stands for every absent feature.

# Places in `Counts.usage`.
CELLS_USED: Final = 0
SLOTS_USED: Final = 1
WIDTH: Final = 2  # The length of a dense row: enough for every queue counted so far.

_CELLS_IN_A_LINE: Final = 16
_MOST_FETCHED: Final = 16 * _CELLS_IN_A_LINE


class Counts(NamedTuple):
    slots: NDArray[np.void]
    """Open addressing, from a feature's key to its row. The length is a power of two."""
    cells: NDArray[np.signedinteger[Any]]
    weights: Reals
    """The same memory as `cells`, read as floats."""
    usage: NDArray[np.int64]


@inlined
def home_slot(counts: Counts, key: np.uint64) -> int:
    return int(np.int64(key >> np.uint64(24)) & len(counts.slots) - 1)


@inlined
def slot_of(counts: Counts, key: np.uint64) -> int:
    """The slot that holds a key, or the free one that would."""
    slot = home_slot(counts, key)
    while (counts.slots[np.uint64(slot)].key != key) & (
        counts.slots[np.uint64(slot)].row != NO_ROW
    ):
        slot = slot + 1 & len(counts.slots) - 1
    return slot


@inlined
def find(counts: Counts, key: np.uint64) -> int:
    return int(counts.slots[slot_of(counts, key)].row)


@inlined
def header(counts: Counts, row: int, field: int) -> int:
    return int(np.int64(counts.cells[np.uint64(row + field)]))


@inlined
def column(counts: Counts, row: int, which: int) -> int:
    """Where a column of a row starts in the pool."""
    return row + HEADER + which * header(counts, row, CAPACITY)


@inlined
def fetch_columns(counts: Counts, row: int, first: int, last: int) -> None:
    """Start loading some of a row's columns."""
    start, end = column(counts, row, first), column(counts, row, last) + header(counts, row, SPAN)
    for at in range(start, min(end, start + _MOST_FETCHED), _CELLS_IN_A_LINE):
        prefetch(counts.cells, at)
    prefetch(counts.cells, end - 1)


@inlined
def position(counts: Counts, row: int, queue: int) -> int:
    """Which of a row's cells belongs to a queue, or -1."""
    span = header(counts, row, SPAN)
    if header(counts, row, DENSE):
        return queue if queue < span else -1
    for at in range(span):
        if counts.cells[np.uint64(row + HEADER + at)] == queue:
            return at
    return -1


@inlined
def read(counts: Counts, row: int, which: int, queue: int) -> int:
    at = position(counts, row, queue)
    return int(np.int64(counts.cells[column(counts, row, which) + at])) if at >= 0 else 0


@inlined
def has_counts(counts: Counts, row: int, at: int) -> bool:
    cell, capacity, cells = row + HEADER + at, header(counts, row, CAPACITY), counts.cells
    return bool(
        cells[cell + COUNT * capacity]
        | cells[cell + OWN * capacity]
        | cells[cell + RIVAL * capacity]
    )


@inlined
def suits_dense(capacity: int, width: int) -> bool:
    """A dense row is scored with vector instructions, but more of it must be read from memory."""
    return 2 * capacity >= width and capacity >= LANES


@step
def copy_row(counts: Counts, row: int, capacity: int) -> int:
    """Copy the cells that have counts to a new row at the end of the pool; return that row."""
    dense = suits_dense(capacity, counts.usage[WIDTH])
    capacity = counts.usage[WIDTH] if dense else capacity
    cells, new = counts.cells, int(counts.usage[CELLS_USED])
    counts.usage[CELLS_USED] += HEADER + COLUMNS * capacity
    span = 0
    for at in range(header(counts, row, SPAN)):
        if has_counts(counts, row, at):
            to = cells[row + HEADER + at] if dense else span
            span += 1
            for which in range(COLUMNS):
                cells[new + HEADER + which * capacity + to] = cells[column(counts, row, which) + at]
    if dense:
        span = capacity
        for queue in range(capacity):
            cells[new + HEADER + queue] = queue
    cells[new + CAPACITY], cells[new + SPAN], cells[new + DENSE] = capacity, span, dense
    for field in range(FILLED, HEADER):
        cells[new + field] = header(counts, row, field)
    return new


@step
def _add_cell(counts: Counts, slot: int, key: np.uint64, queue: int) -> int:
    """Give a queue a cell in a feature's row, which may have to move; return its position."""
    entry = counts.slots[slot]
    span = header(counts, entry.row, SPAN)
    if entry.row == NO_ROW:
        entry.key = key
        counts.usage[SLOTS_USED] += 1
    if span == header(counts, entry.row, CAPACITY):
        entry.row = copy_row(counts, entry.row, max(1, 2 * span))
    if header(counts, entry.row, DENSE):
        return queue
    at = header(counts, entry.row, SPAN)
    counts.cells[entry.row + HEADER + at] = queue
    counts.cells[entry.row + SPAN] = at + 1
    return at


@inlined
def add(
    counts: Counts, slot: int, key: np.uint64, which: int, queue: int, amount: int
) -> tuple[int, int]:
    """Change one count of the feature in a slot. Returns its row and the cell's position."""
    at = position(counts, counts.slots[slot].row, queue)
    if at < 0:
        at = _add_cell(counts, slot, key, queue)
    row, cells = counts.slots[slot].row, counts.cells
    cell = np.uint64(column(counts, row, which) + at)
    before = cells[cell]
    cells[cell] = before + amount
    cells[np.uint64(row + FILLED)] += (before == 0) - (before + amount == 0)
    if which == COUNT:
        cells[np.uint64(row + TOTAL)] += amount
        cells[np.uint64(row + FRESH)] = STALE
    return row, at


@inlined
def count(counts: Counts, key: np.uint64, queue: int, amount: int) -> int:
    """Change a COUNT. Returns 1 if that brought the feature into use, -1 if out of it, else 0."""
    total = header(counts, add(counts, slot_of(counts, key), key, COUNT, queue, amount)[0], TOTAL)
    return (total == amount) - (total == 0)


@inlined
def is_fresh(counts: Counts, row: int, formula: int) -> bool:
    """Whether a row's WEIGHT follows from its present counts, by the formula of this number."""
    marked = header(counts, row, FRESH)
    keep_order()
    return marked == formula


@inlined
def to_renew(counts: Counts, row: int) -> tuple[NDArray[np.signedinteger], Reals]:
    """A row's COUNT, and the WEIGHT that the caller must fill before it marks the row fresh."""
    span = header(counts, row, SPAN)
    tallies, weights = column(counts, row, COUNT), column(counts, row, WEIGHT)
    return counts.cells[tallies : tallies + span], counts.weights[weights : weights + span]


@inlined
def mark_fresh(counts: Counts, row: int, formula: int) -> None:
    keep_order()
    counts.cells[row + FRESH] = formula


@inlined
def accumulate(counts: Counts, row: int, which: int, x: Any, scores: Reals) -> None:
    """Add x times a column of weights to the queues' scores."""
    start, span = column(counts, row, which), header(counts, row, SPAN)
    if header(counts, row, DENSE):
        add_scaled(scores, x, counts.weights[start : start + span])
    else:
        for at in range(span):
            queue = np.uint64(counts.cells[np.uint64(row + HEADER + at)])
            scores[queue] += x * counts.weights[np.uint64(start + at)]
