"""Files and stdin as sources, and JSON lines and sheets as sinks."""

from stream_nb_connectors.files.opening import check_readable
from stream_nb_connectors.files.reading import read_files, read_rows

__all__ = ["check_readable", "read_files", "read_rows"]
