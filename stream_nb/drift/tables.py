"""The arrays of the log, and the index that leads from a term to its mentions.

The log has a row for each ticket and label, and each row's mentions of terms. The index is derived
from those, so a log that is read back gives the same alerts as one that never stopped. It is
brought up to date only when it is needed, which a backfill never does.
"""

from typing import Any, Final, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_nb.compiling import inlined, kernel
from stream_nb.tables.arithmetic import prefetch

Table = NDArray[Any]
Record = Any  # numba's records have no static type.

NONE: Final = -1
MAX_TERMS: Final = 1000  # In a row, so that a page of the log fits in a Kafka record.
LEAST_HISTORY: Final = 2000  # Tickets that are ordinary even at a desk where all are copies.

# A row is ROUTED unless it is a backfill's. A COPY repeats recent tickets, as a mail loop does,
# and JUNK is all unseen words. A label is a CORRECTION if the ticket had one before.
IS_LABEL, CORRECTION, ROUTED, AUTO, COPY, JUNK = (1 << bit for bit in range(6))
ROW: Final = np.dtype(
    [
        ("time", "f8"),
        ("confidence", "f4"),
        ("familiarity", "f4"),
        ("queue", "i2"),
        ("label", "i2"),  # A ticket's follows its labels.
        ("flags", "u2"),
        ("mentions", "u2"),
        ("back", "i4"),  # Derived from here on: the way to the first row with its id,
        ("start", "i4"),  # its first mention,
        ("tickets", "i4"),  # the tickets up to it,
        ("ordinary", "i4"),  # and those of them that were neither copies nor junk.
    ]
)
MENTION: Final = np.dtype([("key", "u4"), ("previous", "i4"), ("row", "i4"), ("traits", "u1")])
"""A deleted ticket's have the key 0, which no term has."""
SLOT: Final = np.dtype([("key", "u4"), ("count", "i4"), ("last", "i4"), ("row", "i4")])
ID: Final = np.dtype([("key", "i8"), ("row", "i4")])
"""By the hash of a ticket's id, one more than its first row; 0 if it has none."""
TOTALS: Final = np.dtype([("rows", "i8"), ("mentions", "i8"), ("indexed", "i8"), ("slots", "i8")])


class Tables(NamedTuple):
    rows: Table
    mentions: Table
    slots: Table
    totals: Table


@inlined
def _home(slots: Table, key: int | np.uint32) -> int:
    return int(key >> 1 & len(slots) - 1)


@kernel
def find(slots: Table, key: int | np.uint32) -> int:
    """The slot that holds a key, or the free one where it belongs."""
    at = _home(slots, key)
    while slots[at].key != key and slots[at].key:
        at = at + 1 & len(slots) - 1
    return at


@kernel
def link(ids: Table, keys: NDArray[np.int64], rows: Table, start: int) -> None:
    """Set `back` in the rows from `start` on, whose ids have these hashes. An empty id's is 0."""
    for i in range(len(keys)):
        prefetch(ids, _home(ids, keys[i]))
    for number in range(start, start + len(keys)):
        slot = ids[find(ids, keys[number - start])]
        if not (slot.key and slot.row):
            slot.key, slot.row = keys[number - start], number + 1
        rows[number].back = number + 1 - slot.row


@inlined
def earlier(mentions: Table, at: int) -> int:
    """The mention of the same term before this one, or NONE."""
    found: int = mentions[at].previous + 0
    while found != NONE and not mentions[found].key:
        found = mentions[found].previous
    return found


@kernel
def follow(tables: Tables, key: int, places: NDArray[np.int32]) -> None:
    """Fill in where a term's latest mentions lie."""
    at = tables.slots[find(tables.slots, key)].last + 0
    for i in range(len(places)):
        places[i], at = at, earlier(tables.mentions, at)


@kernel
def count_first(mentions: Table, places: NDArray[np.int32]) -> int:
    count = 0
    for i in range(len(places)):
        count += earlier(mentions, places[i]) == NONE
    return count


@inlined
def count_row(rows: Table, at: int) -> None:
    row = rows[at]
    row.tickets = (rows[at - 1].tickets if at else 0) + (not row.flags & IS_LABEL)
    row.ordinary = rows[at - 1].ordinary if at else 0
    row.ordinary += not row.flags & (IS_LABEL | JUNK | COPY * (row.ordinary >= LEAST_HISTORY))


@kernel
def index(tables: Tables, terms: Table) -> bool:
    """Index the rows that are not yet, while there is room; return whether there is for one more.

    For each mention of the last row, `terms` gets the term's count and the rows since the last.
    """
    rows, mentions, slots, totals = tables.rows, tables.mentions, tables.slots, tables.totals[0]
    most = 2 * len(slots) // 3 - MAX_TERMS
    for number in range(totals.indexed, totals.rows):
        row = rows[number]
        if totals.slots > most:
            return False
        for at in range(row.start, row.start + row.mentions):
            prefetch(slots, _home(slots, mentions[at].key))
        for i in range(row.mentions):
            mention = mentions[row.start + i]
            if mention.key:
                slot = slots[find(slots, mention.key)]
                totals.slots += slot.key == 0
                mention.row, mention.previous = number, slot.last if slot.count else NONE
                terms[i].count, terms[i].gap = slot.count + 1, number - slot.row
                slot.key, slot.last, slot.row = mention.key, row.start + i, number
                slot.count += 1
        if row.flags & IS_LABEL:
            rows[number - row.back].label = row.label
        count_row(rows, number)
        totals.indexed += 1
    return bool(totals.slots <= most)


@kernel
def erase(tables: Tables, row: int) -> None:
    """Take an indexed row's mentions out."""
    mentions, start = tables.mentions, tables.rows[row].start
    for at in range(start, start + tables.rows[row].mentions):
        slot = tables.slots[find(tables.slots, mentions[at].key)]
        mentions[at].key = mentions[at].traits = 0
        slot.count -= 1
        if slot.last == at and slot.count:
            slot.last = earlier(mentions, at)
            slot.row = mentions[slot.last].row
