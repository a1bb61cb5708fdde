"""Tickets, labels and ids as Python programs hold them: dicts, texts, NumPy values and frames."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from enum import Enum
from typing import Any, Final, cast

import msgspec

from stream_nb.errors import BadRecord, InputError
from stream_nb.inputs.columns import choose_columns, list_columns
from stream_nb.inputs.records import Record, to_record
from stream_nb.settings.inputs import MappingSettings
from stream_nb.spelling import as_text

Ticket = Mapping[str, Any] | str | Record
Label = str | int | float | list[str | int | float] | None

_CONTENT: Final = frozenset({"subject", "text", "fields"})


def _plain(value: Any) -> Any:
    """Replace NumPy's and pandas' values by Python's, and their missing values by None."""
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    if type(value).__name__ == "datetime64":
        return None if value != value else str(value)
    value = value.tolist() if hasattr(value, "tolist") else value
    value = value.as_py() if hasattr(value, "as_py") else value
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeDecodeError:
            raise BadRecord("got bytes that are not UTF-8; decode them first") from None
    return [_plain(item) for item in value] if isinstance(value, list | tuple | set) else value


def as_id(ticket_id: object) -> str:
    """Spell an id as it is stored.

    >>> as_id(77), as_id(77.0), as_id(b"T1")
    ('77', '77', 'T1')
    """
    return as_text(_plain(ticket_id))


def as_label(label: object) -> Label:
    """Check a label that is given apart from its ticket. A missing value is None."""
    if label is None or type(label) is str:
        return label
    plain = _plain(label.value if isinstance(label, Enum) else label)
    try:
        return cast(Label, msgspec.convert(str(plain) if isinstance(plain, str) else plain, Label))
    except msgspec.ValidationError:
        raise BadRecord(
            f"the label is of type {type(plain).__name__}, expected a queue's name or number"
        ) from None


def as_labels(labels: Iterable[object] | Any) -> list[Label]:
    """Take a list, an array, a series or a frame of one column."""
    if isinstance(labels, str | bytes | Mapping):
        raise BadRecord("expected a label for each ticket; put them in a list")
    if (frame := _frame(labels)) is not None:
        if len(frame.columns) != 1:
            raise BadRecord(f"expected one column of labels, got {len(frame.columns)}")
        labels = frame[:, 0].to_list()
    return _each(as_label, labels)


def as_record(ticket: Ticket) -> Record:
    if isinstance(ticket, str):
        return Record(text=str(ticket))
    if isinstance(ticket, Record):
        return ticket
    try:
        return msgspec.convert(ticket, Record)
    except msgspec.ValidationError:
        return to_record(_plain(ticket.to_dict() if hasattr(ticket, "to_dict") else ticket))


def as_tickets(tickets: Iterable[Ticket] | Any) -> list[Ticket]:
    if isinstance(tickets, str | Mapping):
        raise BadRecord("expected many tickets, got one; put it in a list")
    frame = _frame(tickets)
    return list(tickets if frame is None else _rows(frame))


def as_records(tickets: list[Ticket], first: int = 0) -> list[Record]:
    """`first` is the position by which an error names the first of them."""
    if tickets and type(tickets[0]) is dict:
        with suppress(msgspec.ValidationError):
            return msgspec.convert(tickets, list[Record])
    return _each(as_record, tickets, first)


def _each[T](convert: Callable[[Any], T], values: Iterable[Any], first: int = 0) -> list[T]:
    converted = []
    for position, value in enumerate(values, first):
        try:
            converted.append(convert(value))
        except BadRecord as error:
            raise BadRecord(f"ticket {position}: {error}") from None
    return converted


def _frame(values: Any) -> Any:
    if not (hasattr(type(values), "columns") or hasattr(type(values), "column_names")):
        return None
    import narwhals

    return narwhals.from_native(values, eager_only=True)


def _rows(frame: Any) -> list[dict[str, Any]]:
    """Columns are named like a ticket's keys. The subject and text may have other usual names."""
    names = [name for name in frame.columns if isinstance(name, str)]
    chosen = {key: key for key in Record.__struct_fields__ if key in names}
    for key in {"subject", "text"} - chosen.keys():
        try:
            chosen |= choose_columns("", names, MappingSettings(), [key])
        except InputError:
            raise BadRecord(
                f"more than one column could be the {key}; rename the right one to `{key}` "
                f"({list_columns(names)})"
            ) from None
    if not (_CONTENT & chosen.keys() or "id" in chosen):
        raise BadRecord(f"expected a column `subject`, `text` or `fields`; {list_columns(names)}")
    columns = [frame.get_column(name).to_list() for name in chosen.values()]
    return [dict(zip(chosen, row, strict=True)) for row in zip(*columns, strict=True)]
