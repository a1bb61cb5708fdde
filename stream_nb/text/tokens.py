"""The tokeniser: packed contents in, one array of tokens out, for routing and drift alike.

- A token is known by a 64-bit hash of its folded characters, so no table ever holds text.
- A word is a run of letters, marks and digits. Codes stay whole: ERR-4012, v2.3.1, C#.
- In scripts without spaces each character, with its marks, is a token; pairs make the words.
- A field's value is one token.
- Text that is marked as skipped gives no tokens.
"""

from collections.abc import Sequence
from typing import Any, Final, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_nb.compiling import inlined, kernel, release_gil, step, with_fixed_types
from stream_nb.content import (
    COUNTED_ASIDE,
    END,
    LARGE_BATCH,
    MARKS,
    MAX_FIELD_VALUES,
    MAX_SUBJECT,
    MAX_TEXT,
    PART,
    SKIPPED,
    VALUE,
)
from stream_nb.text.characters import (
    CLASS_MASK,
    FLAGS_SHIFT,
    FOLD_SHIFT,
    INVISIBLE,
    LOWER,
    MARK,
    NEWLINE,
    NUMERAL,
    SYMBOL,
    TABLE,
    UPPER,
    learn_characters,
)
from stream_nb.text.flags import (
    AFTER_SPACE,
    ASIDE,
    CAPITAL,
    DIGIT,
    FIELD,
    INNER_CAPITAL,
    LETTER,
    LINE_START,
    PART_START,
    SENTENCE_START,
    SUBJECT,
)

Bytes = NDArray[np.uint8]
Cells = NDArray[np.int64]

_NEW_PART: Final = PART_START | LINE_START | SENTENCE_START | AFTER_SPACE
_CLOSE: Final = END[0]
NOT_TEXT: Final = MARKS[0]  # Bytes from here up are marks and separators.
_PART: Final = PART[0]
_VALUE: Final = VALUE[0]
_HYPHEN, _UNDERSCORE, _DOT, _HASH, _PLUS = b"-_.#+"
MAX_TOKENS: Final = MAX_SUBJECT + MAX_TEXT + MAX_FIELD_VALUES  # In one ticket.

TOKEN: Final = np.dtype(
    [
        ("key", np.uint64),
        ("field", np.uint64),  # For a field's value, the key of the field's name.
        ("start", np.uint32),  # Byte offsets in `Tokens.data`. A field spans its name and value.
        ("end", np.uint32),
        ("flags", np.uint32),
    ],
    align=True,
)


class _NewCharacterError(Exception):
    """The table must learn some characters first."""


class Tokens(NamedTuple):
    """Ticket i has the tokens `tokens[first[i] : first[i + 1]]`: subject, text, then fields."""

    data: Bytes
    first: NDArray[np.int64]
    tokens: NDArray[Any]


_SPELT: Final = bytes.maketrans(VALUE, b"=")
_SEED: Final = np.uint64(0xCBF29CE484222325)
_ODD: Final = np.uint64(0x9E3779B97F4A7C15)


@inlined
def combine(key: np.uint64, other: np.uint64) -> np.uint64:
    """The key of one thing followed by another."""
    mixed = (key * _ODD ^ other) * _SEED
    return mixed ^ mixed >> np.uint64(29)


@inlined
def _absorb(state: np.uint64, cell: int) -> np.uint64:
    return (state + np.uint64(cell >> FOLD_SHIFT)) * _ODD


@inlined
def _key(state: np.uint64) -> np.uint64:
    return state ^ state >> np.uint64(32)


@inlined
def _flags(cell: int) -> int:
    return (cell & (1 << FOLD_SHIFT) - 1) >> FLAGS_SHIFT


