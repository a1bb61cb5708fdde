"""Judges the runs of a ticket's terms: is the burst real, and is it worth a person's time?

Evidence answers the first: how unlikely it is that so many of a term's mentions would be so
recent by chance. Merit answers the second: how much the term looks like a new name. A quiet
stream reports every real burst. Each alert raises the merit that the next needs, so a stream
full of news reports the best of it.
"""

import math
from typing import Final

from stream_nb.compiling import inlined, step
from stream_nb.drift.mentions import ALONE, TokenArray, is_name_shaped
from stream_nb.drift.rates import required
from stream_nb.drift.state import REMEMBERED, Row, State, age
from stream_nb.drift.terms import MISSING, find
from stream_nb.text.tokens import combine

MIN_MENTIONS: Final = 4
MIN_LIFT: Final = 2.0  # Of a burst over the term's average rate, itself included.
SERIAL_MENTIONS: Final = 25
CONSECUTIVE: Final = 3  # Tickets this close are often one person's batch, so they count less.

# Evidence, in nats. Plain words far outnumber names, so chance gives them more bursts.
PLAIN_EVIDENCE: Final = 20.0
NAME_EVIDENCE: Final = 12.0

# What lowers a term's merit, which is at most 1.
PAIR_COST: Final = 0.05  # Twice for a pair that ends in a number: versions come and go.
FILLER_COST: Final = 0.25
EARLY_COST: Final = 0.1  # Many bursts end after a few mentions.
LATE_COST: Final = 0.2  # After a few dozen, the team knows.
VALUE_MERIT: Final = 0.6  # Of any new value of a field. Known values have none.
FILLER_SHARE: Final = 0.03
FLOOD_SHARE: Final = 0.25  # A word that takes over so many headlines is news, whatever its shape.
FLOOD_MENTIONS: Final = 40

# The merit that is needed at a recent rate of alerts for each 1,000 tickets, at sensitivity 1.
BARS: Final = ((1.0, 0.0), (3.0, 0.5), (12.0, 0.7), (15.0, 1.0))
PRESSURE_MEMORY: Final = 1500  # Tickets.


@inlined
def _ramp(value: float, low: float, high: float) -> float:
    return min(1.0, max(0.0, (value - low) / (high - low)))


@inlined
def _share(bits: int, mentions: int) -> float:
    """The share of a term's latest mentions that have a trait."""
    found, count = 0, min(mentions, REMEMBERED)
    for i in range(count):
        found += bits >> i & 1
    return found / count


@step
def _burst_evidence(burst: int, span: int, mentions: int, history: int) -> float:
    """Minus the log of a bound on the chance that `burst` mentions fall in the last `span` tickets.

    The current mention is the reason for looking, so it is left out.
    """
    inside, outside, share = burst - 1, mentions - burst, span / max(history, 1)
    others = inside + outside
    if inside <= MIN_LIFT * others * share:
        return 0.0
    nats = inside * math.log(inside / (others * share))
    return nats + outside * math.log(outside / (others * (1 - share))) if outside > 0 else nats


@step
def _weigh(state: State, candidate: Row, history: int) -> None:
    """Find the term's most telling burst: its whole run, or its last few mentions."""
    term = state.terms[candidate.slot]
    burst, span = term.run, age(state.totals.tickets, term.run_start)
    best = _burst_evidence(burst, span, term.mentions, history)
    back = term.gaps[0] + term.gaps[1]
    for latest in range(MIN_MENTIONS, min(term.run - 1, REMEMBERED) + 1):
        back += term.gaps[latest - 2]
        nats = _burst_evidence(latest, back, term.mentions, history)
        if nats > best:
            best, burst, span = nats, latest, back
    candidate.mentions, candidate.span, candidate.evidence = burst, span, best
    candidate.expected = (term.mentions - burst) * span / max(history - span, 1)


@step
def _is_filler(state: State, token: Row, word: Row, is_first: bool) -> bool:
    """Whether a word of a pair is common and plain. A lone capital can end a name, not start it."""
    if word.mentions <= FILLER_SHARE * age(state.totals.ordinary, word.since):
        return False
    if is_first and token.end - token.start == 1:
        return True
    return not is_name_shaped(token) and _share(word.name_shaped, word.mentions) < 0.5


