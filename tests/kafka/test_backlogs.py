"""Workers that start far behind."""

import json
from itertools import count

from stream_nb_connectors.kafka import intake, learning
from stream_nb_connectors.kafka.clients import Interrupted
from stream_nb_connectors.kafka.connecting import connect
from stream_nb_connectors.kafka.intake import BATCH, Intake
from stream_nb_connectors.kafka.loops import Loop
from stream_nb_connectors.kafka.positions import Checkpoint
from stream_nb_connectors.kafka.session import Session
from tests.kafka.deployment import eventually
from tests.kafka.test_worker import CARD
from tests.kafka.traffic import QUEUES, Traffic


def test_a_labelled_backlog_is_learned_as_it_is_routed_and_queues_get_their_tickets(
    default_deployment,
):
    deployment, taught = default_deployment, Traffic(0).taught(2000)
    deployment.values["queue_topics"] = {QUEUES[0]: (queue_topic := deployment.topics.own("q"))}
    deployment.create_topics()
    deployment.send(deployment.topics.tickets, taught)
    with deployment.worker():
        predictions = deployment.read(deployment.topics.predictions, len(taught))
    tickets = {ticket["id"]: ticket for ticket in taught}
    assert sum(p["label"] == tickets[p["id"]]["label"] for p in predictions) > 0.9 * len(taught)
    auto = {p["id"] for p in predictions if (p["decision"], p["label"]) == ("auto", QUEUES[0])}
    forwarded = deployment.messages(queue_topic)
    assert len(forwarded) == len(auto) > 0
    assert {m.key().decode(): json.loads(m.value()) for m in forwarded} == {
        i: tickets[i] for i in auto
    }
    assert dict(forwarded[0].headers())["stream-nb-label"] == QUEUES[0].encode()


def test_a_label_overtakes_a_backlog_of_tickets(default_deployment):
    deployment, topics, traffic = default_deployment, default_deployment.topics, Traffic(0)
    deployment.create_topics()
    deployment.send(topics.tickets, [traffic.ticket()[0] for _ in range(60_000)])
    with deployment.worker("router", role="router", kafka_client="confluent"):
        deployment.read(topics.predictions, 60_000)
    with deployment.worker(role="learner") as worker:
        eventually(lambda: worker.router.status()["waiting_tickets"])
        deployment.send(topics.labels, [CARD | {"id": "urgent"}])
        eventually(lambda: worker.router.status()["examples"])
        assert worker.router.status()["waiting_tickets"] < 60_000


def test_the_learner_reads_only_a_bounded_way_into_an_unrouted_backlog(deployment):
    topics = deployment.topics
    deployment.create_topics()
    deployment.send(topics.tickets, [b"{}"] * 40_000, partition=0)
    deployment.send(topics.tickets, [b"{}"], partition=1)
    with Session(connect(deployment.settings()), topics, deployment.names) as session:
        reader = Intake(session, Loop("idle", None, None, 60), Checkpoint(), has_router=True)
        eventually(lambda: reader.take() or (reader._paused and len(reader._held) == 2))
        for _ in range(20):
            assert reader.take() == {}
        assert len(reader._held[topics.tickets, 0]) <= 4 * BATCH
        assert not any(reader.positions.values())


def test_a_backlogs_batches_share_a_transaction_and_fail_together(deployment, monkeypatch):
    topics, taught = deployment.topics, Traffic(0).taught(3 * BATCH)
    labels = [{"id": ticket["id"], "label": ticket.pop("label")} for ticket in taught]
    deployment.create_topics()
    deployment.send(topics.tickets, taught)
    with deployment.worker("router", role="router", kafka_client="confluent"):
        deployment.read(topics.predictions, len(taught))
    deployment.send(topics.labels, labels[::-1])
    take, calls = Intake.take, count()

    def failing_once(reader):
        if next(calls) == 2:
            raise Interrupted("injected")
        return take(reader)

    monkeypatch.setattr(Intake, "take", failing_once)
    monkeypatch.setattr(learning, "_LONGEST_STEP", 60)
    monkeypatch.setattr(intake, "_FETCHED_WITHIN", 10)
    with deployment.worker(role="learner") as worker:
        eventually(deployment.is_drained)
        assert worker.router.status()["model_version"] == len(labels)
        assert deployment.model().digest() == worker.router.digest()
    examples, waiting = (
        [m.key().decode() for m in deployment.messages(topic) if m.key().startswith(b"T")]
        for topic in (topics.examples, topics.state)
    )
    assert (sorted(examples), waiting) == (sorted(label["id"] for label in labels), [])
