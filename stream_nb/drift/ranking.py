"""Judges the runs of a ticket's terms: is the burst real, and is it worth a person's time?

Evidence answers the first: how unlikely it is that so many of a term's mentions would be so
recent by chance. Merit answers the second: how much the term looks like a name. A quiet stream
reports every real burst. Each alert raises the merit that the next needs, so a stream full of
news reports the best of it.
"""

import math
from typing import Any, Final

from numpy.typing import NDArray

from stream_nb.compiling import inlined, kernel, step
from stream_nb.drift.mentions import TokenArray, family_slot, is_code, term_key
from stream_nb.drift.rates import required
from stream_nb.drift.state import REMEMBERED, Row, State, age
from stream_nb.drift.terms import MAX_SHORT, MISSING, find
from stream_nb.text.tokens import FIELD

WARM_UP: Final = 500
MIN_MENTIONS: Final = 4
PLAIN_EVIDENCE: Final = 18.0
NAME_EVIDENCE: Final = 13.0
PRESSURE_MEMORY: Final = 1000  # Tickets.
FREE_ALERTS: Final = 2.0
MAX_ALERTS: Final = 16.0
SAME_STORY: Final = 0.6
COMPANION_EVIDENCE: Final = 6.0
SERIAL_MENTIONS: Final = 25


@inlined
def _burst_evidence(burst: int, span: int, mentions: int, history: int) -> float:
    """Minus the log of a bound on the chance that `burst` mentions fall in the last `span` tickets.

    The current mention is the reason for looking, so it is left out.
    """
    inside, outside, share = burst - 1, mentions - burst, span / max(history, 1)
    others = inside + outside
    if inside <= others * share:
        return 0.0
    nats = inside * math.log(inside / (others * share))
    return nats + outside * math.log(outside / (others * (1 - share))) if outside > 0 else nats


@step
def _weigh(state: State, candidate: Row, history: int) -> None:
    """Find the term's most telling burst: its whole run, or its last few mentions."""
    term = state.terms[candidate.slot]
    burst, span = term.run, age(state.totals.tickets, term.run_start)
    best = _burst_evidence(burst, span, term.mentions, history)
    back = term.gaps[0]
    for latest in range(3, min(term.run - 1, REMEMBERED) + 1):
        back += term.gaps[latest - 2]
        if latest >= MIN_MENTIONS:
            nats = _burst_evidence(latest, back, term.mentions, history)
            if nats > best:
                best, burst, span = nats, latest, back
    candidate.mentions, candidate.span, candidate.evidence = burst, span, best
    candidate.expected = (term.mentions - burst) * span / max(history - span, 1)


@inlined
def _share(bits: int, count: int) -> float:
    found = 0
    for i in range(count):
        found += bits >> i & 1
    return found / count


@step
def _history(state: State, tokens: TokenArray, candidate: Row) -> int:
    """For how many tickets the term could have been mentioned."""
    now = state.totals.tickets
    history = age(state.totals.ordinary, state.terms[candidate.slot].since)
    first, last = candidate.first_token, candidate.last_token
    if tokens[first].flags & FIELD:
        return min(history, age(now, state.families[family_slot(tokens[first])].first))
    if first < last:
        # A phrase is no news if it merely follows from a word that has been reported.
        for word in (first, last):
            slot = find(state, term_key(tokens, word, word))
            if slot != MISSING and state.terms[slot].pace:
                history = min(history, age(now, state.terms[slot].run_start))
    return history


@step
def _is_serial(state: State, token: Row) -> bool:
    """Whether values like this one are often new, as order numbers and customer ids are."""
    family = state.families[family_slot(token)]
    if token.flags & FIELD:
        return bool(family.unseen >= 16 and 25 * family.unseen > family.mentions)
    return bool(is_code(token) and family.unseen >= 16 and 4 * family.unseen > family.mentions)


@step
def shared(state: State, candidate: Row, other: Row) -> float:
    """The share of a candidate's latest tickets that hold the other term too."""
    term, known = state.terms[candidate.slot], state.terms[other.slot]
    back = other_back = j = 0
    compared = found = 1
    for i in range(min(candidate.mentions, REMEMBERED) - 1):
        back += term.gaps[i]
        while other_back < back and j < min(known.mentions, REMEMBERED) - 1:
            other_back += known.gaps[j]
            j += 1
        if other_back < back and known.mentions > REMEMBERED and compared >= MIN_MENTIONS:
            break  # The other term's earlier tickets are forgotten.
        compared += 1
        found += other_back == back
    return found / compared


@step
def _is_told(state: State, candidate: Row) -> bool:
    """Whether an earlier alert's term stands in most of this one's tickets."""
    for i in range(state.candidate_count):
        other = state.candidates[i]
        if state.terms[other.slot].pace and shared(state, candidate, other) >= SAME_STORY:
            return True
    return False


