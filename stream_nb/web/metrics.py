"""Prometheus metrics: the activity's counters, and gauges read from the service at each scrape."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Final, get_args

from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from stream_nb.integrations import Channel, ChannelStatus, DeliveryState
from stream_nb.ports import Health, Service
from stream_nb.results import QueueView, RouterStatus, RuleView, SegmentView
from stream_nb.router import Router
from stream_nb.web.activity import Activity

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")
_STATUS_GAUGES: Final = {
    "model_version": "Rises with every change to the model.",
    "examples": "Labelled tickets in the ledger.",
    "queues": "Queues that the model knows.",
    "features": "Words, phrases and field values in the tables.",
    "waiting_tickets": "Tickets waiting for a label.",
    "waiting_labels": "Labels waiting for their ticket.",
    "precision": "The estimated share of right answers among recent automatic predictions.",
    "verified": "1 if enough spot checks were answered to trust the precision.",
    "automatic_share": "Of recent tickets, on all workers.",
    "evicted": "Examples that were dropped for `max_examples`.",
    "target_precision": "The precision that automatic routing must hold.",
    "threshold": "The confidence from which tickets are routed automatically.",
    "accuracy": "Of all recent predictions, automatic or not.",
}


def _printable(name: str) -> str:
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), name)


def _labelled(name: str, text: str, label: str, values: Mapping[str, float]) -> Metric:
    gauge = GaugeMetricFamily(f"stream_nb_{name}", text, labels=[label])
    # Two series of one name would fail the whole scrape, so escaping must not leave any.
    for key, value in {_printable(key): value for key, value in values.items()}.items():
        gauge.add_metric([key], value)
    return gauge


def _of_health(health: Health) -> Iterator[Metric]:
    yield GaugeMetricFamily("stream_nb_ready", "1 once it can route.", health.ready)
    yield GaugeMetricFamily("stream_nb_stalled", "1 during a fault.", health.fault is not None)
    yield GaugeMetricFamily("stream_nb_has_learner", "1 if labels are learned.", health.has_learner)
    yield _labelled("role", "1 for this worker's role.", "role", {health.role: 1})
    yield _labelled("lag_records", "Records not yet read.", "topic", health.lag)
    restarts = CounterMetricFamily("stream_nb_restarts", "Loops started over.", labels=["loop"])
    for loop, count in health.restarts.items():
        restarts.add_metric([loop], count)
    yield restarts


def _of_outbox(channels: Sequence[ChannelStatus]) -> Iterator[Metric]:
    deliveries = GaugeMetricFamily(
        "stream_nb_outbox_deliveries", "Deliveries that are listed.", labels=["channel", "state"]
    )
    for channel in channels:
        for state in get_args(DeliveryState):
            deliveries.add_metric([channel["name"], state], channel["counts"].get(state, 0))
    yield deliveries
    paused = {channel["name"]: channel["paused"] for channel in channels}
    yield _labelled("outbox_paused", "1 while it is paused.", "channel", paused)
    blocked = {channel["name"]: channel["problem"] is not None for channel in channels}
    yield _labelled("outbox_blocked", "1 while a problem stops it.", "channel", blocked)


def _of_status(status: RouterStatus) -> Iterator[Metric]:
    for name, value in status.items():
        # What is not measured yet is left out: a zero would read as a failure.
        if name in _STATUS_GAUGES and isinstance(value, int | float):
            yield GaugeMetricFamily(f"stream_nb_{name}", _STATUS_GAUGES[name], value)
    bounds = dict(zip(("low", "high"), status["precision_interval"] or (), strict=False))
    yield _labelled("precision_interval", "Its 95% interval.", "bound", bounds)
    checks = status["spot_checks"]
    counts = {"sent": checks["sent"], "answered": checks["answered"]}
    yield _labelled("spot_checks", "Recent spot checks.", "state", counts)


def _of_groups(router: Router) -> Iterator[Metric]:
    queues, segments = router.queues(), router.engine.views.segments()
    groups: dict[str, Sequence[QueueView | SegmentView | RuleView]] = {
        "queue": queues,
        "segment": segments,
        "rule": router.engine.views.rules(),
    }
    for kind, views in groups.items():
        known = {view["name"]: view["precision"] for view in views if view["precision"] is not None}
        yield _labelled(f"{kind}_precision", _STATUS_GAUGES["precision"], kind, known)
    for kind, holdable in (("queue", queues), ("segment", segments)):
        held = {view["name"]: view["held_back"] for view in holdable}
        yield _labelled(f"{kind}_held_back", "1 while it is held back.", kind, held)


class _Gauges(Collector):
    def __init__(self, service: Service, channels: Sequence[Channel]) -> None:
        self._service, self._channels = service, channels

    def collect(self) -> Iterator[Metric]:
        router = self._service.router
        yield from _of_health(self._service.health())
        yield from _of_outbox([channel.status() for channel in self._channels])
        yield from _of_status(router.status())
        yield from _of_groups(router)


def registry_for(
    service: Service, activity: Activity, channels: Sequence[Channel]
) -> CollectorRegistry:
    registry = CollectorRegistry()
    registry.register(activity.registry)
    registry.register(_Gauges(service, channels))
    ProcessCollector(registry=registry)
    return registry
