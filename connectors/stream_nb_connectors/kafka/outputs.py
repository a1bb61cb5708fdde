"""Results as records of the output topics, and such records as predictions."""

import fnmatch
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Annotated, Final

import msgspec

from stream_nb.engine.predictions import Answered, Predicted
from stream_nb.events import MAX_ID, Emitted, Event, Mode
from stream_nb.results import Decision, Prediction, Result, Why
from stream_nb.settings import Settings
from stream_nb.spelling import queue_key
from stream_nb_connectors.kafka.clients import Headers, Message, Outgoing
from stream_nb_connectors.kafka.inputs import OWN_FORMAT, SCHEMA_HEADER
from stream_nb_connectors.kafka.topics import Topics

_TRACE_HEADERS: Final = (
    *("traceparent", "tracestate", "baggage", "b3", "x-b3-*", "uber-trace-id", "uberctx-*"),
    *("x-datadog-*", "x-amzn-trace-id", "x-cloud-trace-context", "sentry-trace", "newrelic"),
    *("sw8*", "elasticapmtraceparent", "x-request-id", "*correlation*id"),
)
# Consumers of a copied ticket need these to decode its value.
_VALUE_HEADERS: Final = (SCHEMA_HEADER, "content-type", OWN_FORMAT[0])
_MAX_VALUE_HEADER: Final = 1 << 10
_MAX_HEADER_BYTES: Final = 1 << 14
_MAX_REASON: Final = 2000

_encode = msgspec.json.Encoder().encode


class _Seen(msgspec.Struct, gc=False):
    """The part of a prediction that the learner needs."""

    id: Annotated[str, msgspec.Meta(min_length=1, max_length=MAX_ID)]
    label: str | None
    confidence: Annotated[float, msgspec.Meta(ge=0, le=1)]
    decision: Decision
    why: Why | None = None
    rule: Annotated[str, msgspec.Meta(max_length=MAX_ID)] | None = None


_decode_seen = msgspec.json.Decoder(_Seen).decode
_decode_prediction = msgspec.json.Decoder(Prediction).decode


def emitted_in(messages: Sequence[Message]) -> list[Event | None]:
    """What the learner is told of each prediction. None if another program wrote the record."""
    events: list[Event | None] = []
    watch = Mode.WATCH
    for message in messages:
        try:
            seen = _decode_seen(message.value or b"")
        except ValueError, RecursionError:
            events.append(None)
        else:
            emitted = Emitted(seen.label, seen.confidence, seen.decision, seen.why, seen.rule)
            events.append(Event(seen.id, mode=watch, emitted=emitted))
    return events


def predictions_in(messages: Sequence[Message]) -> list[Prediction]:
    """The whole predictions, without what other programs and releases wrote."""
    predictions = []
    for message in messages:
        with suppress(ValueError, RecursionError):
            prediction = _decode_prediction(message.value or b"")
            if len(prediction["id"]) <= MAX_ID:
                predictions.append(prediction)
    return predictions


def findings(topics: Topics, results: Sequence[Result]) -> dict[str, list[Outgoing]]:
    """The alerts and rejections among the results."""
    alerts: list[Outgoing] = []
    rejections: list[Outgoing] = []
    for result in results:
        if result["type"] == "alert":
            alerts.append((result["alert_id"].encode(), _encode(result), None))
        elif result["type"] == "rejected":
            bounded = {**result, "reason": result["reason"][:_MAX_REASON]}
            rejections.append((None, _encode(bounded), None))
    return {topics.alerts: alerts, topics.rejected: rejections}


def _about_the_value(message: Message) -> Headers:
    found = dict(message.headers)
    values = ((name, found.get(name)) for name in _VALUE_HEADERS)
    return [(name, value) for name, value in values if value and len(value) <= _MAX_VALUE_HEADER]


class Outputs:
    def __init__(self, settings: Settings, topics: Topics) -> None:
        self._topics = topics
        self._queue_topics = self._given_topics = settings.queue_topics
        patterns = map(fnmatch.translate, (*_TRACE_HEADERS, *settings.trace_headers))
        self._is_traced = re.compile("|".join(patterns), re.IGNORECASE).match

    def follow_queues(self, queue_named: Callable[[str], str | None]) -> None:
        """A queue keeps its topic under a new name. After a merge, the survivor's own one wins."""
        given = self._given_topics
        names = sorted(
            given, key=lambda name: queue_key(name) == queue_key(queue_named(name) or "")
        )
        self._queue_topics = {queue_named(name) or name: given[name] for name in names}

    def routed(
        self, results: Sequence[Answered], messages: Sequence[Message]
    ) -> dict[str, list[Outgoing]]:
        """The records for a router's results, each of which answers the message beside it."""
        predictions, others = list[Outgoing](), list[Result]()
        records = {self._topics.predictions: predictions}
        queue_topics = self._queue_topics
        for result, message in zip(results, messages, strict=True):
            if not isinstance(result, Predicted):
                others.append(result)
                continue
            key = result.id.encode()
            headers = self._tracing(message) if message.headers else None
            predictions.append((key, _encode(result), headers))
            if queue_topics and result.decision == "auto" and result.label in queue_topics:
                routing = [
                    ("stream-nb-label", result.label.encode()),
                    ("stream-nb-confidence", _encode(result.confidence)),
                    *_about_the_value(message),
                ]
                records.setdefault(queue_topics[result.label], []).append(
                    (key, message.value, routing + (headers or []))
                )
        return records | findings(self._topics, others)

    def _tracing(self, message: Message) -> Headers | None:
        kept, room = [], _MAX_HEADER_BYTES
        for name, value in message.headers:
            if value is not None and self._is_traced(name):
                # Ten bytes cover the lengths that Kafka writes before the name and the value.
                size = len(name.encode()) + len(value) + 10
                if size <= room:
                    kept.append((name, value))
                    room -= size
        return kept or None
