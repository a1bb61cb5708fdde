"""Waiting tickets lie on disk, and nobody can tell."""

import random

import pytest

from stream_nb import Router, Settings
from stream_nb.changes import QueueChange, SettingsChange, Undo
from stream_nb.content import pack
from stream_nb.engine.tickets import Query
from stream_nb.errors import StateError
from stream_nb.events import Emitted, Event, Mode
from stream_nb.ports import Batch
from stream_nb.runner import Runner
from stream_nb.store.database import Database
from stream_nb.store.schema import WAITING_TABLES
from tests.engine.streams import TOPICS, events, tickets, unlabelled
from tests.store.folders import connect

QUERIES = [
    Query(5),
    Query(3, oldest_first=True),
    Query(4, after=150),
    Query(search="CARD please"),
    Query(queue="login", decision="review"),
    Query(field=("plan", "free")),
]


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr("stream_nb.store.shelf._BLOCK", 8)
    monkeypatch.setattr("stream_nb.store.shelf._BLOCKS_AT_ONCE", 2)
    monkeypatch.setattr("stream_nb.store.index._LEAST_SLOTS", 4)


def traffic(seed, count=500):
    """Tickets, resends, other workers' predictions, labels and deletes, under ids and aliases."""
    chance, known = random.Random(seed), list(tickets(200, seed, noise=0.6))
    for number in range(count):
        at = chance.randrange(max(number // 3 - 60, 0), number // 3 + 5)
        ticket, kind = known[at], chance.random()
        name = chance.choice([ticket["id"]] * 3 + [f"alias{at}", f"alias{at // 2}"])
        if kind < 0.6:
            fields = {"plan": chance.choice(["free", "paid"])}
            [event] = events([unlabelled(ticket) | {"id": name, "fields": fields}])
            event.aliases = tuple({f"alias{at}"} - {name}) if chance.random() < 0.3 else ()
            event.mode = chance.choice([Mode.ROUTE, Mode.ROUTE, Mode.WATCH])
            yield event
        elif kind < 0.75:
            yield Event(name, mode=Mode.WATCH, emitted=Emitted("login", 0.5, "review"))
        elif kind < 0.95:
            label = chance.choice(list(TOPICS))
            yield Event(name, label=label, labeled_at=number + 1, actor=chance.choice("uv"))
        else:
            yield Event(name, deleted=True)


def shown(engine):
    pages = [engine.views.review_page(query) for query in QUERIES]
    return engine.views.status(), pages, engine.views.actors(), engine.views.preview_undo(Undo("u"))


def entries_of(engine):
    state = engine.whole_state()
    return state.examples, state.waiting


@pytest.mark.parametrize("seed", range(6))
def test_a_runner_does_what_a_router_in_memory_does(seed, tmp_path, small_blocks, monkeypatch):
    monkeypatch.setattr("time.time", lambda: 1000.0)
    chance, limit = random.Random(seed), 25 if seed % 2 else 1000
    stream, twin = list(traffic(seed)), Router(max_waiting_tickets=limit).engine
    changes = [
        Undo("v", since=50),
        QueueChange("retire", "cards"),
        Undo("u", since=300),
        QueueChange("merge", "login", "billing"),
        SettingsChange(
            {"max_waiting_tickets": 10, "max_examples": 20, "max_deleted": 5}, confirmed=True
        ),
    ]
    for change in changes:
        with Runner(Settings(state=tmp_path, max_waiting_tickets=limit)) as runner:
            part, stream = stream[:100], stream[100:]
            while part:
                size = chance.choice([1, 5, 40])
                some, part = part[:size], part[size:]
                results = runner.apply(Batch(some, has_more=chance.random() < 0.4))
                assert results == twin.process(some, received_at=1000.0)
                if chance.random() < 0.3:
                    assert shown(runner.router.engine) == shown(twin)
            runner.change(change)
            twin.change(change)
            twin.settle(1000)
            assert entries_of(runner.router.engine) == entries_of(twin)
    assert entries_of(Router.load(tmp_path).engine) == entries_of(twin)


def test_a_follower_with_a_folder_holds_what_its_leader_holds(tmp_path, small_blocks):
    leader, stream = Router(max_waiting_tickets=40).engine, list(traffic(0))
    with Runner(Settings(state=tmp_path), cache=True) as follower:
        for start in range(0, len(stream), 20):
            leader.process(stream[start : start + 20])
            follower.router.engine.apply_changes(leader.take_changes())
            follower.commit()
        assert entries_of(follower.router.engine) == entries_of(leader)
        assert shown(follower.router.engine) == shown(leader)


def test_no_waiting_ticket_is_in_memory_after_a_commit_or_a_start(settings):
    waiting = events(map(unlabelled, tickets(600, prefix="W")))
    for batch in (waiting, []):
        with Runner(settings) as runner:
            runner.apply(Batch(batch))
            assert runner.router.status()["waiting_tickets"] == 600
            undo = Undo("\udcff", ticket="\udcff")
            assert not runner.router.engine.views.preview_undo(undo)["count"]
            entries = runner.router.engine._parts.ledger.entries
            assert (len(entries.by_id), len(entries.packed)) == (0, 200)


def test_a_look_between_a_commit_and_its_release_counts_each_ticket_once(settings, monkeypatch):
    with Runner(settings) as runner:
        engine, seen = runner.router.engine, []
        runner.submit([{"id": n, "text": "zebra"} for n in range(5)])
        release = engine.release_entries

        def look_and_release():
            seen.append(
                (shown(engine), [engine.views.ticket(str(n)) for n in range(7)], shown(engine))
            )
            release()

        monkeypatch.setattr(engine, "release_entries", look_and_release)
        runner.submit(
            [{"id": 6, "text": "yak"}, {"id": 1, "deleted": True}, {"id": 2, "label": "x"}]
        )
        look_and_release()
    assert seen[0] == seen[1]
    assert seen[0][0][0]["waiting_tickets"] == seen[0][0][1][0]["total"] == 4


def test_a_waiting_ticket_that_is_lost_from_the_file_is_not_taken_for_a_new_one(settings):
    with Runner(settings) as runner:
        runner.submit([{"id": "W", "text": "card"}])
    with connect(settings.state) as database:
        for table in WAITING_TABLES:
            database.execute(f"DELETE FROM {table}")
    with Runner(settings) as runner, pytest.raises(StateError, match="waiting ticket is missing"):
        runner.submit([{"id": "W", "label": "cards"}])


def test_a_delete_under_an_alias_sweeps_the_tables_of_the_tickets_own_id(settings, monkeypatch):
    swept = []
    monkeypatch.setattr(Database, "_rewrite", lambda _, table: swept.append(table))
    with Runner(settings) as runner:
        runner.accept([Event("own", pack("", "card"), aliases=("other",))])
        with connect(settings.state) as database:
            [table] = [
                t for t in WAITING_TABLES if database.execute(f"SELECT 1 FROM {t}").fetchone()
            ]
        runner.accept([Event("other", deleted=True)])
    assert table in swept
    assert len(swept) == 4, "the two ids are of different buckets"
