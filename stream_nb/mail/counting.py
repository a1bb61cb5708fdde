"""Decides which lines count.

The writer's own text counts, and so does what was forwarded. While that says little, the next
earlier message counts too. Something always counts.
"""

from typing import Final, NamedTuple

from stream_nb.compiling import inlined, step
from stream_nb.content import COUNTED, COUNTED_ASIDE, SKIPPED
from stream_nb.mail.boilerplate import (
    COMMON,
    IN_SUBJECT,
    IN_TEXT,
    REPEATED,
    look_up,
    mark_boilerplate,
)
from stream_nb.mail.courtesies import mark_greeting, mark_signature
from stream_nb.mail.headings import signs_in, value_start
from stream_nb.mail.lines import (
    COLON,
    Line,
    Mail,
    has_word,
    is_name,
    kinds_of,
    word_count,
    words_of,
)
from stream_nb.mail.messages import Messages
from stream_nb.mail.phrases import POINTER, SENDER
from stream_nb.mail.repeats import MOST_REPEATS, Memory
from stream_nb.mail.zones import BOILERPLATE, GREETING, HEADER, NEW, SIGNATURE

_ENOUGH: Final = 2  # Words that mean something.
# A text of this many words is not outweighed by its signature, by a short set phrase, or by the
# quotes that it answers. They tell who writes, and about what.
_LONG: Final = 32
_SHORT_PHRASE: Final = 48  # Bytes.
_LONGEST_THREAD: Final = 100  # Tickets that may share a subject of their own.


class Said(NamedTuple):
    """What the wording of one message amounts to."""

    words: int
    meant: int
    points_down: bool


@inlined
def _is_wording(line: Line) -> bool:
    return line.zone not in (HEADER, GREETING, SIGNATURE, BOILERPLATE)


@inlined
def _is_footer(line: Line) -> bool:
    """Whether boilerplate is a footer or a banner, rather than a heading or one writer's motto."""
    return bool(line.at_edge and line.repeats >= COMMON and line.end - line.first > _SHORT_PHRASE)


@step
def _count_field(mail: Mail, memory: Memory, ticket: int, line: Line) -> None:
    """A header's subject is part of its message, and so are a form's fields if taken for one."""
    value = value_start(mail, line)
    if not value or signs_in(mail, value, line.end) or kinds_of(mail, line.first, value) & SENDER:
        return
    look_up(mail, memory, ticket, line, IN_TEXT)
    if line.repeats < REPEATED or line.tells_topic:
        line.use = COUNTED_ASIDE


@step
def _find_zones(mail: Mail, memory: Memory, ticket: int, at: int, count: int, message: int) -> None:
    """Find the zones in each run of a message's lines."""
    lines = mail.lines
    while at < count:
        end = at
        while end < count and lines[end].message == message and lines[end].zone != HEADER:
            end += 1
        if end > at:
            mark_greeting(mail, at, end)
            mark_signature(mail, at, end)
            mark_boilerplate(mail, memory, ticket, at, end)
        elif lines[at].message == message:
            _count_field(mail, memory, ticket, lines[at])
        at = max(end, at + 1)


@step
def _said_in(mail: Mail, start: int, count: int, message: int) -> Said:
    lines, number, meant, points = mail.lines, 0, 0, False
    for i in range(start, count):
        if lines[i].message == message and _is_wording(lines[i]):
            number += word_count(mail, lines[i])
            if number >= _LONG:
                return Said(number, number, False)
    number = 0
    for i in range(start, count):
        line = lines[i]
        if line.message == message and _is_wording(line):
            words = words_of(mail, line)
            if words.number == 1 or not is_name(mail, line):
                number, meant = number + words.number, meant + words.meant
            points |= words.kinds & POINTER > 0
        if line.message == message and line.zone != HEADER and line.last == COLON:
            points |= i + 1 < count and lines[i + 1].zone == HEADER
    return Said(min(number, _LONG - 1), meant, points)


@step
def _count_message(mail: Mail, start: int, count: int, message: int, said: Said) -> None:
    lines, is_long, is_original = mail.lines, said.words >= _LONG, False
    for i in range(start, count):
        line = lines[i]
        is_original |= line.message == message and _is_wording(line) and line.repeats < 1
    for i in range(start, count):
        line = lines[i]
        if line.message != message or line.zone == HEADER:
            continue
        if _is_wording(line):
            line.use = COUNTED_ASIDE if line.at_edge and is_original else COUNTED
        elif line.zone != BOILERPLATE:
            line.use = COUNTED_ASIDE if line.tells_topic or is_long else SKIPPED
        elif is_long and not _is_footer(line):
            line.use = COUNTED_ASIDE
        elif said.meant < _ENOUGH and line.repeats < COMMON:
            line.use = COUNTED  # With nothing beside it, several may have worded a request alike.


