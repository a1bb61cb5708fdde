"""What has been emitted lately, for the dashboard and for Prometheus.

It is kept in memory, is bounded, and holds no ticket text, so a delete need not reach it.
"""

import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from operator import itemgetter
from typing import Final, Literal, TypedDict, get_args

import prometheus_client as prometheus

from stream_nb.results import Alert, Decision, Prediction, Result

Span = Literal["minute", "hour", "day"]

_STEPS: Final = 60
_STEP_SECONDS: Final[dict[Span, int]] = {"minute": 1, "hour": 60, "day": 24 * 60}
_DECISIONS: Final[tuple[Decision, ...]] = get_args(Decision)
_RECENT: Final = 1000
_LATEST: Final = 10
_LATENCY_BUCKETS: Final = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)


class Traffic(TypedDict):
    step_seconds: int
    steps: list[dict[Decision, int]]
    """Predictions in each step of the span, oldest first."""
    recent: dict[Decision, int]
    """The last 1,000 predictions, however old."""
    queues: dict[str, int]
    """The same predictions, by queue."""
    latest: list[Prediction]
    rejections: int


def _by_decision(counts: Counter[Decision]) -> dict[Decision, int]:
    return {decision: counts[decision] for decision in _DECISIONS}


def _decisions(predictions: Iterable[Prediction]) -> Counter[Decision]:
    return Counter(map(itemgetter("decision"), predictions))


class _Series:
    """Counts of decisions in the last `_STEPS` steps of one length."""

    def __init__(self, step_seconds: int) -> None:
        self._step_seconds = step_seconds
        self._steps: deque[tuple[int, Counter[Decision]]] = deque(maxlen=_STEPS)

    def add(self, now: float, counts: Counter[Decision]) -> None:
        step = int(now // self._step_seconds)
        if not self._steps or self._steps[-1][0] != step:
            self._steps.append((step, Counter()))
        self._steps[-1][1].update(counts)

    def until(self, now: float) -> list[dict[Decision, int]]:
        end, counted = int(now // self._step_seconds) + 1, dict(self._steps)
        return [_by_decision(counted.get(step, Counter())) for step in range(end - _STEPS, end)]


class Activity:
    """`observe` is a `ports.Observer`. Any thread may call any method.

    Metrics count this process's own results. If the work is `shared` with other workers, the
    dashboard shows what `show` is given instead: the predictions of them all.
    """

    def __init__(self, clock: Callable[[], float] = time.monotonic, shared: bool = False) -> None:
        self._clock, self._is_shared = clock, shared
        self._lock = threading.Lock()
        self._series = {span: _Series(seconds) for span, seconds in _STEP_SECONDS.items()}
        self._recent: deque[Prediction] = deque(maxlen=_RECENT)
        self._rejected = 0

        self.registry = registry = prometheus.CollectorRegistry()
        predictions = prometheus.Counter(
            "stream_nb_predictions", "Predictions emitted.", ["decision"], registry=registry
        )
        alerts = prometheus.Counter(
            "stream_nb_alerts", "Alerts raised.", ["kind"], registry=registry
        )
        # Every series starts at zero, or Prometheus's `increase` would miss its first event.
        self._predictions = {decision: predictions.labels(decision) for decision in _DECISIONS}
        self._alerts = {
            kind: alerts.labels(kind) for kind in get_args(Alert.__annotations__["kind"])
        }
        self._rejections = prometheus.Counter(
            "stream_nb_rejections", "Records rejected.", registry=registry
        )
        self._latency = prometheus.Histogram(
            "stream_nb_batch_latency_seconds",
            "From reading a batch of records to committing its results.",
            buckets=_LATENCY_BUCKETS,
            registry=registry,
        )

    def observe(self, results: Sequence[Result], seconds: float) -> None:
        predictions, rejected = [], 0
        for result in results:
            if result["type"] == "prediction":
                predictions.append(result)
            elif result["type"] == "alert":
                self._alerts[result["kind"]].inc()
            else:
                rejected += 1
        for decision, count in _decisions(predictions).items():
            self._predictions[decision].inc(count)
        self._rejections.inc(rejected)
        self._latency.observe(seconds)
        with self._lock:
            self._rejected += rejected
        if not self._is_shared:
            self.show(predictions)

    def show(self, predictions: Sequence[Prediction]) -> None:
        decisions = _decisions(predictions)
        with self._lock:
            now = self._clock()
            for series in self._series.values():
                series.add(now, decisions)
            self._recent.extend(map(_without_reasons, predictions[-_RECENT:]))

    def traffic(self, span: Span) -> Traffic:
        with self._lock:
            return {
                "step_seconds": _STEP_SECONDS[span],
                "steps": self._series[span].until(self._clock()),
                "recent": _by_decision(_decisions(self._recent)),
                "queues": Counter(seen["label"] for seen in self._recent if seen["label"]),
                "latest": list(islice(reversed(self._recent), _LATEST)),
                "rejections": self._rejected,
            }


def _without_reasons(prediction: Prediction) -> Prediction:
    """Reasons quote the ticket."""
    if "reasons" in prediction:
        prediction = prediction.copy()
        del prediction["reasons"]
    return prediction
