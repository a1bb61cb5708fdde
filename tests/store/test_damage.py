import random

import pytest

from stream_nb import Router
from stream_nb.errors import StateError
from stream_nb.runner import Runner
from stream_nb.store.backup import copy_folder
from stream_nb.store.reader import reading
from tests.store.folders import connect, files, read_state

OPENINGS = (
    Runner,
    lambda settings: read_state(settings, ledger=True),
    lambda settings: Router.load(settings.state),
    lambda settings: copy_folder(settings.state, settings.state.with_name("copy")),
)


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: b"junk" * 999,
        lambda data: data[: len(data) // 2],
        lambda data: data.replace(b"stolen", b"stoles", 1),
        lambda data: data.replace(b"source", b"sourcf"),
    ],
)
def test_a_damaged_ledger_is_named_and_untouched(settings, damage):
    ledger = settings.state / "ledger.sqlite3"
    ledger.write_bytes(damage(ledger.read_bytes()))
    before = files(settings.state)
    for opening in OPENINGS:
        with pytest.raises(StateError, match=r"ledger.sqlite3 is damaged"):
            opening(settings)
    assert files(settings.state) == before
    assert not settings.state.with_name("copy").joinpath("ledger.sqlite3").exists()


def test_tables_without_their_ledger_do_not_start_a_new_model(settings):
    (settings.state / "ledger.sqlite3").unlink()
    for opening in OPENINGS:
        with pytest.raises(StateError, match=r"ledger.sqlite3 is missing"):
            opening(settings)


@pytest.mark.parametrize("pragma", ["user_version=99", "application_id=7"])
def test_a_newer_or_foreign_database_is_refused_and_untouched(settings, pragma):
    with connect(settings.state) as database:
        database.execute(f"PRAGMA {pragma}")
    before = files(settings.state)
    for opening in (*OPENINGS, lambda s: Router().save(s.state)):
        with pytest.raises(StateError, match=r"upgrade|not a stream-nb state"):
            opening(settings)
    assert files(settings.state) == before


def test_a_flipped_bit_is_noticed_or_changes_nothing(settings):
    def read():
        with reading(ledger) as reader:
            return reader.values(), list(reader.entries())

    ledger, chance, refusals = settings.state / "ledger.sqlite3", random.Random(0), []
    sound, expected = ledger.read_bytes(), read()
    used = [place for place, byte in enumerate(sound) if byte]
    page_headers = [page + byte for page in range(0, len(sound), 16384) for byte in range(12)]
    schema = [place for place in used if place < 16384]
    for place in (
        place for kind in (used, page_headers, schema) for place in chance.sample(kind, 150)
    ):
        flipped = bytearray(sound)
        flipped[place] ^= 1 << chance.randrange(8)
        ledger.write_bytes(flipped)
        try:
            assert read() == expected
        except StateError as error:
            refusals.append(str(error))
    assert len(refusals) > 200
    assert not any("please" in refusal for refusal in refusals)


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[:-999],
        lambda data: data[:-9000] + b"x" * 999 + data[-8001:],
    ],
)
def test_a_damaged_snapshot_is_recounted_from_the_ledger(settings, damage):
    digest, snapshot = read_state(settings).digest(), settings.state / "tables.npz"
    snapshot.write_bytes(damage(snapshot.read_bytes()))
    assert read_state(settings).digest() == digest
