"""Events in: the contract's records, checked and put in one form.

A `Record` is what users write. An `Event` is what the engine takes: ids and labels are text,
times are seconds since 1970, content is packed. A record becomes an event whole, or raises
`BadRecord`.
"""

import math
import re
import unicodedata
from collections.abc import Mapping
from datetime import UTC, datetime
from enum import Enum, auto
from functools import lru_cache
from typing import Any, Final, Literal

import msgspec

from stream_nb.content import MAX_FIELD_VALUES, pack_fields, pack_text
from stream_nb.errors import BadRecord

MAX_ID: Final = 512
MAX_LABEL: Final = 256
# Larger epoch numbers are milliseconds: as seconds they would lie after the year 5000.
_MILLISECONDS_FROM: Final = 1e11
_LAST_TIME: Final = datetime(9999, 1, 1, tzinfo=UTC).timestamp()
_WHOLE_NUMBER = re.compile(r"-?\d+\.0")

_MOST_KNOWN_FIELDS: Final = 8192
_LONGEST_KNOWN_FIELDS: Final = 512
_known_fields: dict[bytes, bytes] = {}
_as_key = msgspec.msgpack.Encoder().encode  # Unlike a tuple, it tells 1 from true.

Scalar = str | int | float | bool | None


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


class Mode(Enum):
    """What the engine does with an event's ticket."""

    ROUTE = auto()
    """Emit a prediction, keep the ticket for its label, watch it for drift."""
    WATCH = auto()
    """As ROUTE, but another worker emits the prediction, which arrives as `Event.emitted`."""
    LEARN = auto()
    """No prediction and no alert: a backfill, which sets the drift baseline."""
    REHEARSE = auto()
    """As LEARN, but with the prediction that the ticket would have got."""
    PREDICT = auto()
    """Emit a prediction and change nothing: the event's label or delete is not applied."""


class Emitted(msgspec.Struct, gc=False, frozen=True):
    """The prediction that another worker emitted for a ticket."""

    label: str | None
    confidence: float
    decision: str


class Event(msgspec.Struct, gc=False):
    id: str
    content: bytes | None = None
    created_at: float | None = None
    label: str | None = None
    labeled_at: float | None = None
    actor: str | None = None
    deleted: bool = False
    mode: Mode = Mode.ROUTE
    origin: str = "record"
    """With `number`, the event's place: "tickets.csv line" and 14."""
    number: int = 0
    rank: tuple[int, int] | None = None
    """Partition and offset, which order labels of equal time. Without it, arrival does."""
    emitted: Emitted | None = None
    intake: str | None = None
    """The queue that the ticket was created in. That is a default, not a label."""
    provisional: bool = False
    """The label was read off an open ticket: it may be the intake queue or our own choice."""

    @property
    def place(self) -> str:
        return f"{self.origin} {self.number}"


class QueueChange(msgspec.Struct, frozen=True):
    action: Literal["rename", "merge", "retire"]
    queue: str
    into: str | None = None


def as_text(value: Scalar) -> str:
    """Spell a value the same way whether it came as text or as a number; missing is empty.

    >>> [as_text(value) for value in (360001, 360001.0, " a ", True, float("nan"))]
    ['360001', '360001', 'a', 'true', '']
    """
    if isinstance(value, str):
        text = value.strip()
        # A lone surrogate cannot be stored or written. Its escape keeps two such ids apart.
        return text if text.isascii() else text.encode(errors="backslashreplace").decode()
    if value is None or value != value:
        return ""
    if isinstance(value, bool):
        return "true" if value else "false"
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def queue_name(label: Scalar | list[str | int | float]) -> str:
    """Return the queue that a label names; empty if it names none."""
    if isinstance(label, list):
        names = {queue_name(item) for item in label} - {""}
        if len(names) > 1:
            raise BadRecord(
                f"`label` lists {len(names)} queues, expected one; set `label_prefix` to pick it"
            )
        return names.pop() if names else ""
    return _spelled_name(label)


@lru_cache(maxsize=8192, typed=True)
def _spelled_name(label: Scalar) -> str:
    name = as_text(label)
    if len(name) > MAX_LABEL:
        raise BadRecord(f"`label` has {len(name)} characters, expected at most {MAX_LABEL}")
    # pandas writes a column of whole numbers with gaps as 360001.0.
    return name[:-2] if name[-2:] == ".0" and _WHOLE_NUMBER.fullmatch(name) else name


@lru_cache(maxsize=8192)
def queue_key(name: str) -> str:
    """Names that differ only in letter case, or in how accents are encoded, are one queue."""
    return unicodedata.normalize("NFC", name).casefold()


def parse_time(value: Any, key: str) -> float | None:
    """Return seconds since 1970. A time without a zone is UTC.

    >>> parse_time("1970-01-02T00:00:00Z", "created_at"), parse_time(1.8e12, "created_at")
    (86400.0, 1800000000.0)
    """
    if value is None or value == "" or value != value:
        return None
    try:
        if isinstance(value, str):
            is_epoch = len(value) > len("YYYYMMDD") and value.isdigit()
            value = int(value) if is_epoch else datetime.fromisoformat(value.strip().upper())
        if isinstance(value, datetime):
            seconds = (value if value.tzinfo else value.replace(tzinfo=UTC)).timestamp()
        elif isinstance(value, bool):
            seconds = math.nan
        else:
            seconds = float(value) / (1000 if value > _MILLISECONDS_FROM else 1)
    except (TypeError, ValueError, OverflowError):
        seconds = math.nan
    if not -_MILLISECONDS_FROM / 2 < seconds < _LAST_TIME:
        raise BadRecord(
            f"`{key}` is not a time; expected ISO 8601, such as 2027-01-02T09:00:00Z, "
            "or seconds or milliseconds since 1970"
        )
    return seconds


def format_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat().replace("+00:00", "Z")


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
    except (UnicodeError, OverflowError):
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
    packed = pack_text(
        "" if subject is None else subject if type(subject) is str else as_text(subject),
        text if type(text) is str else as_text(text),
    )
    return packed + _packed_fields(fields) if fields else packed


def to_event(
    record: Record, mode: Mode = Mode.ROUTE, origin: str = "record", number: int = 0
) -> Event:
    """Check a record and put it in the engine's form."""
    ticket_id = as_text(record.id)
    if not 0 < len(ticket_id) <= MAX_ID:
        raise BadRecord(
            f"`id` has {len(ticket_id)} characters, expected at most {MAX_ID}"
            if ticket_id
            else "`id` is missing; every record needs one"
        )
    if record.deleted:
        return Event(ticket_id, deleted=True, mode=mode, origin=origin, number=number)
    content = content_of(record)
    label = None if record.label is None else queue_name(record.label) or None
    if content is None and label is None:
        raise BadRecord("expected `subject`, `text`, `fields`, `label` or `deleted`; found none")
    return Event(
        ticket_id,
        content,
        None if record.created_at is None else parse_time(record.created_at, "created_at"),
        label,
        None if record.labeled_at is None else parse_time(record.labeled_at, "labeled_at"),
        None if record.actor is None else as_text(record.actor),
        False,
        mode,
        origin,
        number,
    )


def to_record(data: Mapping[str, Any]) -> Record:
    """Check the types of a record that is given as a mapping. Unknown keys are ignored."""
    try:
        return msgspec.convert(data, Record)
    except msgspec.ValidationError as error:
        raise BadRecord(str(error)) from None
