"""Groups the terms that share their tickets, so that one story makes one alert."""

from typing import Any, Final

from numpy.typing import NDArray

from stream_nb.compiling import inlined, kernel, step
from stream_nb.drift.mentions import TokenArray
from stream_nb.drift.ranking import MIN_MENTIONS, appraise, pressure
from stream_nb.drift.state import RECENT_TICKETS, REMEMBERED, Row, State, age
from stream_nb.drift.terms import MAX_SHORT, MISSING

SAME_STORY: Final = 0.6  # The share of a term's tickets that another term must be in.
COMPANION_EVIDENCE: Final = 6.0
# A new subject brings plain words with it. They stay quiet for a while; further names do not.
NEWS_LASTS: Final = 3000  # Tickets.
FOLLOWER_SHARE: Final = 0.75


@step
def _shared(state: State, candidate: Row, other: Row) -> float:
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


@inlined
def _may_join(state: State, candidate: Row, other: Row) -> bool:
    """Field values have alerts of their own, but a mail loop gets only one."""
    return bool(candidate.is_field == other.is_field or state.is_copy)


@step
def note_news(state: State) -> None:
    """Record whether the current ticket holds a term that was reported lately."""
    now, has_news = state.totals.tickets, False
    for i in range(state.candidate_count):
        term = state.terms[state.candidates[i].slot]
        is_recent = term.pace > 0 and age(now, term.run_start) < NEWS_LASTS
        has_news |= is_recent and not state.candidates[i].is_field
    state.tickets[now % RECENT_TICKETS].has_news = has_news


@step
def _follows_news(state: State, candidate: Row) -> bool:
    """Whether nearly all of a term's latest tickets were about something already reported."""
    position, gaps = state.totals.tickets, state.terms[candidate.slot].gaps
    found, count = 0, min(candidate.mentions, REMEMBERED)
    for i in range(count):
        position -= gaps[i - 1] if i else 0
        found += state.tickets[position % RECENT_TICKETS].has_news
    return found >= FOLLOWER_SHARE * count


@step
def _is_told(state: State, candidate: Row) -> bool:
    """Whether a term that has been reported stands in most of this one's tickets."""
    for i in range(state.candidate_count):
        other = state.candidates[i]
        is_reported = state.terms[other.slot].pace and _may_join(state, candidate, other)
        if is_reported and _shared(state, candidate, other) >= SAME_STORY:
            return True
    return not (candidate.is_name or candidate.is_field) and _follows_news(state, candidate)


@inlined
def _postpone(state: State, candidate: Row) -> None:
    term = state.terms[candidate.slot]
    term.due = min(term.run + term.run // 2, MAX_SHORT)
    candidate.is_due = False


@step
def _choose_lead(state: State) -> int:
    """The due candidate of highest merit, then evidence; a word rather than a pair."""
    best, best_rank = MISSING, (-1.0, 0.0, 0)
    for i in range(state.candidate_count):
        candidate = state.candidates[i]
        if not candidate.is_due:
            continue
        rank = (candidate.merit, candidate.evidence, candidate.first - candidate.last)
        if _is_told(state, candidate):
            _postpone(state, candidate)
        elif rank > best_rank:
            best, best_rank = i, rank
    return best


@step
def gather(state: State, tokens: TokenArray) -> bool:
    """Fill `state.story` with the best due candidate and its companions; False if there is none."""
    best = _choose_lead(state)
    if best == MISSING:
        return False
    lead = state.candidates[best]
    lead.shared = lead.covers = 1
    state.story[0], state.story_size = best, 1
    for i in range(state.candidate_count):
        other = state.candidates[i]
        if i == best or state.terms[other.slot].pace or not _may_join(state, lead, other):
            continue
        appraise(state, tokens, other)
        if other.evidence >= COMPANION_EVIDENCE:
            other.shared, other.covers = _shared(state, other, lead), _shared(state, lead, other)
            if max(other.shared, other.covers) >= SAME_STORY:
                state.story[state.story_size] = i
                state.story_size += 1
    return True


@kernel
def settle(states: NDArray[Any], tokens: TokenArray, is_named: NDArray[Any]) -> bool:
    """Record which of a story's terms an alert named, if any; then gather the next story."""
    state = states[0]
    for i in range(state.story_size if is_named[0] else 1):
        candidate = state.candidates[state.story[i]]
        term = state.terms[candidate.slot]
        if is_named[i]:
            term.pace = min(candidate.span // candidate.mentions + 1, MAX_SHORT)
            term.run_start = term.last - candidate.span
            candidate.is_due = False
        elif candidate.shared >= SAME_STORY:
            _postpone(state, candidate)
    if is_named[0]:
        lead = state.candidates[state.story[0]]
        state.totals.pressure[lead.is_field] = pressure(state, lead) + 1
        state.totals.pressed_at[lead.is_field] = state.totals.tickets
    return gather(state, tokens)
