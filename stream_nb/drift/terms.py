"""The table of terms: how often and how lately each was mentioned, in fixed memory.

A term's first mention goes to the sightings, and only its second earns it a row. So a flood of
one-off tokens displaces other sightings, never a term with a history. Both tables drop their
stalest entry, whose age then says how far back a newcomer is known to have been absent.
"""

import math
from typing import Final

import numpy as np

from stream_nb.compiling import inlined, step
from stream_nb.drift.copies import is_copy
from stream_nb.drift.mentions import AMBIGUOUS, BACKFILL, HEADLINE, NAME_SHAPED, SINGLE
from stream_nb.drift.state import (
    REMEMBERED,
    SIGHTING_SLOTS,
    SIGHTINGS,
    TAGS,
    TERM_SLOTS,
    TERMS,
    WAYS,
    Row,
    State,
    age,
    touch,
)
from stream_nb.tables.arithmetic import prefetch

_TRAITS: Final = HEADLINE | NAME_SHAPED | BACKFILL  # A sighting keeps them in its tag's low bits.
_OCCUPIED: Final = _TRAITS + 1

MISSING: Final = -1
MAX_SHORT: Final = 0xFFFF
# A run lasts while this multiple of the earlier rate explains it better than that rate does.
RUN_RATIO: Final = 4.0
_RUN_GAIN: Final = math.log(RUN_RATIO) / (RUN_RATIO - 1)
# Common terms often have short runs by chance, so the run that is worth judging grows with them.
MIN_RUN: Final = 3
MIN_COMMON_RUN: Final = 12
MENTIONS_PER_STEP: Final = 16
HISTORY: Final = 1 << 18  # Tickets after which a term's past counts half.
MIN_HISTORY: Final = 2000  # Tickets that count as a past even if none of them was ordinary.
QUIET_TICKETS: Final = 1000
QUIET_SLOWDOWN: Final = 10


@inlined
def _tag(key: np.uint64) -> int:
    return np.int64(key >> np.uint64(32)).item() & ~_TRAITS | _OCCUPIED


@inlined
def _bucket(key: np.uint64, slots: int) -> int:
    return np.int64(key).item() & slots - WAYS


@inlined
def expect(state: State, key: np.uint64) -> None:
    """Start to load the places where a term may lie."""
    prefetch(state.tags, _bucket(key, TERM_SLOTS))
    prefetch(state.sightings, _bucket(key, SIGHTING_SLOTS))


@inlined
def find(state: State, key: np.uint64) -> int:
    """The slot of a term that has a row, or MISSING."""
    bucket, tag = _bucket(key, TERM_SLOTS), _tag(key)
    found = MISSING
    for way in range(WAYS):
        found += (state.tags[bucket + way] == tag) * (bucket + way - MISSING)
    return found


@step
def _make_room(state: State, key: np.uint64) -> tuple[int, int]:
    """Choose a term's slot; return it, and how long the term has surely had no row."""
    bucket = _bucket(key, TERM_SLOTS)
    for slot in range(bucket, bucket + WAYS):
        if not state.tags[slot]:
            return slot, HISTORY
    stalest, longest = bucket, 0
    for slot in range(bucket, bucket + WAYS):
        idle = age(state.totals.tickets, state.terms[slot].last)
        if idle > longest:
            stalest, longest = slot, idle
    return stalest, longest


@step
def _promote(state: State, key: np.uint64, sighting: Row, absent: int) -> int:
    slot, without_row = _make_room(state, key)
    state.tags[slot] = _tag(key)
    touch(state, TAGS, slot)
    term = state.terms[slot]
    term.mentions = 1
    ordinary = state.totals.ordinary
    term.since = ordinary - min(absent, without_row, max(ordinary, MIN_HISTORY))
    term.first = term.run_start = term.last = sighting.position
    term.run = 0 if sighting.tag & BACKFILL else 1
    term.in_headline = sighting.tag & HEADLINE != 0
    term.name_shaped = sighting.tag & NAME_SHAPED != 0
    term.due = term.pace = term.returning = term.skipped_copy = 0
    return slot


