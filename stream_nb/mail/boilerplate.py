"""Finds a message's boilerplate: repeated lines that tell nothing about its topic.

Banners and footers stand at the edges, so a message is searched from both ends, until a few lines
that no other ticket had. The middle of a long text costs nothing.
"""

from typing import Final

from stream_nb.compiling import step
from stream_nb.mail.fingerprints import line_keys
from stream_nb.mail.lines import COLON, Line, Mail
from stream_nb.mail.repeats import (
    MOST_REPEATS,
    Memory,
    note_label,
    note_sighting,
    repeats_of,
    tells_topic,
)
from stream_nb.mail.zones import BOILERPLATE, GREETING, SIGNATURE

# How many other tickets must have had a line: at an edge, and elsewhere.
REPEATED: Final = 4
COMMON: Final = 25
_MOST_UNKNOWN: Final = 2  # Lines, from each end.
IN_TEXT, IN_SUBJECT = 0, 0x5BD1E995  # A line's keys differ between the two.
_DOWN, _UP = 1, -1
SIGHTING: Final = -1


@step
def look_up(mail: Mail, memory: Memory, ticket: int, line: Line, salt: int) -> bool:
    """Set what is known of a line. False if it has no words. `ticket` is its `ticket_key`."""
    line.key, line.loose_key = line_keys(mail.data[line.first : line.end])
    if not line.key:
        return False
    line.key, line.loose_key = line.key ^ salt, line.loose_key ^ salt
    for key in (line.key, line.loose_key):
        repeats = repeats_of(memory, key, ticket)
        line.repeats = max(line.repeats, repeats)
        line.tells_topic |= repeats > 0 and tells_topic(memory, key)
        if line.key == line.loose_key:
            break
    return True


@step
def remember(mail: Mail, memory: Memory, ticket: int, count: int, bucket: int) -> None:
    """Add the lines that were looked up to the memory: as a SIGHTING, or with a label's bucket."""
    for i in range(count):
        line = mail.lines[i]
        if line.repeats < 0:
            continue
        for key in (line.key, line.loose_key):
            if bucket == SIGHTING:
                note_sighting(memory, key, ticket)
            else:
                note_label(memory, key, bucket)
            if line.key == line.loose_key:
                break


@step
def _search(mail: Mail, memory: Memory, ticket: int, at: int, stop: int, way: int) -> None:
    unknown, at_edge = 0, True
    while at != stop and unknown < _MOST_UNKNOWN:
        line = mail.lines[at]
        if line.repeats >= 0 or look_up(mail, memory, ticket, line, IN_TEXT):
            is_own = line.repeats == 0 and line.zone not in (GREETING, SIGNATURE)
            unknown, at_edge = unknown + is_own, at_edge and not is_own
            line.at_edge |= at_edge
        at += way


@step
def mark_boilerplate(mail: Mail, memory: Memory, ticket: int, start: int, end: int) -> None:
    _search(mail, memory, ticket, start, end, _DOWN)
    _search(mail, memory, ticket, end - 1, start - 1, _UP)
    introduced = MOST_REPEATS
    for i in range(start, end):
        line = mail.lines[i]
        if i > start and mail.lines[i - 1].last == COLON:
            introduced = max(mail.lines[i - 1].repeats, 0)
        elif line.after_blank:
            introduced = MOST_REPEATS
        # What the writer introduces with a colon was pasted, however many have pasted it.
        if line.repeats > 2 * introduced:
            line.at_edge = False
        elif line.repeats >= (REPEATED if line.at_edge else COMMON) and not line.tells_topic:
            line.zone = line.zone if line.zone in (GREETING, SIGNATURE) else BOILERPLATE
