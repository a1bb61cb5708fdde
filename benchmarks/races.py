"""Time contenders side by side, and set the results out as rows."""

import gc
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from operator import eq
from statistics import median
from typing import Any, Final

from benchmarks.bench import Bench, Ratio, Table, judged, one_core
from benchmarks.jobs import Contender, Job, estimator_jobs, router_jobs
from benchmarks.ticket_sets import TicketSet, labels_of

ROUNDS: Final = 5
WARM_UP_TICKETS: Final = 20
COLUMNS: Final = [
    *("Job", "Tickets", "µs", "Accuracy"),
    *("Peer", "Its µs", "Its accuracy", "Ratio", "Target"),
]


@dataclass
class Laps:
    """One contender's seconds for each ticket in every round, and how often it was right."""

    name: str
    seconds: list[float] = field(default_factory=list)
    right: int = 0
    answered: int = 0

    def score(self, predicted: Iterable[Any], labels: Sequence[str]) -> None:
        self.right += sum(map(eq, predicted, labels))
        self.answered += len(labels)

    def cells(self) -> list[str]:
        microseconds, accuracy = 1e6 * median(self.seconds), self.right / self.answered
        return [
            f"{microseconds:,.{1 if microseconds < 100 else 0}f}",
            f"{accuracy:.3f}" if self.answered >= 500 else f"{accuracy:.2f} (of {self.answered})",
        ]


def rows_of(
    bench: Bench, job: str, tickets: TicketSet, target: float, ours: Laps, peers: list[Laps]
) -> list[list[str]]:
    """A row for each peer, the fastest first. Its ratio is also kept for the chart."""
    peers = sorted(peers, key=lambda laps: median(laps.seconds))
    ratios = [median(peer.seconds) / median(ours.seconds) for peer in peers]
    bench.ratios.append(Ratio(job, peers[0].name, tickets.name, ratios[0]))
    spelled = [f"{ratio:,.{2 if ratio < 10 else 0}f}" for ratio in ratios]
    rows = [
        ["", "", "", "", peer.name, *peer.cells(), ratio, ""]
        for peer, ratio in zip(peers, spelled, strict=True)
    ]
    rows[0][:4] = job, tickets.name, *ours.cells()
    rows[0][-1] = judged(f"{target:g}", ratios[0] >= target)
    return rows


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
    rows = []
    with one_core():
        for tickets in bench.sets:
            for job in jobs(tickets):
                # Otherwise whoever sets off a full collection pays for scanning everyone's data.
                gc.collect()
                gc.freeze()
                ours, *peers = race(job, tickets)
                gc.unfreeze()
                rows += rows_of(bench, job.name, tickets, tickets.target(job.targets), ours, peers)
    return Table(title, note, COLUMNS, rows)


def throughput(bench: Bench) -> list[Table]:
    note = (
        f"CPU microseconds for each ticket on one core: the median of {ROUNDS} rounds, each on "
        "other unseen tickets, after training on the set's first half. The ratio is our "
        "throughput over the peer's."
    )
    return [_table(bench, "Throughput in process", note, router_jobs)]


def estimators(bench: Bench) -> list[Table]:
    note = (
        "The same method, on features that were extracted beforehand. Both ComplementNB models "
        "are trained on 1,000 tickets, since river's slows down as its vocabulary grows."
    )
    return [_table(bench, "The river estimators", note, estimator_jobs)]