@inlined
def pressure(state: State) -> float:
    idle = state.totals.tickets - state.totals.pressed_at
    return float(state.totals.pressure * math.exp(-idle / PRESSURE_MEMORY))


@step
def _commonest(state: State, tokens: TokenArray, candidate: Row) -> float:
    """The share of tickets that hold the commoner of a pair's words."""
    share = 0.0
    if candidate.first_token < candidate.last_token:
        for word in (candidate.first_token, candidate.last_token):
            slot = find(state, term_key(tokens, word, word))
            if slot != MISSING:
                term = state.terms[slot]
                share = max(share, term.mentions / max(age(state.totals.ordinary, term.since), 1))
    return share


@step
def _appraise(state: State, tokens: TokenArray, candidate: Row) -> None:
    term = state.terms[candidate.slot]
    _weigh(state, candidate, _history(state, tokens, candidate))
    count = min(candidate.mentions, REMEMBERED)
    candidate.is_new = term.mentions - candidate.mentions <= 2 and not term.returning
    candidate.is_name = _share(term.name_shaped, count) >= 0.5
    candidate.is_filler = _commonest(state, tokens, candidate) > 0.05
    candidate.merit = (_share(term.in_headline, count) + _share(term.name_shaped, count)) / 2


@step
def judge(state: State, tokens: TokenArray) -> bool:
    """Fill in the candidates; return whether one of them is due for an alert."""
    any_due = False
    if state.totals.tickets < WARM_UP or not state.candidate_count:
        return False
    bar = (pressure(state) / state.sensitivity - FREE_ALERTS) / (MAX_ALERTS - FREE_ALERTS)
    for i in range(state.candidate_count):
        candidate = state.candidates[i]
        candidate.is_due, candidate.evidence = False, 0
        term, token = state.terms[candidate.slot], tokens[candidate.last_token]
        if term.pace:
            continue
        _appraise(state, tokens, candidate)
        needed = PLAIN_EVIDENCE + (NAME_EVIDENCE - PLAIN_EVIDENCE) * candidate.merit
        if candidate.evidence < required(needed, state.sensitivity) or candidate.merit < bar:
            continue
        if term.run < max(term.due, SERIAL_MENTIONS if _is_serial(state, token) else MIN_MENTIONS):
            continue
        if token.flags & FIELD:
            candidate.is_due = candidate.is_new
        elif _is_told(state, candidate):
            term.due = min(term.run + term.run // 2, MAX_SHORT)
        else:
            candidate.is_due = True
        any_due |= candidate.is_due
    return any_due


@inlined
def _swap(candidates: NDArray[Any], a: int, b: int) -> None:
    spare = len(candidates) - 1
    candidates[spare] = candidates[a]
    candidates[a] = candidates[b]
    candidates[b] = candidates[spare]


@kernel
def relate(states: NDArray[Any], tokens: TokenArray) -> int:
    """Put the best due candidate first, then its companions. Return how many they are together."""
    state = states[0]
    candidates, best, best_rank = state.candidates, MISSING, (0.0, 0.0, 0)
    for i in range(state.candidate_count):
        candidate, term = candidates[i], state.terms[candidates[i].slot]
        rank = (
            float(candidate.merit),
            float(candidate.evidence),
            candidate.first_token - candidate.last_token,
        )
        if candidate.is_due and not term.pace and term.run >= term.due and rank > best_rank:
            best, best_rank = i, rank
    if best == MISSING:
        return 0
    _swap(candidates, 0, best)
    lead, count = candidates[0], 1
    for i in range(1, state.candidate_count):
        other = candidates[i]
        is_same_kind = (
            not (tokens[lead.first_token].flags ^ tokens[other.first_token].flags) & FIELD
        )
        if (
            is_same_kind
            and other.evidence >= COMPANION_EVIDENCE
            and not state.terms[other.slot].pace
        ):
            other.shared, other.covers = shared(state, other, lead), shared(state, lead, other)
            if max(other.shared, other.covers) >= SAME_STORY:
                _swap(candidates, count, i)
                count += 1
    return count


@kernel
def postpone(states: NDArray[Any], slot: int) -> None:
    term = states[0].terms[slot]
    term.due = min(term.run + term.run // 2, MAX_SHORT)


@kernel
def mark_alerted(states: NDArray[Any], slot: int, mentions: int, span: int) -> None:
    term = states[0].terms[slot]
    term.pace, term.run_start = min(span // mentions + 1, MAX_SHORT), term.last - span


@kernel
def press(states: NDArray[Any]) -> None:
    totals = states[0].totals
    totals.pressure, totals.pressed_at = pressure(states[0]) + 1, totals.tickets
