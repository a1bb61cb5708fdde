"""The figures of `kafka_jobs`, as tables."""

from functools import partial
from typing import Final

from benchmarks.bench import Bench, Ratio, Table
from benchmarks.kafka_jobs import RATE, latencies, learner, measure, routers
from tests.kafka.broker import NoBroker
from tests.kafka.deployment import CLIENTS

_NAMES: Final = {
    "copy_loop": "Copy loop on kafka-python, with no model",
    "router_kafka_python": "Router on kafka-python",
    "scikit_script": "confluent-kafka and scikit-learn script",
    "router_confluent": "Router on confluent-kafka",
    "learner_kafka_python": "Learner on kafka-python",
    "learner_confluent": "Learner on confluent-kafka",
    "other_kafka_python": "The other installation's learner on kafka-python",
    "other_confluent": "The other installation's learner on confluent-kafka",
    "one_worker": "One worker in both roles",
    "router_and_learner": "A router and a learner",
}
_PEERS: Final = {
    "router_kafka_python": "copy_loop",
    "router_confluent": "scikit_script",
    "learner_kafka_python": "other_kafka_python",
    "learner_confluent": "other_confluent",
}


def throughput(bench: Bench) -> list[Table]:
    tickets = bench.sets[0]
    installations = {"learner": None} | ({"other": bench.beside} if bench.beside else {})
    learners = {
        f"{name}_{client.replace('-', '_')}": (partial(learner, client), installed)
        for client in CLIENTS
        for name, installed in installations.items()
    }
    try:
        parts = [(routers, None), *learners.values()]
        figures, *learned = measure(parts, tickets.tickets, bench.scale)
    except NoBroker as error:
        return [Table("Kafka", f"Not measured: {error.message}", [], [])]
    figures |= zip(learners, learned, strict=True)
    for job, peer in _PEERS.items():
        if peer not in figures:
            continue
        ratio = figures[job]["tickets_per_second"] / figures[peer]["tickets_per_second"]
        bench.ratios.append(Ratio(_NAMES[job], _NAMES[peer], tickets.name, ratio))
    keys = "tickets_per_second", "cpu_us_per_ticket", "resident_mb"
    rows = [[_NAMES[job], *(f"{own[key]:,}" for key in keys)] for job, own in figures.items()]
    note = (
        f"One process on one core reads a backlog of {tickets.name} from a local broker. For the "
        "learner, every ticket also has a prediction and a label."
    )
    return [Table("Kafka", note, ["Process", "Tickets a second", "CPU µs", "Resident MB"], rows)]


def latency(bench: Bench) -> list[Table]:
    try:
        (figures,) = measure([(latencies, None)], bench.sets[0].tickets, bench.scale)
    except NoBroker as error:
        return [Table("Kafka latency", f"Not measured: {error.message}", [], [])]
    keys = "p50_ms", "p99_ms", "label_to_effect_p50_ms", "label_to_effect_max_ms"
    rows = [[_NAMES[job], *(str(own.get(key, "")) for key in keys)] for job, own in figures.items()]
    note = f"Milliseconds from ticket to prediction at {RATE:,} tickets a second."
    columns = ["Process", "p50", "p99", "Label to effect, p50", "Label to effect, most"]
    return [Table("Kafka latency", note, columns, rows)]
