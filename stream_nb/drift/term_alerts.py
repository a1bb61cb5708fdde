"""Turns a ticket's due terms into alerts: merges those that share their tickets, and spells them.

Spellings come from the ticket that sets an alert off, since the statistics hold only hashes.
"""

from collections.abc import Iterator
from itertools import accumulate
from typing import Any, Final, NamedTuple

from numpy.typing import NDArray

from stream_nb.content import PART, VALUE
from stream_nb.drift.privacy import Screen
from stream_nb.drift.ranking import SAME_STORY, mark_alerted, postpone, press, relate
from stream_nb.drift.recent import Recent
from stream_nb.drift.state import REMEMBERED
from stream_nb.drift.wording import compose, destination, listed
from stream_nb.results import Alert, Term
from stream_nb.text.tokens import FIELD, UNSPACED, Tokens

MAX_TERMS: Final = 3
MAX_WORDS: Final = 3
MAX_SYLLABLES: Final = 12
SAME_NAME: Final = 0.75  # The share of a term's tickets in which it must be part of a longer name.
_CONTEXT: Final = 300  # Bytes either side of a term: more than an address can have.


class Candidate(NamedTuple):
    """A row of `state.candidates`."""

    slot: int
    first: int
    last: int
    mentions: int
    span: int
    expected: float
    evidence: float
    merit: float
    is_new: bool
    is_due: bool
    is_name: bool
    is_filler: bool
    shared: float
    covers: float


class Name(NamedTuple):
    """A run of the ticket's tokens, and the candidate whose figures it is reported with."""

    first: int
    last: int
    candidate: Candidate


class TermReporter:
    def __init__(self, states: NDArray[Any], recent: Recent, screen: Screen) -> None:
        self._states, self._recent, self._screen = states, recent, screen
        self._candidates = states["candidates"][0]
        self._terms = states["terms"][0]

    def report(self, batch: Tokens, ticket: int) -> Iterator[Alert]:
        self._data = batch.data
        self._tokens = batch.tokens[batch.first[ticket] : batch.first[ticket + 1]]
        while count := relate(self._states, self._tokens):
            lead, *companions = map(Candidate._make, self._candidates[:count].tolist())
            name = self._widen(lead, companions)
            if not self._is_fit(name) and not self._is_fit(name := _alone(lead)):
                postpone(self._states, lead.slot)
                continue
            names = [name]
            for other in sorted(companions, key=lambda c: (-c.merit, -c.evidence)):
                if other.is_due and other.shared >= SAME_STORY and len(names) < MAX_TERMS:
                    name = self._widen(other, companions)
                    if not any(self._meet(name, known) for known in names) and self._is_fit(name):
                        names.append(name)
            yield self._alert(names)
            for other in (lead, *companions):
                if other is lead or other.shared >= SAME_STORY:
                    is_named = any(self._keys(_alone(other)) <= self._keys(n) for n in names)
                    if is_named:
                        mark_alerted(self._states, other.slot, other.mentions, other.span)
                    else:
                        postpone(self._states, other.slot)
            press(self._states)

    def _keys(self, name: Name) -> set[int]:
        return {*self._tokens["key"][name.first : name.last + 1].tolist()}

    def _meet(self, name: Name, other: Name) -> bool:
        return not self._keys(name).isdisjoint(self._keys(other))

    def _widen(self, term: Candidate, others: list[Candidate]) -> Name:
        """Grow a term into the whole name of which it is nearly always a part."""
        name = _alone(term)
        pairs = [
            pair
            for pair in others
            if pair.first < pair.last
            and pair.covers >= SAME_NAME
            and (pair.is_name or not (term.is_name or pair.is_filler))
        ]
        if term.first == term.last:
            around = (pair for pair in pairs if self._meet(name, _alone(pair)))
            name = _alone(max(around, key=lambda pair: (pair.covers, pair.merit), default=term))
        is_unspaced = self._tokens[name.first]["flags"] & UNSPACED
        links = {pair.first for pair in pairs if is_unspaced or pair.is_name}
        first, last = name.first, name.last
        while first < last < first + (MAX_SYLLABLES if is_unspaced else MAX_WORDS) - 1:
            if first - 1 in links:
                first -= 1
            elif last in links:
                last += 1
            else:
                break
        return Name(first, last, name.candidate)

    def _spell(self, name: Name) -> tuple[str, str, str]:
        """The name as the ticket writes it, with what stands before and after it."""
        start, end = int(self._tokens[name.first]["start"]), int(self._tokens[name.last]["end"])
        low = max(start - _CONTEXT, int(self._tokens[0]["start"]))
        high = min(end + _CONTEXT, int(self._tokens[-1]["end"]))
        before = self._data[low:start].tobytes().rpartition(PART)[2]
        after = self._data[end:high].tobytes().partition(PART)[0]
        term = self._data[start:end].tobytes().replace(VALUE, b"=")
        return before.decode(errors="ignore"), term.decode(), after.decode(errors="ignore")

    def _is_field(self, name: Name) -> bool:
        return bool(self._tokens[name.first]["flags"] & FIELD)

    def _is_fit(self, name: Name) -> bool:
        return self._screen.allows(*self._spell(name), is_field=self._is_field(name))

    def _term(self, name: Name) -> Term:
        candidate = name.candidate
        first = self._recent.ticket(candidate.span)
        return {
            "term": " ".join(self._spell(name)[1].split()),
            "mentions": candidate.mentions,
            "expected": round(candidate.expected, 2),
            "first_seen": first.time,
            "first_ticket_id": first.id,
        }

    def _alert(self, names: list[Name]) -> Alert:
        lead, terms = names[0].candidate, [self._term(name) for name in names]
        gaps = self._terms[lead.slot]["gaps"][: min(lead.mentions, REMEMBERED) - 1]
        tickets = [self._recent.ticket(age) for age in accumulate(gaps.tolist(), initial=0)]
        queues = self._recent.shares(ticket for ticket in tickets if ticket.id is not None)
        quoted = [f'"{term["term"]}"' for term in terms]
        since = terms[0]["first_seen"]
        message = (
            f"{quoted[0]} is {'new' if lead.is_new else 'surging'}"
            + (f", with {listed(quoted[1:])}" if quoted[1:] else "")
            + f": in {lead.mentions} of the last {lead.span + 1:,} tickets"
            + (f", since {since[:10]} {since[11:16]} UTC" if since else "")
            + ("." if lead.is_new else f", against {lead.expected:.1f} expected.")
            + destination(queues)
        )
        return compose(
            self._recent,
            "new_value" if self._is_field(names[0]) else "new_terms",
            message,
            (ticket.id for ticket in tickets),
            terms=terms,
            queues=queues,
            details={
                "new": lead.is_new,
                "evidence": round(lead.evidence, 1),
                "merit": round(lead.merit, 2),
            },
        )


def _alone(candidate: Candidate) -> Name:
    return Name(candidate.first, candidate.last, candidate)
