"""Cuts a subject into its tags, its "Re:" and "Fwd:" prefixes, and the rest."""

from typing import Final, NamedTuple

from stream_nb.compiling import step
from stream_nb.mail.lines import Mail, add_line, character, kinds_of
from stream_nb.mail.phrases import FORWARD, REPLY
from stream_nb.mail.runs import holds
from stream_nb.mail.zones import HEADER
from stream_nb.text.characters import NEWLINE, NUMERAL

_LONGEST_PREFIX: Final = 48  # Bytes.
_COLON, _CLOSE, _WIDE_CLOSE = map(ord, ":]】")
# "VS:" is a forward in Danish and Norwegian but a reply in Finnish, whose headers have this letter.
_A_UMLAUT: Final = "ä".encode()[1]


class Subject(NamedTuple):
    pieces: int
    prefixes: int
    forwarded: int
    """How many earlier messages down the forwarded one lies: 2 for "Re: Fwd:", 0 if none."""


@step
def _piece_end(mail: Mail, at: int, end: int) -> tuple[int, int]:
    """Where a tag or a prefix that starts here would end; and its kinds, if it is a prefix."""
    start, word_end = at, end
    while at < min(end, start + _LONGEST_PREFIX):
        char, kind, after = character(mail, at)
        if kind == NUMERAL:  # As in "Re[2]:".
            word_end = min(word_end, at)
        if char == _COLON:
            return after, kinds_of(mail, start, min(word_end, at)) & (REPLY | FORWARD)
        if char in (_CLOSE, _WIDE_CLOSE) and character(mail, after)[0] != _COLON:
            return after, 0
        at = after
    return end, 0


@step
def cut_subject(mail: Mail, end: int, text_end: int) -> Subject:
    """Make lines of a subject's pieces, so that each can be boilerplate by itself."""
    at = count = prefixes = forwarded = 0
    while at < end:
        stop, kinds = _piece_end(mail, at, end)
        while stop < end and character(mail, stop)[1] <= NEWLINE:
            stop = character(mail, stop)[2]
        count = add_line(mail, count, at, stop)
        if kinds == REPLY | FORWARD and holds(mail.data, _A_UMLAUT, 0, text_end):
            kinds = REPLY
        if kinds:
            mail.lines[count - 1].zone = HEADER
            prefixes += 1
            forwarded = prefixes if kinds & FORWARD else forwarded
        at = stop
    return Subject(count, prefixes, forwarded)
