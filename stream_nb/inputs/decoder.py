"""One raw record in; one event, one rejection or nothing out.

A decoder remembers nothing about earlier records, so that a restart changes no result.
"""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Final, Self

import msgspec

from stream_nb.errors import BadRecord
from stream_nb.events import Event, Mode
from stream_nb.inputs.json_values import MAX_DEPTH, check_depth, oversized, parse_json
from stream_nb.inputs.mapping import Mapper
from stream_nb.inputs.parts import Context
from stream_nb.inputs.records import Record, to_event
from stream_nb.results import Rejected, rejected
from stream_nb.settings import Settings

if TYPE_CHECKING:
    from stream_nb.inputs.registry import Registry

Headers = Iterable[tuple[str, bytes | None]]

_SCHEMA_HEADER: Final = "__value_schema_id"
_LAST_FRAME_MARK: Final = 0x01
_TOO_SHORT_TO_BE_DEEP: Final = 2 * MAX_DEPTH


class _PlainRecord(Record, gc=False):
    """The marks of Debezium's flattening fail to decode, which sends the record the long way."""

    flat_deleted: None = msgspec.field(default=None, name="__deleted")
    flat_operation: None = msgspec.field(default=None, name="__op")


_decode_record = msgspec.json.Decoder(_PlainRecord).decode


class Decoder:
    """Applies the mapping, the presets, the schema registry and the limits.

    >>> Decoder(Settings()).decode(b'{"id": 7, "label": "cards"}', Mode.ROUTE, "line", 1)[0].id
    '7'
    """

    def __init__(self, settings: Settings, context: Context | None = None) -> None:
        self.skipped = 0
        """Records that were well formed but irrelevant, such as comments and null values."""
        self._limit = settings.max_record_bytes
        self._mapper = Mapper(settings, context or Context())
        self.notes = self._mapper.notes
        self._calendar, self._marks_exports = self._mapper.calendar, self._mapper.marks_exports
        self._is_contract = self._mapper.is_contract
        self._registry: Registry | None = None
        if settings.schema_registry:
            from stream_nb.inputs import registry

            self._registry = registry.Registry(settings)

    @classmethod
    def of_plain_events(cls, settings: Settings) -> Self:
        """For requests and typed text, to which a mapping for files or topics does not apply."""
        return cls(Settings(max_record_bytes=settings.max_record_bytes))

    def decode(
        self,
        value: bytes | None,
        mode: Mode,
        origin: str,
        number: int,
        headers: Headers = (),
        topic: str = "",
    ) -> list[Event | Rejected]:
        """Decode a message. Raises ServiceError while the schema registry cannot be asked."""
        if not value:
            self.skipped += 1
            return []
        frame = dict(headers).get(_SCHEMA_HEADER) if headers else None
        if frame and self._registry is None and value.lstrip().startswith(b"{"):
            # A JSON Schema value with its id in the header is plain JSON.
            frame = None
        if frame or value[0] <= _LAST_FRAME_MARK:
            result = self._from_frame((frame or b"") + value, topic, mode, origin, number)
        else:
            result = self.from_json(value, mode, origin, number)
        return [] if result is None else [result]

    def decode_mapping(
        self, record: Mapping[str, Any], mode: Mode, origin: str, number: int
    ) -> list[Event | Rejected]:
        result = self.from_mapping(record, mode, origin, number)
        return [] if result is None else [result]

    def from_lines(
        self, values: Sequence[bytes], mode: Mode, origin: str, numbers: Sequence[int]
    ) -> Sequence[Event | Rejected | None]:
        """As `from_json` for each value, but quicker if all are short and clean."""
        longest = max(map(len, values), default=0)
        if self._is_contract and longest <= min(self._limit, _TOO_SHORT_TO_BE_DEEP):
            with suppress(ValueError, RecursionError):
                return self._as_written(map(_decode_record, values), mode, origin, numbers)
        return [
            self.from_json(value, mode, origin, number)
            for value, number in zip(values, numbers, strict=True)
        ]

    def from_json(
        self, value: bytes, mode: Mode, origin: str, number: int
    ) -> Event | Rejected | None:
        size = len(value)
        if size > self._limit:
            return rejected(oversized(self._limit), f"{origin} {number}")
        if self._is_contract:
            # The short way, for clean events. Whatever it refuses gets a second look below.
            try:
                record = _decode_record(value)
                if type(text := record.text) is str:
                    size -= len(text)
                if size > _TOO_SHORT_TO_BE_DEEP:
                    check_depth(value)
                event = to_event(record, mode, origin, number, self._calendar)
                if self._marks_exports and event.content is not None:
                    event.from_export = True
                return event
            except ValueError, RecursionError:
                pass
        try:
            data = parse_json(value)
        except BadRecord as error:
            return rejected(error, f"{origin} {number}")
        return self.from_mapping(data, mode, origin, number)

    def from_rows(
        self, rows: Sequence[Any], mode: Mode, origin: str, numbers: Sequence[int]
    ) -> Sequence[Event | Rejected | None]:
        """Decode rows of a sheet. One that could not be read is given as its BadRecord."""
        whole = [row for row in rows if type(row) is dict]
        records = self._mapper.records(whole, mode) or []
        if len(records) == len(rows) and self._mapper.only_names_columns:
            with suppress(BadRecord):
                return self._as_written(records, mode, origin, numbers)
        ready = iter(records)
        return [
            self.from_mapping(row, mode, origin, number, next(ready, None))
            if type(row) is dict
            else rejected(row, f"{origin} {number}")
            for row, number in zip(rows, numbers, strict=True)
        ]

    def from_mapping(
        self, data: object, mode: Mode, origin: str, number: int, record: Record | None = None
    ) -> Event | Rejected | None:
        try:
            event = None if data is None else self._mapper.event(data, mode, origin, number, record)
        except BadRecord as error:
            return rejected(error, f"{origin} {number}")
        if event is None:
            self.skipped += 1
        return event

    def _as_written(
        self, records: Iterable[Record], mode: Mode, origin: str, numbers: Sequence[int]
    ) -> list[Event]:
        calendar = self._calendar
        events = [
            to_event(record, mode, origin, number, calendar)
            for record, number in zip(records, numbers, strict=True)
        ]
        for event in events if self._marks_exports else ():
            event.from_export = event.content is not None
        return events

    def _from_frame(
        self, framed: bytes, topic: str, mode: Mode, origin: str, number: int
    ) -> Event | Rejected | None:
        try:
            if len(framed) > self._limit:
                raise oversized(self._limit)
            if self._registry is None:
                raise BadRecord(
                    "the value has Schema Registry framing, expected JSON; "
                    "give the registry's URL with --schema-registry"
                )
            value = self._registry.unframe(framed, topic)
        except BadRecord as error:
            return rejected(error, f"{origin} {number}")
        if isinstance(value, bytes):
            return self.from_json(value, mode, origin, number)
        return self.from_mapping(value, mode, origin, number)
