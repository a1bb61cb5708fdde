"""Lists the terms of a ticket: its queue, its fields' values, words, codes and pairs of words."""

from typing import Final, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_nb.compiling import inlined, kernel, step
from stream_nb.drift.people import Cues, cue_table, mark_private
from stream_nb.drift.tables import Record, Table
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
        ("gap", "i4"),  # the rows since the last of those,
        ("burst", "i4"),  # and how many of them are a burst to be judged.
        ("evidence", "f4"),
    ]
)
MAX_TERMS: Final = 1000  # So a page of the log fits in a Kafka record.
OPENING: Final = 48  # Tokens in which people say what a ticket is about.
SHORT_WORD: Final = 3  # Bytes; one less in the opening. Such plain words form no pairs.
_CAPITALISED_ANYWAY: Final = flags.SENTENCE_START | flags.AFTER_PUNCTUATION


class Scratch(NamedTuple):
    """What listing one ticket's terms takes."""

    terms: Table
    places: NDArray[np.uint16]
    """By hash, where a term may lie in `terms`. Stale ones do no harm."""
    is_private: NDArray[np.bool_]
    cues: Cues


def new_scratch() -> Scratch:
    places = np.zeros(4 << MAX_TERMS.bit_length(), np.uint16)
    return Scratch(np.zeros(MAX_TERMS + 1, TERM), places, np.zeros(MAX_TOKENS, bool), cue_table())


@inlined
def short_key(key: np.uint64) -> np.uint32:
    return np.uint32(key >> np.uint64(32) | np.uint64(1))


@inlined
def _put(scratch: Scratch, count: int, key: np.uint64, token: int, traits: int) -> int:
    """Append a term to so many others, or add its traits to its first mention."""
    terms, places, last = scratch.terms, scratch.places, np.uint64(len(scratch.places) - 1)
    term, slot = terms[np.uint64(count)], key & last
    term.key, term.token, term.traits, term.gap = short_key(key), token, traits, slot
    while True:
        other = terms[np.uint64(min(places[slot], count))]
        if places[slot] >= count or other.gap != slot:
            places[slot] = count
            return min(count + 1, MAX_TERMS)
        if other.key == term.key:
            other.traits |= traits
            return count
        term.gap = slot = slot + np.uint64(1) & last


@step
def _letters(data: Bytes, code: Record) -> np.uint64:
    """The key of what comes before a code's first digit."""
    key = np.uint64(1)
    for at in range(code.start, code.end):
        if ord("0") <= data[at] <= ord("9"):
            break
        key = combine(key, np.uint64(data[at]))
    return key


@inlined
def _shape(has: int) -> int:
    if has & (flags.DIGIT | flags.INNER_CAPITAL):
        return SHAPED
    return SHAPED * (not has & _CAPITALISED_ANYWAY) if has & flags.CAPITAL else LOWER


@kernel
def list_terms(data: Bytes, tokens: Table, queue: np.int32, scratch: Scratch) -> int:
    """Fill `scratch.terms`, each term once, and return their number."""
    count = _put(scratch, 0, combine(np.uint64(queue), np.uint64(0)), 0, GROUP)
    words = len(tokens)
    while words and tokens[words - 1].flags & flags.FIELD:
        words -= 1
        count = _put(scratch, count, tokens[words].key, words, VALUE)
        count = _put(scratch, count, tokens[words].field, words, GROUP)
    opening = OPENING if words <= OPENING or not tokens[0].flags & flags.SUBJECT else 0
    mark_private(data, tokens[:words], scratch.cues, scratch.is_private)
    before = before_traits = 0
    for i in range(words):
        token, has = tokens[i], tokens[i].flags * (not tokens[i].flags & flags.ASIDE) + 0
        is_headline, shape = has & flags.SUBJECT != 0 or i < opening, _shape(has)
        place = HEADLINE * is_headline | PRIVATE * scratch.is_private[i]
        # What continues a path, an address or a line of code is no word.
        is_glued = has & (flags.AFTER_PUNCTUATION | flags.AFTER_SPACE) == flags.AFTER_PUNCTUATION
        if has & (flags.LETTER | flags.UNSPACED) == flags.LETTER and (place or not is_glued):
            count = _put(scratch, count, token.key, i, place | shape)
            if has & flags.DIGIT:
                count = _put(scratch, count, _letters(data, token), i, GROUP)
        is_next = not has & (flags.AFTER_PUNCTUATION | flags.LINE_START)
        if is_next and before & flags.LETTER and has & (flags.LETTER | flags.DIGIT):
            last = tokens[i - 1]
            is_name = shape == SHAPED and before & (flags.CAPITAL | flags.INNER_CAPITAL)
            shorter = min(token.end - token.start, last.end - last.start) + (i < OPENING)
            is_phrase = shorter > SHORT_WORD if has & flags.LETTER else i < OPENING
            if is_name or is_phrase or has & flags.UNSPACED:
                # "Update Widget" may be a sentence's start, but "Pixel 9" is a name anywhere.
                alike = before_traits & SHAPED if has & flags.LETTER else SHAPED
                traits = place | before_traits & PRIVATE | PAIR | (alike if is_name else LOWER)
                count = _put(scratch, count, combine(last.key, token.key), i, traits)
        before, before_traits = has, place | shape
    return count
