"""Watches rates: of errors, of doubt about tickets, and each queue's share of the traffic.

Each is tested in one way: its latest 32, 64, 128 or more trials against those before them.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, Final, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_nb.compiling import inlined, kernel
from stream_nb.drift import tables as t
from stream_nb.drift.alerts import Finding, listed
from stream_nb.drift.bursts import MAX_BURST, WARM_UP, evidence_of
from stream_nb.drift.log import STRIDE, Log
from stream_nb.drift.tables import NONE, Record, Table


class Rate(NamedTuple):
    name: str
    odds: float
    """The least change that matters, as a factor on the odds."""
    evidence: float
    group: str
    """Rates that move together share a baseline, which starts anew after an alert on any."""


ERRORS, REVIEWS, DOUBT, UNFAMILIAR, MIX = range(5)
RATES: Final = (
    Rate("error_rate", 1.5, 11.0, "labels"),
    # The threshold for `auto` wanders, and the review share with it. So only a large rise counts.
    Rate("review_share", 4.0, 11.0, "tickets"),
    Rate("confidence", 1.2, 9.5, "tickets"),
    Rate("familiarity", 1.05, 9.5, "tickets"),
    Rate("share", 2.0, 14.0, "queues"),
)
SPANS: Final = tuple(32 << doubling for doubling in range(8))
MIN_BASELINE: Final = 256  # Trials.
LEAST_VARIANCE: Final = 0.005  # Or one odd ticket among equal ones would be a change.


@inlined
def _trial(row: Record, rate: int) -> float:
    """A row's result, from 0 to 1; negative if it is no trial of this rate."""
    kind = row.flags & (t.ROUTED | t.IS_LABEL | t.CORRECTION | t.COPY)
    if kind != t.ROUTED | t.IS_LABEL * (rate == ERRORS):
        return -1.0
    if rate == ERRORS:
        return 0.0 if row.queue == row.label else 1.0
    if rate == REVIEWS:
        return 1.0 * (not row.flags & t.AUTO)
    if rate == DOUBT:
        return float(1.0 - row.confidence)
    if rate == UNFAMILIAR:
        return float(1.0 - row.familiarity) if row.familiarity > 0 else -1.0
    return -1.0 if row.queue == NONE else 1.0


@kernel
def _strongest_shift(
    rows: Table, rate: int, odds: float, sums: NDArray[np.float64]
) -> tuple[float, int, int, int, float, float]:
    """Return its evidence, queue, trials and first row, and the rate before and now.

    `sums` is zeros: for each span, its trials, first row and squares, and the hits of each queue.
    """
    level, trials, squares = 0, 0, 0.0
    for at in range(len(rows) - 1, -1, -1):
        if rows[at].tickets <= WARM_UP * (1 + (rate == MIX)) or trials == SPANS[-1]:
            break
        if not trials and at < len(rows) - STRIDE:
            break  # Nothing has come since the last look.
        result = _trial(rows[at], rate)
        if result >= 0:
            level += trials == SPANS[level]
            trials, squares = trials + 1, squares + result * result
            sums[level, 0], sums[level, 1], sums[level, 2] = trials, at, squares
            sums[level, 3 + (rows[at].queue if rate == MIX else 0)] += result
    best = (0.0, 0, 0, 0, 0.0, 0.0)
    for column in range(3, sums.shape[1] if rate == MIX else 4):
        for span in range(level):
            sums[span + 1, column] += sums[span, column]
        for span in range(level):
            # A young model's errors must soon be forgotten, so the baseline is the nearer past.
            whole = sums[min(max(span + 2, len(SPANS) - 2), level)]
            hits, count, mean = sums[span, column], sums[span, 0], whole[column] / whole[0]
            old_hits, old_count = whole[column] - hits, whole[0] - count
            more, less = hits * (old_count - old_hits), old_hits * (count - hits)
            has_moved = more > odds * less or (rate == MIX and less > odds * more)
            if has_moved and old_count >= max(MIN_BASELINE, count / 2):
                evidence = evidence_of(hits, count, old_hits, old_count)
                if rate != MIX:  # Results between 0 and 1 vary less than hits and misses do.
                    variance = whole[2] / whole[0] - mean * mean
                    evidence *= mean * (1 - mean) / max(variance, LEAST_VARIANCE)
                if evidence > best[0]:
                    first = int(sums[span, 1])
                    best = (
                        evidence,
                        column - 3,
                        int(count),
                        first,
                        old_hits / old_count,
                        hits / count,
                    )
    return best


