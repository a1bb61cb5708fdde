"""Finds the bursts of a ticket's terms that are worth judging.

A burst is a term's latest mentions, if they come much faster than those before. Evidence is in
nats: minus the log of the chance that a steady stream would give the same.
"""

import math
from typing import Final, NamedTuple

from stream_nb.compiling import inlined, step
from stream_nb.drift import tables as t
from stream_nb.drift import terms as m
from stream_nb.drift.tables import NONE, Record, Table, Tables
from stream_nb.drift.terms import short_key
from stream_nb.tables.arithmetic import prefetch

WARM_UP: Final = 500  # The first tickets show what is normal, as a backfill does.
LATELY: Final = 5000  # Tickets for which an alert is still news.
MIN_BURST: Final = 4
MAX_BURST: Final = 64
MIN_LIFT: Final = 3.0  # Of a burst over the term's average rate.
# Tickets this close are often one person's batch, so each counts as a part of one.
BATCH_GAP: Final = 3
BATCH_WEIGHT: Final = 0.25
FLOOD: Final = 25  # Tickets from which even a batch, a mail loop or an order number is news.
NEARLY_ALL: Final = 0.9
ECHO: Final = 100  # Rows. A ticket is a copy if these have nearly all of its terms.
FILLER: Final = 0.03  # The share of tickets from which a word says nothing.


class Bar(NamedTuple):
    """The evidence that an alert needs."""

    name: float
    flaw: float
    """More for each way in which a term is unlike a new name, in a lively stream."""
    quiet_flaw: float
    lively_since: int
    """While this row is a late one the stream is lively,"""
    full_since: int
    """and while this one is, it has had too many alerts on terms for another."""


@inlined
def _is_late(rows: Table, row: int, now: Record) -> bool:
    return bool(row >= 0 and now.tickets - rows[row].tickets < LATELY)


@inlined
def _log_likelihood(hits: float, trials: float) -> float:
    misses = trials - hits
    if hits <= 0 or misses <= 0:
        return 0.0
    return hits * math.log(hits / trials) + misses * math.log(misses / trials)


@step
def evidence_of(hits: float, trials: float, old_hits: float, old_trials: float) -> float:
    """How much better two rates explain the trials than one does."""
    apart = _log_likelihood(hits, trials) + _log_likelihood(old_hits, old_trials)
    return apart - _log_likelihood(hits + old_hits, trials + old_trials)


@inlined
def is_new(burst: int, earlier: int) -> bool:
    return earlier <= max(2, burst // 4)


@step
def _has_filler(slots: Table, tokens: Table, term: Record, tickets: int) -> bool:
    """Whether it is a pair with a word that says nothing."""
    for at in range(term.token - 1, term.token + 1 if term.traits & m.PAIR else NONE):
        if slots[t.find(slots, short_key(tokens[at].key))].count > FILLER * tickets:
            return True
    return False


@step
def _weigh_burst(tables: Tables, tokens: Table, at: int, term: Record, bar: Bar) -> None:
    """Note the term's most telling burst, if one has the evidence that it needs."""
    rows, mentions = tables.rows, tables.mentions
    now = rows[mentions[at].row]
    is_lively = _is_late(rows, bar.lively_since, now)
    weight, newer, headlines, shaped, lower, least = 0.0, 0, 0, 0, 0, 0.0
    for burst in range(1, min(term.count, MAX_BURST) + 1):
        at = t.earlier(mentions, at) if burst > 1 else at
        row, traits = rows[mentions[at].row], mentions[at].traits
        span, old = now.tickets - row.tickets + 1, term.count - burst
        # Floods do not count as time in which a term went unmentioned. If they did, every ordinary
        # word would seem to surge when they end.
        share = span / now.ordinary
        if traits & m.JUDGED and 3 * (burst - 1) <= term.count:
            term.burst = 0  # It is judged again once it has grown by half.
            return
        if not row.flags & t.ROUTED or row.ordinary <= WARM_UP:
            return
        if burst > 1:  # The current mention is the reason for looking, so it is no evidence.
            if burst - 1 < MIN_LIFT * share * (term.count - 1):
                return
            is_batch = newer - row.tickets <= BATCH_GAP and burst <= FLOOD
            weight += BATCH_WEIGHT ** (is_batch + (row.flags & t.COPY != 0))
        headlines += traits & m.HEADLINE != 0
        shaped += traits & m.SHAPED != 0
        lower += traits & (m.SHAPED | m.LOWER) == m.LOWER
        newer = row.tickets
        if weight < max(MIN_BURST - 1, share * (weight + old)):
            continue
        evidence = _log_likelihood(weight, weight + old)
        evidence -= weight * math.log(share) + old * math.log1p(-share)
        if evidence < bar.name:
            continue
        if term.traits & m.VALUE:
            flaws = 0.0 if is_new(burst, old) else math.inf
        elif shaped * (1 if old else 2) > lower:  # A new name is often typed in small letters.
            flaws = min(2 * old / term.count, 1.5) ** 2
            flaws += is_lively and term.traits & m.PAIR != 0  # Versions come and go.
        else:  # A plain word that has been seen before is an ordinary word, unless it floods in.
            is_common = _has_filler(tables.slots, tokens, term, now.tickets)
            is_sparse = is_lively and span > 10 * burst
            flaws = 1.0 + (3 if is_common else min(old, 3)) * (3 if is_sparse else 1)
        flaws += 6 * headlines < burst and not term.traits & m.VALUE
        margin = evidence - bar.name - flaws * (bar.flaw if is_lively else bar.quiet_flaw)
        if margin > least:
            least, term.burst, term.evidence = margin, burst, evidence


@step
def has_burst(tables: Tables, tokens: Table, scratch: m.Scratch, bar: Bar) -> bool:
    """Of the newest row, a ticket."""
    number, mentions, terms = tables.totals[0].rows - 1, tables.mentions, scratch.terms
    row, words, unseen, echoed = tables.rows[number], 0, 0, 0
    for i in range(row.mentions):
        is_word = terms[i].traits & (m.GROUP | m.VALUE) == 0
        words += is_word
        unseen += is_word & (terms[i].count == 1)
        echoed += is_word & (terms[i].count > 1) & (terms[i].gap <= ECHO)
    row.flags |= t.COPY * (echoed > NEARLY_ALL * words) | t.JUNK * (unseen > NEARLY_ALL * words)
    t.count_row(tables.rows, number)
    is_found, has_room, due = False, not _is_late(tables.rows, bar.full_since, row), 0
    for i in range(row.mentions):
        term = terms[i]
        # Few terms were mentioned lately enough, and a common one need not be weighed every time.
        is_due = (term.count >= MIN_BURST) & ((term.count < FLOOD) | (term.count % MIN_BURST == 0))
        is_due &= MIN_LIFT * term.gap * term.count < number
        is_due &= (term.traits & m.GROUP == 0) & (has_room | (term.traits & m.VALUE != 0))
        term.burst, scratch.due[due] = 0, i
        due += is_due
    for i in scratch.due[:due]:
        prefetch(mentions, mentions[row.start + i].previous)
        prefetch(tables.rows, number - terms[i].gap)
    for i in scratch.due[:due]:
        prefetch(mentions, mentions[mentions[row.start + i].previous].previous)
    for i in scratch.due[:due]:
        _weigh_burst(tables, tokens, row.start + i, terms[i], bar)
        is_found |= terms[i].burst > 0
    return is_found
