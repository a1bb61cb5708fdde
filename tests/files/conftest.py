import pytest

from stream_nb.events import Mode
from stream_nb.settings import Settings
from stream_nb_connectors.files import read_files


@pytest.fixture
def read(tmp_path):
    """Read a path, or bytes under a name, and return its events and rejections."""

    def read(source, name="tickets.csv", mode=Mode.LEARN, **settings):
        if isinstance(source, bytes):
            (tmp_path / name).write_bytes(source)
            source = str(tmp_path / name)
        batches = read_files([source], Settings(**settings), mode)
        return [record for batch in batches for record in batch.records]

    return read
