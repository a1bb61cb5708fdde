"""A folder that a release wrote must open whole in every later one.

Each archive was made by `python -m tests.store.test_released_formats`, with the release that
introduced its format. Add one for a new format; never make an old one again.
"""

import shutil
import tempfile

import pytest

from stream_nb import Router, Settings
from stream_nb.errors import StateError
from stream_nb.ports import Batch
from stream_nb.runner import Runner
from stream_nb.store import schema
from tests.commands import Command
from tests.engine.streams import events, tickets
from tests.store.folders import ARCHIVES, files, format_of, unpack_release

HISTORY = [
    *tickets(80),
    {"id": "waiting", "subject": "Grüße", "text": "parcel late", "fields": {"tags": ["a", "b"]}},
    {"id": "early", "label": "login"},
    {"id": "T0", "deleted": True},
]


def make_archive():
    with tempfile.TemporaryDirectory() as folder:
        with Runner(Settings(state=folder)) as runner:
            runner.router.engine.process(events(HISTORY))
            runner.router.rename_queue("cards", "plastic")
            runner.commit({"source": b"83"})
        shutil.make_archive(str(ARCHIVES / f"format-{schema.FORMAT}"), "zip", folder)


@pytest.mark.parametrize(
    "version", [int(path.stem.split("-")[1]) for path in sorted(ARCHIVES.iterdir())]
)
@pytest.mark.parametrize("with_tables", [True, False])
def test_a_released_folder_opens_whole(version, with_tables, tmp_path):
    unpack_release(version, tmp_path)
    if not with_tables:
        (tmp_path / "tables.npz").unlink()
    later = [
        {"id": "waiting", "label": "delivery"},
        {"id": "early", "text": "password"},
        {"id": "T0", "text": "card", "label": "cards"},
        {"id": "T1", "label": "cards"},
    ]
    expected = Router()
    expected.handle(HISTORY + later)
    expected.rename_queue("cards", "plastic")
    with Runner(Settings(state=tmp_path)) as runner:
        assert runner.positions == {"source": b"83"}
        prediction = runner.router.predict_one("card stolen")
        assert (prediction["label"], prediction["confidence"] > 0.99) == ("plastic", True)
        assert runner.router.status()["accuracy"] > 0.85, "the outcomes of its predictions are kept"
        runner.apply(Batch(events(later)))
        assert list(runner.router.examples()) == list(expected.examples())
        for example in expected.examples():
            runner.router.forget(example["id"])
        assert runner.router.digest() == Router().digest()


def test_an_old_folder_past_a_default_limit_keeps_its_size_as_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(Settings.model_fields["max_examples"], "default", 50)
    cli = Command(tmp_path)
    unpack_release(1, cli.state)
    cli.run({"id": "N", "text": "card"})
    assert Router.load(cli.state).settings.max_examples == len(cli.examples) == 79


def test_looking_at_an_old_folder_leaves_it_as_it_is(tmp_path):
    cli = Command(tmp_path)
    before = files(unpack_release(1, cli.state))
    assert cli("predict", "--text", "card stolen")[0]["label"] == "plastic"
    assert cli("inspect", "--json")[0]["examples"] == len(cli("export")) == 79
    assert Router.load(cli.state).ticket("waiting")["subject"] == "Grüße"
    assert files(cli.state) == before


def test_the_first_commit_migrates_a_folder_and_a_failed_one_does_not(tmp_path, monkeypatch):
    def full(*_):
        raise StateError("the disk is full")

    cli = Command(tmp_path)
    unpack_release(1, cli.state)
    before = cli.examples
    with monkeypatch.context() as patch:
        patch.setattr("stream_nb.store.database.Database.write_entries", full)
        cli("run", "-", stdin='{"id": "N", "text": "card"}', exit_code=1)
    assert (format_of(cli.state), cli.examples) == (1, before)
    cli.run({"id": "N", "text": "card"})
    assert (format_of(cli.state), cli.examples) == (schema.FORMAT, before)
    assert "Upgraded" in cli.messages
    ledger = cli.state / "ledger.sqlite3"
    ledger.write_bytes(ledger.read_bytes().replace(b"parcel late", b"parcel lost"))
    for command in (("ticket", "waiting"), ("backup", tmp_path / "copy")):
        cli(*command, exit_code=1)
        assert "damaged" in cli.messages


if __name__ == "__main__":
    make_archive()
