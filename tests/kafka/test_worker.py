"""What a deployment does, as its topics show it."""

import json
import threading

import pytest
from confluent_kafka import Producer
from confluent_kafka.admin import NewPartitions, NewTopic

from stream_nb.changes import QueueChange
from stream_nb.errors import ServiceError, SettingsError, StateError
from stream_nb.inputs import Decoder
from stream_nb.runner import Runner
from stream_nb.settings import Settings
from stream_nb_connectors.kafka.clients import Interrupted
from stream_nb_connectors.kafka.requests import change
from stream_nb_connectors.kafka.routing import Routing
from stream_nb_connectors.kafka.session import Session
from stream_nb_connectors.kafka.topics import Topics
from tests.kafka.deployment import eventually
from tests.kafka.traffic import Traffic

CARD = {"id": "T1", "text": "my card was stolen", "label": "cards"}
LOAN = {"id": "T2", "text": "interest on the loan", "label": "loans"}


def labels_of(router):
    return {example["id"]: example["label"] for example in router.examples()}


def learns(worker, labels):
    eventually(
        lambda: labels_of(worker.router) == labels, f"the model to hold {len(labels)} labels"
    )


def test_each_ticket_record_gets_one_prediction_or_one_rejection(deployment):
    topics, trace = deployment.topics, ("traceparent", b"00-abc-def-01")
    with deployment.worker() as worker:
        headers = [trace, ("authorization", b"private"), ("baggage", None), ("b3", b"x" * 20_000)]
        deployment.send(topics.tickets, [CARD], partition=0, headers=headers)
        others = [
            b"{broken secret",
            None,
            {"id": "T1", "text": "edited"},
            # Dated, since it could share a millisecond with the next label, and win the tie.
            {"id": "T2", "label": "x", "labeled_at": "2020-01-01T00:00:00Z"},
        ]
        deployment.send(topics.tickets, others, partition=0, key=b"k")
        deployment.send(topics.labels, [b"[]", LOAN])
        learns(worker, {"T1": "cards", "T2": "loans"})
        predictions, rejections = (
            deployment.read(topics.predictions, 2),
            deployment.read(topics.rejected, 2),
        )
    assert [prediction["id"] for prediction in predictions] == ["T1", "T1"]
    assert predictions[0]["label"] != "cards", "it is predicted before it is learned"
    first = deployment.messages(topics.predictions)[0]
    assert (first.key(), first.headers()) == (b"T1", [trace])
    assert sorted(rejection["source"] for rejection in rejections) == [
        f"{topics.labels} partition 0 offset 0",
        f"{topics.tickets} partition 0 offset 1",
    ]
    assert "secret" not in json.dumps(rejections)


