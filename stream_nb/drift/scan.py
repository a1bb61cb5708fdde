"""The compiled loop over a batch. It stops at each row that sets something off."""

from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from stream_nb.compiling import kernel, step
from stream_nb.drift.counting import count_terms
from stream_nb.drift.mentions import BACKFILL, TokenArray
from stream_nb.drift.ranking import judge
from stream_nb.drift.rates import count_decision, count_outcome, count_queue
from stream_nb.drift.state import (
    AUTO,
    RECENT_TICKETS,
    REVIEW,
    TICKETS,
    UNCOUNTED,
    Row,
    State,
    touch,
)
from stream_nb.drift.stories import gather, note_news
from stream_nb.text.tokens import Bytes

TERMS_DUE, ERRORS_UP, QUEUE_ERRORS_UP, REVIEWS_UP, MIX_SHIFTED = (1 << bit for bit in range(5))
FINISHED: Final = -1
WARM_UP: Final = 500  # The first tickets show which terms are normal, as a backfill does.


@step
def _ticket(state: State, row: Row, data: Bytes, tokens: TokenArray) -> int:
    state.totals.tickets += 1
    place = state.totals.tickets % RECENT_TICKETS
    ticket = state.tickets[place]
    ticket.time, ticket.row, ticket.queue = row.time, state.totals.rows, row.queue
    ticket.confidence, ticket.decision = row.confidence * 100 + 0.5, UNCOUNTED
    touch(state, TICKETS, place)
    is_baseline = row.baseline or state.totals.tickets <= WARM_UP
    count_terms(state, data, tokens, BACKFILL if is_baseline else 0)
    note_news(state)
    if row.baseline:
        return 0
    found = TERMS_DUE * (judge(state, tokens) and gather(state, tokens))
    if not state.is_copy:
        ticket.decision = AUTO if row.auto else REVIEW
        found |= REVIEWS_UP * count_decision(state, row) | MIX_SHIFTED * count_queue(state, row)
    return found


@kernel
def scan(
    states: NDArray[Any],
    rows: NDArray[Any],
    start: int,
    data: Bytes,
    first: NDArray[np.int64],
    tokens: TokenArray,
) -> int:
    """Count rows from `start` on. Return the first that sets off `state.found`, or FINISHED."""
    state = states[0]
    for i in range(start, len(rows)):
        row = rows[i]
        state.totals.rows += 1
        state.found = 0
        if row.ticket >= 0:
            own = tokens[first[row.ticket] : first[row.ticket + 1]]
            state.found = _ticket(state, row, data, own)
        elif not row.baseline:
            overall, in_queue = count_outcome(state, row)
            state.found = ERRORS_UP * overall | QUEUE_ERRORS_UP * in_queue
        if state.found:
            return i
    return FINISHED
