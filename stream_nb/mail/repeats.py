"""Remembers which lines a desk's tickets repeat, and whether those tell the topic.

A line is known by a 32-bit hash. Its first sighting goes into a ring. A second one, in a ticket
that differs by more than its numbers, gives it a row, which counts its tickets and their labels.
"""

import math
from typing import Any, Final

import numpy as np

from stream_nb.compiling import inlined, step

RING: Final = 1 << 14
INDEX: Final = 4 * RING
_SETS: Final = 1 << 10
_WAYS: Final = 4
BUCKETS: Final = 32  # Queues share these counters, by their number.
MOST_LABELS: Final = 4096  # Then the counters are halved, so that they follow the desk.
MOST_REPEATS: Final = 255
_EPOCH: Final = RING // 4  # First sightings. A row outlives one of these for each of its tickets.

_LEAST_DEVIATIONS: Final = 4.0
# Chi-squared for each label. A line that is in all tickets of half the queues has 0.67 or more.
_SOME_EFFECT: Final = 0.08
_GREAT_EFFECT: Final = 2.0
_SORTED: Final = 0.8

SIGHTING: Final = np.dtype([("key", "<u4"), ("ticket", "<u4")])
ROW: Final = np.dtype(
    [
        ("key", "<u4"),
        ("ticket", "<u4"),  # The checksum of the latest that had it.
        ("epoch", "<u4"),
        ("repeats", "<u4"),
        ("labels", "<u2", BUCKETS),
        ("before", "<u2", BUCKETS),  # The label that the desk gave before each of those.
    ]
)
SIGHTINGS_IN_A_PAGE: Final = 32
RING_PAGES: Final = RING // SIGHTINGS_IN_A_PAGE

LABELS: Final = BUCKETS
IN_RUNS: Final = BUCKETS + 1  # Labels that were the same as the one before.
LATEST: Final = BUCKETS + 2  # The latest label's bucket.
SIGHTINGS: Final = BUCKETS + 3  # First sightings.

# One record, so that a step is passed one pointer rather than six arrays.
MEMORY: Final = np.dtype(
    [
        ("ring", SIGHTING, RING),
        ("rows", ROW, _SETS * _WAYS),
        ("totals", "<i8", SIGHTINGS + 1),  # The desk's labels by bucket, then the counters above.
        ("changed", "u1", RING_PAGES + _SETS),  # For each page of the ring, then each set of rows.
        ("places", "u2", INDEX),  # Derived: by a key's low bits, its latest place in the ring;
        ("keys", "u4", _SETS * _WAYS),  # and the rows' keys, close together for a search.
    ],
    align=True,
)
Memory = Any  # numba's records have no static type.


def rebuild_index(memory: Memory) -> None:
    places = (np.arange(RING) + memory["totals"][SIGHTINGS]) % RING
    # Of several with one index, the last is assigned.
    memory["places"][memory["ring"]["key"][places] % INDEX] = places
    memory["keys"] = memory["rows"]["key"]


@inlined
def _touch(memory: Memory, row: int) -> None:
    memory.changed[RING_PAGES + row // _WAYS] = True


@inlined
def _find_row(memory: Memory, key: int) -> int:
    for row in range(key % _SETS * _WAYS, (key % _SETS + 1) * _WAYS):
        if memory.keys[row] == key:
            return row
    return -1


@inlined
def repeats_of(memory: Memory, key: int, ticket: int) -> int:
    """How many other tickets had a line."""
    row = _find_row(memory, key)
    if row >= 0:
        found = memory.rows[row]
        return int(found.repeats - (found.ticket == ticket and found.repeats < MOST_REPEATS))
    first = memory.ring[memory.places[key % INDEX]]
    return int(first.key == key and first.ticket != ticket)


@step
def _make_row(memory: Memory, key: int) -> int:
    """Take the place of the line that is least worth keeping."""
    rows, row = memory.rows, key % _SETS * _WAYS
    for other in range(row + 1, row + _WAYS):
        if rows[other].epoch + rows[other].repeats < rows[row].epoch + rows[row].repeats:
            row = other
    rows[row].key, rows[row].repeats, rows[row].ticket = key, 1, 0
    memory.keys[row] = key
    for bucket in range(BUCKETS):
        rows[row].labels[bucket] = rows[row].before[bucket] = 0
    return row


@step
def note_sighting(memory: Memory, key: int, ticket: int) -> None:
    row = _find_row(memory, key)
    if row < 0:
        first = memory.ring[memory.places[key % INDEX]]
        if first.key != key:
            place = memory.totals[SIGHTINGS] % RING
            memory.ring[place].key, memory.ring[place].ticket = key, ticket
            memory.places[key % INDEX] = place
            memory.changed[place // SIGHTINGS_IN_A_PAGE] = True
            memory.totals[SIGHTINGS] += 1
            return
        if first.ticket == ticket:
            return
        row = _make_row(memory, key)
    found, epoch = memory.rows[row], memory.totals[SIGHTINGS] // _EPOCH
    if found.ticket != ticket and found.repeats < MOST_REPEATS:
        found.ticket, found.repeats = ticket, found.repeats + 1
    elif found.epoch == epoch:
        return
    found.epoch = epoch
    _touch(memory, row)


@step
def note_label(memory: Memory, key: int, bucket: int) -> None:
    row = _find_row(memory, key)
    if row < 0:
        return
    labels, before, total = memory.rows[row].labels, memory.rows[row].before, 0
    labels[bucket] += 1
    before[memory.totals[LATEST]] += 1
    for i in range(BUCKETS):
        total += labels[i]
    for i in range(BUCKETS if total >= MOST_LABELS else 0):
        labels[i], before[i] = labels[i] // 2, before[i] // 2
    _touch(memory, row)


@inlined
def _differs(chi_squared: float, cells: int, least: float) -> bool:
    """Whether counts differ by more than chance, and by at least this much."""
    excess = chi_squared - (cells - 1)
    return cells > 1 and excess > max(least, _LEAST_DEVIATIONS * math.sqrt(2 * (cells - 1)))


@step
def tells_topic(memory: Memory, key: int) -> bool:
    """Whether a line's labels differ from those just before them, or greatly from the desk's.

    The first holds however the desk's topics shift, but sees nothing in an export that is sorted
    by queue. There a small difference from the desk's is enough.
    """
    row = _find_row(memory, key)
    if row < 0:
        return False
    labels, before, totals = memory.rows[row].labels, memory.rows[row].before, memory.totals
    count = paired_cells = cells = 0
    paired = squares = 0.0
    for i in range(BUCKETS):
        own, other = float(labels[i]), float(before[i])
        count += labels[i]
        paired_cells, cells = paired_cells + (own + other > 0), cells + (totals[i] > 0)
        paired += (own - other) ** 2 / max(own + other, 1.0)
        squares += own * own / max(totals[i], 1)
    is_sorted = totals[IN_RUNS] > _SORTED * totals[LABELS]
    least = (_SOME_EFFECT if is_sorted else _GREAT_EFFECT) * count
    return count > 0 and (
        _differs(paired, paired_cells, _SOME_EFFECT * count)
        or _differs(squares * totals[LABELS] / count - count, cells, least)
    )
