import errno
import io
import json

import pytest

from stream_nb.errors import StreamNBError
from stream_nb.results import rejected
from stream_nb_connectors.files.writing import JsonLines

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
