"""The kernel: contents in, the same contents with their marks out."""

from typing import Final

import numpy as np

from stream_nb.compiling import inlined, kernel, step, vectorised
from stream_nb.content import COUNTED, END, PART, SKIPPED
from stream_nb.mail.boilerplate import SIGHTING, remember
from stream_nb.mail.counting import count_lines
from stream_nb.mail.fingerprints import ticket_key
from stream_nb.mail.headings import value_start
from stream_nb.mail.lines import LONGEST_SINGLE_LINE, Mail, cut_text
from stream_nb.mail.messages import find_messages
from stream_nb.mail.repeats import Memory
from stream_nb.mail.runs import copy, find, holds
from stream_nb.mail.subjects import cut_subject
from stream_nb.mail.zones import HEADER, NEW
from stream_nb.text.tokens import NOT_TEXT, Bytes, code_point

NO_LABEL: Final = -1
UNCHANGED: Final = 0
UNKNOWN_CHARACTERS: Final = -1

_PART, _END, _LF = PART + END + b"\n"
_NOT_ASCII: Final = 0x80


@vectorised
def _highest(data: Bytes) -> int:
    """The highest byte but the separator."""
    highest = np.uint8(0)
    for i in range(len(data)):
        highest = max(highest, np.uint8(data[i] + np.uint8(1)))
    return int(highest) - 1


@vectorised
def _drop_marks(data: Bytes) -> int:
    """Return the length without them."""
    length = 0
    for i in range(len(data)):
        byte = data[np.uint64(length)] = data[i]
        length += (byte < NOT_TEXT) | (byte == _PART)
    return length


@step
def _knows_characters(mail: Mail, end: int) -> bool:
    at = 0
    while at < end:
        point, at = code_point(mail.data, at)
        if not mail.table[point]:
            return False
    return True


@inlined
def _put_mark(
    data: Bytes, out: Bytes, read: int, written: int, at: int, zone: int, use: int
) -> tuple[int, int]:
    """Copy the data up to a byte, and put a mark there; return how much is read and written."""
    written = copy(data, read, at, out, written)
    out[written], out[written + 1] = zone, use
    return at, written + 2


@step
def _write(mail: Mail, pieces: int, count: int, length: int, out: Bytes, written: int) -> int:
    data, read, zone, use = mail.data, 0, NEW, COUNTED
    for i in range(count):
        line = mail.lines[i]
        if i == pieces:
            zone, use = NEW, COUNTED
        at = line.start
        is_field = i >= pieces and line.zone == HEADER and line.use != SKIPPED
        value = value_start(mail, line) if is_field else 0
        if value:  # A field's name is the mail program's word.
            read, written = _put_mark(data, out, read, written, at, HEADER, SKIPPED)
            at, use = value, SKIPPED
        if line.zone != zone or line.use != use:
            zone, use = line.zone, line.use
            read, written = _put_mark(data, out, read, written, at, zone, use)
    return copy(data, read, length, out, written)


@inlined
def _is_one_line(buffer: Bytes, start: int, text_end: int, end: int) -> bool:
    """A short line without a subject has no zones."""
    is_short = end - start <= LONGEST_SINGLE_LINE or text_end - start < LONGEST_SINGLE_LINE
    return is_short and buffer[start] == _PART and not holds(buffer, _LF, start, end)


@inlined
def _load(mail: Mail, buffer: Bytes, start: int, text_end: int) -> int:
    """Copy a subject and a text to `mail.data` without their marks; return their length."""
    data = mail.data
    end = copy(buffer, start, text_end, data, 0)
    if _highest(data[:end]) >= NOT_TEXT:
        end = _drop_marks(data[:end])
    data[end] = _PART
    is_known = _highest(data[:end]) < _NOT_ASCII or _knows_characters(mail, end)
    return end if is_known else UNKNOWN_CHARACTERS


@kernel
def mark(mail: Mail, memories: Memory, buffer: Bytes, size: int, is_new: bool, bucket: int) -> int:
    """Mark the contents in `buffer[:size]` afresh. Put them after those, and return their end.

    The memory is only read, unless they are new tickets or have a label's bucket.
    """
    memory, end, read, written, had_marks = memories[0], -1, 0, size, False
    while end + 1 < size:
        start, end = end + 1, find(buffer, _END, end + 1, size)
        text_end = find(buffer, _PART, find(buffer, _PART, start, end) + 1, end)
        if _is_one_line(buffer, start, text_end, end):
            continue
        length = _load(mail, buffer, start, text_end)
        if length == UNKNOWN_CHARACTERS:
            return length
        ticket, subject_end = ticket_key(mail.data[:length]), find(mail.data, _PART, 0, length)
        subject = cut_subject(mail, subject_end, length)
        count = cut_text(mail, subject.pieces, subject_end + 1, length)
        count_lines(
            mail, memory, ticket, subject.pieces, count, find_messages(mail, subject, count)
        )
        if is_new:
            remember(mail, memory, ticket, count, SIGHTING)
        if bucket != NO_LABEL:
            remember(mail, memory, ticket, count, bucket)
        written = copy(buffer, read, start, buffer, written)
        written, read = _write(mail, subject.pieces, count, length, buffer, written), text_end
        had_marks |= length < text_end - start
    is_changed = had_marks or written - size > read
    return copy(buffer, read, size, buffer, written) if is_changed else UNCHANGED
