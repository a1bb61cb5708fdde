"""The one way in: a record, as the contract spells it, to a checked event.

Bytes, dicts, rows and helpdesks' shapes all become a `Record`, whose values are still as they
were written. `to_event` cleans and packs its text and reads its times, once. A record becomes an
event whole, or raises `BadRecord`.
"""

from collections.abc import Mapping
from typing import Any, Final

import msgspec

from stream_nb.content import MAX_FIELD_VALUES, pack_fields
from stream_nb.errors import BadRecord
from stream_nb.events import MAX_ID, Event, Mode
from stream_nb.inputs.plain_text import pack_ticket
from stream_nb.inputs.times import IN_UTC, Calendar, read_local_time
from stream_nb.spelling import Scalar, as_text, queue_name

_MOST_KNOWN_FIELDS: Final = 8192
_LONGEST_KNOWN_FIELDS: Final = 512
_known_fields: dict[bytes, bytes] = {}
_as_key = msgspec.msgpack.Encoder().encode  # Unlike a tuple, it tells 1 from true.


class Record(msgspec.Struct, gc=False):
    """A ticket, a label, both, or a delete, as the contract spells it."""

    id: str | int | float | None = None
    subject: str | int | float | None = None
    text: str | int | float | None = None
    fields: dict[str, Scalar | list[Scalar]] | None = None
    created_at: Any = None
    label: str | int | float | list[str | int | float] | None = None
    labeled_at: Any = None
    actor: str | int | float | None = None
    deleted: bool | None = None


def _pack_values(fields: dict[str, Any]) -> bytes:
    pairs = [
        (name, spelled)
        for name, value in fields.items()
        for item in (value if type(value) is list else (value,))
        if (spelled := as_text(item))
    ]
    if len(pairs) > MAX_FIELD_VALUES:
        raise BadRecord(f"`fields` has {len(pairs)} values, expected at most {MAX_FIELD_VALUES}")
    return pack_fields(pairs)


def _packed_fields(fields: dict[str, Any]) -> bytes:
    """Most tickets repeat another's fields, and looking those up is quicker than packing them."""
    try:
        key = _as_key(fields)
    except UnicodeError, OverflowError:
        return _pack_values(fields)
    if (packed := _known_fields.get(key)) is None:
        packed = _pack_values(fields)
        if len(_known_fields) >= _MOST_KNOWN_FIELDS:
            _known_fields.clear()
        if len(key) <= _LONGEST_KNOWN_FIELDS:
            _known_fields[key] = packed
    return packed


def content_of(record: Record) -> bytes | None:
    """Pack the record's ticket content; None if it carries none."""
    subject, text, fields = record.subject, record.text, record.fields
    if text is None and subject is None and fields is None:
        return None
    packed = pack_ticket(
        "" if subject is None else subject if type(subject) is str else as_text(subject),
        text if type(text) is str else as_text(text),
    )
    return packed + _packed_fields(fields) if fields else packed


def checked_id(value: Scalar) -> str:
    ticket_id = value.strip() if type(value) is str and value.isascii() else as_text(value)
    if not 0 < len(ticket_id) <= MAX_ID:
        raise BadRecord(
            f"`id` has {len(ticket_id)} characters, expected at most {MAX_ID}"
            if ticket_id
            else "`id` is missing; every record needs one"
        )
    return ticket_id


def to_event(
    record: Record,
    mode: Mode = Mode.ROUTE,
    origin: str = "record",
    number: int = 0,
    calendar: Calendar = IN_UTC,
) -> Event:
    """Check a record and put it in the engine's form."""
    ticket_id = checked_id(record.id)
    if record.deleted:
        return Event(ticket_id, deleted=True, mode=mode, origin=origin, number=number)
    content = content_of(record)
    label = None if record.label is None else queue_name(record.label) or None
    if content is None and label is None:
        raise BadRecord("expected `subject`, `text`, `fields`, `label` or `deleted`; found none")
    actor = None if record.actor is None else as_text(record.actor)
    event = Event(ticket_id, content, None, label, None, actor, False, mode, origin, number)
    if record.created_at is not None:
        event.created_at, _ = read_local_time(record.created_at, "created_at", calendar)
    if record.labeled_at is not None:
        time = read_local_time(record.labeled_at, "labeled_at", calendar)
        event.labeled_at, event.local_time = time
    return event


def to_record(data: Mapping[str, Any]) -> Record:
    """Check the types of a record that is given as a mapping. Unknown keys are ignored."""
    try:
        return msgspec.convert(data, Record)
    except msgspec.ValidationError as error:
        raise BadRecord(str(error)) from None
