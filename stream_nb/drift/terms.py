"""Lists the terms of a ticket: its queue, its fields' values, words, codes and pairs of words."""

from typing import Final, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_nb.compiling import inlined, kernel, step
from stream_nb.drift.people import Cues, cue_table, mark_private
from stream_nb.drift.tables import MAX_TERMS, Record, Table
from stream_nb.text import flags
from stream_nb.text.tokens import MAX_TOKENS, Bytes, combine

# The traits of a mention, which tell a name from a pasted log in any language.
# - HEADLINE: in the subject, or in the opening of a ticket that is short or has none.
# - SHAPED, LOWER: written as a name, or as a plain word. A capital after punctuation is neither.
# - PRIVATE: it stands where people's names and passwords do.
# - JUDGED: the term's burst was reported or turned down at this mention.
# - GROUP: no term, but what the term before it shares with others: its field, or a code's letters.
HEADLINE, SHAPED, LOWER, PRIVATE, JUDGED, PAIR, VALUE, GROUP = (1 << bit for bit in range(8))

TERM: Final = np.dtype(
    [
        ("key", "u4"),
        ("token", "i4"),  # A pair's is its second.
        ("traits", "i4"),
        ("count", "i4"),  # The tickets in the log that have it,
        ("gap", "i4"),  # the rows since the last of those (before that, its place),
        ("burst", "i4"),  # and how many of them are a burst to be judged.
        ("evidence", "f4"),
    ]
)
OPENING: Final = 48  # Tokens in which people say what a ticket is about.
SHORT_WORD: Final = 3  # Bytes; one less in the opening. Such plain words form no pairs.
_CAPITALISED_ANYWAY: Final = flags.SENTENCE_START | flags.AFTER_PUNCTUATION
_ANY_CAPITAL: Final = flags.CAPITAL | flags.INNER_CAPITAL
_APART: Final = flags.AFTER_PUNCTUATION | flags.LINE_START
_LAST_PLACE: Final = np.uint64((4 << MAX_TERMS.bit_length()) - 1)
_ZERO, _NINE = b"09"


class Scratch(NamedTuple):
    """What listing one ticket's terms takes."""

    terms: Table
    places: NDArray[np.uint16]
    """By hash, where a term may lie in `terms`. MAX_TERMS between tickets."""
    is_private: NDArray[np.bool_]
    cues: Cues
    due: NDArray[np.int64]
    """Which terms may have a burst."""


def new_scratch(tokens: int = MAX_TOKENS) -> Scratch:
    places = np.full(int(_LAST_PLACE) + 1, MAX_TERMS, np.uint16)
    terms, due = np.zeros(3 * tokens + 1, TERM), np.empty(MAX_TERMS, np.int64)
    return Scratch(terms, places, np.zeros(tokens, bool), cue_table(), due)


@inlined
def short_key(key: np.uint64) -> np.uint32:
    return np.uint32(key >> np.uint64(32) | np.uint64(1))


@inlined
def _put(terms: Table, at: int, key: np.uint64, token: int, traits: int) -> int:
    term = terms[np.uint64(at)]
    term.key, term.token, term.traits, term.gap = short_key(key), token, traits, key & _LAST_PLACE
    return 1


@step
def _drop_repeats(terms: Table, listed: int, places: NDArray[np.uint16]) -> int:
    """Add each term's traits to its first mention, and return how many terms are left."""
    count = 0
    for i in range(listed):
        key, token, traits = terms[i].key, terms[i].token, terms[i].traits
        spare, slot = terms[np.uint64(count)], np.uint64(terms[i].gap)
        spare.key, spare.token, spare.traits = key, token, traits
        at = min(places[slot] + 0, count)
        while terms[np.uint64(at)].key != key:
            slot = slot + np.uint64(1) & _LAST_PLACE
            at = min(places[slot] + 0, count)
        spare.gap, places[slot] = slot, at
        terms[np.uint64(at)].traits |= traits
        count += (at == count) & (count < MAX_TERMS)
    for i in range(count):
        places[terms[i].gap] = MAX_TERMS
    return count


@step
def _letters(data: Bytes, code: Record) -> np.uint64:
    """The key of what comes before a code's first digit."""
    key = np.uint64(1)
    for at in range(code.start, code.end):
        if _ZERO <= data[at] <= _NINE:
            break
        key = combine(key, np.uint64(data[at]))
    return key


@kernel
def list_terms(data: Bytes, tokens: Table, queue: np.int32, scratch: Scratch) -> int:
    """Fill `scratch.terms`, each term once, and return their number.

    Which tokens make terms cannot be foreseen, so that is settled by arithmetic, not by branches.
    """
    terms, words = scratch.terms, len(tokens)
    count = _put(terms, 0, combine(np.uint64(queue), np.uint64(0)), 0, GROUP)
    while words and tokens[words - 1].flags & flags.FIELD:
        words -= 1
        count += _put(terms, count, tokens[words].key, words, VALUE)
        count += _put(terms, count, tokens[words].field, words, GROUP)
    opening = OPENING if words <= OPENING or not tokens[0].flags & flags.SUBJECT else 0
    mark_private(data, tokens[:words], scratch.cues, scratch.is_private)
    before, before_traits, before_size, before_key = 0, 0, 0, np.uint64(0)
    for i in range(words):
        token, has = tokens[i], tokens[i].flags * (not tokens[i].flags & flags.ASIDE) + 0
        is_letter, size = has & flags.LETTER != 0, int(np.int64(token.end - token.start))
        is_shaped = has & (flags.DIGIT | flags.INNER_CAPITAL) != 0
        is_shaped |= has & (flags.CAPITAL | _CAPITALISED_ANYWAY) == flags.CAPITAL
        is_lower = has & (flags.DIGIT | _ANY_CAPITAL) == 0
        place = HEADLINE * ((has & flags.SUBJECT != 0) | (i < opening))
        place |= PRIVATE * scratch.is_private[i]
        traits = place | SHAPED * is_shaped | LOWER * is_lower
        # What continues a path, an address or a line of code is no word.
        is_free = has & (flags.AFTER_PUNCTUATION | flags.AFTER_SPACE) != flags.AFTER_PUNCTUATION
        is_word = is_letter & (has & flags.UNSPACED == 0) & (is_free | (place != 0))
        count += is_word * _put(terms, count, token.key, i, traits)
        if is_word & (has & flags.DIGIT != 0):
            count += _put(terms, count, _letters(data, token), i, GROUP)
        is_next = (has & _APART == 0) & (before & flags.LETTER != 0)
        is_next &= has & (flags.LETTER | flags.DIGIT) != 0
        is_name = is_shaped & (before & _ANY_CAPITAL != 0)
        is_long = min(size, before_size) + (i < OPENING) > SHORT_WORD
        is_phrase = (is_long if is_letter else i < OPENING) | (has & flags.UNSPACED != 0)
        # "Update Widget" may be a sentence's start, but "Pixel 9" is a name anywhere.
        alike = before_traits & SHAPED if is_letter else SHAPED
        paired = place | before_traits & PRIVATE | PAIR | (alike if is_name else LOWER)
        is_pair = is_next & (is_name | is_phrase)
        count += is_pair * _put(terms, count, combine(before_key, token.key), i, paired)
        before, before_traits, before_size, before_key = has, traits, size, token.key
    return _drop_repeats(terms, count, scratch.places)
