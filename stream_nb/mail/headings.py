"""Recognises what a mail program writes above an earlier message.

That is a header (a run of `Name: value` lines), an attribution ("On Monday, Kim wrote:") or a title
("Forwarded message"). Each needs several signs, since customers write dates and addresses too.
"""

from typing import Final

from stream_nb.compiling import inlined, step
from stream_nb.mail.lines import (
    MOST_WORDS,
    Line,
    Mail,
    character,
    key_of,
    kinds_of,
    words_in,
)
from stream_nb.mail.phrases import FORWARD_LINE, HEADER_NAME, ORIGINAL_LINE, SENDER, WROTE
from stream_nb.mail.runs import holds
from stream_nb.text.characters import INVISIBLE, NUMERAL, STOP, SYLLABLE

ADDRESS: Final = 1
BRACKETED: Final = 2  # An address as programs write it: <kim@example.com>.
DATE: Final = 4
TIME: Final = 8

_LONGEST_FIELD_NAME: Final = 32  # Bytes.
_USUAL_FIELDS: Final = 4
_MOST_FIELDS: Final = 12
_SIGNS_OF_A_HEADER: Final = 3
_SHORT_ATTRIBUTION: Final = 7  # Words.
_WRAPPED_LINES: Final = 3
_COLON, _AT, _SLASH, _DOT, _HYPHEN, _HOUR, _BOLD = b":@/.-h*"
_WIDE_COLON: Final = "：".encode()[0]
_BRACKETS: Final = tuple(b">])")
_RULES: Final = tuple(map(ord, "-_=*#—─"))


@step
def signs_in(mail: Mail, at: int, end: int) -> int:
    """Which of an address, a date and a time of day a text holds."""
    signs = digits = number = numbers = joint = 0
    in_address = False
    while at <= end:
        char, kind, at = character(mail, at)
        if kind == INVISIBLE:
            continue
        if SYLLABLE <= kind < NUMERAL and not digits:
            numbers = joint = 0
            continue
        if kind == NUMERAL:
            digits, number = digits + 1, number % 1000 * 10 + char % 16
            continue
        signs |= DATE * ((digits == 4 and 1970 <= number < 2100) or (digits > 0 and numbers == 2))
        signs |= TIME * (digits == 2 and joint in (_COLON, _HOUR))
        numbers = numbers + 1 if 0 < digits <= 4 and char in (_SLASH, _DOT, _HYPHEN) else 0
        joint = char if 0 < digits <= 2 else 0
        digits = number = 0
        signs |= ADDRESS * (in_address and char == _DOT)
        signs |= BRACKETED * (in_address and char in _BRACKETS)
        in_address = char == _AT or (in_address and (kind >= SYLLABLE or char in (_DOT, _HYPHEN)))
    return signs


@inlined
def is_rule(mail: Mail, line: Line) -> bool:
    """Whether a line is drawn across the page, perhaps with a title in it."""
    if line.last not in _RULES or line.end - line.first < 3:
        return False
    first, _, second = character(mail, line.first)
    return bool(first == line.last and character(mail, second)[0] == first)


@inlined
def title_kinds(mail: Mail, line: Line) -> int:
    """Whether a line says that a forwarded or an original message follows."""
    if is_rule(mail, line):
        return kinds_of(mail, line.first, line.end) & (FORWARD_LINE | ORIGINAL_LINE)
    return kinds_of(mail, line.first, line.end) & FORWARD_LINE if line.last == _COLON else 0


@step
def value_start(mail: Mail, line: Line) -> int:
    """Where the value of a `Name: value` line starts; 0 for other lines."""
    at = line.first + (mail.data[line.first] == _BOLD)
    if character(mail, at)[1] < SYLLABLE:
        return 0
    while at < min(line.end, line.first + _LONGEST_FIELD_NAME):
        char, kind, at = character(mail, at)
        if char == _COLON:
            return 0 if mail.data[at] == _SLASH else at
        if kind in (NUMERAL, STOP):
            break
    return 0


@step
def _has_field_below(mail: Mail, at: int, count: int) -> bool:
    if at + 1 == count or mail.lines[at].after_blank or mail.lines[at + 1].after_blank:
        return False
    below = mail.lines[at + 1]
    value = value_start(mail, below)
    return value > 0 and signs_in(mail, value, below.end) > 0


@step
def _is_above_date(mail: Mail, at: int, count: int) -> bool:
    below = mail.lines[min(at + 1, count - 1)]
    return not below.after_blank and signs_in(mail, below.first, below.end) & DATE > 0


