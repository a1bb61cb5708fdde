"""Parquet, a few rows at a time. A small file may hold huge rows, so their size comes first."""

from collections.abc import Iterator
from itertools import count, islice, repeat
from typing import Any, BinaryIO, Final

import pyarrow
import pyarrow.compute
import pyarrow.parquet

from stream_nb.errors import InputError
from stream_nb_connectors.files.chunks import CHUNK_BYTES, CHUNK_RECORDS, Contents, in_chunks

_BYTES_AT_ONCE: Final = 2**25
_BYTES_OF_A_VALUE: Final = 64  # In Python, however little it takes in the file.
# The library unpacks a page whole, and writers put this many values in one whatever their size.
_VALUES_IN_PAGE: Final = 1024
MAX_PAGE_BYTES: Final = 2**28


def read_parquet(source: str, file: BinaryIO) -> Contents:
    try:
        table = _open(file)
        schema = table.schema_arrow
    except (pyarrow.ArrowException, ValueError) as error:
        raise _unreadable(source, error) from None
    zones = [field.type.tz for field in schema if pyarrow.types.is_timestamp(field.type)]
    chunks = in_chunks(_rows(source, file, table))
    return Contents("row", chunks, schema.names, is_utc=bool(zones) and all(zones))


def _open(file: BinaryIO, **options: Any) -> Any:
    return pyarrow.parquet.ParquetFile(file, buffer_size=CHUNK_BYTES, pre_buffer=False, **options)


def _rows(source: str, file: BinaryIO, table: Any) -> Iterator[tuple[int, dict[str, Any], int]]:
    number, stored = 0, table.schema_arrow
    schema = pyarrow.schema(map(_in_microseconds, stored))
    # Asking for this makes every column several times as slow.
    maps = "strict" if any(map(_has_map, stored.types)) else None
    try:
        paths = [column.path for column in table.schema if column.physical_type == "BYTE_ARRAY"]
        coded = _open(file, metadata=table.metadata, read_dictionary=paths)
        for group in range(table.num_row_groups):
            largest = _largest_row(source, table, coded, group)
            at_once = max(1, min(CHUNK_RECORDS, _BYTES_AT_ONCE // max(largest, 1)))
            for batch in table.iter_batches(at_once, row_groups=[group], use_threads=False):
                size = batch.nbytes // max(len(batch), 1) + len(schema)
                timed = batch if schema == stored else batch.cast(schema, safe=False)
                rows = timed.to_pylist(maps_as_pydicts=maps)
                yield from zip(count(number + 1), rows, repeat(size))
                number += len(rows)
    except (pyarrow.ArrowException, ValueError, KeyError, OverflowError) as error:
        raise _unreadable(source, error) from None


def _largest_row(source: str, table: Any, coded: Any, index: int) -> int:
    """Estimate a row group's largest row, in bytes, without unpacking its repeated values.

    `coded` is the same table, with its texts read as dictionaries.
    """
    group, size = table.metadata.row_group(index), 0
    if group.num_rows < 1:
        return 0
    average = group.total_byte_size // group.num_rows
    if min(group.total_byte_size, average * _VALUES_IN_PAGE) > MAX_PAGE_BYTES:
        raise InputError(
            f"{source} has rows that average {average:,} bytes, too large to read; "
            "shorten them, drop columns or save the file as CSV"
        )
    # Reading raises an error for a damaged column. Asking for its metadata ends the process.
    next(table.iter_batches(1, [index], use_threads=False), None)
    for column in map(group.column, range(group.num_columns)):
        stored, path = column.total_uncompressed_size, column.path_in_schema
        longest = stored // max(column.num_values, 1)
        if "DELTA_BYTE_ARRAY" in column.encodings:
            # Each value is stored as its difference from the last, so none exceeds their sum.
            longest = stored
        elif (
            column.physical_type == "BYTE_ARRAY"
            and column.has_dictionary_page
            and stored > _BYTES_AT_ONCE // CHUNK_RECORDS
        ):
            for first in islice(coded.iter_batches(1, [index], [path], use_threads=False), 1):
                longest = max(longest, _longest_entry(first.column(0)))
        size += (longest + _BYTES_OF_A_VALUE) * -(-column.num_values // group.num_rows)
    return size


def _longest_entry(values: Any) -> int:
    """A column that is read as a dictionary brings the whole dictionary with its first row."""
    if pyarrow.types.is_dictionary(values.type):
        return int(
            pyarrow.compute.max(pyarrow.compute.binary_length(values.dictionary)).as_py() or 0
        )
    if pyarrow.types.is_struct(values.type):
        return max(map(_longest_entry, values.flatten()), default=0)
    return _longest_entry(values.values) if hasattr(values, "values") else 0


def _has_map(kind: Any) -> bool:
    inner = (kind.field(at).type for at in range(kind.num_fields))
    return pyarrow.types.is_map(kind) or any(map(_has_map, inner))


def _in_microseconds(field: Any) -> Any:
    """Nanoseconds have no Python type without pandas."""
    if pyarrow.types.is_timestamp(field.type):
        return field.with_type(pyarrow.timestamp("us"))
    return field


def _unreadable(source: str, error: Exception) -> InputError:
    if isinstance(error, MemoryError | pyarrow.ArrowCapacityError):
        return InputError(f"{source} has rows too large to read; shorten them or save it as CSV")
    return InputError(f"{source} starts as Parquet but is damaged or cut short; export it again")
