"""Throughput and latency on a real broker.

The first half of the tickets is learned. The second half is routed, again and again under new ids,
since no set is long enough to time. Each contender is a process on one core; the broker and the
load use the others. Peers are in kafka_peers.py.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager
from itertools import count, cycle, islice

import psutil
from confluent_kafka import Consumer, ConsumerGroupTopicPartitions, Producer, TopicPartition

from tests.kafka.broker import Brokers
from tests.kafka.deployment import ROOT, Deployment, eventually

BACKLOG_BYTES = 200_000_000
BYTES_OF_A_TICKET = 400  # A ticket takes about as long as this much more text.
LEARNERS_SHARE = 0.35
RATE = 1000
LATENCY_SECONDS, WARM_UP_SECONDS = 8, 2
LABEL_EVERY = 0.7
CONTENDERS = {
    "copy_loop": "copy",
    "router_kafka_python": "router kafka-python",
    "scikit_script": "scikit",
    "router_confluent": "router confluent",
}


class Bench:
    def __init__(self, deployment, tickets, scale):
        self.scale = scale
        self.deployment, self.topics = deployment, deployment.topics
        half = len(tickets) // 2
        self.taught, self.unseen = tickets[:half], tickets[half:]
        self.taught_file = deployment.folder / "taught.jsonl"
        self.taught_file.write_text("".join(json.dumps(ticket) + "\n" for ticket in self.taught))
        self.serial, self.group = count(), None

    def tickets(self):
        """An id, a record and its label, without end."""
        for ticket in cycle(self.unseen):
            content = {key: ticket[key] for key in ("subject", "text", "fields") if key in ticket}
            ticket_id = f"B{next(self.serial)}"
            yield ticket_id, json.dumps({"id": ticket_id, **content}), ticket["label"]

    @contextmanager
    def running(self, contender, *, core=-1):
        """A peer's name, or a worker's role and client."""
        if contender in ("copy", "scikit"):
            self.group, topics = f"peer-{next(self.serial)}", self.topics
            places = self.deployment.values["kafka"], topics.tickets, topics.predictions, self.group
            command = [sys.executable, "-m", "benchmarks.kafka_peers", contender, *places]
            env = os.environ | {"TAUGHT": str(self.taught_file), "OMP_NUM_THREADS": "1"}
            process = subprocess.Popen(command, cwd=ROOT, env=env)
        else:
            role, client = contender.split()
            process = self.deployment.process(role, role=role, kafka_client=client)
        try:
            watched = psutil.Process(process.pid)
            if hasattr(watched, "cpu_affinity"):
                watched.cpu_affinity([watched.cpu_affinity()[core]])
            yield watched
        finally:
            process.terminate()
            process.wait()
            self.group = None

    def rate(self, process, progress, total):
        """Tickets a second and CPU microseconds a ticket, after the first tenth has warmed it."""

        def sample(at_least):
            while (done := progress()) < at_least:
                assert process.status() != psutil.STATUS_ZOMBIE, "a contender ended"
                time.sleep(0.02)
            return done, time.perf_counter(), sum(process.cpu_times()[:2])

        (n0, t0, cpu0), (n1, t1, cpu1) = sample(total / 10), sample(total)
        assert n1 > n0, "the backlog was read in one go: use a larger --scale"
        return {
            "tickets_per_second": round((n1 - n0) / (t1 - t0)),
            "cpu_us_per_ticket": round((cpu1 - cpu0) / (n1 - n0) * 1e6, 1),
            "resident_mb": process.memory_info().rss // 10**6,
        }

    def latency(self, *, labels=False):
        """Send at a steady rate, and time each ticket until its committed result is read."""
        deployment, topics = self.deployment, self.topics
        self.settle()
        producer = Producer(deployment.config | {"linger.ms": 0, "socket.nagle.disable": True})
        options = {"group.id": "timing", "fetch.wait.max.ms": 100, "enable.auto.commit": False}
        tickets, sent, delays, effects = self.tickets(), {}, [], []
        version, labelled_at, next_label = 0, None, WARM_UP_SECONDS
        with closing(Consumer(deployment.config | options)) as consumer:
            ends = deployment.ends(topics.predictions)
            consumer.assign([TopicPartition(topics.predictions, *end) for end in ends.items()])
            start, number = time.perf_counter(), 0
            while (now := time.perf_counter() - start) < LATENCY_SECONDS or sent:
                assert now < 60, "a contender fell behind"
                while number < min(now, LATENCY_SECONDS) * RATE:
                    ticket_id, record, _ = next(tickets)
                    producer.produce(topics.tickets, record, ticket_id)
                    sent[ticket_id], number = number / RATE, number + 1
                if labels and labelled_at is None and now > next_label:
                    label = self.taught[len(effects)] | {"id": f"L{next(self.serial)}"}
                    producer.produce(topics.labels, json.dumps(label))
                    labelled_at, next_label = now, now + LABEL_EVERY
                for message in consumer.consume(1000, 0.001):
                    now = time.perf_counter() - start
                    if (sent_at := sent.pop(message.key().decode(), 0)) > WARM_UP_SECONDS:
                        delays.append(now - sent_at)
                    if labels and (seen := json.loads(message.value())["model_version"]) > version:
                        effects += [] if labelled_at is None else [now - labelled_at]
                        version, labelled_at = seen, None
        result = {"p50_ms": statistics.median(delays)}
        result["p99_ms"] = statistics.quantiles(delays, n=100)[-1]
        if labels:
            result["label_to_effect_p50_ms"] = statistics.median(effects)
            result["label_to_effect_max_ms"] = max(effects)
        return {name: round(seconds * 1000, 1) for name, seconds in result.items()}

    def settle(self):
        """Wait until a contender has joined its group and has nothing left to route."""
        self.deployment.send(self.topics.tickets, [next(self.tickets())[1] for _ in range(100)])
        ends = self.deployment.ends(self.topics.tickets)
        eventually(lambda: self.deployment.routed(self.group) == ends)


def latencies(bench):
    result = {}
    with bench.running("all kafka-python"):
        bench.settle()
        eventually(bench.deployment.is_drained, "the learner", 300)
        result["one_worker"] = bench.latency(labels=True)
    with bench.running("router kafka-python"):
        result["router_kafka_python"] = bench.latency()
        with bench.running("learner kafka-python", core=0):
            eventually(bench.deployment.is_drained, "the learner", 300)
            result["router_and_learner"] = bench.latency(labels=True)
    bench.deployment.expire(bench.topics.tickets)
    with bench.running("copy"):
        result["copy_loop"] = bench.latency()
    return result


def _fill(bench, least_bytes):
    """Write a backlog of tickets, and return their labels."""
    producer = Producer(bench.deployment.config | {"compression.type": "lz4"})
    tickets, labels, size = bench.tickets(), [], 0
    while size < least_bytes:
        for ticket_id, record, label in islice(tickets, 5000):
            producer.produce(bench.topics.tickets, record, ticket_id)
            labels.append({"id": ticket_id, "label": label})
            size += len(record) + BYTES_OF_A_TICKET
        producer.flush()
    return labels


def _teach(bench):
    with bench.running("all confluent"):
        bench.settle()
        eventually(bench.deployment.is_drained, "the learner", 300)


def routers(bench):
    deployment, topics, result = bench.deployment, bench.topics, {}
    _teach(bench)
    deployment.expire(topics.tickets)
    starts = deployment.ends(topics.tickets)
    labels = _fill(bench, bench.scale * BACKLOG_BYTES)
    rewound = [TopicPartition(topics.tickets, *start) for start in starts.items()]

    def routed():
        return sum(offset - starts[p] for p, offset in deployment.routed(bench.group).items())

    for name, contender in CONTENDERS.items():
        deployment.expire(topics.predictions)
        offsets = [ConsumerGroupTopicPartitions(topics.router_group, rewound)]
        deployment.admin.alter_consumer_group_offsets(offsets)[topics.router_group].result()
        with bench.running(contender) as process:
            result[name] = bench.rate(process, routed, len(labels))
    return result


def learner(client, bench):
    """The learner starts behind every ticket, its prediction and its label."""
    deployment, topics = bench.deployment, bench.topics
    _teach(bench)
    inputs = topics.tickets, topics.predictions, topics.labels
    before = sum(sum(deployment.ends(topic).values()) for topic in inputs)
    labels = _fill(bench, bench.scale * BACKLOG_BYTES * LEARNERS_SHARE)
    with bench.running("router confluent"):
        bench.settle()
    deployment.send(topics.labels, labels)

    def learned():
        offsets = deployment.learned()
        return (sum(sum(offsets.get(topic, {}).values()) for topic in inputs) - before) / 3

    with bench.running(f"learner {client}") as process:
        return bench.rate(process, learned, len(labels))


def measure(parts, tickets, scale):
    """Run each part on a deployment of its own, with the `stream-nb` beside it if there is one."""
    values, figures = {"topic_partitions": 6, "session_timeout": 10}, []
    with tempfile.TemporaryDirectory() as folder, Brokers(folder) as brokers:
        for part, installed in parts:
            own = tempfile.mkdtemp(dir=folder)
            with Deployment(brokers.address(), own, **values) as deployment:
                deployment.installed = installed
                bench = Bench(deployment, tickets, scale)
                deployment.create_topics()
                deployment.send(bench.topics.labels, bench.taught)
                figures.append(part(bench))
    return figures
