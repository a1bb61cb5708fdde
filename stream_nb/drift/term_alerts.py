"""Turns a story into an alert: grows its terms into whole names, screens them, and spells them.

Spellings come from the ticket that sets an alert off, since the statistics hold only hashes.
"""

from collections.abc import Iterator
from itertools import accumulate
from typing import Any, Final, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_nb.content import VALUE
from stream_nb.drift.mentions import TokenArray
from stream_nb.drift.privacy import Screen
from stream_nb.drift.recent import Recent
from stream_nb.drift.state import REMEMBERED
from stream_nb.drift.stories import SAME_STORY, settle
from stream_nb.drift.wording import compose, destination, listed
from stream_nb.results import Alert, Term
from stream_nb.text.flags import UNSPACED
from stream_nb.text.tokens import Tokens

MAX_TERMS: Final = 3
MAX_WORDS: Final = 3
MAX_SYLLABLES: Final = 12
SAME_NAME: Final = 0.8  # The share of a new word's tickets in which it is part of a longer name.
_CONTEXT: Final = 300  # Bytes either side of a term: more than an address can have.


class Candidate(NamedTuple):
    """A row of `state.candidates`."""

    slot: int
    family: int
    first: int
    last: int
    mentions: int
    span: int
    expected: float
    evidence: float
    merit: float
    shared: float
    covers: float
    is_field: bool
    is_new: bool
    is_name: bool
    has_filler: bool
    is_real: bool
    is_due: bool


class Name(NamedTuple):
    """A run of the ticket's tokens, and the candidate whose figures it is reported with."""

    first: int
    last: int
    candidate: Candidate


def _alone(candidate: Candidate) -> Name:
    return Name(candidate.first, candidate.last, candidate)


class Text:
    """The ticket that set an alert off."""

    def __init__(self, data: NDArray[np.uint8], tokens: TokenArray, screen: Screen) -> None:
        self._data, self._screen = data.data, screen
        self._keys, self._flags = tokens["key"], tokens["flags"]
        self._starts, self._ends = tokens["start"], tokens["end"]

    def keys(self, name: Name | Candidate) -> set[int]:
        return set(self._keys[name.first : name.last + 1].tolist())

    def tells_of(self, name: Name, term: Candidate) -> bool:
        """Whether a name is the term, or holds it and accounts for most of its tickets."""
        is_part = term.shared >= SAME_STORY and self.keys(term) <= self.keys(name)
        return is_part or term is name.candidate

    def spell(self, name: Name) -> str:
        spelled = self._data[self._starts.item(name.first) : self._ends.item(name.last)]
        return bytes(spelled).replace(VALUE, b"=").decode()

    def is_fit(self, name: Name) -> bool:
        start, end = self._starts.item(name.first), self._ends.item(name.last)
        # What separates tickets and their parts is not UTF-8, so the context ends there.
        before = str(self._data[max(start - _CONTEXT, 0) : start], errors="replace")
        after = str(self._data[end : end + _CONTEXT], errors="replace")
        return self._screen.allows(
            before.rpartition("\N{REPLACEMENT CHARACTER}")[2],
            self.spell(name),
            after.partition("\N{REPLACEMENT CHARACTER}")[0],
            is_field=name.candidate.is_field,
        )

    def widen(self, term: Candidate, story: list[Candidate]) -> Name:
        """Grow a term into the whole name of which it is nearly always a part."""
        usually = SAME_NAME if term.is_new else SAME_STORY
        pairs = [pair for pair in story if pair.first < pair.last and pair.covers >= usually]
        if term.first == term.last:
            # A name grows only into a longer name, and a plain word into a plain phrase.
            around = [
                pair
                for pair in pairs
                if self.keys(term) <= self.keys(pair)
                and (pair.is_name or not term.is_name)
                and (pair.covers == 1 or not pair.has_filler)
            ]
            term = max(around, key=lambda pair: (pair.merit, pair.covers), default=term)
        is_unspaced = self._flags.item(term.first) & UNSPACED
        links = {pair.first for pair in pairs if is_unspaced or (pair.is_name and term.is_name)}
        first, last = term.first, term.last
        while first < last < first + (MAX_SYLLABLES if is_unspaced else MAX_WORDS) - 1:
            if first - 1 in links:
                first -= 1
            elif last in links:
                last += 1
            else:
                break
        return Name(first, last, term)

    def names(self, story: list[Candidate]) -> list[Name]:
        """What an alert on a story should name; nothing if its leading term may not be named."""
        lead = story[0]
        fit = next(filter(self.is_fit, (self.widen(lead, story), _alone(lead))), None)
        if fit is None:
            return []
        names = [fit]
        for other in sorted(story, key=lambda other: (-other.merit, -other.evidence)):
            is_worthy = other.is_real and other.merit >= lead.merit / 2 and not other.has_filler
            if is_worthy and other.shared >= SAME_STORY and len(names) < MAX_TERMS:
                taken = set().union(*map(self.keys, names))
                name = self.widen(other, story)
                if taken.isdisjoint(self.keys(name)) and self.is_fit(name):
                    names.append(name)
        return names


