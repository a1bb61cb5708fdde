"""Records and topics that are unusual, and events that arrive decoded."""

import json

import msgspec
import pytest

from stream_nb import Router
from stream_nb.changes import QueueChange
from stream_nb.content import pack
from stream_nb.engine.predictions import Predicted
from stream_nb.errors import ServiceError
from stream_nb.events import Event, Mode
from stream_nb.settings import Settings
from stream_nb_connectors.kafka.confluent_client import _Message
from stream_nb_connectors.kafka.connecting import connect
from stream_nb_connectors.kafka.inputs import Inputs, event_record
from stream_nb_connectors.kafka.loops import Loop
from stream_nb_connectors.kafka.outputs import Outputs, predictions_in
from stream_nb_connectors.kafka.requests import backfill
from stream_nb_connectors.kafka.topics import Topics
from stream_nb_connectors.kafka.writer import Writer
from tests.kafka.deployment import eventually
from tests.kafka.traffic import MANGLED, Traffic


def decoded(value, headers, mode=Mode.WATCH):
    (found,) = Inputs(Settings(), Loop("idle", None, None, 60)).decode(
        ("tickets", 0), [_Message(7, 0, None, value, headers)], mode
    )
    return found


def auto(queue):
    return Predicted("T1", queue, 1.0, "auto", "confident", [], 1)


def test_a_header_name_that_is_not_utf8_rejects_its_record_alone(deployment):
    topics = deployment.topics
    deployment.create_topics()
    before, after = (
        (None, json.dumps({"id": name, "text": "card", "label": "cards"}).encode(), None)
        for name in "ab"
    )
    client = connect(deployment.settings(kafka_client="kafka-python"))
    writer = Writer(client, topics, [topics.tickets])
    deployment.callback(writer.close)
    writer.write({topics.tickets: [before, MANGLED, after]})
    with deployment.worker() as worker:
        eventually(lambda: worker.router.status()["examples"] == 2)
    assert sorted(p["id"] for p in deployment.read(topics.predictions)) == ["a", "b"]
    (rejection,) = deployment.read(topics.rejected)
    assert rejection["source"].endswith("offset 1")
    assert "not UTF-8" in rejection["reason"]


def test_batches_shrink_to_fit_a_topic_with_a_low_limit(deployment):
    topics, traffic = deployment.topics, Traffic(0)
    deployment.create_topics()
    for topic in (topics.predictions, topics.labels):
        deployment.configure(topic, {"max.message.bytes": 20_000})
    deployment.send(topics.tickets, [traffic.ticket()[0] for _ in range(1000)])
    with deployment.worker(role="router", kafka_compression="none") as worker:
        predictions = deployment.read(topics.predictions, 1000)
        assert len({p["id"] for p in predictions}) == len(predictions) == 1000
        assert worker.health().restarts["routing"] < 4
        with pytest.raises(ServiceError, match=f"max.message.bytes of the topic {topics.labels}"):
            worker.submit([{"id": "L", "label": "cards", "remark": "x" * 30_000}])
    events = [Event(f"L{number}", label="cards") for number in range(2000)]
    assert backfill(deployment.settings(kafka_compression="none"), events) == 2000
    assert len(deployment.read(topics.labels, 2000)) == 2000


def test_a_queues_topic_gets_the_headers_that_say_how_to_decode_its_value():
    settings = Settings(queue_topics={"cards": "cards"})
    schema = ("__value_schema_id", b"\x01" + bytes(16))
    message = _Message(0, 0, None, b"avro", [schema, ("authorization", b"private")])
    routed = Outputs(settings, Topics(settings)).routed([auto("cards")], [message])
    ((_, value, headers),) = routed["cards"]
    assert (value, headers[2:]) == (b"avro", [schema])
    assert routed["predictions"][0][2] is None


def test_a_queue_keeps_its_topic_through_renames_and_merges():
    settings = Settings(queue_topics={"LOANS": "to-loans", "cards": "to-cards", "new": "to-new"})
    router, outputs = Router(), Outputs(settings, Topics(settings))
    router.learn_many(["card", "loan"], ["Cards", "loans"])

    def topics_of(queue):
        outputs.follow_queues(router.engine.views.queue_named)
        routed = outputs.routed([auto(queue)], [_Message(0, 0, None, b"", ())])
        return [topic for topic in routed if topic.startswith("to-")]

    assert topics_of("Cards") == ["to-cards"]
    router.engine.change(QueueChange("rename", "cards", "payments"))
    assert topics_of("payments") == ["to-cards"]
    router.engine.change(QueueChange("merge", "payments", "loans"))
    assert topics_of("loans") == ["to-loans"]


def test_only_whole_predictions_reach_deliveries_and_dashboards():
    router = Router(reasons=2)
    router.learn_one("card stolen", "cards")
    whole = router.predict_one({"id": "T1", "text": "card"})
    others = [b"[]", None, b'{"type": "prediction", "id": "T2", "confidence": 1e999}']
    values = [*others, msgspec.json.encode(whole | {"id": "x" * 600}), msgspec.json.encode(whole)]
    assert predictions_in([_Message(0, 0, None, value, ()) for value in values]) == [whole]


def test_plain_json_is_read_whatever_its_schema_header():
    header = ("__value_schema_id", b"\x01" + bytes(16))
    assert decoded(b'{"id": "T1", "text": "card"}', [header]).id == "T1"


def test_an_event_crosses_a_topic_whole():
    content = pack("Card", "&lt;b&gt; lost", [("tags", "vip")])
    event = Event("T1", content, 5.0, "cards", 6.0, "ann", intake="inbox", provisional=True)
    event.aliases, event.from_export, event.local_time, event.restores = ("t-1",), True, True, True
    _, value, headers = event_record(event)
    place = {"mode": Mode.WATCH, "origin": "tickets partition 0 offset", "number": 7}
    assert decoded(value, headers) == msgspec.structs.replace(event, **place)
    assert json.loads(value)["text"] == "&lt;b&gt; lost", "consumers of queue topics can read it"


@pytest.mark.parametrize(
    "event",
    [
        {"id": ""},
        {"id": "T1", "content": "gA=="},
        {"id": "T1", "label": "x" * 1000},
        {"id": "T1", "label": "cards", "labeled_at": 1e300},
    ],
)
def test_a_record_that_only_claims_to_be_decoded_is_rejected(event):
    headers = event_record(Event("T1"))[2]
    assert decoded(json.dumps({"event": event}).encode(), headers)["type"] == "rejected"


def test_a_backfill_of_the_last_release_is_still_read():
    value = b'{"id":"T1","text":"card","label":"cards","labeled_at":0.0,"intake":"inbox"}'
    event = decoded(value, [("stream-nb-format", b"backfill")], Mode.LEARN)
    assert (event.content, event.label, event.intake) == (pack("", "card"), "cards", "inbox")
