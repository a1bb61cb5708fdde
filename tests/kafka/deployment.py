"""A deployment with topics of its own, seen from outside through a plain Kafka client."""

import json
import os
import subprocess
import sys
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from confluent_kafka import (
    OFFSET_BEGINNING,
    OFFSET_END,
    Consumer,
    KafkaError,
    KafkaException,
    Producer,
    TopicPartition,
)
from confluent_kafka.admin import (
    AdminClient,
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    NewTopic,
    OffsetSpec,
)

from stream_nb.runner import Runner
from stream_nb.settings import Settings
from stream_nb_connectors.kafka.connecting import connect, reach
from stream_nb_connectors.kafka.moving import read_router
from stream_nb_connectors.kafka.topics import Topics
from stream_nb_connectors.kafka.worker import Worker

ROOT = Path(__file__).parents[2]
BOOKMARK = b"\xffbookmark/1"
CLIENTS = ["kafka-python", "confluent"]


def eventually(condition, what="a condition", patience=90):
    """Return the condition's first true value."""
    deadline = time.monotonic() + patience
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.1)
    return value


class Deployment(ExitStack):
    def __init__(self, address, folder, **values):
        super().__init__()
        name = f"app-{uuid.uuid4().hex[:8]}"
        kinds = ("tickets", "labels", "predictions", "alerts", "rejected")
        self.folder = Path(folder)
        self.values = {
            "kafka": address,
            "application_id": name,
            "topic_partitions": 3,
            "session_timeout": 4,
            **{f"{kind}_topic": f"{name}.{kind}" for kind in kinds},
            **values,
        }
        self.topics = Topics(self.settings())
        self.config = {"bootstrap.servers": address, "log_level": 0}
        self.admin = AdminClient(self.config)
        self._producer, self._onlookers = None, {}
        self.installed = None
        """Another installation's `stream-nb`, which `process` then runs."""

    def settings(self, state="a", **values):
        return Settings(**self.values | values, state=self.folder / state)

    @property
    def names(self):
        return [*self.topics.internal, *self.topics.in_use().values()]

    def create_topics(self):
        reach(self.settings(), connect(self.settings()), self.names)

    def configure(self, topic, changes):
        change = AlterConfigOpType.SET
        entries = [ConfigEntry(k, str(v), incremental_operation=change) for k, v in changes.items()]
        resource = ConfigResource("topic", topic, incremental_configs=entries)
        self.admin.incremental_alter_configs([resource])[resource].result()

    def delete_topic(self, topic):
        self.admin.delete_topics([topic], operation_timeout=30)[topic].result()
        eventually(lambda: topic not in self.admin.list_topics(timeout=30).topics, "a deletion")
        self.reconnect()

    def reconnect(self):
        """Forget what the producer knows of topics."""
        self._producer = None

    def expire(self, topic):
        """Delete all of a topic's records, as retention would."""
        ends = [TopicPartition(topic, index, OFFSET_END) for index in self.partitions(topic)]
        for answer in self.admin.delete_records(ends).values():
            answer.result()

    def partitions(self, topic):
        return sorted(self.admin.list_topics(topic, timeout=60).topics[topic].partitions)

    @property
    def producer(self):
        if self._producer is None:
            options = {"enable.idempotence": True, "sticky.partitioning.linger.ms": 0}
            self._producer = Producer(self.config | options)
        return self._producer

    def send(self, topic, records, producer=None, **options):
        """Send mappings as JSON, and anything else as it is."""
        producer = self.producer if producer is None else producer
        failures = []
        for record in records:
            value = json.dumps(record) if isinstance(record, dict) else record
            producer.produce(topic, value, on_delivery=lambda e, _: failures.append(e), **options)
            if len(producer) > 50_000:
                producer.flush(120)
        assert producer.flush(120) == 0
        assert not any(failures), next(filter(None, failures))

    def send_transaction(self, topic, records, *, commit, **options):
        producer = Producer(self.config | {"transactional.id": self.topics.own("upstream")})
        producer.init_transactions(120)
        producer.begin_transaction()
        self.send(topic, records, producer, **options)
        (producer.commit_transaction if commit else producer.abort_transaction)(120)

    def messages(self, topic, start=OFFSET_BEGINNING):
        """All that a read_committed consumer finds in a topic."""
        options = {"group.id": "tests", "enable.partition.eof": True, "fetch.wait.max.ms": 10}
        options |= {"enable.auto.commit": False, "auto.offset.reset": "earliest"}
        unfinished, found = set(self.partitions(topic)), []
        with closing(Consumer(self.config | options)) as consumer:
            consumer.assign([TopicPartition(topic, index, start) for index in unfinished])
            while unfinished:
                for message in consumer.consume(10_000, 0.02):
                    if message.error() is None:
                        found.append(message)
                    elif message.error().code() == KafkaError._PARTITION_EOF:
                        unfinished.discard(message.partition())
                    else:
                        raise KafkaException(message.error())
        return found

    def read(self, topic, at_least=0):
        eventually(lambda: len(self.messages(topic)) >= at_least, f"{at_least} records in {topic}")
        return [json.loads(message.value()) for message in self.messages(topic)]

    def ends(self, topic):
        asked = {TopicPartition(topic, p): OffsetSpec.latest() for p in self.partitions(topic)}
        answers = self.admin.list_offsets(asked, request_timeout=10)
        return {p.partition: answer.result().offset for p, answer in answers.items()}

    def routed(self, group=None):
        group, topic = group or self.topics.router_group, self.topics.tickets
        if group not in self._onlookers:
            options = {"group.id": group, "isolation.level": "read_uncommitted"}
            self._onlookers[group] = self.enter_context(closing(Consumer(self.config | options)))
        asked = [TopicPartition(topic, index) for index in self.partitions(topic)]
        try:
            found = self._onlookers[group].committed(asked, 10)
        except KafkaException:
            return {}  # The coordinator is not up yet.
        return {p.partition: p.offset for p in found if p.offset >= 0}

    def members(self, group):
        def described():
            # A new client, since one that has outlived the group's coordinator may wait for it.
            admin = AdminClient(self.config)
            with suppress(KafkaException):
                return admin.describe_consumer_groups([group], request_timeout=10)[group].result()

        return eventually(described, "the group's coordinator").members

    def recreate(self, topic, partitions=3):
        """As quickly as a script would."""
        self.admin.delete_topics([topic], operation_timeout=30)[topic].result()
        plan = [NewTopic(topic, partitions, min(3, len(self.values["kafka"].split(","))))]
        eventually(lambda: not self.admin.create_topics(plan)[topic].exception(), "a creation")
        eventually(lambda: len(self.partitions(topic)) == partitions, "the new topic")
        self.reconnect()

    def learned(self):
        """The learner's offsets in each topic, if the ledger ends on a committed transaction."""
        ledger = self.topics.examples
        last = self.messages(ledger, max(self.ends(ledger)[0] - 2, 0))
        bookmarks = [json.loads(m.value())["topics"] for m in last if m.key() == BOOKMARK]
        return {
            topic: {int(partition): offset for partition, offset in offsets.items()}
            for bookmark in bookmarks
            for topic, (_, offsets) in bookmark.items()
        }

    def is_drained(self):
        topics = self.topics
        if self.routed() != self.ends(topics.tickets):
            return False
        learned, inputs = self.learned(), (topics.tickets, topics.labels, topics.predictions)
        return all(learned.get(topic) == self.ends(topic) for topic in inputs)

    def model(self):
        return read_router(self.settings(kafka_client="confluent"))

    @contextmanager
    def worker(self, state="a", *, hosting=None, **values):
        """A worker in this process, ready for work. `hosting` makes its integrations."""
        settings, stop = self.settings(state, **values), threading.Event()
        with Runner(settings, cache=True) as runner, ThreadPoolExecutor(1) as thread:
            worker = Worker(settings, runner)
            worker.integrations = hosting and hosting(worker)
            running = thread.submit(worker.run, stop.is_set)
            try:
                eventually(lambda: running.done() or worker.health().ready, "a worker to be ready")
                assert not running.done()
                yield worker
            finally:
                stop.set()
                running.result()

    def environment(self, state="a", **values):
        values = self.values | values | {"state": self.folder / state}
        del values["kafka"]
        inherited = os.environ | ({"PYTHONPATH": ""} if self.installed else {})
        return inherited | {f"STREAM_NB_{k.upper()}": str(v) for k, v in values.items()}

    def process(self, state="a", *, module="stream_nb", env={}, **values):  # noqa: B006
        """A worker as a process, whose messages go to `log(state)`."""
        address = values.get("kafka", self.values["kafka"])
        program = [self.installed] if self.installed else [sys.executable, "-m", module]
        command = [*program, "run", "--kafka", address]
        with self.log(state).open("a") as log:
            environment = self.environment(state, **values) | env
            process = subprocess.Popen(command, env=environment, stderr=log, cwd=ROOT)
        self.callback(process.wait)
        self.callback(process.kill)
        return process

    def log(self, state):
        return self.folder / f"{state}.log"