def shifted_rates(
    log: Log, since: dict[str, int], leniency: float, names: Sequence[str]
) -> Iterator[Finding]:
    """`since` has the row at which each group's baseline starts, and is moved on."""
    for number, rate in enumerate(RATES):
        start = max(since.get(rate.group, 0) - log.dropped, 0)
        sums = np.zeros((len(SPANS), 4 + len(names) * (number == MIX)))
        evidence, queue, trials, first, before, now = _strongest_shift(
            log.rows[start : len(log.ids)], number, rate.odds, sums
        )
        if evidence * leniency >= rate.evidence:
            since[rate.group] = log.end
            if number in (DOUBT, UNFAMILIAR):
                before, now = 1 - before, 1 - now
            figures = {"before": round(before, 4), "now": round(now, 4), "tickets": trials}
            yield _finding(log, number, start + first, queue, figures, names)


def _finding(
    log: Log, rate: int, first: int, queue: int, figures: dict[str, Any], names: Sequence[str]
) -> Finding:
    rows = log.rows[: len(log.ids)]
    kinds = rows["flags"] & (t.ROUTED | t.IS_LABEL | t.CORRECTION | t.COPY)
    is_trial = kinds == t.ROUTED | t.IS_LABEL * (rate == ERRORS)
    style = ".2f" if rate in (DOUBT, UNFAMILIAR) else ".1%"
    change = (
        f"{'rose' if figures['now'] > figures['before'] else 'fell'} "
        f"from {figures['before']:{style}} to {figures['now']:{style}} "
        f"in the last {figures['tickets']:,} {'labelled ' * (rate == ERRORS)}tickets."
    )
    details = {"measure": RATES[rate].name, **figures}

    def latest(is_example: NDArray[np.bool_], start: int = first) -> list[int]:
        found: list[int] = (start + np.flatnonzero((is_trial & is_example)[start:])).tolist()
        return found[::-1]

    if rate == MIX:
        is_ours = rows["queue"] == queue
        return Finding(
            "queue_mix",
            f"The share of tickets that go to {names[queue]} {change}",
            "Look for an outage, a campaign or a broken channel.",
            (latest(is_ours) or latest(is_ours, 0))[:MAX_BURST],
            {"shifts": [{"queue": names[queue], **figures}]},
        )
    if rate == ERRORS:
        wrong = latest(rows["queue"] != rows["label"])
        labels = Counter(names[label] for label in rows["label"][wrong].tolist()).most_common(3)
        return Finding(
            "quality",
            f"The error rate {change} The misrouted ones most often belonged in "
            f"{listed([f'{label} ({count})' for label, count in labels])}.",
            "Keep labelling if that is a new topic. If queues have changed, merge or rename them.",
            wrong[:MAX_BURST],
            details | {"queue": None, "labels": dict(labels)},
        )
    subject = {
        REVIEWS: "The share of tickets that need a person",
        DOUBT: "The router's mean confidence",
        UNFAMILIAR: "Tickets' likeness to the examples",
    }[rate]
    # The tickets that it knows least are the likeliest to be of a new kind.
    scores = rows["familiarity" if rate == UNFAMILIAR else "confidence"]
    least = np.sort(scores[latest(is_trial)])[min(figures["tickets"] // 8, MAX_BURST) - 1]
    advice = "That suggests a new topic: read the examples, and label them."
    return Finding(
        "quality", f"{subject} {change}", advice, latest(scores <= least)[:MAX_BURST], details
    )