@inlined
def sight(state: State, key: np.uint64, traits: int) -> int:
    """Note a term that has no row. Return its new slot if an earlier ticket had it, or MISSING."""
    now = state.totals.tickets
    bucket, tag = _bucket(key, SIGHTING_SLOTS), _tag(key)
    for way in range(WAYS):
        sighting = state.sightings[bucket + way]
        if not sighting.tag:
            return _add_sighting(state, bucket + way, tag | traits & _TRAITS)
        if sighting.tag & ~_TRAITS == tag:
            if age(now, sighting.position) == 0:
                return MISSING
            return _promote(state, key, sighting, _stalest_sighting(state, bucket)[1])
    return _add_sighting(state, _stalest_sighting(state, bucket)[0], tag | traits & _TRAITS)


@inlined
def _add_sighting(state: State, slot: int, tag: int) -> int:
    state.sightings[slot].tag = tag
    state.sightings[slot].position = state.totals.tickets
    touch(state, SIGHTINGS, slot)
    return MISSING


@step
def _stalest_sighting(state: State, bucket: int) -> tuple[int, int]:
    """A bucket's oldest sighting, and how far back the bucket is complete."""
    if not state.sightings[bucket + WAYS - 1].tag:
        return bucket, state.totals.tickets
    stalest, longest = bucket, 0
    for slot in range(bucket, bucket + WAYS):
        idle = age(state.totals.tickets, state.sightings[slot].position)
        if idle > longest:
            stalest, longest = slot, idle
    return stalest, longest


@step
def _rearm_if_quiet(state: State, term: Row) -> None:
    """Let an alerted term alert again once it has all but stopped. The lull is its new baseline."""
    back = 0
    for i in range(min(term.mentions, REMEMBERED) - 1):
        back += term.gaps[i]
        if back > age(term.last, term.run_start):
            return
        if back > max(QUIET_TICKETS, QUIET_SLOWDOWN * term.pace * (i + 1)):
            term.mentions, term.since = i + 1, state.totals.ordinary - back
            term.run, term.run_start = 1, term.last
            term.due = term.pace = 0
            term.returning = True
            return


@inlined
def _extend_run(state: State, term: Row, history: int) -> None:
    """A cumulative-sum test: keep the run while it is denser than the mentions before it."""
    span = age(state.totals.tickets, term.run_start)
    earlier = term.mentions - 1 - term.run + 0.5
    if 0 < term.run < MAX_SHORT - 1 and earlier * span < _RUN_GAIN * term.run * (history - span):
        term.run += 1
        return
    term.run, term.run_start, term.due = 1, term.last, 0
    if history > HISTORY:
        term.mentions = term.mentions * (HISTORY // 2) // history + 1
        term.since = state.totals.ordinary - HISTORY // 2


@inlined
def _counts_copy(term: Row, traits: int) -> bool:
    """Every second copy counts for a new name, so that a flood of one message makes one alert."""
    if term.pace:
        return True
    if term.run < term.mentions or term.due or not traits & (NAME_SHAPED | SINGLE):
        return False
    term.skipped_copy = not term.skipped_copy
    return not term.skipped_copy


@inlined
def count_mention(state: State, slot: int, traits: int) -> tuple[bool, bool]:
    """Return whether the current ticket was counted for a term, and whether it is a copy."""
    now, term = state.totals.tickets, state.terms[slot]
    gap = age(now, term.last)
    if gap == 0:
        return False, False
    touch(state, TERMS, slot)
    history = age(state.totals.ordinary, term.since)
    is_soon = RUN_RATIO * gap * term.mentions < history
    is_copied = (is_soon or term.run > MIN_RUN) and is_copy(state, term)
    if is_copied and not _counts_copy(term, traits):
        return False, True
    for i in range(REMEMBERED - 2, 0, -1):
        term.gaps[i] = term.gaps[i - 1]
    term.gaps[0] = min(gap, MAX_SHORT)
    term.in_headline = term.in_headline << 1 | (traits & HEADLINE != 0)
    term.name_shaped = (
        term.name_shaped << 1
        | (traits & NAME_SHAPED != 0)
        | term.name_shaped & (traits & AMBIGUOUS != 0)
    )
    term.last = now
    term.mentions += 1
    if traits & BACKFILL:
        term.run = 0
    elif term.pace:
        _rearm_if_quiet(state, term)
    else:
        _extend_run(state, term, history)
    return True, is_copied


@inlined
def is_notable(term: Row) -> bool:
    """Whether a term has been reported, or has a run worth judging."""
    needed = min(MIN_RUN + (term.mentions - term.run) // MENTIONS_PER_STEP, MIN_COMMON_RUN)
    return bool(term.pace or term.run >= needed)