class TermReporter:
    def __init__(self, states: NDArray[Any], recent: Recent, screen: Screen) -> None:
        self._states, self._recent, self._screen = states, recent, screen
        self._candidates, self._story = states["candidates"][0], states["story"][0]
        self._story_size, terms = states["story_size"], states["terms"][0]
        self._gaps, self._firsts = terms["gaps"], terms["first"]

    def report(self, batch: Tokens, ticket: int) -> Iterator[Alert]:
        """Report the story that the kernel has gathered, and any other in the same ticket."""
        tokens = batch.tokens[batch.first[ticket] : batch.first[ticket + 1]]
        text, has_story = Text(batch.data, tokens, self._screen), True
        while has_story:
            rows = self._candidates.take(self._story[: self._story_size.item()])
            story = list(map(Candidate._make, rows.tolist()))
            if names := text.names(story):
                yield self._alert(text, names)
            is_named = [any(text.tells_of(name, term) for name in names) for term in story]
            has_story = settle(self._states, tokens, np.array(is_named))

    def _term(self, text: Text, name: Name) -> Term:
        first = self._recent.ticket(self._recent.age(self._firsts.item(name.candidate.slot)))
        return {
            "term": " ".join(text.spell(name).split()),
            "mentions": name.candidate.mentions,
            "expected": round(name.candidate.expected, 2),
            "first_seen": first.time,
            "first_ticket_id": first.id,
        }

    def _alert(self, text: Text, names: list[Name]) -> Alert:
        lead, terms = names[0].candidate, [self._term(text, name) for name in names]
        gaps = self._gaps[lead.slot, : min(lead.mentions, REMEMBERED) - 1]
        tickets = [self._recent.ticket(age) for age in accumulate(gaps.tolist(), initial=0)]
        queues = self._recent.shares(tickets)
        quoted = [f'"{term["term"]}"' for term in terms]
        since = self._recent.ticket(lead.span).time
        message = (
            f"{quoted[0]} is {'new' if lead.is_new else 'surging'}"
            + (f", with {listed(quoted[1:])}" if quoted[1:] else "")
            + f": in {lead.mentions} of the last {lead.span + 1:,} tickets"
            + (f", since {since[:10]} {since[11:16]} UTC" if since else "")
            + ("." if lead.is_new else f", against {terms[0]['expected']:g} expected.")
            + destination(queues)
        )
        return compose(
            self._recent,
            "new_value" if lead.is_field else "new_terms",
            message,
            (ticket.id for ticket in tickets),
            terms=terms,
            queues=queues,
            details={
                "new": lead.is_new,
                "since": since,
                "evidence": round(lead.evidence, 1),
                "merit": round(lead.merit, 2),
            },
        )
