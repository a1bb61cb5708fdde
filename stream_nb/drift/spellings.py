"""Spells terms. The log holds only hashes, so a spelling comes from the ticket at hand."""

import re
from typing import Final, NamedTuple
from zlib import crc32

import numpy as np

from stream_nb.content import pack
from stream_nb.drift.bursts import MAX_BURST
from stream_nb.drift.log import Log
from stream_nb.drift.privacy import Screen
from stream_nb.drift.tables import NONE, Table
from stream_nb.drift.terms import GROUP, PAIR, PRIVATE, list_terms, new_scratch
from stream_nb.text.flags import AFTER_PUNCTUATION, AFTER_SPACE, FIELD, SENTENCE_START
from stream_nb.text.tokens import Tokeniser, Tokens, spelling

PRIVATE_SHARE: Final = 0.125  # Of its mentions, from which a term is private wherever it stands.
_CONTEXT: Final = 300  # Bytes either side of a term: more than an address can have.
_NO_QUEUE: Final = np.int32(NONE)
_PART_END: Final = re.compile(b"[\xfd-\xff]")


class Listed(NamedTuple):
    """A row of `TERM`."""

    key: int
    last: int
    traits: int
    tickets: int
    gap: int
    burst: int
    evidence: float

    @property
    def first(self) -> int:
        return self.last - bool(self.traits & PAIR)


def terms_in(batch: Tokens, first: int = 0, end: int | None = None) -> list[Listed]:
    """The terms of some tokens, without their counts and the queue."""
    tokens = batch.tokens[first:end]
    scratch = new_scratch(len(tokens))
    count = list_terms(batch.data, tokens, _NO_QUEUE, scratch)
    return list(map(Listed._make, scratch.terms[1:count].tolist()))


class Text:
    """The ticket that set an alert off. A label's may have no tokens."""

    def __init__(self, batch: Tokens, ticket: int, screen: Screen, log: Log) -> None:
        start, end = (0, 0) if ticket == NONE else batch.first[ticket : ticket + 2]
        self.tokens: Table = batch.tokens[start:end]
        self.batch, self._screen, self._log = batch._replace(tokens=self.tokens), screen, log

    def spell(self, first: int, last: int) -> str:
        return " ".join(spelling(self.batch, first, last).split())

    def continues(self, token: int) -> bool:
        """Whether a token goes on from the one before, with only a space or an apostrophe."""
        has: int = self.tokens["flags"].item(token)
        is_apart = has & AFTER_PUNCTUATION and has & AFTER_SPACE
        return not (is_apart or has & (FIELD | SENTENCE_START))

    def around(self, first: int, last: int) -> tuple[str, str]:
        """What stands before and after some tokens, in their part of the ticket."""
        start, end = self.tokens["start"].item(first), self.tokens["end"].item(last)
        before = _PART_END.split(self.batch.data[max(start - _CONTEXT, 0) : start].tobytes())[-1]
        after = _PART_END.split(self.batch.data[end : end + _CONTEXT].tobytes())[0]
        return before.decode(errors="ignore"), after.decode(errors="ignore")

    def may_name(self, term: Listed) -> bool:
        traits = self._log.mentions["traits"][self._log.places(term.key, MAX_BURST)]
        is_private = np.count_nonzero(traits & PRIVATE) >= PRIVATE_SHARE * len(traits)
        if is_private or term.traits & (PRIVATE | GROUP):
            return False
        before, after = self.around(term.first, term.last)
        is_field = bool(self.tokens["flags"].item(term.last) & FIELD)
        return self._screen.allows(before, self.spell(term.first, term.last), after, is_field)


def spelling_key(term: str) -> int:
    """One key for all of a term's spellings.

    >>> len({spelling_key(term) for term in ("iOS 6", "ios6", "IOS-6.0", "VPC", "vpcs")})
    2
    """
    return crc32(re.sub(r"(?<=\d)(\.0)+$|(?<=\w\w)s$|[\s_-]", "", term.casefold()).encode())


def respelled(name: str) -> dict[str, int]:
    """A name such as "iOS 6" without its space, or "iOS6" with one, and that spelling's key."""
    if not (parts := re.fullmatch(r"([^\W\d]+)( ?)(\d[\d.]*)", name)):
        return {}
    other = parts[1] + " " * (not parts[2]) + parts[3]
    batch = Tokeniser()([pack("", other)])
    terms = terms_in(batch, 0, batch.first[1])
    return {other: terms[0 if parts[2] else -1].key} if terms else {}
