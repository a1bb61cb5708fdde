"""The contract of the client interface, on both libraries, and a test for each of their traps."""

import signal
import time
from contextlib import contextmanager
from functools import partial

import pytest
from kafka.partitioner import murmur2

from stream_nb_connectors.kafka.clients import UNREADABLE_HEADERS, Committed, Interrupted, known
from stream_nb_connectors.kafka.connecting import connect
from stream_nb_connectors.kafka.positions import has_reached
from stream_nb_connectors.kafka.session import Session
from tests.kafka.deployment import eventually
from tests.kafka.traffic import MANGLED

RECORD = (b"key", b"{}", None)


def open_session(deployment, **values):
    deployment.create_topics()
    client = connect(deployment.settings(**values))
    return deployment.enter_context(Session(client, deployment.topics, deployment.names))


def read_all(session, topic):
    consumer, partitions, found = session.consumer(), session.partitions(topic), []
    consumer.seek(session.admin.offsets(partitions, "first"))
    ends = session.admin.offsets(partitions, "stable")

    def finished():
        for messages in consumer.poll(1000, 0.1).values():
            found.extend(messages)
        return has_reached(consumer.positions(), ends)

    eventually(finished, "the end of the topic")
    return found


def join(session, group, topic):
    consumer = session.consumer(group)
    consumer.subscribe(topic)
    dealt = eventually(lambda: (consumer.poll(1, 1), consumer.reassigned())[1], "partitions")
    consumer.seek(dict.fromkeys(dealt, 0))
    return consumer


@contextmanager
def frozen(brokers):
    brokers.processes[0].send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        brokers.processes[0].send_signal(signal.SIGCONT)


@pytest.mark.parametrize("commit_last", [True, False])
def test_reading_skips_aborted_records_and_ends_on_a_marker(deployment, commit_last):
    session, topic = open_session(deployment), deployment.topics.labels
    for commit in (not commit_last, commit_last):
        deployment.send_transaction(topic, [b"kept" if commit else b"aborted"], commit=commit)
    eventually(lambda: session.admin.offsets([(topic, 0)], "stable") == {(topic, 0): 4})
    assert [message.value for message in read_all(session, topic)] == [b"kept"]


def test_every_codec_is_written_and_read(deployment):
    codecs, topic = ["none", "gzip", "snappy", "lz4", "zstd"], deployment.topics.labels
    for codec in codecs:
        for library in ("kafka-python", "confluent"):
            with open_session(deployment, kafka_compression=codec, kafka_client=library) as session:
                records = {topic: [(None, codec.encode() * 500, None)]}
                session.transact(session.producer(topic, 30), records)
    eventually(lambda: len(deployment.messages(topic)) == 10)
    values = [message.value for message in read_all(open_session(deployment), topic)]
    assert values == [codec.encode() * 500 for codec in codecs for _ in range(2)]


def test_keys_pick_partitions_as_in_java(deployment):
    session, topic = open_session(deployment), deployment.topics.predictions
    keys = [f"{'é' * (n % 7)}T{n}".encode() for n in range(200)]
    session.transact(session.producer(topic, 30), {topic: [(key, b"{}", None) for key in keys]})
    deployment.read(topic, len(keys))
    placed = {message.key(): message.partition() for message in deployment.messages(topic)}
    assert placed == {key: (murmur2(key) & 0x7FFFFFFF) % 3 for key in keys}


def test_a_transaction_gives_the_offset_after_its_last_record(deployment):
    session, topic = open_session(deployment), deployment.topics.examples
    assert session.transact(session.producer(topic, 30), {topic: [RECORD] * 3}) == {topic: 3}


def test_both_libraries_name_a_topic_alike(deployment):
    layouts = [
        open_session(deployment, kafka_client=c).layout for c in ("kafka-python", "confluent")
    ]
    assert layouts[0] == layouts[1]
    assert len({topic.id for topic in layouts[0].values()}) == len(layouts[0])


def test_a_send_that_was_fenced_in_flight_fails_the_flush(deployment):
    session, topic = open_session(deployment), deployment.topics.alerts
    zombie = session.producer(topic, 30)
    zombie.begin()
    zombie.send(topic, [RECORD], 1)
    zombie.flush()
    session.producer(topic, 30)
    with pytest.raises(Interrupted):  # noqa: PT012
        zombie.send(topic, [RECORD], 1)
        zombie.flush()
    assert deployment.read(topic) == []


def test_a_batch_that_expired_fails_the_flush(deployment, brokers, client_name):
    short = {"request.timeout.ms": 700, "delivery.timeout.ms": 900}
    session, topic = open_session(deployment, kafka_properties=short), deployment.topics.alerts
    producer = session.producer(topic, 5)
    producer.begin()
    producer.send(topic, [RECORD], 1)
    producer.flush()
    with frozen(brokers), pytest.raises(Interrupted):  # noqa: PT012
        producer.send(topic, [RECORD], 1)
        producer.flush()


