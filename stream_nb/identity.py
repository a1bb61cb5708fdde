"""Which records are of the same ticket.

An id is not proof: two sources may both count from 1, and a column of phone numbers may pass for
ids. So other content under a known id is either an edit or another ticket. A mistake for an edit
teaches a wrong label in silence, while the opposite is a rejection that someone sees. Doubt
therefore counts as another ticket.
"""

import hashlib
import re
from itertools import takewhile
from operator import eq
from typing import Final

from stream_nb.content import split

# The clocks furthest from UTC. All differ from it by whole quarters of an hour.
MAX_ZONE_OFFSET: Final = 14 * 3600
_QUARTER_HOUR: Final = 900
_MINUTE: Final = 60
_DAY: Final = 86400
_RUN: Final = 4
# An edit adds or removes one piece, or keeps this share: at the text's ends, or in runs of letters.
_KEPT_BY_AN_EDIT: Final = 0.7
_FEW_RUNS: Final = 50
_SHORTEST_SENTENCE: Final = 15  # Shorter ones are greetings and the like.
_SENTENCE_END = re.compile(r"[.!?]\s|[\n。！？]")
_NOT_WORD = re.compile(r"[\W_]+")


def made_id(content: bytes, created_at: float | None) -> str:
    """An id for a row that has none. It depends on nothing else in the file, nor on the label."""
    minute = b"" if created_at is None else b"%d" % (created_at // _MINUTE)
    digest = hashlib.sha256(b" ".join([minute, b"".join(content.split())]))
    return f"row-{digest.hexdigest()[:20]}"


def may_be_same_time(one: float | None, other: float | None) -> bool:
    """Whether two times of creation could be one, written in two zones or to the minute."""
    if one is None or other is None:
        return True
    apart = abs(one // _MINUTE - other // _MINUTE) * _MINUTE
    if 0 in (one % _DAY, other % _DAY):  # It is a date with no clock.
        return apart <= _DAY + MAX_ZONE_OFFSET
    return apart <= MAX_ZONE_OFFSET and apart % _QUARTER_HOUR == 0


def is_same_ticket(
    content: bytes, created_at: float | None, other: bytes, other_created_at: float | None
) -> bool:
    """Whether two contents under one id are versions of one ticket.

    >>> from stream_nb.content import pack
    >>> texts = "My card was stolen", "My card was stolen today!", "My card was declined"
    >>> [is_same_ticket(pack("", texts[0]), None, pack("", text), None) for text in texts]
    [True, True, False]
    """
    if content == other:
        return True
    subject, text, fields = split(content)
    other_subject, other_text, other_fields = split(other)
    if created_at is not None and other_created_at is not None:
        # One ticket may be redacted or rewritten whole, but two are not filed in the same second.
        # A round time may be some zone's midnight, which is only a date.
        is_exact = created_at % _QUARTER_HOUR or (subject and subject == other_subject)
        if is_exact and _is_same_second(created_at, other_created_at):
            return True
    if not ((subject or text) and (other_subject or other_text)):
        kept = len(set(fields) & set(other_fields))
        return kept >= max(_KEPT_BY_AN_EDIT * min(len(fields), len(other_fields)), 1)
    if not (text.strip() and other_text.strip()):
        text, other_text = f"{subject}\n{text}", f"{other_subject}\n{other_text}"
    sentences, others = _sentences(text), _sentences(other_text)
    if sentences == others:
        # Many tickets say only "see the attachment".
        return may_be_same_time(created_at, other_created_at) or _is_alike(subject, other_subject)
    # What both have may be a form's headings, a greeting or a footer, so it proves nothing.
    own = [sentence for sentence in sentences if sentence not in others]
    others_own = [sentence for sentence in others if sentence not in sentences]
    if own and others_own:
        # One edit may both mend a sentence and add others.
        is_mended = 1 in (len(own), len(others_own)) and _is_typo(own[0], others_own[0])
        return is_mended or _is_alike(" ".join(own), " ".join(others_own))
    starts_alike = next(iter(sentences), "") == next(iter(others), "")
    return starts_alike or _is_alike(subject, other_subject)


def _is_same_second(one: float, other: float) -> bool:
    """Sheets leave the seconds out."""
    unit = _MINUTE if 0 in (one % _MINUTE, other % _MINUTE) else 1
    return one // unit == other // unit


def _sentences(text: str) -> dict[str, None]:
    parts = _SENTENCE_END.split(text.casefold())
    return dict.fromkeys(filter(None, (_NOT_WORD.sub(" ", part).strip() for part in parts)))


def _is_alike(one: str, other: str) -> bool:
    if not (one and other):
        return True
    ends = _shared_ends(one, other)
    if ends >= min(len(one), len(other)) or _KEPT_BY_AN_EDIT * max(len(one), len(other)) <= ends:
        return True
    fewer, more = sorted(map(_runs, (one, other)), key=len)
    # Most of a few words can be found in any long text.
    return len(fewer & more) >= _KEPT_BY_AN_EDIT * min(len(more), max(len(fewer), _FEW_RUNS))


def _is_typo(one: str, other: str) -> bool:
    shared = _shared_ends(one, other)
    return shared >= _SHORTEST_SENTENCE and max(len(one), len(other)) - shared < _RUN


def _shared_ends(one: str, other: str) -> int:
    """How many characters two texts have in common at their starts and at their ends."""
    return sum(
        sum(takewhile(bool, map(eq, one[::way], other[::way], strict=False))) for way in (1, -1)
    )


def _runs(text: str) -> set[str]:
    text = f" {text} "
    return {text[at : at + _RUN] for at in range(max(len(text) - _RUN, 0) + 1)}