def test_huge_and_foreign_records_stop_nobody(deployment):
    topics = deployment.topics
    deployment.create_topics()
    deployment.configure(topics.tickets, {"max.message.bytes": 1 << 22})
    roomy = Producer(deployment.config | {"message.max.bytes": 1 << 22})
    huge = [CARD | {"id": size, "text": "card " * (size // 5)} for size in (1_040_000, 3_000_000)]
    deployment.send(topics.tickets, huge, roomy)
    absurd = {"id": "T2", "label": "loans", "confidence": 1e300, "decision": "auto"}
    for topic in (topics.predictions, topics.commands):
        deployment.send(topic, [absurd, b"not ours", None], key=b"k")
    with deployment.worker() as worker:
        deployment.send(topics.labels, [LOAN])
        learns(worker, {"1040000": "cards", "T2": "loans"})
    assert len(deployment.read(topics.rejected, 1)) == 1


def test_a_worker_whose_client_hangs_ends_itself(default_deployment, monkeypatch):
    released = threading.Event()
    with pytest.raises(ServiceError, match="routing has been stuck"):  # noqa: PT012, SIM117
        with default_deployment.worker(role="router") as worker:
            monkeypatch.setattr(Routing, "_route", lambda *_: released.wait())
            monkeypatch.setattr("stream_nb_connectors.kafka.worker._STUCK_AFTER", 2)
            monkeypatch.setattr("stream_nb_connectors.kafka.worker.TIMEOUT", 0.3)
            eventually(worker._stop.is_set, "the watchdog")
    released.set()


def test_a_correction_reaches_a_router_in_another_worker(deployment):
    topics = deployment.topics
    with (
        deployment.worker("a", role="learner") as learner,
        deployment.worker("b", role="router") as other,
    ):
        deployment.send(topics.tickets, [CARD, LOAN])
        learns(other, {"T1": "cards", "T2": "loans"})
        deployment.send(topics.labels, [{"id": "T1", "label": "fraud"}])
        learns(other, {"T1": "fraud", "T2": "loans"})
        deployment.send(topics.tickets, [{"id": "T3", "text": CARD["text"]}])
        routed = {p["id"]: p["label"] for p in deployment.read(topics.predictions, 3)}
        assert routed["T3"] == "fraud"
        assert learner.router.digest() == other.router.digest() == deployment.model().digest()
        assert (learner.health().role, other.health().role) == ("learner", "router")


def test_a_label_without_a_time_has_its_records(default_deployment):
    deployment, topics = default_deployment, default_deployment.topics
    with deployment.worker() as worker:
        for label, timestamp in (("newer", 2_000_000), ("tied", 2_000_000), ("older", 1_000_000)):
            deployment.send(topics.labels, [CARD | {"label": label}], timestamp=timestamp)
        deployment.send(topics.labels, [LOAN])
        learns(worker, {"T1": "tied", "T2": "loans"})


def test_an_empty_disk_recovers_from_compacted_topics_and_deleted_text_is_gone(deployment):
    topics, taught = deployment.topics, Traffic(0).taught(200)
    expected = {ticket["id"]: ticket["label"] for ticket in taught}
    doomed = [{"id": "D1", "text": "erasable", "label": "cards"}, {"id": "D2", "text": "erasable"}]
    with deployment.worker("a", erase_within=2) as worker:
        deployment.send(topics.tickets, [*taught, *doomed, {"id": "W", "text": "still waiting"}])
        eventually(
            lambda: (
                worker.router.ticket("W")
                and worker.router.ticket("D1")
                and worker.router.ticket("D2")
            )
        )
        deployment.send(topics.labels, [{"id": d["id"], "deleted": True} for d in doomed])
        learns(worker, expected)

        def is_erased():
            values = (
                m.value() for t in (topics.examples, topics.state) for m in deployment.messages(t)
            )
            return not any(b"erasable" in value for value in values if value)

        eventually(is_erased, "compaction")
        digest = worker.router.digest()
    for topic in (topics.tickets, topics.labels, topics.predictions):
        deployment.expire(topic)
    with deployment.worker("b") as worker:
        assert worker.router.digest() == digest
        deployment.send(topics.labels, [doomed[0], {"id": "W", "label": "late"}])
        learns(worker, expected | {"W": "late"})
    assert deployment.read(topics.rejected) == []


def test_a_cache_is_kept_over_a_restart_unless_it_may_have_missed_a_tombstone(
    default_deployment, caplog
):
    deployment = default_deployment
    with deployment.worker() as worker:
        deployment.send(deployment.topics.labels, [CARD])
        learns(worker, {"T1": "cards"})
    for retention, is_discarded in ((3_600_000, False), (2, True)):
        deployment.configure(deployment.topics.examples, {"delete.retention.ms": retention})
        caplog.clear()
        with deployment.worker() as worker:
            assert labels_of(worker.router) == {"T1": "cards"}
        assert ("may have missed a delete" in caplog.text) == is_discarded


def test_a_recreated_examples_topic_is_refused_while_a_cache_can_still_save_it(default_deployment):
    deployment, topics = default_deployment, default_deployment.topics
    with deployment.worker() as worker:
        deployment.send(topics.labels, [CARD])
        learns(worker, {"T1": "cards"})
    deployment.delete_topic(topics.examples)
    for state in "ab":
        with pytest.raises(ServiceError, match=r"was recreated.*backup"), deployment.worker(state):
            pass
    with Runner(deployment.settings(), cache=True) as runner:
        assert labels_of(runner.router) == {"T1": "cards"}
    deployment.delete_topic(topics.state)
    deployment.expire(topics.labels)
    with deployment.worker() as worker:
        assert labels_of(worker.router) == {}


def test_the_model_outlives_its_state_topic(default_deployment):
    deployment, topics = default_deployment, default_deployment.topics
    with deployment.worker() as worker:
        deployment.send(topics.labels, [CARD, b"{"])
        learns(worker, {"T1": "cards"})
    deployment.delete_topic(topics.state)
    with deployment.worker() as worker:
        deployment.send(topics.labels, [LOAN])
        learns(worker, {"T1": "cards", "T2": "loans"})
    assert len(deployment.read(topics.rejected)) == 1


def test_a_folder_that_was_trained_from_files_is_never_discarded(default_deployment):
    with Runner(default_deployment.settings()) as runner:
        runner.submit([CARD])
    with pytest.raises(StateError, match="not learned on Kafka"), default_deployment.worker():
        pass


def test_route_from_latest_learns_the_backlog_and_skips_nothing_later(deployment):
    topics = deployment.topics
    deployment.create_topics()
    deployment.send(topics.tickets, [CARD], partition=0)
    with deployment.worker(route_from="latest") as worker:
        learns(worker, {"T1": "cards"})
    deployment.admin.create_partitions([NewPartitions(topics.tickets, 4)])[topics.tickets].result()
    eventually(lambda: len(deployment.partitions(topics.tickets)) == 4)
    deployment.reconnect()
    for partition in range(4):
        deployment.send(topics.tickets, [{"id": partition, "text": "card"}], partition=partition)
    with deployment.worker(route_from="latest"):
        assert sorted(p["id"] for p in deployment.read(topics.predictions, 4)) == list("0123")


def test_queue_changes_are_answered_by_the_learner_and_last(deployment):
    with deployment.worker() as worker:
        deployment.send(deployment.topics.labels, [CARD, LOAN])
        learns(worker, {"T1": "cards", "T2": "loans"})
        change(deployment.settings(), QueueChange("merge", "cards", "loans"))
        with pytest.raises(SettingsError, match="nothing"):
            change(deployment.settings(), QueueChange("retire", "nothing"))
        learns(worker, {"T1": "loans", "T2": "loans"})
        eventually(lambda: deployment.model().digest() == worker.router.digest())


def test_submitted_records_are_learned_whatever_the_topics_format(deployment):
    with deployment.worker(format="zendesk") as worker:
        huge = {"id": "T3", "text": "x" * 1_010_000}
        records = [{"id": "T1", "text": "card"}, {"id": "T1", "label": "cards"}, {"id": "T2"}, huge]
        assert [result["source"] for result in worker.submit(records)] == ["record 3", "record 4"]
        learns(worker, {"T1": "cards"})
    assert [p["id"] for p in deployment.read(deployment.topics.predictions)] == ["T1"]


def test_an_absent_registry_pauses_and_a_decoders_crash_rejects(
    default_deployment, monkeypatch, caplog
):
    deployment, decode = default_deployment, Decoder.decode
    absences = [ServiceError("the registry is away")]

    def unreliable(decoder, value, *place):
        if b"crash" in value:
            raise KeyError(value)
        if absences:
            raise absences.pop()
        return decode(decoder, value, *place)

    monkeypatch.setattr(Decoder, "decode", unreliable)
    with deployment.worker() as worker:
        deployment.send(deployment.topics.tickets, [b"crash", CARD], partition=0)
        learns(worker, {"T1": "cards"})
    (rejection,) = deployment.read(deployment.topics.rejected)
    assert rejection["reason"] == "the record could not be decoded (KeyError)"
    assert "paused: the registry is away" in caplog.text


def test_a_learners_failed_commit_leaves_no_trace(default_deployment, monkeypatch):
    deployment, transact, failures = default_deployment, Session.transact, [Interrupted("injected")]

    def failing_once(session, producer, records, *rest):
        if failures and b"T1" in [key for key, *_ in records.get(deployment.topics.examples, ())]:
            raise failures.pop()
        return transact(session, producer, records, *rest)

    monkeypatch.setattr(Session, "transact", failing_once)
    with deployment.worker():
        deployment.send(deployment.topics.labels, [CARD])
        eventually(lambda: labels_of(deployment.model()) == {"T1": "cards"})
    assert not failures


@pytest.mark.parametrize(
    ("partitions", "config", "message"),
    [
        (2, {}, "has 2 partitions, expected 1"),
        (1, {}, "cleanup.policy=delete, expected compact.*\n.*--add-config cleanup.policy=compact"),
        (1, {"cleanup.policy": "compact"}, r"--add-config max.compaction.lag.ms=86400000$"),
    ],
)
def test_an_internal_topic_with_wrong_settings_is_refused(
    default_deployment, partitions, config, message
):
    name = default_deployment.topics.examples
    default_deployment.admin.create_topics([NewTopic(name, partitions, 1, config=config)])[
        name
    ].result()
    with pytest.raises(ServiceError, match=message), default_deployment.worker():
        pass


def test_one_topic_cannot_serve_two_purposes():
    with pytest.raises(SettingsError, match="tickets is set for two purposes"):
        Topics(Settings(queue_topics={"cards": "tickets"}))