@inlined
def code_point(data: Bytes, at: int) -> tuple[int, int]:
    """Decode the character that starts at a byte; return it and where the next one starts."""
    lead = int(np.int64(data[np.uint64(at)]))
    if lead < 0x80:
        return lead, at + 1
    if lead >= NOT_TEXT:
        return 0, at + 1
    length = 2 if lead < 0xE0 else 3 if lead < 0xF0 else 4
    point = lead & 0x7F >> length
    for i in range(at + 1, at + length):
        point = point << 6 | data[i] & 0x3F
    return point, at + length


@inlined
def read_character(data: Bytes, at: int, table: Cells) -> tuple[int, int]:
    """Return the table's cell for the character at a byte, and where the next one starts."""
    point, after = code_point(data, at)
    cell = table[np.uint64(point)]
    if cell == 0:
        raise _NewCharacterError
    return cell, after


@inlined
def _continues_code(data: Bytes, at: int, table: Cells, flags: int) -> bool:
    """Whether the punctuation at a byte lies inside a code."""
    cell, after = read_character(data, at, table)
    char = cell >> FOLD_SHIFT
    if (char != _DOT or not flags & DIGIT) and char != _HYPHEN and char != _UNDERSCORE:
        return False
    kind = read_character(data, after, table)[0] & CLASS_MASK
    if char == _DOT:
        return kind == NUMERAL
    if flags & DIGIT:
        return kind >= LOWER
    while kind >= LOWER and kind != NUMERAL:
        cell, after = read_character(data, after, table)
        kind = cell & CLASS_MASK
    return kind == NUMERAL


@inlined
def _language_suffix(data: Bytes, at: int) -> int:
    """The length of the # of C# or the ++ of C++, after a word of one letter."""
    return 1 if data[at] == _HASH else 2 if data[at] == _PLUS and data[at + 1] == _PLUS else 0


@inlined
def _word(data: Bytes, at: int, table: Cells, token: Any, flags: int) -> int:
    """Read the word that starts at a byte into a token; return where it ends."""
    cell, at = read_character(data, at, table)
    state, first_end = _absorb(_SEED, cell), at
    flags |= _flags(cell) ^ (INNER_CAPITAL | CAPITAL) * (cell & CLASS_MASK == UPPER)
    shapes = flags << FLAGS_SHIFT
    while True:
        cell, after = read_character(data, at, table)
        if cell & CLASS_MASK >= MARK:
            state, shapes = _absorb(state, cell), shapes | cell
        elif cell & CLASS_MASK <= NEWLINE:
            break
        elif cell & CLASS_MASK != INVISIBLE:
            if not _continues_code(data, at, table, _flags(shapes)):
                is_one_letter = at == first_end and flags & LETTER
                for _ in range(_language_suffix(data, at) if is_one_letter else 0):
                    cell, at = read_character(data, at, table)
                    state = _absorb(state, cell)
                break
            state = _absorb(state, cell)
        at = after
    token.key, token.flags = _key(state), _flags(shapes)
    return at


@step
def _cluster(data: Bytes, at: int, table: Cells, token: Any, flags: int) -> int:
    """Read one character and its marks into a token; return where they end."""
    cell, at = read_character(data, at, table)
    state = _absorb(_SEED, cell)
    while True:
        cell, after = read_character(data, at, table)
        if cell & CLASS_MASK == MARK:
            state = _absorb(state, cell)
        elif cell & CLASS_MASK != INVISIBLE:
            break
        at = after
    token.key, token.flags = _key(state), flags
    return at


@step
def _field(data: Bytes, at: int, table: Cells, token: Any) -> int:
    """Read one field's name and value into a token; return where they end."""
    state = _ODD
    while data[at] != _PART and data[at] != _CLOSE:
        if data[at] == _VALUE:
            token.field = _key(state)
        cell, at = read_character(data, at, table)
        state = _absorb(state, cell)
    token.key, token.flags = _key(state), FIELD
    return at


