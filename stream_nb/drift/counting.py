"""Counts a ticket's terms, and lists those that may be news as candidates."""

from typing import Final

import numpy as np

from stream_nb.compiling import step
from stream_nb.drift.copies import is_echo, sketch
from stream_nb.drift.mentions import ALONE, TokenArray, list_mentions
from stream_nb.drift.state import FAMILIES, FAMILY_SLOTS, Row, State, touch
from stream_nb.drift.terms import MISSING, count_mention, expect, find, is_notable, sight
from stream_nb.tables.arithmetic import prefetch
from stream_nb.text.flags import DIGIT, FIELD
from stream_nb.text.tokens import Bytes, combine

# A ticket is a copy if so many of its terms say so: common terms are not asked.
COPIED_SHARE: Final = 0.25
# Junk and floods of one message do not count as time in which a term went unmentioned. If they
# did, every ordinary word would seem to surge when they end.
UNSEEN_SHARE: Final = 0.8
_FAMILY_MEMORY: Final = 1024  # Mentions.
_ZERO, _NINE = b"09"
_LOWER_CASE: Final = 0x20


@step
def _count_in_family(state: State, data: Bytes, token: Row, is_unseen: bool) -> int:
    """A family is a field, or the codes that have the same letters before their first digit."""
    key, half = token.field, FAMILY_SLOTS // 2
    if not token.flags & FIELD:
        key = ALONE
        for at in range(token.start, token.end):
            if _ZERO <= data[at] <= _NINE:
                break
            key = combine(key, np.uint64(data[at] | _LOWER_CASE))
    # Fields have half of the table to themselves.
    slot = np.int64(combine(key, ALONE)).item() & half - 1 | (half if token.flags & FIELD else 0)
    family = state.families[slot]
    if not family.mentions:
        family.first = state.totals.tickets
    elif family.mentions == _FAMILY_MEMORY:
        family.mentions //= 2
        family.unseen //= 2
    family.mentions += 1
    family.unseen += is_unseen
    touch(state, FAMILIES, slot)
    return slot


@step
def count_terms(state: State, data: Bytes, tokens: TokenArray, backfill: int) -> None:
    count = list_mentions(state, tokens, backfill)
    sketch(state, tokens)
    # Two passes only start loads, so that the third's cache misses overlap.
    for i in range(count):
        expect(state, state.mentions[i].key)
    for i in range(count):
        prefetch(state.terms, max(find(state, state.mentions[i].key), 0))
    state.candidate_count = unseen = copied = 0
    for i in range(count):
        mention = state.mentions[i]
        slot = find(state, mention.key)
        if slot == MISSING:
            slot = sight(state, mention.key, mention.traits)
        is_counted = is_copied = False
        if slot != MISSING:
            is_counted, is_copied = count_mention(state, slot, mention.traits)
        unseen += slot == MISSING
        copied += is_copied
        family = MISSING
        if tokens[mention.last].flags & (FIELD | DIGIT):
            family = _count_in_family(state, data, tokens[mention.first], slot == MISSING)
        if is_counted and is_notable(state.terms[slot]):
            candidate = state.candidates[state.candidate_count]
            candidate.slot, candidate.family = slot, family
            candidate.first, candidate.last = mention.first, mention.last
            candidate.is_field = tokens[mention.first].flags & FIELD != 0
            state.candidate_count += 1
    state.is_copy = copied > COPIED_SHARE * count
    state.totals.ordinary += not is_echo(state) and unseen <= UNSEEN_SHARE * count
