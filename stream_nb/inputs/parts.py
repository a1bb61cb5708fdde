"""Take the parts of a ticket out of a record of one shape. `mapping` says what they mean."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import repeat
from typing import Any, Final, NamedTuple
from zoneinfo import ZoneInfo

import msgspec

from stream_nb.errors import BadRecord
from stream_nb.events import MAX_ID, Event, Mode
from stream_nb.inputs.cells import read_column, read_columns, simplify, whole_number
from stream_nb.inputs.json_values import oversized
from stream_nb.inputs.records import Record, checked_id, to_event, to_record
from stream_nb.inputs.shapes import Shape, load_preset
from stream_nb.inputs.times import Calendar, read_local_time, read_time
from stream_nb.settings import Settings
from stream_nb.spelling import as_text, queue_name

Row = Mapping[str, Any]

_MOST_ALIASES: Final = 6
_OF_DELETES: Final = ("id", "created_at", "labeled_at", "updated_at")
_KEYS: Final = Record.__struct_fields__
_EMPTY: Final[tuple[object, ...]] = (None, "", [])
_Columns: Final = msgspec.defstruct(
    "_Columns",
    [(key, list[kind], []) for key, kind in Record.__annotations__.items()],  # type: ignore[valid-type]
)


class Context(NamedTuple):
    """What a file knows about its records that a single record does not show."""

    is_export: bool = False
    columns: Mapping[str, str] | None = None
    """In a sheet, the columns of the preset's own keys. There an empty cell is a missing one."""
    makes_ids: bool = False
    dates_updates: bool = True
    """A label may be dated by the ticket's last update. That orders labels, but is not triage."""


class Parts:
    def __init__(self, shape: Shape, settings: Settings, context: Context) -> None:
        self.shape, self._is_sheet = shape, context.columns is not None
        self._paths = {key: path for key, path in shape.values.items() if key in _KEYS}
        self._updated_at = shape.values.get("updated_at") if context.dates_updates else None
        self._aliases = shape.values.get("aliases")
        self._limit, self._own_accounts = settings.max_record_bytes, set(settings.ignore_actors)
        self._id_prefix, self._label_prefix = settings.id_prefix or "", settings.label_prefix or ""
        preset = load_preset(settings.format)
        self._no_queue = frozenset(["", *preset.get("no_queue", ())])
        self._separator = preset.get("separator")
        self.calendar = Calendar(settings.date_order)
        if settings.time_zone and not shape.is_utc:
            self.calendar = Calendar(settings.date_order, ZoneInfo(settings.time_zone))
        elif context.is_export and not shape.is_utc:
            self.calendar = Calendar(settings.date_order, None)

    def deletion(self, row: Row, mode: Mode, is_final: bool) -> Event:
        found = {
            k: simplify(path(row)) for k, path in self.shape.values.items() if k in _OF_DELETES
        }
        if self._is_sheet:
            found = {key: read_column(key, [cell])[0] for key, cell in found.items()}
        event = to_event(to_record({"id": found.get("id"), "deleted": True}), mode)
        # No unreadable time may keep a ticket from being erased.
        with suppress(BadRecord):
            event.created_at = read_time(found.get("created_at"), "created_at", self.calendar)
            if not is_final:
                time = found.get("labeled_at") or found.get("updated_at")
                event.labeled_at, event.local_time = read_local_time(
                    time, "labeled_at", self.calendar
                )
        return event

    def record(self, row: Row, mode: Mode) -> Record:
        if self._is_sheet:
            return self.records([row], mode)[0]
        values = {
            key: value if type(value) is str or key == "fields" else simplify(value)
            for key, path in self._paths.items()
            if (value := path(row)) is not None
        }
        if self._updated_at and not values.get("labeled_at"):
            values["labeled_at"] = simplify(self._updated_at(row))
        if self.shape.fields:
            values["fields"] = self._fields(values.get("fields"), row)
        if "actor" in values:
            values["actor"] = self._actor(values["actor"])
        record = _typed(values)
        self._check_sizes((record.subject, record.text))
        return record

    def records(self, rows: Sequence[Row], mode: Mode) -> list[Record]:
        """Read a sheet's rows, a column at a time. Raises BadRecord if any of them is bad."""
        cells = {key: list(map(path, rows)) for key, path in self._paths.items()}
        columns = read_columns(cells, len(rows), with_labels=mode is not Mode.PREDICT)
        if mark := self._separator:
            columns["label"] = [
                name.split(mark) if type(name) is str else name for name in columns["label"]
            ]
        if self._updated_at:
            updates = read_column("updated_at", list(map(self._updated_at, rows)))
            times = zip(columns["labeled_at"], updates, strict=True)
            columns["labeled_at"] = [labeled or updated for labeled, updated in times]
        if self.shape.fields:
            columns["fields"] = list(map(self._fields, columns["fields"], rows, strict=True))
        if "actor" in cells:
            columns["actor"] = list(map(self._actor, columns["actor"]))
        records = _typed_columns(columns)
        self._check_sizes(columns["subject"] + columns["text"])
        return records

    def identify(self, event: Event, row: Row) -> None:
        """Give an event its source's prefix, and its ticket's other ids."""
        if prefix := self._id_prefix:
            event.id = checked_id(prefix + event.id)
        if self._aliases and (found := simplify(self._aliases(row))) is not None:
            items = found if isinstance(found, list) else [found]
            spelled = (whole_number(as_text(i)) for i in items if isinstance(i, str | int | float))
            aliases = dict.fromkeys(prefix + alias for alias in spelled if 0 < len(alias) <= MAX_ID)
            event.aliases = tuple(alias for alias in aliases if alias != event.id)[:_MOST_ALIASES]

    def pick(self, label: Any) -> str | list[str] | None:
        """Return the one queue that a label names, or all of them if there are several."""
        queues = set()
        for item in label if isinstance(label, list) else (label,):
            name = "" if isinstance(item, (dict, list)) else queue_name(item)
            if name not in self._no_queue and name.startswith(self._label_prefix):
                queues.add(name)
        return list(queues) if len(queues) > 1 else queues.pop() if queues else None

    def _fields(self, own: Any, row: Row) -> Any:
        """The record's own fields, and those that the shape names."""
        if not (own is None or isinstance(own, dict)):
            return own
        fields = dict(own) if own else {}
        for name, path in self.shape.fields.items():
            if (value := simplify(path(row))) not in _EMPTY:
                fields[name] = value
        return fields or None

    def _actor(self, actor: Any) -> Any:
        """An account has an id, a name and an address; the user may have given any of them."""
        if not isinstance(actor, list):
            return actor
        names = [as_text(name) for name in actor if isinstance(name, str | int)]
        return min(names, key=lambda name: name not in self._own_accounts, default=None)

    def _check_sizes(self, texts: Iterable[object]) -> None:
        limit = self._limit
        for text in texts:
            if type(text) is str and len(text) > limit:
                raise oversized(limit)


def _typed(values: Mapping[str, Any]) -> Record:
    try:
        return to_record(values)
    except UnicodeError:
        raise BadRecord("a field's name is not valid Unicode") from None


def _typed_columns(columns: Mapping[str, list[Any]]) -> list[Record]:
    try:
        typed = msgspec.structs.astuple(msgspec.convert(columns, _Columns))
    except ValueError:  # This names the fault as it is named in a single record.
        rows = zip(*columns.values(), strict=True)
        return [_typed(dict(zip(columns, row, strict=True))) for row in rows]
    return list(map(Record, *(column or repeat(None) for column in typed), strict=False))
