"""All drift statistics, as one record of fixed size that kernels update in place.

- It starts as zeros, so only the pages in use take memory.
- It holds hashes and counts, never text.
- Time is counted in tickets. Positions are stored in 32 bits, and `age` reads them across a wrap.
- Whoever changes a row calls `touch`, which is how the journal knows what to store.
"""

from typing import Any, Final, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_nb.compiling import inlined
from stream_nb.content import MAX_FIELD_VALUES, MAX_SUBJECT, MAX_TEXT

# numba's records have no static type.
State = Any
Row = Any

WAYS: Final = 8  # The places where a hash may lie: one cache line of them.
TERM_SLOTS: Final = 1 << 18
SIGHTING_SLOTS: Final = 1 << 20
FAMILY_SLOTS: Final = 1 << 12
RECENT_TICKETS: Final = 1 << 15
RECENT_OUTCOMES: Final = 1 << 15
QUEUE_SLOTS: Final = 1 << 15
LOOKUP_SLOTS: Final = 1 << 11
REMEMBERED: Final = 8  # A term's latest mentions, whose positions are kept.
SKETCH_WORDS: Final = 2
WORD: Final = 8  # Bytes in the unit that the journal copies.


def _record(**fields: Any) -> np.dtype[Any]:
    """A record type that fills whole words."""
    packed = np.dtype(list(fields.items()), align=True)
    size = -(-packed.itemsize // WORD) * WORD
    return np.dtype({"names": [*fields], "formats": [*fields.values()], "itemsize": size}, True)


# A term that has been seen once. Most are never seen again, so they get little room.
SIGHTING: Final = _record(tag="u4", position="u4")

# A term that has been seen twice or more. Its run is its latest mentions, for as long as they
# come faster than those before them.
TERM: Final = _record(
    mentions="u4",
    since="u4",  # From when the mentions are complete, on the clock of ordinary tickets.
    first="u4",
    run_start="u4",
    last="u4",
    gaps=("u2", REMEMBERED - 1),  # Between the remembered mentions, latest first.
    run="u2",
    due="u2",  # The run is not looked at again until it is this long.
    pace="u2",  # Tickets between mentions when it was alerted; 0 if it may alert.
    in_headline="u1",  # One bit for each remembered mention, latest lowest.
    name_shaped="u1",
    skipped_copy="?",
    returning="?",  # It has been alerted before, and has gone quiet since.
)

# The values of one field, or the codes that start alike.
FAMILY: Final = _record(mentions="u2", unseen="u2", first="u4")

TICKET: Final = _record(
    sketch=("u8", SKETCH_WORDS),
    time="f8",
    row="u4",
    queue="i2",
    confidence="u1",  # In hundredths.
    decision="u1",
    has_news="?",  # It holds a term that was reported lately.
)
UNCOUNTED, AUTO, REVIEW = range(3)  # A backfill's tickets and copies are left out of the rates.

OUTCOME: Final = _record(row="u4", queue="i2", actual="i2")

# How often something happens: in a run of recent trials that looks different, and before it.
RATE: Final = _record(hits="f4", trials="f4", run_hits="u4", run_trials="u4", due="u4")

QUEUE: Final = _record(errors=RATE, share=RATE, in_block="u4")

TOTALS: Final = _record(
    rows="i8",
    tickets="i8",
    ordinary="i8",  # Tickets that were no echo of the last, nor mostly unknown words.
    outcomes="i8",
    queues="i8",
    in_block="i8",
    pressure=("f8", 2),  # Recent alerts on terms and on field values, as of `pressed_at`.
    pressed_at=("i8", 2),
    errors=RATE,
    reviews=RATE,
)

# A term of the current ticket, with its first and last token.
MENTION: Final = _record(key="u8", first="u2", last="u2", traits="u1")

# A term of the current ticket that is in a run, and how that run was judged.
CANDIDATE: Final = _record(
    slot="i4",
    family="i4",
    first="i4",  # Its tokens.
    last="i4",
    mentions="i4",  # Its burst: so many mentions, the first of them `span` tickets ago.
    span="i4",
    expected="f8",
    evidence="f8",
    merit="f8",
    shared="f8",  # How many of its tickets hold the story's leading term, and the reverse.
    covers="f8",
    is_field="u1",
    is_new="?",
    is_name="?",
    has_filler="?",
    is_real="?",
    is_due="?",
)
_MOST_TERMS: Final = 2 * (MAX_SUBJECT + MAX_TEXT) + MAX_FIELD_VALUES

_STORED: Final = {
    "sightings": (SIGHTING, SIGHTING_SLOTS),
    "tags": (np.dtype("u4"), TERM_SLOTS),
    "terms": (TERM, TERM_SLOTS),
    "families": (FAMILY, FAMILY_SLOTS),
    "tickets": (TICKET, RECENT_TICKETS),
    "outcomes": (OUTCOME, RECENT_OUTCOMES),
    "queues": (QUEUE, QUEUE_SLOTS),
    "totals": TOTALS,
}
STORED_WORDS: Final = _record(**_STORED).itemsize // WORD

STATE: Final = _record(
    **_STORED,
    # The rest is working space, which no later row depends on.
    touched=("u4", STORED_WORDS),
    is_touched=("u8", STORED_WORDS // 64 + 1),
    touches="i8",
    mentions=(MENTION, _MOST_TERMS),
    lookup=("u2", LOOKUP_SLOTS),
    bins=("u1", SKETCH_WORDS * WORD),
    candidates=(CANDIDATE, _MOST_TERMS),
    candidate_count="i8",
    story=("i4", _MOST_TERMS),  # The candidates that one alert is about.
    story_size="i8",
    is_copy="?",  # Of the current ticket.
    found="i8",  # What the last row set off.
    sensitivity="f8",
)

# An extent of the state is one number: its first word, above LENGTH_BITS bits of length.
LENGTH_BITS: Final = 8


class Table(NamedTuple):
    """Where a table lies in the state, in bytes."""

    offset: int
    row_size: int


def _table(name: str) -> Table:
    assert STATE.fields is not None
    return Table(STATE.fields[name][1], STATE[name].base.itemsize)


SIGHTINGS, TAGS, TERMS, FAMILIES, TICKETS, OUTCOMES, QUEUES, ALL_TOTALS = map(_table, _STORED)


def new_state() -> NDArray[Any]:
    """An array of one state, aligned to cache lines."""
    line = 64
    memory = np.zeros(STATE.itemsize + line, np.uint8)
    start = -memory.ctypes.data % line
    return memory[start : start + STATE.itemsize].view(STATE)


@inlined
def touch(state: State, table: Table, index: int) -> None:
    """Note that a row has changed."""
    word = np.uint64(table.offset + index * table.row_size) // np.uint64(WORD)
    group, bit = word >> np.uint64(6), np.uint64(1) << (word & np.uint64(63))
    if not state.is_touched[group] & bit:
        state.is_touched[group] |= bit
        length = np.uint64((table.row_size + WORD - 1) // WORD)
        state.touched[state.touches] = word << np.uint64(LENGTH_BITS) | length
        state.touches += 1


@inlined
def age(now: int, position: int) -> int:
    return (now - position) & 0xFFFFFFFF
