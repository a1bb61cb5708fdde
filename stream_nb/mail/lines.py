"""Cuts a ticket into lines, and answers questions about a line's words.

Cutting looks at each byte once. All else is asked only of the few lines where it matters.
"""

from typing import Any, Final, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_nb.compiling import inlined, step, vectorised
from stream_nb.content import MAX_SUBJECT, MAX_TEXT, SKIPPED
from stream_nb.mail.phrases import FACTOR, FILLER, OPENING_SHIFT, SLOTS
from stream_nb.mail.runs import find, holds
from stream_nb.mail.zones import NEW
from stream_nb.text.characters import (
    CLASS_MASK,
    FOLD_SHIFT,
    INVISIBLE,
    LOWER,
    MARK,
    NEWLINE,
    NUMERAL,
    STOP,
    SYLLABLE,
    SYMBOL,
    UPPER,
)
from stream_nb.text.tokens import Bytes, Cells, read_character

MAX_LINES: Final = MAX_SUBJECT + MAX_TEXT
# A longer text without line breaks may have lost them in an export, and is cut into sentences.
LONGEST_SINGLE_LINE: Final = 120
MOST_WORDS: Final = 32
_DEEPEST: Final = 8  # Deeper quotes are taken for one message.
_LONGEST_NAME: Final = 4  # Words.
_LONGEST_PHRASE: Final = 96  # Bytes.

LINE: Final = np.dtype(
    [
        ("start", np.int64),  # Blank lines belong to the line above.
        ("first", np.int64),  # Its own text, without `>` marks and the spaces around it.
        ("end", np.int64),
        ("depth", np.int64),  # How many `>` marks it has.
        ("message", np.int64),  # 0 is the writer's own; 1 the one that it quotes; and so on.
        ("repeats", np.int64),  # How many other tickets had it; -1 until that is looked up.
        ("last", np.int64),  # Its last character, and the class of that.
        ("last_kind", np.int64),
        ("key", np.int64),
        ("loose_key", np.int64),
        ("after_blank", np.bool_),
        ("at_edge", np.bool_),  # No wording of the writer's lies between it and the message's end.
        ("tells_topic", np.bool_),
        ("zone", np.int64),
        ("use", np.int64),
    ],
    align=True,
)

Line = Any


class Mail(NamedTuple):
    """One ticket's subject and text, and their lines: first the subject's pieces."""

    data: Bytes
    lines: NDArray[Any]
    table: Cells
    phrases: NDArray[Any]
    openings: NDArray[np.bool_]


COLON: Final = ord(":")
_LF, _SPACE, _QUOTE = b"\n >"
_FACTOR, _OPENING_SHIFT = np.uint64(FACTOR), np.uint64(OPENING_SHIFT)


@inlined
def character(mail: Mail, at: int) -> tuple[int, int, int]:
    """A character's folded form and class, and where the next one starts."""
    cell, after = read_character(mail.data, at, mail.table)
    return cell >> FOLD_SHIFT, cell & CLASS_MASK, after


@inlined
def _is_blank(kind: int) -> bool:
    return kind <= NEWLINE or kind == INVISIBLE


@inlined
def add_line(mail: Mail, count: int, start: int, end: int) -> int:
    """Append a line unless it is blank; return the number of lines."""
    first, depth = start, 0
    while first < end:
        char, kind, after = character(mail, first)
        if char != _QUOTE and not _is_blank(kind):
            break
        first, depth = after, min(depth + (char == _QUOTE), _DEEPEST)
    if first == end:
        return count
    line = mail.lines[count]
    while True:
        last = end - 1
        while mail.data[last] & 0xC0 == 0x80:
            last -= 1
        line.last, line.last_kind, _ = character(mail, last)
        if not _is_blank(line.last_kind):
            break
        end = last
    line.start, line.first, line.end, line.depth = start, first, end, depth
    line.message, line.repeats, line.zone, line.use = 0, -1, NEW, SKIPPED
    line.after_blank = line.at_edge = line.tells_topic = False
    return count + 1


@step
def _sentence_end(mail: Mail, at: int, end: int) -> int:
    while at < end:
        _, kind, after = character(mail, at)
        if kind == STOP and (after > at + 1 or mail.data[after] == _SPACE):
            return after
        at = after
    return end


@step
def cut_text(mail: Mail, count: int, at: int, end: int) -> int:
    """Append the lines of the text; return the number of lines."""
    by_sentence = end - at > LONGEST_SINGLE_LINE and not holds(mail.data, _LF, at, end)
    after_blank = False
    while at < end:
        stop = _sentence_end(mail, at, end) if by_sentence else find(mail.data, _LF, at, end)
        added = add_line(mail, count, at, stop)
        mail.lines[count].after_blank = after_blank
        mail.lines[count].depth *= not by_sentence  # Where a quote ended is lost.
        after_blank, count, at = added == count, added, stop + (not by_sentence)
    return count


