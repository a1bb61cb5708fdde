"""The order in which tickets and labels reach the router in a replay.

A ticket always comes before its own label. Held-out tickets come after every label, and their own
labels never come.
"""

import heapq
import random
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from itertools import pairwise
from typing import Final, Literal

from stream_nb.errors import SettingsError
from stream_nb.evaluation.export import Case
from stream_nb.events import Event

Order = Literal["time", "file", "shuffled"]
LabelDelay = int | timedelta | None
"""A number of tickets, or a time. None takes each label's own time, where the export has one."""

# With fewer dated tickets than this, the order of the rows says more than the dates do.
MIN_DATED_SHARE: Final = 0.9
SHUFFLE_SEED: Final = 0


@dataclass(frozen=True)
class Schedule:
    cases: list[Case]
    """In the order of their predictions."""
    events: list[Event]
    order: Order
    label_timing: str


def is_grouped_by_queue(cases: Sequence[Case]) -> bool:
    """Whether the queue changes from row to row nearer to as seldom as it can than as by chance."""
    labels = [case.label for case in cases if case.label is not None]
    sizes = Counter(labels).values()
    if len(sizes) < 2:
        return False
    fewest = len(sizes) - 1
    by_chance = len(labels) - sum(size * size for size in sizes) / len(labels)
    changes = sum(a != b for a, b in pairwise(labels))
    return changes < (fewest + by_chance) / 2


def _shuffled(cases: Sequence[Case]) -> list[Case]:
    return random.Random(SHUFFLE_SEED).sample(cases, len(cases))


def _dated(cases: Sequence[Case]) -> list[Case] | None:
    """Give each undated case the time of the row before it; None if too many are undated."""
    times = [case.created_at for case in cases if case.created_at is not None]
    if not times or len(times) < MIN_DATED_SHARE * len(cases):
        return None
    dated, time = [], times[0]
    for case in cases:
        time = time if case.created_at is None else case.created_at
        dated.append(replace(case, created_at=time))
    return dated


def arrange(cases: Sequence[Case]) -> tuple[list[Case], Order]:
    """Put cases in an order that live traffic could have had. Only time order keeps their times."""
    grouped = is_grouped_by_queue(cases)
    if dated := _dated(cases):
        # Where times are only dates, the rows of one day would otherwise stay grouped.
        in_time = sorted(_shuffled(dated) if grouped else dated, key=lambda c: c.created_at or 0)
        if not is_grouped_by_queue(in_time):
            return in_time, "time"
        grouped = True
    undated = [replace(case, created_at=None, labeled_at=None) for case in cases]
    return (_shuffled(undated), "shuffled") if grouped else (undated, "file")


def _ticket(case: Case) -> Event:
    return Event(case.id, case.content, case.created_at)


def _with_labels(cases: Sequence[Case], delay: LabelDelay) -> Iterator[Event]:
    """Yield each ticket, and each label before the first ticket that is due no earlier than it."""
    pending: list[tuple[float, int, Event]] = []
    for position, case in enumerate(cases):
        now: float
        if isinstance(delay, int) or case.created_at is None:
            now, due = position, position + 1.0 + (delay if isinstance(delay, int) else 0)
        else:
            now = case.created_at
            due = (case.labeled_at or now) if delay is None else now + delay.total_seconds()
        while pending and pending[0][0] <= now:
            yield heapq.heappop(pending)[2]
        yield _ticket(case)
        if case.label is not None:
            heapq.heappush(pending, (due, position, Event(case.id, label=case.label)))
    yield from (label for _, _, label in sorted(pending))


def _describe(cases: Sequence[Case], delay: LabelDelay) -> str:
    if isinstance(delay, timedelta):
        return f"{str(delay).removesuffix(', 0:00:00')} after its ticket"
    if delay:
        return f"{delay:,} tickets after its own"
    if delay is None and any(case.labeled_at is not None for case in cases):
        return "at its time in the export"
    return "straight after its ticket"


def plan(cases: Sequence[Case], delay: LabelDelay = None) -> Schedule:
    learned, order = arrange([case for case in cases if not case.held_out])
    held_out, _ = arrange([case for case in cases if case.held_out])
    if isinstance(delay, timedelta) and order != "time":
        raise SettingsError(
            "--label-delay is a time, but the export has no usable creation times; "
            "give a number of tickets instead, such as --label-delay 200"
        )
    events = [*_with_labels(learned, delay), *map(_ticket, held_out)]
    return Schedule(learned + held_out, events, order, _describe(learned, delay))
