"""Finds the terms of a ticket in its tokens, and counts them.

A term is a word, a code, a pair of neighbours or a field's value. Its traits are what tells a
name from a pasted log in any language: it stands in the headline, and it has a name's shape.
"""

from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from stream_nb.compiling import inlined, step
from stream_nb.drift.state import (
    FAMILIES,
    FAMILY_SLOTS,
    RECENT_TICKETS,
    SKETCH_BINS,
    Row,
    State,
    touch,
)
from stream_nb.drift.terms import (
    AMBIGUOUS,
    COPIED,
    COUNTED,
    HEADLINE,
    MISSING,
    NAME_SHAPED,
    REPEATED,
    UNSEEN,
    find,
    mention,
    sight,
)
from stream_nb.text.tokens import (
    AFTER_PUNCTUATION,
    AFTER_SPACE,
    CAPITAL,
    DIGIT,
    FIELD,
    INNER_CAPITAL,
    LETTER,
    LINE_START,
    SENTENCE_START,
    SUBJECT,
    UNSPACED,
    combine,
)

TokenArray = NDArray[Any]

OPENING: Final = 48  # Tokens at the start of a ticket, where people say what it is about.
MAX_WORD: Final = 64  # Bytes.
MAX_CODE: Final = 20
MAX_MODEL_NUMBER: Final = 6  # The 15 of "Pixel 15", the 10.15 of "macOS 10.15".
MIN_RUN: Final = 3
_FAMILY_MEMORY: Final = 1024
_ALONE: Final = np.uint64(1)


@inlined
def term_key(tokens: TokenArray, first: int, last: int) -> np.uint64:
    return combine(tokens[first].key, _ALONE if first == last else tokens[last].key)


@inlined
def is_code(token: Row) -> bool:
    return bool(token.flags & (DIGIT | LETTER) == DIGIT | LETTER)


@inlined
def family_slot(tokens: TokenArray, first: int, last: int) -> int:
    """A family is a field, a code's first letters, or the word before a number.

    Fields have the upper half of the table to themselves.
    """
    half, token = FAMILY_SLOTS // 2, tokens[first]
    slot = np.int64(combine(token.stem if first == last else token.key, _ALONE)).item() & half - 1
    return slot + half if token.flags & FIELD else slot


@inlined
def _is_word(token: Row) -> bool:
    limit = MAX_CODE if token.flags & DIGIT else MAX_WORD
    return bool(token.flags & LETTER and token.end - token.start <= limit)


@inlined
def _is_glued(token: Row) -> bool:
    """Whether it continues a path, an address or a line of code."""
    return bool(token.flags & (AFTER_PUNCTUATION | AFTER_SPACE | UNSPACED) == AFTER_PUNCTUATION)


@inlined
def is_name_shaped(token: Row) -> bool:
    """A capital inside a sentence or a word, or letters with digits."""
    capital = token.flags & (CAPITAL | SENTENCE_START) == CAPITAL
    return bool(capital or token.flags & INNER_CAPITAL or is_code(token))


@inlined
def _pair_traits(left: Row, right: Row, is_opening: bool) -> int:
    """NAME_SHAPED or 0 for neighbours that may be a name; MISSING for others."""
    if right.flags & (AFTER_PUNCTUATION | LINE_START | FIELD) or not _is_word(left):
        return MISSING
    is_number = right.flags & DIGIT and right.end - right.start <= MAX_MODEL_NUMBER
    if left.flags & (CAPITAL | INNER_CAPITAL) and (is_number or is_name_shaped(right)):
        return NAME_SHAPED
    return 0 if (is_opening or left.flags & UNSPACED) and _is_word(right) else MISSING


@inlined
def _count(state: State, tokens: TokenArray, first: int, last: int, traits: int) -> int:
    """Count one term, and list it as a candidate if it is in a run."""
    key = term_key(tokens, first, last)
    slot = find(state, key)
    if slot == MISSING:
        slot = sight(state, key, traits)
        if slot == MISSING:
            return UNSEEN
    result = mention(state, slot, traits)
    term = state.terms[slot]
    if result == COUNTED and (term.run >= MIN_RUN or term.pace):
        candidate = state.candidates[state.candidate_count]
        candidate.slot, candidate.first, candidate.last = slot, first, last
        candidate.is_field = tokens[first].flags & FIELD != 0
        state.candidate_count += 1
    return result


@step
def _count_in_family(state: State, slot: int, is_unseen: bool) -> None:
    family = state.families[slot]
    if not family.mentions:
        family.first = state.totals.tickets
    elif family.mentions == _FAMILY_MEMORY:
        family.mentions //= 2
        family.unseen //= 2
    family.mentions += 1
    family.unseen += is_unseen
    touch(state, FAMILIES, slot)


@inlined
def _sketch(ticket: Row, tokens: TokenArray) -> int:
    """A MinHash of the words, in which similar tickets agree. Returns the number of words."""
    for i in range(SKETCH_BINS):
        ticket.sketch[i] = 0
    for i in range(len(tokens)):
        if tokens[i].flags & FIELD:
            return i
        if tokens[i].flags & (LETTER | DIGIT) == LETTER:
            key = np.int64(combine(tokens[i].key, _ALONE)).item()
            place = key >> 8 & SKETCH_BINS - 1
            ticket.sketch[place] = max(ticket.sketch[place], key & 0xFF)
    return len(tokens)


@step
def count_terms(state: State, tokens: TokenArray, backfill: int) -> bool:
    """Count the current ticket's terms. Returns whether it is a copy of a recent ticket."""
    words = _sketch(state.tickets[state.totals.tickets % RECENT_TICKETS], tokens)
    is_all_headline = words <= OPENING or not tokens[0].flags & SUBJECT
    state.candidate_count = unseen = copied = counted = 0
    for last in range(len(tokens)):
        token = tokens[last]
        is_opening = last < OPENING
        is_headline = token.flags & SUBJECT or (is_opening and is_all_headline)
        place = backfill | HEADLINE if is_headline else backfill
        if _is_glued(token) and not is_headline:
            continue
        for first in range(last, max(last - 2, -1), -1):
            if first < last:
                shape = _pair_traits(tokens[first], token, is_opening)
            elif token.flags & FIELD or (_is_word(token) and not token.flags & UNSPACED):
                shape = NAME_SHAPED if is_name_shaped(token) else AMBIGUOUS if token.flags & CAPITAL else 0
            else:
                shape = MISSING
            if shape == MISSING:
                continue
            result = _count(state, tokens, first, last, place | shape)
            unseen += result == UNSEEN
            copied += result == COPIED
            counted += result == COUNTED
            if token.flags & (FIELD | DIGIT) and result != REPEATED:
                _count_in_family(state, family_slot(tokens, first, last), result == UNSEEN)
    is_copy = 3 * copied > counted + unseen
    state.totals.ordinary += not is_copy and 4 * counted >= unseen
    return is_copy