@step
def header_end(mail: Mail, start: int, count: int, hints: int) -> int:
    """The line after a header that starts here; `start` if none does.

    `hints` counts the signs outside it: a rule above it, and a reply's or a forward's subject.
    """
    lines, top = mail.lines, mail.lines[start]
    top_value = value_start(mail, top)
    if not top_value:
        return start
    names = kinds_of(mail, top.first, top_value)
    usual_end = lines[min(start + _USUAL_FIELDS, count) - 1].end
    if not (names & (SENDER | HEADER_NAME) or hints or holds(mail.data, _AT, top_value, usual_end)):
        return start
    signs = signs_in(mail, top_value, top.end)
    if not (names & (SENDER | HEADER_NAME) or signs or _is_above_date(mail, start, count)):
        return start  # Such as "Problem: ...", which a customer wrote above the header.
    opens_with_address = addresses = signs & ADDRESS
    end, fields, top_name = start + 1, 1, key_of(mail, top.first, top_value)
    while end < count and fields < _MOST_FIELDS and lines[end].depth == top.depth:
        line = lines[end]
        value, found = value_start(mail, line), signs_in(mail, line.first, line.end)
        name = kinds_of(mail, line.first, value) & (SENDER | HEADER_NAME)
        is_field = value and key_of(mail, line.first, value) != top_name  # A log repeats its names.
        is_wrapped = not value and (found & BRACKETED or _has_field_below(mail, end, count))
        is_full, is_usual = fields >= _USUAL_FIELDS, name or found & ADDRESS
        is_apart = line.after_blank and (is_full or not (name or found))
        if is_apart or (is_full and not is_usual) or not (is_field or is_wrapped):
            break
        end, fields = end + 1, fields + (value > 0)
        names, signs, addresses = names | name, signs | found, addresses + (found & ADDRESS)
    is_dated = signs & DATE > 0 and signs & TIME > 0
    is_whole = is_dated and fields >= _USUAL_FIELDS
    # A form's fields can hold an address and a date too, but seldom open with the address.
    has_sender = names & SENDER or (opens_with_address and signs & DATE) or (is_whole and hints > 1)
    hints += opens_with_address + (addresses > 1) + (signs & BRACKETED > 0) + is_dated + is_whole
    hints += (names & SENDER > 0) + (names & HEADER_NAME > 0)
    return end if fields > 1 and has_sender and hints >= _SIGNS_OF_A_HEADER else start


@step
def _is_attribution(mail: Mail, first: int, last: Line, above_quote: bool) -> bool:
    is_closed = last.last in (_COLON, _HYPHEN)
    if not (is_closed or (above_quote and holds(mail.data, _AT, first, last.end))):
        return False
    signs = signs_in(mail, first, last.end)
    is_dated = signs & (DATE | TIME) > 0
    if not ((is_closed and above_quote) or (is_dated and (is_closed or signs & BRACKETED))):
        return False
    words = words_in(mail, first, last.end)
    is_short = words.number <= _SHORT_ATTRIBUTION
    if words.number >= MOST_WORDS:
        return False
    if is_dated:
        wrote = words.kinds if signs & (TIME | BRACKETED) else words.last_kinds
        return bool(wrote & WROTE or (signs & BRACKETED and (signs & TIME or above_quote)))
    return bool(
        (words.last_kinds & WROTE and (is_short or signs & ADDRESS))
        or (signs & BRACKETED and (is_short or words.kinds & WROTE))
    )


@step
def _is_wrapped(mail: Mail, top: Line, last: Line) -> bool:
    """Programs wrap a long attribution after its date, and never after a sentence."""
    return bool(
        top.last_kind != STOP
        and (
            holds(mail.data, _COLON, top.first, top.end)
            or holds(mail.data, _AT, top.first, top.end)
        )
        and signs_in(mail, top.first, top.end) & (TIME | BRACKETED)
        and not signs_in(mail, top.end, last.end) & (DATE | TIME)
    )


@step
def attribution_end(mail: Mail, start: int, count: int, opens_quote: bool) -> int:
    """The line after an attribution that starts here; `start` if none does."""
    lines, top = mail.lines, mail.lines[start]
    for end in range(start + 1, min(start + 1 + _WRAPPED_LINES, count)):
        last = lines[end - 1]
        if end > start + 1 and (last.after_blank or last.depth != top.depth):
            break
        above_quote = opens_quote or lines[end].depth > top.depth
        if end > start + 1 and not (
            (above_quote or last.last == _COLON) and _is_wrapped(mail, top, last)
        ):
            continue
        if _is_attribution(mail, top.first, last, above_quote):
            return end
    return start


@inlined
def could_head(mail: Mail, at: int, count: int) -> bool:
    """Rules out most lines at a glance."""
    line, below = mail.lines[at], mail.lines[min(at + 1, count - 1)]
    name_end = min(line.end, line.first + _LONGEST_FIELD_NAME)
    return bool(
        line.last == _COLON
        or line.last in _RULES
        or below.last == _COLON
        or (below.last == _BRACKETS[0] and line.last != below.last)
        or below.depth > line.depth
        or holds(mail.data, _COLON, line.first, name_end)
        or holds(mail.data, _WIDE_COLON, line.first, name_end)
    )