@step
def _merit(term: Row, candidate: Row) -> float:
    mentions = candidate.mentions
    in_headline = _share(term.in_headline, mentions)
    headline = _ramp(in_headline, 0.0, 0.3)
    shape = _ramp(_share(term.name_shaped, mentions), 0.0, 0.75)
    novelty = 5 / (5 + term.mentions - term.run)
    merit = (headline + shape + novelty) / 3
    if candidate.first < candidate.last:
        merit -= PAIR_COST * (1 + (candidate.family != MISSING))
        merit -= FILLER_COST * candidate.has_filler
    merit -= EARLY_COST * (1 - _ramp(mentions, MIN_MENTIONS, 10))
    merit -= LATE_COST * _ramp(mentions, 16, 32)
    density = _ramp(mentions / (candidate.span + 1), 0.0, FLOOD_SHARE)
    return max(merit, in_headline * density * _ramp(mentions, 0, FLOOD_MENTIONS))


@step
def appraise(state: State, tokens: TokenArray, candidate: Row) -> None:
    """Fill in a candidate's burst, evidence and merit."""
    now, term = state.totals.tickets, state.terms[candidate.slot]
    history = age(state.totals.ordinary, term.since)
    candidate.has_filler = False
    if candidate.is_field:
        field = state.families[candidate.family]
        history = min(history, age(now, field.first))
    elif candidate.first < candidate.last:
        for place in (candidate.first, candidate.last):
            slot = find(state, combine(tokens[place].key, ALONE))
            if slot != MISSING:
                word = state.terms[slot]
                is_first = place == candidate.first
                candidate.has_filler |= _is_filler(state, tokens[place], word, is_first)
                if word.pace:  # A phrase is no news if it only follows from a reported word.
                    history = min(history, age(now, word.run_start))
    _weigh(state, candidate, history)
    candidate.is_new = term.mentions - candidate.mentions <= 2 and not term.returning
    candidate.is_name = _share(term.name_shaped, candidate.mentions) >= 0.5
    if candidate.is_field:
        candidate.merit, needed = (VALUE_MERIT if candidate.is_new else -1.0), NAME_EVIDENCE
    else:
        candidate.merit = max(_merit(term, candidate), 0.0)
        needed = PLAIN_EVIDENCE + (NAME_EVIDENCE - PLAIN_EVIDENCE) * candidate.merit
    candidate.is_real = candidate.evidence >= required(needed, state.sensitivity)


@step
def _mentions_needed(state: State, candidate: Row) -> int:
    """More for one person's batch, and for values like order numbers, which are often new."""
    if candidate.family != MISSING:
        family = state.families[candidate.family]
        one_in = 25 if candidate.is_field else 4
        if family.unseen >= 16 and one_in * family.unseen > family.mentions:
            return SERIAL_MENTIONS
    needed, term = MIN_MENTIONS, state.terms[candidate.slot]
    for i in range(min(candidate.mentions, REMEMBERED) - 1):
        needed += term.gaps[i] <= CONSECUTIVE
    return needed


@inlined
def pressure(state: State, candidate: Row) -> float:
    """Recent alerts of a candidate's kind, each fading with its age."""
    idle = state.totals.tickets - state.totals.pressed_at[candidate.is_field]
    alerts: float = state.totals.pressure[candidate.is_field]
    return alerts * math.exp(-idle / PRESSURE_MEMORY)


@step
def _merit_needed(state: State, candidate: Row) -> float:
    rate = pressure(state, candidate) * 1000 / PRESSURE_MEMORY / state.sensitivity
    needed = 0.0
    for i in range(1, len(BARS)):
        (low, lower), (high, higher) = BARS[i - 1], BARS[i]
        needed += (higher - lower) * _ramp(rate, low, high)
    return needed if rate < BARS[-1][0] else math.inf


@step
def judge(state: State, tokens: TokenArray) -> bool:
    """Mark the candidates that are due for an alert; return whether there are any."""
    any_due = False
    for i in range(state.candidate_count):
        candidate = state.candidates[i]
        candidate.is_due = False
        term = state.terms[candidate.slot]
        if term.pace or term.run < max(term.due, MIN_MENTIONS):
            continue
        appraise(state, tokens, candidate)
        if candidate.is_real and term.run >= _mentions_needed(state, candidate):
            candidate.is_due = candidate.merit >= _merit_needed(state, candidate)
            any_due |= candidate.is_due
    return any_due
