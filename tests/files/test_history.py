import pytest

from stream_nb.events import Event, Mode
from stream_nb.settings import Settings
from stream_nb_connectors.files import history, json_records, read_files
from tests.files.formats import FORMATS, write


@pytest.fixture
def applied(tmp_path, monkeypatch):
    """Read files of the given ids, two to a batch; return the ids that are applied."""
    monkeypatch.setattr(json_records, "CHUNK_RECORDS", 2)
    positions = {}

    def applied(*files, batches=None, tail=b"", **settings):
        paths = [tmp_path / f"{number}.jsonl" for number in range(len(files))]
        for path, ids in zip(paths, files, strict=True):
            path.write_bytes(FORMATS["jsonl"]([{"id": i, "label": "cards"} for i in ids]) + tail)
        read = list(read_files(list(map(str, paths)), Settings(**settings), Mode.LEARN, positions))
        for batch in read[:batches]:
            positions.update(batch.positions)
        for key in [key for key, mark in positions.items() if mark is None]:
            del positions[key]
        return "".join(e.id for b in read[:batches] for e in b.records if isinstance(e, Event))

    applied.positions = positions
    return applied


def test_a_file_is_applied_once_even_within_one_command(applied):
    assert applied("abcde", "abcde") == "abcde"
    assert applied("abcde") == ""


def test_an_interrupted_file_goes_on_where_it_stopped(applied):
    assert applied("abcde", batches=1) == "ab"
    assert applied("abcde") == "cde"


def test_a_file_stays_known_after_a_longer_version_is_read(applied):
    assert [applied(ids) for ids in ("abc", "abcde", "abc", "abcde")] == ["abc", "de", "", ""]


def test_a_file_that_only_starts_like_another_is_applied_whole(applied):
    assert [applied(ids) for ids in ("abc", "abx", "abc")] == ["abc", "abx", ""]


def test_a_half_written_last_line_is_applied_once_it_is_whole(applied):
    assert applied("abc", tail=b'{"id": "d", "lab') == "abc"
    assert applied("abcd") == "d"


@pytest.mark.parametrize("setting", [{"label_prefix": "c"}, {"read_again": True}])
def test_another_mapping_or_a_request_applies_a_known_file_again(applied, setting):
    applied("abc")
    assert applied("abc", **setting) == "abc"


def test_only_the_latest_files_are_remembered(applied, monkeypatch):
    monkeypatch.setattr(history, "MAX_MARKS", 2)
    applied("a", "b")
    applied("c")
    assert len(applied.positions) == 2
    assert applied("b", "c", "a") == "a"


@pytest.fixture
def answered(tmp_path, monkeypatch):
    """Run files of tickets, two to a batch; return the ids answered, in capitals if replayed."""
    monkeypatch.setattr(json_records, "CHUNK_RECORDS", 2)
    positions = {}

    def answered(*files, batches=None):
        paths = [
            write(tmp_path / f"{ids}.jsonl", [{"id": i, "text": i} for i in ids]) for ids in files
        ]
        kept = {key: mark for key, mark in positions.items() if mark}
        read = list(read_files(paths, Settings(), Mode.ROUTE, kept))[:batches]
        for batch in read:
            positions.update(batch.positions)
        return "".join(e.id.upper() if b.is_replay else e.id for b in read for e in b.records)

    return answered


def test_an_interrupted_run_answers_each_record_once_however_often_it_stops(answered):
    assert answered("abc", "defgh", batches=3) == "abcde"
    assert answered("abc", "defgh", batches=4) == "fg"
    assert answered("abc", "defgh") == "h"
    assert answered("abc", "defgh") == "ABCDEFGH"


def test_an_interrupted_replay_goes_on_too(answered):
    answered("abc")
    assert answered("abcde", batches=1) == "AB"
    assert answered("abcde") == "Cde"


def test_a_file_named_twice_is_answered_twice(answered):
    assert answered("abc", "abc") == "abcABC"


def test_a_sheet_that_version_0_1_read_is_still_known(tmp_path):
    mark = b"2 e55cc2f243ce426db0e48680e6c459acd77e337af17b9a324c827b7b981dc97d"
    path = tmp_path / "tickets.csv"
    path.write_text("id,text,label\na,Card lost,cards\nb,Café,login\nc,New,cards\n", "utf-8")
    batches = read_files([str(path)], Settings(), Mode.LEARN, {"file/f61062ccce4b7546/0": mark})
    assert [event.id for batch in batches for event in batch.records] == ["c"]
