"""A ticket's features, and how much each counts.

Features depend on the ticket alone, never on the tables. That is what makes it possible to take
an example out exactly, however much was learned since.
"""

import math
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from stream_nb.compiling import inlined, step
from stream_nb.text.characters import CLASS_BITS, CLASS_MASK, INVISIBLE
from stream_nb.text.tokens import (
    FIELD,
    MAX_TOKENS,
    PART_START,
    SUBJECT,
    UNSPACED,
    Bytes,
    Cells,
    combine,
    read_character,
)

# Raise this when a change here or in the tokeniser alters any feature. Stored tables are then
# recounted from the ledger.
FEATURES_VERSION: Final = 1

# Kinds of feature, and the weight of each kind as a group.
WORD: Final = 0
PAIR: Final = 1  # Two adjacent words.
SUBJECT_WORD: Final = 2  # A word again, if it is in the subject.
PIECE: Final = 3  # Four adjacent letters of a word, which survive typos and inflection.
VALUE: Final = 4  # A field's value.
_GROUP_WEIGHTS: Final = (1.0, 0.7, 0.7, 0.6)
# Fields stay out of the text's normalisation, so that an unseen value is as if it were absent.
_VALUE_WEIGHT: Final = 0.2

# The opening says what a ticket is about. Later pairs and pieces cost more than they tell.
_PAIRED_WORDS: Final = 48
_PAIRED_SYLLABLES: Final = 400  # Without spaces, pairs are the words.
_PIECED_WORDS: Final = 24
_PIECED_LETTERS: Final = 16

# A piece is a 64-bit window over a word. A Hangul syllable fills it like two letters.
_LETTER_BITS: Final = 16
_WINDOW_BITS: Final = 64
_FIRST_HANGUL, _LAST_HANGUL = 0xAC00, 0xD7A3

MAX_FEATURES: Final = MAX_TOKENS + 2 * _PAIRED_SYLLABLES + _PIECED_WORDS * _PIECED_LETTERS
SEEN_SLOTS: Final = 1 << (2 * MAX_TOKENS).bit_length()

FEATURE: Final = np.dtype(
    [
        ("key", np.uint64),
        ("row", np.int64),  # Its row in the count table, once it is looked up.
        ("x", np.float32),
        ("times", np.int32),
        ("token", np.int32),  # Which of the ticket's tokens it comes from; the last, for a pair.
        ("kind", np.int16),
        ("seen_at", np.int16),
    ],
    align=True,
)

Features = NDArray[Any]


@inlined
def _put(features: Features, at: int, kind: int, key: np.uint64, token: int) -> int:
    feature = features[np.uint64(at)]
    feature.key, feature.kind, feature.token, feature.times = key, kind, token, 1
    feature.x = 1
    return at + 1


@inlined
def _words(tokens: NDArray[Any], features: Features, seen: NDArray[np.int16]) -> int:
    """Put each distinct word first among the features; return how many there are.

    `seen` is a hash table that needs no clearing: a slot counts only if its feature points back.
    """
    found, mask = 0, SEEN_SLOTS - 1
    for i in range(len(tokens)):
        key = tokens[i].key
        slot = np.int64(key >> np.uint64(8)) & mask
        while True:
            at = seen[slot]
            if at >= found or features[at].seen_at != slot:
                seen[slot], features[found].seen_at = found, slot
                found = _put(features, found, WORD, key, i)
                break
            if features[at].key == key:
                features[at].times += 1
                break
            slot = slot + 1 & mask
    return found


@inlined
def _pieces(data: Bytes, table: Cells, word: Any, token: int, features: Features, at: int) -> int:
    """Append the pieces of a word of four letters or more. The first is its opening three."""
    window, bits, start, byte = np.uint64(0), 0, at, int(np.int64(word.start))
    while byte < word.end and bits < _PIECED_LETTERS * _LETTER_BITS:
        cell, byte = read_character(data, byte, table)
        if cell & CLASS_MASK != INVISIBLE:
            letter = cell >> CLASS_BITS
            shift = _LETTER_BITS * (2 if _FIRST_HANGUL <= letter <= _LAST_HANGUL else 1)
            window = window << np.uint64(shift) ^ np.uint64(letter)
            bits += shift
            if bits >= _WINDOW_BITS - _LETTER_BITS:
                at = _put(features, at, PIECE, combine(window, np.uint64(PIECE)), token)
    return at if bits >= _WINDOW_BITS else start


@inlined
def _scale(features: Features, ends: tuple[int, int, int, int]) -> None:
    """Give the text's features unit length. A group's say grows, slowly, with its size."""
    words = 0.0
    for i in range(ends[WORD]):
        if features[i].times > 1:
            features[i].x = math.sqrt(math.sqrt(features[i].times))
        words += features[i].x * features[i].x
    squares = (words, 1.0 * ends[1] - ends[0], 1.0 * ends[2] - ends[1], 1.0 * ends[3] - ends[2])
    length = 0.0
    for kind in range(len(ends)):
        length += _GROUP_WEIGHTS[kind] ** 2 * math.sqrt(squares[kind])
    start = 0
    for kind in range(len(ends)):
        scale = np.float32(_GROUP_WEIGHTS[kind] / math.sqrt(length * math.sqrt(squares[kind])))
        for i in range(start, ends[kind]):
            features[np.uint64(i)].x *= scale
        start = ends[kind]


@step
def extract(
    data: Bytes, table: Cells, tokens: NDArray[Any], features: Features, seen: NDArray[np.int16]
) -> int:
    """Write the features of one ticket's tokens, kind by kind; return how many there are."""
    length = len(tokens)
    while length and tokens[length - 1].flags & FIELD:
        length -= 1
    at = words = _words(tokens[:length], features, seen)
    for i in range(1, min(length, _PAIRED_SYLLABLES)):
        flags = tokens[i].flags
        if (i < _PAIRED_WORDS or flags & UNSPACED) and not flags & PART_START:
            at = _put(features, at, PAIR, combine(tokens[i - 1].key, tokens[i].key), i)
    pairs = at
    for i in range(min(length, _PAIRED_WORDS)):
        if tokens[i].flags & SUBJECT:
            at = _put(features, at, SUBJECT_WORD, combine(tokens[i].key, np.uint64(SUBJECT)), i)
    subject_words = at
    for i in range(min(length, _PIECED_WORDS)):
        if tokens[i].end - tokens[i].start >= _WINDOW_BITS // _LETTER_BITS:
            at = _pieces(data, table, tokens[i], i, features, at)
    _scale(features, (words, pairs, subject_words, at))
    for i in range(length, len(tokens)):
        at = _put(features, at, VALUE, tokens[i].key, i)
        features[at - 1].x = _VALUE_WEIGHT
    return at
