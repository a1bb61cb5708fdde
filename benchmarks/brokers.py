"""The figures of `kafka_jobs`, as tables."""

from typing import Final

from benchmarks.bench import Bench, Ratio, Table, judged
from benchmarks.kafka_jobs import RATE, measure
from benchmarks.ticket_sets import LONG_FROM, write_lines
from tests.kafka.broker import NoBroker

_NAMES: Final = {
    "copy_loop": "Transactional copy loop on kafka-python",
    "router_kafka_python": "Router on kafka-python",
    "scikit_script": "confluent-kafka and scikit-learn script",
    "router_confluent": "Router on confluent-kafka",
    "learner_all_labelled": "Learner on kafka-python, with every ticket labelled",
    "learner_confluent": "Learner on confluent-kafka, the same",
    "one_worker": "One worker in both roles",
    "router_and_learner": "A router and a learner",
}
# ours: (the peer, the least ratio of throughputs)
_TARGETS: Final = {
    "router_kafka_python": ("copy_loop", 0.7),
    "router_confluent": ("scikit_script", 2),
}
_MAX_P99_RATIO: Final = 1.5

Figures = dict[str, dict[str, float]]


def _throughput(bench: Bench, name: str, figures: Figures) -> Table:
    rows = []
    for job, own in figures.items():
        compared = ["", ""]
        if job in _TARGETS:
            peer, target = _TARGETS[job]
            ratio = own["tickets_per_second"] / figures[peer]["tickets_per_second"]
            bench.ratios.append(Ratio(_NAMES[job], _NAMES[peer], name, ratio))
            compared = [f"{ratio:.2f}", judged(f"{target:g}", ratio >= target)]
        sizes = own["tickets_per_second"], own["cpu_us_per_ticket"], own["resident_mb"]
        rows.append([_NAMES.get(job, job), *(f"{size:,}" for size in sizes), *compared])
    note = f"A backlog of {name} on a local broker. A ratio is over the row above it."
    columns = ["Process", "Tickets a second", "CPU µs", "Resident MB", "Ratio", "Target"]
    return Table("Kafka throughput", note, columns, rows)


def _latency(figures: Figures) -> Table:
    keys = "p50_ms", "p99_ms", "label_to_effect_p50_ms", "label_to_effect_max_ms"
    ratio = figures["router_kafka_python"]["p99_ms"] / figures["copy_loop"]["p99_ms"]
    note = (
        f"Milliseconds from ticket to prediction at {RATE:,} tickets a second. The router's p99 is "
        f"{ratio:.2f} times the copy loop's; "
        f"target {judged(f'at most {_MAX_P99_RATIO}', ratio <= _MAX_P99_RATIO)}."
    )
    rows = [
        [_NAMES.get(job, job), *(str(own.get(key, "")) for key in keys)]
        for job, own in figures.items()
    ]
    columns = ["Process", "p50", "p99", "Label to effect, p50", "Label to effect, most"]
    return Table("Kafka latency", note, columns, rows)


def kafka(bench: Bench) -> list[Table]:
    """The targets are for short tickets, so only the first short set is run."""
    tickets = min(bench.sets, key=lambda candidate: candidate.characters >= LONG_FROM)
    try:
        figures = measure(write_lines(bench.new_folder() / "tickets.jsonl", tickets.tickets))
    except NoBroker as error:
        return [Table("Kafka", f"Not measured: {error.message}", [], [])]
    return [_throughput(bench, tickets.name, figures["throughput"]), _latency(figures["latency"])]
