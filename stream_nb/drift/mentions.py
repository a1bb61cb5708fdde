"""Lists the terms that a ticket mentions.

A term is a word, a code, a pair of neighbours or a field's value. Its traits are what tells a
name from a pasted log in any language: it stands in the headline, and it has a name's shape.

Conditions are joined with & and |, since a branch for each token would be guessed wrong too often.
"""

from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from stream_nb.compiling import inlined, step
from stream_nb.drift.state import LOOKUP_SLOTS, Row, State
from stream_nb.text.flags import (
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
)
from stream_nb.text.tokens import combine

TokenArray = NDArray[Any]

# The traits of a mention.
HEADLINE: Final = 1  # In the subject, or in the opening of a ticket that is short or has none.
NAME_SHAPED: Final = 2
BACKFILL: Final = 4
AMBIGUOUS: Final = 8  # It has a capital, but starts a sentence.
SINGLE: Final = 16  # Not a pair.

OPENING: Final = 48  # Tokens in which people say what a ticket is about.
# Beyond them, shorter plain words form no pairs: they are most pairs, and seldom part of a name.
MIN_LONG_WORD: Final = 4  # Bytes.
MAX_WORD: Final = 64  # Bytes.
MAX_CODE: Final = 20
MAX_MODEL_NUMBER: Final = 6  # The 15 of "Pixel 15", the 10.15 of "macOS 10.15".
ALONE: Final = np.uint64(1)


@inlined
def _has(token: Row, flags: int, among: int) -> bool:
    return bool(token.flags & among == flags)


@inlined
def _is_word(token: Row) -> bool:
    limit = MAX_CODE if token.flags & DIGIT else MAX_WORD
    return _has(token, LETTER, LETTER) & bool(token.end - token.start <= limit)


@inlined
def is_name_shaped(token: Row) -> bool:
    """A capital inside a sentence or a word, or letters with digits."""
    return (
        _has(token, CAPITAL, CAPITAL | SENTENCE_START)
        | _has(token, INNER_CAPITAL, INNER_CAPITAL)
        | _has(token, DIGIT | LETTER, DIGIT | LETTER)
    )


@inlined
def _is_glued(token: Row) -> bool:
    """Whether it continues a path, an address or a line of code."""
    return _has(token, AFTER_PUNCTUATION, AFTER_PUNCTUATION | AFTER_SPACE | UNSPACED)


@inlined
def _add(
    state: State, count: int, is_term: bool, key: np.uint64, first: int, last: int, traits: int
) -> int:
    """Append a term to `count` others, or add its traits to its earlier mention."""
    mention = state.mentions[count]
    mention.key, mention.first, mention.last, mention.traits = key, first, last, traits
    slot = key & np.uint64(LOOKUP_SLOTS - 1)
    earlier = state.mentions[min(state.lookup[slot], count)]
    is_repeat = (state.lookup[slot] < count) & (earlier.key == key)
    earlier.traits |= traits * (is_term & is_repeat)
    is_new = is_term & (not is_repeat)
    state.lookup[slot] = count if is_new else state.lookup[slot]
    return count + int(is_new)


@step
def list_mentions(state: State, tokens: TokenArray, backfill: int) -> int:
    """Fill `state.mentions`, in which a term is seldom listed twice; return their number."""
    if not len(tokens):
        return 0
    is_short = len(tokens) <= OPENING or tokens[OPENING].flags & FIELD != 0
    headline = OPENING if is_short or not tokens[0].flags & SUBJECT else 0
    count = 0
    follows_word = follows_long = follows_capital = follows_unspaced = False
    previous = ALONE
    for i in range(len(tokens)):
        token = tokens[i]
        is_headline = _has(token, SUBJECT, SUBJECT) | (i < headline)
        place = backfill | HEADLINE * is_headline
        is_word, is_shaped = _is_word(token), is_name_shaped(token)
        is_free = is_word & _has(token, 0, UNSPACED) & (is_headline | (not _is_glued(token)))
        shape = SINGLE | NAME_SHAPED * is_shaped | AMBIGUOUS * _has(token, CAPITAL, CAPITAL)
        key = combine(token.key, ALONE)
        count = _add(state, count, is_free | _has(token, FIELD, FIELD), key, i, i, place | shape)

        is_number = _has(token, DIGIT, DIGIT) & (token.end - token.start <= MAX_MODEL_NUMBER)
        is_name = follows_capital & (is_shaped | is_number)
        is_long = token.end - token.start >= MIN_LONG_WORD
        is_phrase = is_word & (follows_unspaced | (i < OPENING) | (follows_long & is_long))
        is_next = follows_word & _has(token, 0, AFTER_PUNCTUATION | LINE_START | FIELD)
        is_pair, key = is_next & (is_name | is_phrase), combine(previous, token.key)
        count = _add(state, count, is_pair, key, i - 1, i, place | NAME_SHAPED * is_name)

        previous, follows_word, follows_long = token.key, is_word, is_long
        follows_capital = not _has(token, 0, CAPITAL | INNER_CAPITAL)
        follows_unspaced = _has(token, UNSPACED, UNSPACED)
    return count
