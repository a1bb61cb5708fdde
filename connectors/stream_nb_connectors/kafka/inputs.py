"""Records of the input topics as events, and events as such records."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Final

import msgspec

from stream_nb.content import unpack
from stream_nb.errors import ServiceError
from stream_nb.events import MAX_ID, Event, Mode
from stream_nb.inputs import Decoder
from stream_nb.inputs.records import Record, to_event
from stream_nb.results import Rejected, rejected
from stream_nb.settings import Settings
from stream_nb.spelling import MAX_LABEL, format_time
from stream_nb_connectors.kafka.clients import (
    UNREADABLE_HEADERS,
    Interrupted,
    Message,
    Outgoing,
    Partition,
)
from stream_nb_connectors.kafka.loops import Loop
from stream_nb_connectors.kafka.positions import origin

log = logging.getLogger(__name__)

OWN_FORMAT: Final = ("stream-nb-format", b"events")
"""Marks a record from HTTP, to which the topic's mapping does not apply."""
SCHEMA_HEADER: Final = "__value_schema_id"
_DECODED: Final = ("stream-nb-format", b"decoded")
_BACKFILLED: Final = ("stream-nb-format", b"backfill")
_UNREADABLE: Final = UNREADABLE_HEADERS[0]
_FORMAT_HEADERS: Final = frozenset({OWN_FORMAT[0], SCHEMA_HEADER})
_OPENS_AN_OBJECT: Final = ord("{")
_REGISTRY_PAUSE: Final = 2.0
_PAUSED: Final = "it is waiting for the schema registry"
# A reader sets these.
_LOCAL: Final = ("mode", "origin", "number", "rank", "emitted", "vector")
_SENT: Final = [field for field in msgspec.structs.fields(Event) if field.name not in _LOCAL]

Decoded = list[Event | Rejected | None]
"""What each message holds, if anything."""


class Inputs:
    def __init__(self, settings: Settings, loop: Loop) -> None:
        self._mapped, self._own = Decoder(settings), Decoder.of_plain_events(settings)
        self._loop = loop

    def decode(self, partition: Partition, messages: Sequence[Message], mode: Mode) -> Decoded:
        """It waits out a schema registry's absence."""
        place, decoded = origin(partition), Decoded()
        values = [
            value
            for message in messages
            if (value := message.value)
            and value[0] == _OPENS_AN_OBJECT
            and (not message.headers or _FORMAT_HEADERS.isdisjoint(dict(message.headers)))
        ]
        if len(values) == len(messages):
            with suppress(Exception):  # Then the record at fault is found below.
                offsets = [message.offset for message in messages]
                return list(self._mapped.from_lines(values, mode, place, offsets))
        while len(decoded) < len(messages):
            try:
                for message in messages[len(decoded) :]:
                    decoded += self._decode(message, mode, place, partition[0]) or [None]
            except ServiceError as error:
                log.warning("paused: %s", error)
                self._loop.expect(False, _PAUSED)
                if not self._loop.going(_REGISTRY_PAUSE):
                    raise Interrupted(str(error)) from None
            except Exception as error:
                # One record must not stop every worker in turn. The error's text may quote it.
                reason = f"the record could not be decoded ({type(error).__name__})"
                decoded.append(rejected(reason, f"{place} {message.offset}"))
        self._loop.expect(True, _PAUSED)
        return decoded

    def _decode(
        self, message: Message, mode: Mode, place: str, topic: str
    ) -> Sequence[Event | Rejected]:
        value, offset, headers = message.value, message.offset, message.headers
        if headers:
            if _DECODED in headers:
                return [_read_decoded(value or b"", mode, place, offset)]
            if _BACKFILLED in headers:
                return [_read_backfill(value or b"", mode, place, offset)]
            if _UNREADABLE in headers:
                reason = "a header's name is not UTF-8, as Kafka requires; mend its producer"
                return [rejected(reason, f"{place} {offset}")]
            if OWN_FORMAT in headers:
                return self._own.decode(value, mode, place, offset)
        return self._mapped.decode(value, mode, place, offset, headers, topic)


def event_record(event: Event) -> Outgoing:
    """An event that is decoded already, from an export or a helpdesk, with all that it knows."""
    values = ((field, getattr(event, field.name)) for field in _SENT)
    known = {field.name: value for field, value in values if value != field.default}
    record: dict[str, Any] = {"id": event.id, "event": known}
    if event.mode is Mode.LEARN:
        # A backfill must not undo a live correction. The ledger sees to that for an export's rows.
        if event.label is not None and not event.from_export:
            known.setdefault("labeled_at", 0.0)
    elif event.content is not None:
        record |= unpack(event.content)  # For the consumers of queue topics.
    return event.id.encode(), msgspec.json.encode(record), [_DECODED]


class _Decoded(msgspec.Struct, gc=False):
    event: Event


def _read_decoded(value: bytes, mode: Mode, place: str, offset: int) -> Event:
    event = msgspec.json.decode(value, type=_Decoded).event
    # Any producer can set the header, and the engine trusts an event.
    if not 0 < len(event.id) <= MAX_ID or len(event.label or "") > MAX_LABEL:
        raise ValueError("an id or a label has a length that none has")
    for time in filter(None, (event.created_at, event.labeled_at)):
        format_time(time)
    if event.content is not None:
        unpack(event.content)
    event.mode, event.origin, event.number = mode, place, offset
    event.rank, event.emitted, event.vector = None, None, b""
    return event


class _Backfill(Record):
    """What `train` wrote in version 0.1, which may still be unread."""

    intake: str | None = None
    provisional: bool = False


def _read_backfill(value: bytes, mode: Mode, place: str, offset: int) -> Event:
    record = msgspec.json.decode(value, type=_Backfill)
    event = to_event(record, mode, place, offset)
    event.intake, event.provisional = record.intake, record.provisional
    return event
