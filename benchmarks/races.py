"""Time contenders side by side, and set the results out as rows."""

import gc
import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from operator import eq
from statistics import median
from typing import Any, Final

from benchmarks.bench import Bench, Ratio, Table, one_core
from benchmarks.jobs import OURS, Contender, Job, estimator_jobs, router_jobs, trained_router
from benchmarks.ticket_sets import TicketSet, labels_of, unlabelled

ROUNDS: Final = 5
WARM_UP_TICKETS: Final = 20


@dataclass
class Laps:
    """One contender's seconds for each ticket in every round, and how often it was right."""

    name: str
    seconds: list[float] = field(default_factory=list)
    right: int = 0
    answered: int = 0

    def score(self, predicted: Iterable[Any], labels: Sequence[str]) -> None:
        self.right += sum(map(eq, predicted, labels, strict=True))
        self.answered += len(labels)

    def cell(self) -> str:
        """Microseconds for each ticket, and accuracy."""
        microseconds, accuracy = 1e6 * median(self.seconds), self.right / self.answered
        right = f"{accuracy:.1%}" if self.answered >= 500 else f"{accuracy:.0%} of {self.answered}"
        return f"{microseconds:,.{1 if microseconds < 100 else 0}f} ({right})"


def ratio_of(job: str, tickets: TicketSet, ours: Laps, *peers: Laps) -> Ratio:
    fastest = min(peers, key=lambda laps: median(laps.seconds))
    return Ratio(job, fastest.name, tickets.name, median(fastest.seconds) / median(ours.seconds))


def _lap(contender: Contender, inputs: list[Any], labels: list[str], laps: Laps) -> None:
    inputs, labels = inputs[: contender.limit], labels[: contender.limit]
    start = time.process_time()
    predicted = contender.work(inputs, labels)
    laps.seconds.append((time.process_time() - start) / len(labels))
    if not contender.check:
        laps.score(predicted, labels)


def race(job: Job, tickets: TicketSet) -> list[Laps]:
    """Every round has tickets of its own, so no contender meets one twice."""
    contenders = [job.ours, *job.peers]
    results = [Laps(contender.name) for contender in contenders]
    warm_up, unseen = tickets.unseen[:WARM_UP_TICKETS], tickets.unseen[WARM_UP_TICKETS:]
    for contender in contenders:
        _lap(contender, job.prepare(warm_up), labels_of(warm_up), Laps(contender.name))
    size = len(unseen) // (ROUNDS + bool(job.ours.check))
    for start in range(0, ROUNDS * size, size):
        batch = unseen[start : start + size]
        for contender, laps in zip(contenders, results, strict=True):
            _lap(contender, job.prepare(batch), labels_of(batch), laps)
    rest = unseen[ROUNDS * size :]
    for contender, laps in zip(contenders, results, strict=True):
        if contender.check:
            laps.score(contender.check(job.prepare(rest), []), labels_of(rest))
    return results


def _table(
    bench: Bench, title: str, note: str, jobs: Callable[[TicketSet], Iterable[Job]]
) -> Table:
    cells = defaultdict[tuple[str, str], list[str]](list)
    with one_core():
        for tickets in bench.sets:
            for job in jobs(tickets):
                # Otherwise whoever sets off a full collection pays for scanning everyone's data.
                gc.collect()
                gc.freeze()
                results = race(job, tickets)
                gc.unfreeze()
                bench.ratios.append(ratio_of(job.name, tickets, *results))
                for laps in results:
                    cells[job.name, laps.name].append(laps.cell())
    rows = [[job if tool == OURS else "", tool, *own] for (job, tool), own in cells.items()]
    return Table(title, note, ["Job", "Tool", *(tickets.name for tickets in bench.sets)], rows)


def throughput(bench: Bench) -> list[Table]:
    note = (
        "Microseconds of CPU time for each ticket on one core, and accuracy in brackets. Each tool "
        f"is trained on the first half of a set. The time is the median of {ROUNDS} rounds, each "
        "on tickets that no tool has seen."
    )
    return [_table(bench, "In Python", note, router_jobs)]


def _seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def cores(bench: Bench) -> list[Table]:
    rows = [["One core"], [f"{len(os.sched_getaffinity(0))} cores"], ["Speed-up"]]
    for tickets in bench.sets:
        router, batch = trained_router(tickets.train), unlabelled(tickets.unseen)
        predict, laps = partial(router.predict_many, batch), []
        for _ in range(3 * ROUNDS):
            with one_core():
                alone = _seconds(predict)
            laps.append((alone, _seconds(predict)))
        one, many = (1e6 * median(column) / len(batch) for column in zip(*laps, strict=True))
        for row, cell in zip(rows, (f"{one:.1f}", f"{many:.1f}", f"{one / many:.2f}"), strict=True):
            row.append(cell)
    note = (
        "Wall-clock microseconds for each ticket, when `predict_many` is given the whole second "
        f"half of a set: the median of {3 * ROUNDS} turns."
    )
    return [Table("On several cores", note, ["", *(one.name for one in bench.sets)], rows)]


def estimators(bench: Bench) -> list[Table]:
    note = (
        "CPU microseconds for each ticket, and accuracy, on features that were extracted before. "
        "Both ComplementNB models learn 1,000 tickets, since river's slows down as it grows."
    )
    return [_table(bench, "The river estimators", note, estimator_jobs)]
