"""The compiled loop: logs each row, and stops at one that has something to be judged."""

import numpy as np
from numpy.typing import NDArray

from stream_nb.compiling import kernel
from stream_nb.drift import tables as t
from stream_nb.drift.bursts import Bar, has_burst
from stream_nb.drift.moves import has_moved
from stream_nb.drift.tables import NONE, Table, Tables
from stream_nb.drift.terms import Scratch, list_terms, short_key
from stream_nb.text.tokens import Bytes, combine


@kernel
def scan(
    tables: Tables,
    scratch: Scratch,
    observed: Table,
    batch: tuple[Bytes, NDArray[np.int64], Table],
    bar: Bar,
) -> tuple[int, bool]:
    """Log rows until one has a burst or the slots run short; return how many, and which it was."""
    data, first, tokens = batch
    totals, terms = tables.totals[0], scratch.terms
    for i in range(len(observed)):
        seen, row = observed[i], tables.rows[totals.rows]
        if not (seen.baseline or t.index(tables, terms)):
            return i, False
        row.time, row.confidence, row.familiarity = seen.time, seen.confidence, seen.familiarity
        row.queue, row.label = seen.queue, seen.actual
        row.flags = t.ROUTED * (not seen.baseline) | t.AUTO * seen.auto
        row.start, row.mentions = totals.mentions, 0
        is_label = seen.actual != NONE
        own = tokens[:0] if is_label else tokens[first[seen.ticket] : first[seen.ticket + 1]]
        if is_label:
            ticket = tables.rows[totals.rows - row.back]
            row.flags |= t.IS_LABEL | t.CORRECTION * (row.back > 0 and ticket.label != NONE)
            # A wrong prediction mentions its two queues.
            row.mentions = row.back > 0 and NONE != row.queue != row.label
            terms[0].key = short_key(combine(np.uint64(row.queue), np.uint64(row.label + 1)))
        elif not row.back:
            row.mentions = list_terms(data, own, seen.queue, scratch)
        for n in range(row.mentions):
            mention = tables.mentions[row.start + n]
            mention.key, mention.traits = terms[n].key, 0 if is_label else terms[n].traits
        totals.rows += 1
        totals.mentions += row.mentions
        if not seen.baseline:
            t.index(tables, terms)
            if has_moved(tables, terms, bar) if is_label else has_burst(tables, own, scratch, bar):
                return i + 1, True
    return len(observed), False
