"""Recognises the greeting at the top of a message, and the signature at its end."""

from typing import Final

from stream_nb.compiling import inlined, step
from stream_nb.mail.lines import (
    Line,
    Mail,
    character,
    is_name,
    kinds_of,
    opens_with,
    words_in,
    words_of,
)
from stream_nb.mail.phrases import CLOSING, HELLO
from stream_nb.mail.runs import find
from stream_nb.mail.zones import GREETING, SIGNATURE
from stream_nb.text.characters import LOWER, STOP, SYLLABLE

_LONGEST_GREETING: Final = 5  # Words.
_LONGEST_CLOSING: Final = 4
_CLOSING_BYTES: Final = 44
_LONGEST_SIGNATURE_LINE: Final = 16
_MOST_SMALL_WORDS: Final = 3  # More words in small letters make a sentence.
_GREETING_WITHIN: Final = 4  # Lines, since a banner may stand above it.
_SIGNATURE_WITHIN: Final = 24  # Since a footer may stand below it.
_COMMA, _HYPHEN, _SPACE, _COLON, _P = b",- :P"
_POSTSCRIPT: Final = tuple(b".S")
_JOINTS: Final = tuple(b".@/")


@step
def _is_greeting(mail: Mail, line: Line) -> bool:
    if not opens_with(mail, line) & HELLO:
        return False
    words = words_of(mail, line)
    opening = character(mail, line.first)[1] in (LOWER, SYLLABLE)
    # "Hi, card lost" is a request, and "Hello support team," is not.
    others = min(words.lower - opening, words.meant)
    most = 1 if line.last == _COMMA else 0
    return words.number <= _LONGEST_GREETING and others <= most


@step
def mark_greeting(mail: Mail, start: int, end: int) -> None:
    for i in range(start, min(end, start + _GREETING_WITHIN)):
        if _is_greeting(mail, mail.lines[i]):
            mail.lines[i].zone = GREETING
            return


@inlined
def _opens_signature(mail: Mail, at: int, start: int, end: int) -> bool:
    line, data = mail.lines[at], mail.data
    if line.end - line.first > _CLOSING_BYTES:
        return False
    if line.end - line.first == 2 and data[line.first] == data[line.first + 1] == _HYPHEN:
        return at > start
    if kinds_of(mail, line.first, line.end) & CLOSING:
        return True
    comma = find(data, _COMMA, line.first + 1, line.end)
    while comma < line.end - 2:
        if kinds_of(mail, line.first, comma) & CLOSING:
            return at > start and not words_in(mail, comma, line.end).lower
        comma = find(data, _COMMA, comma + 1, line.end)
    # In any language: a few words and a comma, apart from the text, above a name.
    return bool(
        at > start
        and at + 1 < end
        and line.after_blank
        and line.last == _COMMA
        and words_of(mail, line).number <= _LONGEST_CLOSING
        and is_name(mail, mail.lines[at + 1])
    )


@step
def _could_sign(mail: Mail, line: Line, is_first: bool) -> bool:
    """Whether a line is a name, a title or a way to reach someone, rather than a sentence."""
    words = words_of(mail, line)
    char, kind = line.last, line.last_kind
    if words.number >= _LONGEST_SIGNATURE_LINE or char == _COLON:
        return False
    if mail.data[line.first] == _P and mail.data[line.first + 1] in _POSTSCRIPT:
        return False
    is_doubtful = kind == STOP or line.after_blank or is_first
    return words.lower - _in_addresses(mail, line) <= (1 if is_doubtful else _MOST_SMALL_WORDS)


@step
def _in_addresses(mail: Mail, line: Line) -> int:
    """How many words are only the pieces of an address or a link."""
    data, pieces = mail.data, 0
    for at in range(line.first + 1, line.end - 1):
        pieces += data[at] in _JOINTS and data[at + 1] > _SPACE
    return pieces


@step
def mark_signature(mail: Mail, start: int, end: int) -> None:
    """A signature runs from a closing to the next sentence, which may be a postscript."""
    lines, at = mail.lines, max(start, end - _SIGNATURE_WITHIN)
    while at < end:
        if not _opens_signature(mail, at, start, end):
            at += 1
            continue
        opening = at
        while at == opening or (at < end and _could_sign(mail, lines[at], at == opening + 1)):
            lines[at].zone = SIGNATURE
            at += 1