@inlined
def _absorb(state: np.uint64, char: int) -> np.uint64:
    return (state + np.uint64(char)) * _FACTOR


@inlined
def _key(state: np.uint64) -> int:
    return np.int64(state >> np.uint64(32)).item()


@inlined
def key_of(mail: Mail, at: int, end: int) -> int:
    """A hash of the letters, digits and symbols; 0 if there are none."""
    state = np.uint64(0)
    while at < end:
        char, kind, at = character(mail, at)
        state = _absorb(state, char) if kind >= SYMBOL else state
    return _key(state)


@step
def kinds_of(mail: Mail, at: int, end: int) -> int:
    """The kinds of phrase that this text is, if any."""
    if end - at > _LONGEST_PHRASE:
        return 0
    state = np.uint64(0)
    while at < end:
        char, kind, at = character(mail, at)
        state = _absorb(state, char) if kind >= SYMBOL else state
        if not mail.openings[state >> _OPENING_SHIFT]:
            return 0
    key = _key(state)
    slot = key % SLOTS
    while mail.phrases[slot].key != key and mail.phrases[slot].key:
        slot = (slot + 1) % SLOTS
    return np.int64(mail.phrases[slot].kinds).item()


@inlined
def _next_word(mail: Mail, at: int, end: int) -> tuple[int, int]:
    """Where the next word starts and ends. Both are `end` if there is none."""
    start, is_unspaced = end, False
    while at < end:
        _, kind, after = character(mail, at)
        if start < end and (
            kind < SYLLABLE or (kind != MARK and (kind == SYLLABLE) != is_unspaced)
        ):
            break
        if start == end and kind >= SYLLABLE:
            start, is_unspaced = at, kind == SYLLABLE
        at = after
    return start, at


@vectorised
def _spaces_and_syllables(data: Bytes) -> int:
    twice = 0
    for i in range(1, len(data)):
        twice += 2 * ((data[i] == _SPACE) & (data[i - 1] > _SPACE)) + (0xE3 <= data[i] <= 0xE9)
    return twice // 2


@inlined
def word_count(mail: Mail, line: Line) -> int:
    """A quick estimate, in which two Chinese or Japanese characters are a word."""
    return 1 + _spaces_and_syllables(mail.data[line.first : line.end])


class Words(NamedTuple):
    number: int
    """In a script without spaces, two characters are taken for a word."""
    meant: int
    """Those that are neither filler nor numbers."""
    lower: int
    """Those that start with a small letter, or a letter without case."""
    kinds: int
    """The kinds of phrase among them, and of the last."""
    last_kinds: int


@step
def words_in(mail: Mail, at: int, end: int) -> Words:
    """Look at the words of a text, or at the first MOST_WORDS of a longer one."""
    number = meant = lower = kinds = last = 0
    while number < MOST_WORDS:
        start, at = _next_word(mail, at, end)
        if start == end:
            break
        kind, last = character(mail, start)[1], kinds_of(mail, start, at)
        size = max(1, (at - start) // 6) if kind == SYLLABLE else 1
        number += size
        meant += size * (kind != NUMERAL and not last & FILLER)
        lower += size * (kind in (LOWER, SYLLABLE))
        kinds |= last
    return Words(number, meant, lower, kinds, last)


@inlined
def words_of(mail: Mail, line: Line) -> Words:
    return words_in(mail, line.first, line.end)


@step
def has_word(mail: Mail, line: Line) -> bool:
    return bool(_next_word(mail, line.first, line.end)[0] < line.end)


@step
def opens_with(mail: Mail, line: Line) -> int:
    """The kinds of phrase that a line's first word is."""
    start, end = _next_word(mail, line.first, line.end)
    return kinds_of(mail, start, end)


@step
def is_name(mail: Mail, line: Line) -> bool:
    """Whether a line could be a person's name: a few words with capitals, and no sentence."""
    char, kind = line.last, line.last_kind
    if character(mail, line.first)[1] != UPPER or char == COLON:
        return False
    words = words_of(mail, line)
    is_initial = line.end - line.first > 2 and mail.data[line.end - 3] == _SPACE
    # One small word may be the "van" or "de" between two names.
    is_capitalised = words.lower == 0 or (words.lower == 1 and words.number > 2)
    return words.number <= _LONGEST_NAME and is_capitalised and (kind != STOP or is_initial)
