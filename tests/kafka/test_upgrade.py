"""Topics that a release wrote must open whole in every later one.

The archives hold synthetic records. Each was made with the command that wrote its format, by
`python -m tests.kafka.test_upgrade PATH/TO/stream-nb FORMAT`. Never make an old one again.
"""

import json
import lzma
import subprocess
import sys
import tempfile
from pathlib import Path

import msgspec
import pytest

from stream_nb import Router
from stream_nb.errors import SettingsError
from stream_nb_connectors.kafka.connecting import connect, reach
from tests.kafka.broker import Brokers
from tests.kafka.deployment import Deployment, eventually
from tests.kafka.traffic import QUEUES, Traffic

ARCHIVES = Path(__file__).with_name("released")
KINDS = ("tickets", "labels", "examples", "state", "commands")
WAITING = {"id": "waiting", "subject": "Grüße", "text": "parcel late", "fields": {"tag": "vip"}}


def topic_ids(deployment):
    settings = deployment.settings()
    layout = reach(settings, connect(settings), deployment.names)
    return {name.rpartition(".")[2]: topic.id for name, topic in layout.items()}


def make_archive(executable, number, deployment):
    topics, traffic = deployment.topics, Traffic(0)
    environment = deployment.environment()
    environment.pop("PYTHONPATH", None)
    options = {"env": environment, "cwd": deployment.folder}

    def line(*arguments):
        return [executable, *arguments, "--kafka", deployment.values["kafka"]]

    def output(*arguments):
        return subprocess.check_output(line(*arguments), **options).splitlines()

    ids = topic_ids(deployment)
    with subprocess.Popen(line("run"), **options) as worker:
        for topic, records in (
            (topics.tickets, [*traffic.taught(300), WAITING]),
            (topics.tickets, [traffic.ticket()[0] for _ in range(900)]),
            (topics.tickets, traffic.burst()),
            (topics.labels, [{"id": "early", "label": "login"}, {"id": "T1", "deleted": True}]),
        ):
            deployment.send(topic, records, partition=0)
            eventually(deployment.is_drained, patience=600)
        output("queues", "rename", QUEUES[0], "plastic")
        output("queues", "retire", QUEUES[1])
        worker.terminate()
    expected = {
        "status": json.loads(output("inspect", "--json")[0]),
        "examples": [json.loads(example) for example in output("export")],
        "alerts": deployment.read(topics.alerts, 1),
    }
    # These two are still unread at the upgrade. The command gives up waiting for its answer.
    (deployment.folder / "late.csv").write_text("id,text,label\nlate,card stolen,plastic\n")
    output("train", "late.csv")
    subprocess.run(line("queues", "rename", QUEUES[2], "renamed"), **options)
    records = {
        kind: [
            (m.offset(), m.key(), m.value(), m.headers())
            for m in deployment.messages(getattr(topics, kind))
        ]
        for kind in KINDS
    }
    whole = expected | {"name": deployment.values["application_id"], "ids": ids, "records": records}
    (ARCHIVES / f"format-{number}.msgpack.xz").write_bytes(
        lzma.compress(msgspec.msgpack.encode(whole))
    )


@pytest.fixture(params=sorted(ARCHIVES.iterdir()), ids=lambda path: path.name.partition(".")[0])
def released(default_deployment, request):
    """What the release's commands said of the records that this puts into the topics."""
    deployment = default_deployment
    archive = msgspec.msgpack.decode(lzma.decompress(request.param.read_bytes()))
    renamed = {archive["name"]: deployment.values["application_id"]}
    renamed |= {archive["ids"][kind]: new for kind, new in topic_ids(deployment).items()}
    for kind, records in archive["records"].items():
        end = 0
        for offset, key, value, headers in records:
            for old, new in renamed.items():
                value = value and value.replace(old.encode(), new.encode())
            # The learner's offsets count in its inputs, where a null value stands for a marker.
            markers = [None] * (offset - end) * (kind not in ("examples", "state"))
            for one in (*markers, value):
                options = {"key": key, "headers": [*map(tuple, headers or ())]}
                deployment.producer.produce(
                    getattr(deployment.topics, kind), one, partition=0, **options
                )
            end = offset + 1
    assert deployment.producer.flush(60) == 0
    return archive


def test_the_topics_of_a_release_open_whole(default_deployment, released):
    deployment, topics = default_deployment, default_deployment.topics
    before, status = deployment.model(), released["status"]
    labels = {example["id"]: example["label"] for example in released["examples"]}
    assert list(before.examples()) == released["examples"]
    for name in ("examples", "waiting_tickets", "waiting_labels"):
        assert before.status()[name] == status[name] > 0
    with pytest.raises(SettingsError, match="--labels-topic"):  # noqa: SIM117
        with deployment.worker("astray", labels_topic=topics.own("other")):
            pass

    with deployment.worker(never_auto=["plastic"]) as worker:
        later = [{"id": "waiting", "label": QUEUES[0]}, {"id": "early", "text": "password"}]
        deployment.send(topics.labels, [*later, {"id": "T1", "text": "back", "label": "x"}])
        eventually(lambda: deployment.model().settings.never_auto == ["plastic"], "the settings")
        eventually(lambda: worker.router.status()["waiting_labels"] == 0, "the later records")
    labels = {i: "renamed" if label == QUEUES[2] else label for i, label in labels.items()}
    labels |= {"waiting": "plastic", "early": "login", "late": "plastic"}
    after = deployment.model()
    assert {example["id"]: example["label"] for example in after.examples()} == labels
    assert after.digest() == worker.router.digest()
    assert [queue["name"] for queue in after.queues() if queue["retired"]] == [QUEUES[1]]
    alerts = sorted(alert["alert_id"] for alert in released["alerts"])
    assert sorted(alert["alert_id"] for alert in after.alerts()) == alerts
    assert deployment.read(topics.alerts) == deployment.read(topics.rejected) == []

    # Nothing of the old format is left to hold text that a delete should erase.
    live = {m.key(): m.value() for t in topics.internal[:2] for m in deployment.messages(t)}
    named = {key.partition(b"engine/")[2].decode() for key, value in live.items() if value}
    state = after.engine.whole_state()
    assert named - {""} <= {*state.model, *state.learner}
    for ticket_id in {*labels, *(f"T{number}" for number in range(1300))}:
        after.forget(ticket_id)
    assert after.digest() == Router().digest(), "each example comes out as it was counted"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, Brokers(folder) as brokers:  # noqa: SIM117
        with Deployment(brokers.address(), folder) as made:
            make_archive(*sys.argv[1:], made)