def test_a_commit_without_a_broker_gives_up(deployment, brokers, client_name, monkeypatch):
    session, topic = open_session(deployment), deployment.topics.alerts
    producer = session.producer(topic, 30)
    producer.begin()
    producer.send(topic, [RECORD], 1)
    producer.flush()
    for module in ("python_calls", "confluent_producer"):
        monkeypatch.setattr(f"stream_nb_connectors.kafka.{module}.TIMEOUT", 0.5)
    with frozen(brokers), pytest.raises(Interrupted):
        producer.commit()


def test_an_evicted_member_cannot_commit_offsets(deployment):
    short = {"max.poll.interval.ms": 1500}
    session = open_session(deployment, session_timeout=1.5, kafka_properties=short)
    topic, group = deployment.topics.labels, deployment.topics.router_group
    member = join(session, group, topic)
    before = member.membership()
    assert before is not None
    eventually(lambda: member.membership() is None, "the eviction of a member that does not poll")
    join(session, group, topic)
    offsets = {(topic, 0): Committed(7, "")}
    with pytest.raises(Interrupted):
        session.transact(session.producer(topic, 30), {}, offsets, before)
    assert session.admin.group_offsets(group, [(topic, 0)]) == {}


def test_offsets_are_read_only_once_their_transaction_has_ended(deployment):
    session = open_session(deployment)
    topic, group = deployment.topics.labels, deployment.topics.router_group
    member, crashed = join(session, group, topic), session.producer(topic, 1.5)
    session.transact(crashed, {}, {(topic, 0): Committed(0, "kept")}, member.membership())
    crashed.begin()
    crashed.send(deployment.topics.alerts, [RECORD], 1)
    crashed.flush()
    crashed.send_offsets({(topic, 0): Committed(9, "aborted")}, member.membership())
    assert member.committed([(topic, 0)]) == {(topic, 0): Committed(0, "kept")}
    alerts = [(deployment.topics.alerts, 0)]
    eventually(lambda: session.admin.offsets(alerts, "stable")[alerts[0]] > 0, patience=0.5)


def test_an_offset_that_aged_out_is_not_skipped_in_silence(deployment):
    session, topic = open_session(deployment), deployment.topics.labels
    deployment.send(topic, [b"gone"] * 3)
    deployment.expire(topic)
    deployment.send(topic, [b"new"])
    consumer = session.consumer()
    consumer.seek({(topic, 0): 1})
    with pytest.raises(Interrupted):
        eventually(lambda: consumer.poll(10, 0.1))


def test_a_header_name_that_is_not_utf8_spoils_only_its_own_record(deployment):
    topic = deployment.topics.labels
    writer = open_session(deployment, kafka_client="kafka-python")
    sound = (None, b"sound", [("name", b"value")])
    writer.transact(writer.producer(topic, 30), {topic: [sound, MANGLED, sound]})
    eventually(lambda: len(deployment.messages(topic)) == 3)
    found = [(None, m.value, [*m.headers]) for m in read_all(open_session(deployment), topic)]
    assert found == [sound, (None, MANGLED[1], [*UNREADABLE_HEADERS]), sound]


def test_a_member_knows_its_topic_before_it_joins(default_deployment):
    """With kafka-python, a second join for the topic's metadata can lose the member for good."""
    session, topic = open_session(default_deployment), default_deployment.topics.labels
    consumer = session.consumer(default_deployment.topics.router_group)
    consumer.subscribe(topic)
    assert consumer._consumer._cluster.partitions_for_topic(topic) == {0}
    consumer.poll(1, 30)  # One long poll: the library repeats a join that ends between two.
    assert consumer.reassigned() == [(topic, 0)]
    assert consumer.membership().generation_id == 1


def test_a_leaderless_partitions_offset_is_not_believed():
    with pytest.raises(Interrupted, match="tickets partition 1 has no leader"):
        known({("tickets", 0): 0, ("tickets", 1): -1001})


def test_a_member_commits_nothing_of_its_own_accord(deployment):
    session, topic = open_session(deployment), deployment.topics.labels
    deployment.send(topic, [b"one"])
    with open_session(deployment) as other:
        member = join(other, deployment.topics.router_group, topic)
        eventually(lambda: member.poll(10, 0.1))
    time.sleep(0.2)
    assert session.admin.group_offsets(deployment.topics.router_group, [(topic, 0)]) == {}


def test_either_library_reads_an_offsets_note(deployment):
    session = open_session(deployment)
    topic, group = deployment.topics.labels, deployment.topics.router_group
    offsets = {(topic, 0): Committed(0, "a note")}
    session.transact(
        session.producer(topic, 30), {}, offsets, join(session, group, topic).membership()
    )
    for library in ("kafka-python", "confluent"):
        admin = open_session(deployment, kafka_client=library).admin
        assert eventually(partial(admin.group_offsets, group, [(topic, 0)])) == offsets
