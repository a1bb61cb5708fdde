"""Tells copies of a ticket, such as a mail loop's, from tickets that people wrote separately."""

from typing import Final

import numpy as np

from stream_nb.compiling import inlined, step
from stream_nb.drift.mentions import ALONE, TokenArray
from stream_nb.drift.state import RECENT_TICKETS, REMEMBERED, SKETCH_WORDS, WORD, Row, State, age
from stream_nb.text.flags import DIGIT, LETTER
from stream_nb.text.tokens import combine

COPY_SIMILARITY: Final = 0.7
_ONES: Final = np.uint64(0x0101010101010101)
_LOW_BITS: Final = np.uint64(0x7F7F7F7F7F7F7F7F)


@step
def sketch(state: State, tokens: TokenArray) -> None:
    """Give the current ticket a MinHash of its words, a byte to a bin. Numbers are left out."""
    bins = state.bins
    for i in range(len(bins)):
        bins[i] = 0
    for i in range(len(tokens)):
        key = np.int64(combine(tokens[i].key, ALONE)).item()
        value = key & 0xFF if tokens[i].flags & (LETTER | DIGIT) == LETTER else 0
        place = key >> 8 & SKETCH_WORDS * WORD - 1
        bins[place] = max(bins[place], value)
    words = state.tickets[state.totals.tickets % RECENT_TICKETS].sketch
    for i in range(len(bins)):
        words[i // WORD] = words[i // WORD] << np.uint64(8) | bins[i]


@inlined
def _nonzero_bytes(word: np.uint64) -> int:
    marks = ((word & _LOW_BITS) + _LOW_BITS | word) >> np.uint64(7) & _ONES
    return np.int64(marks * _ONES >> np.uint64(56)).item()


@inlined
def _alike(ticket: Row, other: Row) -> bool:
    """Whether two sketches agree in most of the bins that either fills."""
    filled = differing = 0
    for i in range(SKETCH_WORDS):
        filled += _nonzero_bytes(ticket.sketch[i] | other.sketch[i])
        differing += _nonzero_bytes(ticket.sketch[i] ^ other.sketch[i])
    return differing < (1 - COPY_SIMILARITY) * filled


@inlined
def is_copy(state: State, term: Row) -> bool:
    """Whether the current ticket nearly repeats one that is already in the term's run."""
    now = state.totals.tickets
    ticket, back = state.tickets[now % RECENT_TICKETS], age(now, term.last)
    for i in range(min(max(term.run, 1), REMEMBERED)):
        back += term.gaps[i - 1] if i else 0
        if back >= RECENT_TICKETS:
            break
        if _alike(ticket, state.tickets[(now - back) % RECENT_TICKETS]):
            return True
    return False


@step
def is_echo(state: State) -> bool:
    """Whether the current ticket nearly repeats one of the two before it, as in a flood."""
    now, tickets = state.totals.tickets, state.tickets
    ticket = tickets[now % RECENT_TICKETS]
    last, second_last = tickets[(now - 1) % RECENT_TICKETS], tickets[(now - 2) % RECENT_TICKETS]
    return _alike(ticket, last) or _alike(ticket, second_last)
