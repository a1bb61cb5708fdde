import random
import re
import time
from contextlib import closing

import pytest

from stream_nb import Router, Settings
from stream_nb.engine.replication import Replication
from stream_nb.errors import StateError
from stream_nb.ledger.changes import Changes
from stream_nb.ports import Batch
from stream_nb.runner import Runner
from stream_nb.store.folder import Folder
from tests.engine.streams import events, tickets, unlabelled
from tests.store.folders import connect, files, read_state


def test_a_restart_does_not_recount_the_ledger(settings, monkeypatch):
    monkeypatch.setattr(Replication, "recount", lambda _: pytest.fail("recounted"))
    with Runner(settings) as runner:
        assert runner.router.predict_one("card pin")["label"] == "cards"
        assert runner.positions == {"source": b"200"}


def test_a_snapshot_of_an_earlier_state_or_tokeniser_is_not_used(settings, monkeypatch):
    snapshot = settings.state / "tables.npz"
    earlier = snapshot.read_bytes()
    with Runner(settings) as runner:
        runner.apply(Batch(events(tickets(5, prefix="N"))))
    snapshot.write_bytes(earlier)
    with Runner(settings) as runner:
        assert runner.router.status()["examples"] == 205
    recounts = []
    monkeypatch.setattr("stream_nb.routing.routing.FEATURES_VERSION", -1)
    monkeypatch.setattr(Replication, "recount", lambda router: recounts.append(router))
    read_state(settings)
    assert len(recounts) == 1


def test_a_second_writer_is_refused_but_a_reader_sees_the_last_commit(settings):
    with Runner(settings) as runner:
        runner.apply(Batch(events(tickets(5, prefix="N"))))
        with pytest.raises(StateError, match="locked"):
            Runner(settings)
        with pytest.raises(StateError, match="locked"):
            Router().save(settings.state)
        assert read_state(settings).digest() == runner.router.digest()


def test_rewriting_that_had_to_wait_goes_on_while_nothing_else_happens(settings, monkeypatch):
    def unswept():
        with connect(settings.state) as database:
            return database.execute(
                "SELECT count(*) FROM value WHERE section='unswept'"
            ).fetchone()[0]

    monkeypatch.setattr("stream_nb.store.database._SWEEPING_BURST", 0)
    monkeypatch.setattr("stream_nb.store.database._SWEEPING_SHARE", 0.5)
    with Runner(settings) as runner:
        runner.apply(Batch(events({"id": f"T{n}", "deleted": True} for n in range(8))))
        assert unswept()
        deadline = time.monotonic() + 60
        while unswept() and time.monotonic() < deadline:
            time.sleep(0.05)
        assert not unswept()


@pytest.mark.parametrize("is_flood", [False, True])
def test_a_delete_leaves_none_of_the_text_in_any_file(tmp_path, monkeypatch, is_flood):
    monkeypatch.setattr("stream_nb.store.database._SWEEPING_BURST", 0 if is_flood else 1000)
    chance, settings = random.Random(0), Settings(state=tmp_path, max_examples=15_000)
    many = [
        ticket
        | {
            "text": f"secret{ticket['id']}x " * chance.randint(1, 60),
            "fields": {"who": f"secret{ticket['id']}x"},
        }
        for ticket in tickets(40_000)
    ]
    with Runner(settings) as runner:
        # Labels grow rows and evictions empty pages, both of which make SQLite copy rows about.
        runner.apply(Batch(events(map(unlabelled, many))))
        chance.shuffle(many)
        for start in range(0, 30_000, 5000):
            labels = ({"id": t["id"], "label": t["label"]} for t in many[start : start + 5000])
            runner.apply(Batch(events(labels)))
        gone, kept = many[::2], many[-1]
        runner.apply(Batch(events({"id": t["id"], "deleted": True} for t in gone)))
        runner.apply(Batch(events(gone)))
        # In a flood, the rewriting may last until the folder is closed.
        stored = b"" if is_flood else b" ".join(files(settings.state).values())
    left = set(re.findall(rb"secret(T\d+)x", stored + b" ".join(files(settings.state).values())))
    assert kept["id"].encode() in left
    assert not left & {ticket["id"].encode() for ticket in gone}


def test_the_terms_of_an_alert_that_a_delete_removes_are_in_no_file(tmp_path):
    def alerts(numbers):
        return {f"drift/alert/{n}": b"term%dx " % n * chance.randint(1, 200) for n in numbers}

    chance, engine = random.Random(0), Router().engine
    engine.process(events([{"id": "T1", "deleted": True}]))
    with closing(Folder(tmp_path)) as folder:
        # Rows that grow and shrink make SQLite copy them about.
        for _ in range(8):
            folder.write(Changes(learner=alerts(chance.sample(range(4000), 2000))), {})
        gone = dict.fromkeys(alerts(range(0, 4000, 2)))
        folder.write(engine.take_changes()._replace(learner=gone), {})
        left = set(re.findall(rb"term(\d+)x", b" ".join(files(tmp_path).values())))
        assert len(folder.values()["learner"]) == len(left) > 1000
    assert all(int(number) % 2 for number in left)
