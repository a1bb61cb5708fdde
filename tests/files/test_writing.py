import csv
import errno
import io
import json

import pytest

from stream_nb.errors import InputError, StreamNBError
from stream_nb.results import rejected
from stream_nb_connectors.files.writing import JsonLines, write_sheet

RESULTS = [rejected("a reason", f"line {number}") for number in range(3)]


def test_short_writes_lose_nothing():
    class Trickle(io.BytesIO):
        def write(self, data):
            return super().write(data[:7])

    JsonLines(stream := Trickle())(RESULTS)
    assert [json.loads(line) for line in stream.getvalue().splitlines()] == RESULTS


def test_a_full_disk_is_one_message():
    class Full(io.BytesIO):
        def write(self, data):
            raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(StreamNBError, match="cannot write the results: No space"):
        JsonLines(Full())(RESULTS)


def test_records_with_ever_new_keys_are_refused_as_a_sheet(tmp_path):
    rows = (({f"key {row} {at}": 1 for at in range(1000)}, RESULTS[0]) for row in range(20))
    with pytest.raises(InputError, match="over 16,384 different keys"):
        write_sheet(tmp_path / "out.csv", rows)


def test_control_characters_do_not_reach_a_sheet(tmp_path):
    row = {"Te\x07xt": "\x1b[2Jone\ttwo\nthree\x00\x9b"}
    write_sheet(path := tmp_path / "out.csv", [(row, rejected("bad", "a\x1b.csv line 2"))])
    with path.open(encoding="utf-8-sig", newline="") as sheet:
        [written] = csv.DictReader(sheet)
    assert written["Te\ufffdxt"] == "\ufffd[2Jone\ttwo\nthree\ufffd\ufffd"
    assert written["rejection"] == "a\ufffd.csv line 2: bad"