@inlined
def _is_answer(mail: Mail, line: Line) -> bool:
    is_own = line.use == COUNTED and _is_wording(line)
    return is_own and words_of(mail, line).meant > 0 and not is_name(mail, line)


@step
def _count_answered_quotes(
    mail: Mail, start: int, count: int, message: int, is_anchored: bool
) -> None:
    """Quotes above an answer are its context, but could outweigh a short one.

    So they count if the answer is long or has a subject, or if they are answered one by one.
    """
    lines, answers, end = mail.lines, 0, start
    is_quoted = False
    for i in range(start, count):
        line = lines[i]
        if line.message != message:
            is_quoted |= line.message > message and line.zone != HEADER
        elif is_quoted and _is_answer(mail, line):
            answers, end, is_quoted = answers + 1, i, False
    for i in range(start, end if is_anchored or answers > 1 else start):
        if lines[i].message > message and lines[i].use == SKIPPED and lines[i].zone != BOILERPLATE:
            lines[i].use = COUNTED if _is_wording(lines[i]) else COUNTED_ASIDE


@step
def _skip_cover_note(mail: Mail, start: int, count: int) -> None:
    """Skip lines such as "Can you take this one?"."""
    for i in range(start, count):
        line = mail.lines[i]
        if line.zone == NEW and not words_of(mail, line).meant:
            line.use = line.use if line.tells_topic else SKIPPED


@step
def _look_up_subject(mail: Mail, memory: Memory, ticket: int, pieces: int) -> bool:
    """Return whether the subject is the writer's own, rather than a stock one."""
    is_own = False
    for i in range(pieces):
        line = mail.lines[i]
        if line.zone != HEADER and look_up(mail, memory, ticket, line, IN_SUBJECT):
            is_own |= line.repeats < COMMON or line.tells_topic
    return is_own


@step
def _count_subject(mail: Mail, pieces: int, is_long: bool) -> bool:
    """Return whether any of its words count."""
    has_words = False
    for i in range(pieces):
        line = mail.lines[i]
        if line.repeats >= (_LONGEST_THREAD if is_long else COMMON) and not line.tells_topic:
            line.zone = BOILERPLATE
        elif line.zone != HEADER:
            line.use, has_words = COUNTED, has_words or has_word(mail, line)
    return has_words


@step
def _count_the_rest(mail: Mail, count: int) -> None:
    """With no wording at all, the rarest boilerplate is the likeliest to be the request."""
    lines, rarest = mail.lines, MOST_REPEATS + 1
    for i in range(count):
        if lines[i].zone == BOILERPLATE and has_word(mail, lines[i]):
            rarest = min(rarest, lines[i].repeats)
    for i in range(count):
        if lines[i].zone == BOILERPLATE:
            lines[i].use = COUNTED if lines[i].repeats <= 2 * rarest else lines[i].use
        elif lines[i].use == SKIPPED and (lines[i].zone != HEADER or rarest > MOST_REPEATS):
            lines[i].use = COUNTED_ASIDE


@step
def count_lines(
    mail: Mail, memory: Memory, ticket: int, start: int, count: int, messages: Messages
) -> None:
    """Set each line's use. The text begins at `start`, after the subject's pieces."""
    # Who gives a subject of their own to earlier mail is probably passing it on.
    is_passed_on = _look_up_subject(mail, memory, ticket, start) and messages.is_unclear
    last_needed = max(messages.forwarded, int(is_passed_on))
    own = said = Said(0, 0, False)
    words = meant = message = 0
    for message in range(messages.last + 1):
        _find_zones(mail, memory, ticket, start, count, message)
        said = _said_in(mail, start, count, message)
        _count_message(mail, start, count, message, said)
        own = own if message else said
        words, meant = words + said.words, meant + said.meant
        if message >= last_needed and said.meant >= _ENOUGH and not said.points_down:
            break
    has_subject = _count_subject(mail, start, words >= _LONG)
    if message < messages.last:
        _count_answered_quotes(mail, start, count, message, said.words >= _LONG or has_subject)
    if meant and not own.meant:
        _skip_cover_note(mail, start, count)
    if not (words or has_subject):
        _count_the_rest(mail, count)
