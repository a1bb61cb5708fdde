"""How the time for each ticket grows with the vocabulary, the stored tickets and the queues."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from statistics import median
from typing import Final

from benchmarks import synthetic
from benchmarks.bench import Bench, Table, one_core
from benchmarks.jobs import trained_router
from benchmarks.synthetic import Ticket
from benchmarks.ticket_sets import labels_of, unlabelled
from stream_nb import Router, Settings
from stream_nb.events import Event
from stream_nb.inputs.records import to_event, to_record
from stream_nb.ports import Batch
from stream_nb.runner import Runner

ROUNDS: Final = 7
BATCH: Final = 2000
SMALL_MODEL: Final = 10_000
STORED: Final = 1_000_000
QUEUES: Final = (100, 1000)
EXAMPLES_OF_QUEUES: Final = 30_000


def _batches(tickets: Iterator[Ticket], size: int) -> Iterator[list[Ticket]]:
    while batch := list(islice(tickets, size)):
        yield batch


def _microseconds[T](
    work: Callable[[Sequence[T]], object], batches: Iterable[Sequence[T]]
) -> float:
    laps = []
    for batch in batches:
        start = time.process_time()
        work(batch)
        laps.append((time.process_time() - start) / len(batch))
    return 1e6 * median(laps)


def _row(change: str, job: str, before: float, after: float) -> list[str]:
    return [change, job, f"{before:.1f}", f"{after:.1f}", f"{after / before:.2f}"]


def _in_memory(router: Router, stream: Iterator[Ticket], size: int) -> dict[str, float]:
    batches = list(islice(_batches(stream, size), 2 * ROUNDS))
    return {
        "Predict": _microseconds(lambda b: router.predict_many(b).labels, batches[:ROUNDS]),
        "Predict, then learn": _microseconds(router.learn_many, batches[ROUNDS:]),
    }


def _vocabulary(bench: Bench) -> Iterator[list[str]]:
    stream, size = synthetic.tickets(2**62), bench.scaled(SMALL_MODEL)
    router = trained_router(list(islice(stream, size)))
    few = router.status()["features"]
    before = _in_memory(router, stream, size // 20)
    for batch in islice(_batches(stream, size), router.settings.max_examples // size):
        router.learn_many(unlabelled(batch), labels_of(batch))
        if (many := router.status()["features"]) >= 10 * few:
            break
    for job, after in _in_memory(router, stream, size // 20).items():
        yield _row(f"{few:,} to {many:,} features", job, before[job], after)


def _queues(bench: Bench) -> Iterator[list[str]]:
    times = []
    for queues in QUEUES:
        stream = synthetic.tickets(2**62, queues=queues)
        router = trained_router(list(islice(stream, bench.scaled(EXAMPLES_OF_QUEUES))))
        times.append(_in_memory(router, stream, bench.scaled(BATCH / 4)))
    change = f"{QUEUES[0]:,} to {QUEUES[1]:,} queues"
    for job in times[0]:
        yield _row(change, job, times[0][job], times[1][job])


def _stored(bench: Bench) -> Iterator[list[str]]:
    size, stored = bench.scaled(BATCH), bench.scaled(STORED)
    batches = _batches(synthetic.tickets(2**62), size)

    def events(records: Iterable[Ticket]) -> list[Event]:
        return [to_event(to_record(record)) for record in records]

    def labels(tickets: list[Ticket]) -> list[Event]:
        return events({"id": ticket["id"], "label": ticket["label"]} for ticket in tickets)

    with Runner(Settings(state=bench.new_folder())) as runner:

        def apply(records: Sequence[Event]) -> None:
            runner.apply(Batch(records))

        for batch in islice(batches, ROUNDS):
            apply(events(batch))
        early = list(islice(batches, 2 * ROUNDS))
        routing = [_microseconds(apply, (events(unlabelled(batch)) for batch in early))]
        labelling = [_microseconds(apply, map(labels, early[:ROUNDS]))]
        # Room is left below the bound, or the early tickets would be gone when their labels come.
        for batch in islice(batches, max(stored // size - 2 * ROUNDS, 0)):
            apply(events(unlabelled(batch)))
        late = (events(unlabelled(batch)) for batch in islice(batches, ROUNDS))
        routing.append(_microseconds(apply, late))
        waiting = runner.router.status()["waiting_tickets"]
        labelling.append(_microseconds(apply, map(labels, early[ROUNDS:])))
    change = f"Few to {waiting:,} stored tickets"
    yield _row(change, "Route and store", *routing)
    yield _row(change, "Learn a late label and store", *labelling)


def growth(bench: Bench) -> list[Table]:
    with one_core():
        rows = [*_vocabulary(bench), *_stored(bench), *_queues(bench)]
    note = f"CPU microseconds for each short synthetic ticket: the median of {ROUNDS} batches."
    return [Table("Growth", note, ["From, to", "Job", "Before", "After", "Times"], rows)]