@inlined
def _text(
    data: Bytes, at: int, table: Cells, tokens: NDArray[Any], count: int, part: int, gap: int
) -> tuple[int, int, int]:
    """Append tokens up to a mark or a separator.

    `gap` holds the flags for the next token. Return the end, the number of tokens and the new gap.
    """
    while data[np.uint64(at)] < NOT_TEXT:
        cell, after = read_character(data, at, table)
        kind = cell & CLASS_MASK
        if kind < SYMBOL or kind == MARK:
            gap |= _flags(cell)
        else:
            token = tokens[np.uint64(count)]
            if kind >= LOWER:
                after = _word(data, at, table, token, part | gap)
            else:
                after = _cluster(data, at, table, token, part | gap | _flags(cell))
            token.start, token.end = at, after
            count += 1
            gap = 0
        at = after
    return at, count, gap


@inlined
def _marked_text(
    data: Bytes, at: int, table: Cells, tokens: NDArray[Any], count: int, part: int
) -> tuple[int, int]:
    """Append the tokens of a subject or a text; return where it ends, and the number of tokens."""
    gap, aside = _NEW_PART, 0
    while True:
        at, count, gap = _text(data, at, table, tokens, count, part | aside, gap)
        if data[at] >= _CLOSE:
            return at, count
        use, at = data[at + 1], at + 2
        aside = ASIDE if use == COUNTED_ASIDE else 0
        if use == SKIPPED:
            gap = _NEW_PART
            while data[np.uint64(at)] < NOT_TEXT:
                at += 1


@step
def _ticket(
    data: Bytes, at: int, table: Cells, tokens: NDArray[Any], count: int
) -> tuple[int, int]:
    """Append one ticket's tokens; return where the next starts, and the new number of tokens."""
    at -= 1
    for part in (SUBJECT, 0):
        at, count = _marked_text(data, at + 1, table, tokens, count, part)
    while data[at] == _PART:
        token = tokens[count]
        token.start = at + 1
        token.end = at = _field(data, at + 1, table, token)
        count += 1
    return at + 1, count


@kernel
def _tokenise(data: Bytes, table: Cells, first: NDArray[np.int64], tokens: NDArray[Any]) -> None:
    at = 0
    for ticket in range(len(first) - 1):
        at, first[ticket + 1] = _ticket(data, at, table, tokens, first[ticket])


_run: Final = with_fixed_types(_tokenise)


class Tokeniser:
    """Reuses its buffer: a batch's tokens are valid until the next batch.

    >>> from stream_nb.content import pack
    >>> batch = Tokeniser()([pack("", "ERR-4012 in v2.3.1, C#: 退款")])
    >>> [spelling(batch, token) for token in range(batch.first[1])]
    ['ERR-4012', 'in', 'v2.3.1', 'C#', '退', '款']
    """

    def __init__(self) -> None:
        self._tokens = np.empty(0, TOKEN)

    def __call__(self, contents: Sequence[bytes]) -> Tokens:
        data = np.frombuffer(END.join([*contents, b""]), np.uint8)
        if len(self._tokens) < (most := min(len(data), MAX_TOKENS * len(contents))):
            self._tokens = np.empty(2 * most, TOKEN)  # Only the pages in use take memory.
        first = np.zeros(len(contents) + 1, np.int64)
        if len(data) >= LARGE_BATCH:
            release_gil()
        try:
            _run(data, TABLE, first, self._tokens)
        except _NewCharacterError:
            learn_characters(data.tobytes().decode(errors="ignore"))
            _run(data, TABLE, first, self._tokens)
        return Tokens(data, first, self._tokens)


def spelling(batch: Tokens, first: int, last: int | None = None) -> str:
    """A token, or a run of them, as the ticket spells it. A field reads `name=value`."""
    start, end = batch.tokens[first]["start"], batch.tokens[first if last is None else last]["end"]
    return spelt(batch.data[start:end].tobytes())


def spelt(run: bytes) -> str:
    return run.translate(_SPELT, MARKS).decode()
