"""Results as records of the output topics."""

import fnmatch
import re
from collections.abc import Sequence
from typing import Final, cast

import msgspec

from stream_nb.results import Prediction, Result
from stream_nb.settings import Settings
from stream_nb_connectors.kafka.clients import Headers, Message, Outgoing
from stream_nb_connectors.kafka.topics import Topics

_TRACE_HEADERS: Final = (
    *("traceparent", "tracestate", "baggage", "b3", "x-b3-*", "uber-trace-id", "uberctx-*"),
    *("x-datadog-*", "x-amzn-trace-id", "x-cloud-trace-context", "sentry-trace", "newrelic"),
    *("sw8*", "elasticapmtraceparent", "x-request-id", "*correlation*id"),
)
_MAX_HEADER_BYTES: Final = 1 << 14
_MAX_REASON: Final = 2000

_encode = msgspec.json.Encoder().encode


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


class Outputs:
    def __init__(self, settings: Settings, topics: Topics) -> None:
        self._topics, self._queue_topics = topics, settings.queue_topics
        patterns = map(fnmatch.translate, (*_TRACE_HEADERS, *settings.trace_headers))
        self._is_traced = re.compile("|".join(patterns), re.IGNORECASE).match

    def routed(
        self, results: Sequence[Result], messages: Sequence[Message]
    ) -> dict[str, list[Outgoing]]:
        """The records for a router's results, each of which answers the message beside it."""
        predictions: list[Outgoing] = []
        records = {self._topics.predictions: predictions}
        for result, message in zip(results, messages, strict=True):
            if result["type"] != "prediction":
                continue
            key = result["id"].encode()
            headers = self._tracing(message) if message.headers else None
            predictions.append((key, _encode(result), headers))
            if self._queue_topics and (topic := self._queue_topic(result)):
                routing = [
                    ("stream-nb-label", cast(str, result["label"]).encode()),
                    ("stream-nb-confidence", _encode(result["confidence"])),
                ]
                records.setdefault(topic, []).append(
                    (key, message.value, routing + (headers or []))
                )
        if len(predictions) < len(results):
            records |= findings(self._topics, results)
        return records

    def _queue_topic(self, prediction: Prediction) -> str | None:
        is_auto = prediction["decision"] == "auto"
        return self._queue_topics.get(prediction["label"] or "") if is_auto else None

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
