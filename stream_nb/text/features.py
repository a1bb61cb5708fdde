"""A ticket's features, and how much each counts.

Features depend on the ticket alone, never on the tables. That is what makes it possible to take
an example out exactly, however much was learned since.
"""

import math
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from stream_nb.compiling import inlined, step
from stream_nb.text.characters import CLASS_MASK, FOLD_SHIFT, INVISIBLE
from stream_nb.text.flags import FIELD, PART_START, SUBJECT, UNSPACED
from stream_nb.text.tokens import MAX_TOKENS, Bytes, Cells, combine, read_character

# Raise this when a change here or in the tokeniser alters any feature. Stored tables are then
# recounted from the ledger.
FEATURES_VERSION: Final = 1

# Kinds of feature, and the weight of each kind as a group.
WORD: Final = 0
PAIR: Final = 1  # Two adjacent words, or a word at the start of the subject or the text.
SUBJECT_WORD: Final = 2  # A word again, if it is in the subject.
PIECE: Final = 3  # Four adjacent letters of a word, which survive typos and inflection.
VALUE: Final = 4  # A field's value.
_GROUP_WEIGHTS: Final = (1.0, 0.7, 0.6, 0.6)
# Fields stay out of the text's normalisation, so that an unseen value is as if it were absent.
_VALUE_WEIGHT: Final = 0.17

# The opening says what a ticket is about. Later pairs and pieces cost more than they tell.
_PAIRED_WORDS: Final = 64
_PAIRED_SYLLABLES: Final = 400  # Without spaces, pairs are the words.
_PIECED_WORDS: Final = 24
_PIECED_LETTERS: Final = 16
_LEAST_PIECED_BYTES: Final = 4

# A piece is a 64-bit window over a word. A Hangul syllable fills it like two letters.
_LETTER_BITS: Final = 16
_WINDOW_BITS: Final = 64
_FIRST_HANGUL, _LAST_HANGUL = 0xAC00, 0xD7A3

MAX_FEATURES: Final = MAX_TOKENS + 2 * _PAIRED_SYLLABLES + _PIECED_WORDS * _PIECED_LETTERS + 1
_SEEN_BITS: Final = (2 * MAX_FEATURES).bit_length()
SEEN_SLOTS: Final = 1 << _SEEN_BITS
UNSEEN: Final = MAX_FEATURES  # What every slot holds between tickets.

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

_ROOTS: Final = np.sqrt(np.arange(MAX_FEATURES, dtype=np.float32))
_FOURTH_ROOTS: Final = np.sqrt(_ROOTS)

Features = NDArray[Any]
Seen = NDArray[np.int16]


@inlined
def _put(features: Features, seen: Seen, end: int, kind: int, key: np.uint64, token: int) -> int:
    """Append a feature, or count it again if it is there; return the new number of features.

    `seen` is a hash table of the features' positions. Whether a word is new cannot be foreseen,
    so that is settled by arithmetic rather than by a branch.
    """
    spare, slot = features[np.uint64(end)], key >> np.uint64(64 - _SEEN_BITS)
    spare.key, spare.kind, spare.token, spare.times = key, kind, token, 0
    at = min(seen[slot], end)
    while features[np.uint64(at)].key != key:
        slot = slot + np.uint64(1) & np.uint64(SEEN_SLOTS - 1)
        at = min(seen[slot], end)
    spare.seen_at, seen[slot] = slot, at
    features[np.uint64(at)].times += 1
    return end + int(at == end)


@inlined
def _pieces(
    data: Bytes, table: Cells, word: Any, token: int, features: Features, seen: Seen, end: int
) -> int:
    """Append the pieces of a word. The first is its opening three letters."""
    window, bits, byte = np.uint64(0), 0, int(np.int64(word.start))
    while byte < word.end and bits < _PIECED_LETTERS * _LETTER_BITS:
        cell, byte = read_character(data, byte, table)
        if cell & CLASS_MASK != INVISIBLE:
            letter = cell >> FOLD_SHIFT
            shift = _LETTER_BITS * (2 if _FIRST_HANGUL <= letter <= _LAST_HANGUL else 1)
            window = window << np.uint64(shift) ^ np.uint64(letter)
            bits += shift
            if bits >= _WINDOW_BITS - _LETTER_BITS:
                end = _put(features, seen, end, PIECE, combine(window, np.uint64(PIECE)), token)
    return end


@inlined
def _size(group: Features) -> np.float32:
    size = np.float32(0)
    for feature in group:
        size += _ROOTS[np.uint32(feature.times)]
    return size


@inlined
def _weigh_text(features: Features, ends: tuple[int, int, int, int, int]) -> None:
    """Give the text's features unit length. A group's own length grows, slowly, with its size."""
    sizes = (
        _size(features[ends[0] : ends[1]]),
        _size(features[ends[1] : ends[2]]),
        _size(features[ends[2] : ends[3]]),
        _size(features[ends[3] : ends[4]]),
    )
    squares = 0.0
    for kind in range(len(sizes)):
        squares += _GROUP_WEIGHTS[kind] * _GROUP_WEIGHTS[kind] * math.sqrt(sizes[kind])
    to_unit = np.float32(1 / math.sqrt(squares))
    for kind in range(len(sizes)):
        scale = np.float32(_GROUP_WEIGHTS[kind] / math.sqrt(math.sqrt(sizes[kind])))
        for feature in features[ends[kind] : ends[kind + 1]]:
            feature.x = _FOURTH_ROOTS[np.uint32(feature.times)] * scale * to_unit


@step
def extract(data: Bytes, table: Cells, tokens: NDArray[Any], features: Features, seen: Seen) -> int:
    """Write the features of one ticket's tokens, kind by kind; return how many there are."""
    length, end = len(tokens), 0
    while length and tokens[length - 1].flags & FIELD:
        length -= 1
    for i in range(length):
        end = _put(features, seen, end, WORD, tokens[i].key, i)
    words = end
    for i in range(min(length, _PAIRED_SYLLABLES)):
        flags = tokens[i].flags
        if i < _PAIRED_WORDS or flags & UNSPACED:
            before = np.uint64(PART_START) if flags & PART_START else tokens[i - 1].key
            end = _put(features, seen, end, PAIR, combine(before, tokens[i].key), i)
    pairs = end
    for i in range(min(length, _PAIRED_WORDS)):
        if tokens[i].flags & SUBJECT:
            key = combine(tokens[i].key, np.uint64(SUBJECT))
            end = _put(features, seen, end, SUBJECT_WORD, key, i)
    subject_words = end
    for i in range(min(length, _PIECED_WORDS)):
        if tokens[i].end - tokens[i].start >= _LEAST_PIECED_BYTES:
            end = _pieces(data, table, tokens[i], i, features, seen, end)
    _weigh_text(features, (0, words, pairs, subject_words, end))
    for i in range(length, len(tokens)):
        end = _put(features, seen, end, VALUE, tokens[i].key, i)
        features[end - 1].x = _VALUE_WEIGHT
    for i in range(end):
        seen[np.uint64(features[np.uint64(i)].seen_at)] = UNSEEN
    return end
