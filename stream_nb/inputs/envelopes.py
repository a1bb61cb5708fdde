"""Kafka Connect's wrapper and Debezium's change envelope, which may hold a record of any shape."""

from collections.abc import Mapping
from typing import Any, Final

import msgspec

from stream_nb.errors import BadRecord

# Debezium sends this in place of a long value that an update did not change.
_UNAVAILABLE: Final = "__debezium_unavailable_value"
_ROW_OPERATIONS: Final = ("c", "u", "d", "r")
_OTHER_OPERATIONS: Final = ("t", "m")


class Opened(msgspec.Struct, gc=False):
    row: Mapping[str, Any] | None
    """None if the record is about no ticket: a tombstone, a truncation or a message."""
    operation: str | None = None
    """Debezium's `op`: create, update, delete, or read in a snapshot."""
    before: Mapping[str, Any] | None = None
    time: Any = None


def open_envelope(record: Mapping[str, Any]) -> Opened:
    """Return the row inside a record, or the record itself if it has no envelope.

    >>> open_envelope({"payload": {"op": "d", "before": {"id": 7}, "after": None}})
    Opened(row={'id': 7}, operation='d', before={'id': 7}, time=None)
    """
    if "payload" in record and record.keys() <= {"schema", "payload"}:
        if record["payload"] is None:
            return Opened(None)
        record = _row(record, "payload")
    operation = record.get("op")
    if operation is None or "id" in record:
        return open_flattened(record)
    if operation in _OTHER_OPERATIONS:
        return Opened(None)
    if operation not in _ROW_OPERATIONS:
        return Opened(record)
    row = _available(_row(record, "before" if operation == "d" else "after"))
    before = record.get("before")
    return Opened(row, operation, before if isinstance(before, dict) else None, record.get("ts_ms"))


def is_flattened(row: Mapping[str, Any]) -> bool:
    return "__deleted" in row or "__op" in row


def open_flattened(row: Mapping[str, Any]) -> Opened:
    """Debezium's flattening leaves the row, and notes in it what happened.

    >>> open_flattened({"id": 7, "__deleted": "true"}).operation
    'd'
    """
    if not is_flattened(row):
        return Opened(row)
    operation = "d" if str(row.get("__deleted")).lower() == "true" else row.get("__op")
    sent_at = row.get("__source_ts_ms") or row.get("__ts_ms")
    return Opened(
        _available(row), operation if operation in _ROW_OPERATIONS else None, None, sent_at
    )


def _available(row: Mapping[str, Any]) -> Mapping[str, Any]:
    if _UNAVAILABLE in row.values():
        return {key: value for key, value in row.items() if value != _UNAVAILABLE}
    return row


def _row(record: Mapping[str, Any], key: str) -> Mapping[str, Any]:
    row = record.get(key)
    if not isinstance(row, dict):
        raise BadRecord(f"the envelope has no object under `{key}`")
    return row
