"""Parquet, a few rows at a time."""

from collections.abc import Iterator
from typing import Any, BinaryIO, Final

import pyarrow
import pyarrow.parquet

from stream_nb.errors import InputError
from stream_nb_connectors.files.chunks import CHUNK_BYTES, Contents, in_chunks

# A row's size is unknown until it is read, so few are read at once.
_ROWS_AT_ONCE: Final = 256


def read_parquet(source: str, file: BinaryIO) -> Contents:
    try:
        table = pyarrow.parquet.ParquetFile(file, buffer_size=CHUNK_BYTES, pre_buffer=False)
        columns = table.schema_arrow.names
    except (pyarrow.ArrowException, ValueError):
        raise _damaged(source) from None
    return Contents("row", in_chunks(_rows(source, table)), columns)


def _rows(source: str, table: Any) -> Iterator[tuple[int, dict[str, Any], int]]:
    number = 0
    try:
        for batch in table.iter_batches(_ROWS_AT_ONCE, use_threads=False):
            size = batch.nbytes // max(len(batch), 1)
            batch = batch.cast(pyarrow.schema(map(_in_microseconds, batch.schema)), safe=False)
            for row in batch.to_pylist(maps_as_pydicts="strict"):
                number += 1
                yield number, row, size
    except (pyarrow.ArrowException, ValueError, KeyError, OverflowError):
        raise _damaged(source) from None


def _in_microseconds(field: Any) -> Any:
    """Nanoseconds have no Python type without pandas."""
    if pyarrow.types.is_timestamp(field.type):
        return field.with_type(pyarrow.timestamp("us"))
    return field


def _damaged(source: str) -> InputError:
    return InputError(f"{source} starts as Parquet but is damaged or cut short; export it again")
