"""A record of any shape to an event.

In an export, the queue is the label. On a stream of updates it is one only once a person has
chosen it or the ticket is closed in it, and only creations are routed.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Final, Literal

from stream_nb.errors import BadRecord
from stream_nb.events import Event, Mode
from stream_nb.inputs.envelopes import Opened, is_flattened, open_envelope, open_flattened
from stream_nb.inputs.made_ids import MadeIds
from stream_nb.inputs.parts import Context, Parts, Row
from stream_nb.inputs.records import Record, checked_id, to_event
from stream_nb.inputs.shapes import COLUMN_SETTINGS, load_preset, shapes_of, sheet_shape
from stream_nb.settings import Settings
from stream_nb.settings.inputs import MappingSettings

SEVERAL_QUEUES: Final = "tickets in several queues, left unlabelled (--label-prefix picks one)"
DISMISSED: Final = "merged, duplicate, cancelled or spam tickets, passed over"

# Seconds after filing in which a change by the ticket's author is a template's or a trigger's.
_FILING: Final = 10
_MAPS_NOTHING: Final = {
    name: field.default
    for name, field in MappingSettings.model_fields.items()
    if name not in ("date_order", "time_zone")
}
_NAME_COLUMNS: Final = frozenset({*COLUMN_SETTINGS.values(), "field_column"})
_ROUTE, _LEARN, _PREDICT = Mode.ROUTE, Mode.LEARN, Mode.PREDICT

_Kind = Literal["creation", "move", "update", "unmarked", "plain", "other"]
"""A move is an update that is known to have changed the queue. Unmarked is the ticket as it stands,
new or not, on a stream of updates. Plain is an event of the contract, or a row of an export."""


class Mapper:
    def __init__(self, settings: Settings, context: Context) -> None:
        self.notes: Counter[str] = Counter()
        """How often a queue was there but was not taken for the label, by the reason."""
        self._settings, self._is_export, columns = settings, context.is_export, context.columns
        self._is_sheet = columns is not None
        self._wrappers = load_preset(settings.format).get("wrappers", ())
        shapes = shapes_of(settings) if columns is None else [sheet_shape(settings, columns)]
        *self._special, self._usual = (Parts(shape, settings, context) for shape in shapes)
        self._made_ids = MadeIds() if context.makes_ids else None
        self.calendar = self._usual.calendar
        self.marks_exports = context.is_export and not settings.read_again
        self._is_helpdesk = settings.format != "events"
        self._follows_updates = bool(
            self._is_helpdesk or settings.update_when or settings.closed_when
        )
        given = {name for name, usual in _MAPS_NOTHING.items() if getattr(settings, name) != usual}
        self.only_names_columns = not context.makes_ids and given <= _NAME_COLUMNS
        """Then the records of a sheet mean what they say."""
        self.is_contract = not (self._is_sheet or context.makes_ids or given)

    def records(self, rows: Sequence[Row], mode: Mode) -> list[Record] | None:
        """Read the cells of a sheet's rows in one go. None if they must be read singly."""
        if self._is_sheet and rows and not is_flattened(rows[0]):
            with suppress(BadRecord):
                return self._usual.records(rows, mode)
        return None

    def event(
        self, data: object, mode: Mode, origin: str, number: int, record: Record | None = None
    ) -> Event | None:
        """Return the data's event, or None if it is irrelevant. Raises BadRecord.

        A row may come with the record that `records` has made of it.
        """
        opened = self._open(data)
        if (row := opened.row) is None:
            return None
        for parts in self._special:
            if parts.shape.holds("shape", row):
                break
        else:
            parts = self._usual
        shape = parts.shape
        if shape.holds("ignored", row):
            return None
        is_final = opened.operation == "d" or shape.holds("deleted", row)
        if is_final or shape.holds("trashed", row):
            event = parts.deletion(row, mode, is_final)
        elif ticket := self._ticket(parts, opened, row, mode, record):
            event = ticket
        else:
            return None
        event.origin, event.number = origin, number
        parts.identify(event, row)
        return event

    def _open(self, data: object) -> Opened:
        if not (type(data) is dict or isinstance(data, Mapping)):
            got = "an array" if isinstance(data, list) else "a single value"
            raise BadRecord(f"expected a JSON object, got {got}")
        if self._is_sheet:
            return open_flattened(data)
        for wrapper in self._wrappers:
            if "id" not in data and isinstance(inner := data.get(wrapper), dict):
                data = inner
        return open_envelope(data)

    def _ticket(
        self, parts: Parts, opened: Opened, row: Row, mode: Mode, record: Record | None
    ) -> Event | None:
        kind, shape = self._kind(parts, opened, row, mode), parts.shape
        is_plain = kind == "plain"
        # In a helpdesk's export too, an open ticket may sit where the router has put it.
        has_status = not is_plain or (self._is_helpdesk and "closed" in shape.conditions)
        is_closed = has_status and shape.holds("closed", row)
        if kind == "other" and not is_closed:
            return None
        is_chosen = kind in ("creation", "move")
        if not is_chosen and mode is not _PREDICT and shape.holds("dismissed", row):
            self.notes[DISMISSED] += 1
            return None
        record = record or parts.record(row, mode)
        record.created_at = record.created_at or opened.time
        record.labeled_at = record.labeled_at or opened.time
        if not self._choose_queue(parts, record, mode, is_plain):
            return None
        restores = bool(shape.holds("restored", row))
        if not (is_plain or kind == "creation" or (kind == "unmarked" and not is_closed)):
            if mode is _PREDICT or (record.label is None and not restores):
                return None
            mode = _LEARN

        if self._made_ids and record.id is None:
            event = self._made_ids.event(record, parts.calendar, mode)
        else:
            event = to_event(record, mode, calendar=parts.calendar)
        event.restores = restores
        event.dated_on_arrival = opened.time is not None and record.created_at is opened.time
        event.from_export = is_plain and self.marks_exports and event.content is not None
        if is_closed:
            # Closing confirms the queue, whoever set it.
            event.actor = None
        elif is_plain:
            event.provisional = has_status and event.content is not None
            if event.provisional and mode is _ROUTE:
                event.intake = event.label
        elif event.content is not None or kind != "creation":
            return self._open_ticket(event, kind, by_author=shape.holds("by_author", row))
        return event

    def _choose_queue(self, parts: Parts, record: Record, mode: Mode, is_plain: bool) -> bool:
        """Leave the record its one queue. Returns whether it says anything of use."""
        has_content = not (record.text is None and record.subject is None and record.fields is None)
        may_lack_queue = not is_plain or (record.label and self._settings.label_prefix)
        if mode is _PREDICT and has_content:
            record.label = None
        elif not isinstance(label := parts.pick(record.label), list):
            record.label = label
        elif not is_plain or (has_content and not self.is_contract):
            self.notes[SEVERAL_QUEUES] += 1
            record.label = None
        if not has_content and record.label is None and may_lack_queue and not record.deleted:
            # Without an id it is no quiet update, but a record of some other shape.
            checked_id(record.id)
            return False
        return True

    def _open_ticket(self, event: Event, kind: _Kind, by_author: bool) -> Event:
        if by_author and kind != "creation" and _is_at_filing(event):
            return Event(event.id, mode=event.mode, intake=event.label)
        if kind != "move":
            event.intake = event.label
        if kind == "creation":
            event.label = None
        else:
            by_person = kind == "move" and event.actor and self._settings.ignore_actors
            event.provisional = not by_person
        return event

    def _kind(self, parts: Parts, opened: Opened, row: Row, mode: Mode) -> _Kind:
        shape, is_export = parts.shape, self._is_export or mode is _LEARN or mode is _PREDICT
        if opened.operation == "c":
            return "creation"
        if opened.operation == "r":
            return "plain" if is_export else "update"
        if opened.operation == "u":
            label = shape.values.get("label")
            if not (label and opened.before) or (old := label(opened.before)) in (None, "", 0):
                return "update"
            return "other" if old == label(row) else "move"
        if shape.holds("creation", row):
            return "creation"
        if moved := shape.holds("move", row):
            is_named = isinstance(moved, str | list)
            return "other" if is_named and not parts.pick(moved) else "move"
        if shape.holds("update", row):
            return "update"
        if "creation" in shape.conditions:
            return "other"
        return "unmarked" if self._follows_updates and not is_export else "plain"


def _is_at_filing(event: Event) -> bool:
    if event.restores or event.created_at is None or event.labeled_at is None:
        return False
    return event.labeled_at - event.created_at <= _FILING
