"""Routes that only look: status, traffic, precision, rules and settings."""

from collections.abc import Sequence

from fastapi import FastAPI

from stream_nb.integrations import Channel
from stream_nb.ports import Service
from stream_nb.results import (
    ActorView,
    Period,
    QueueView,
    RouterStatus,
    RuleView,
    SegmentView,
    SettingView,
)
from stream_nb.web.activity import Activity, Span, Traffic
from stream_nb.web.outbox import ChannelSummary, summaries


class Status(RouterStatus):
    role: str
    ready: bool
    fault: str | None
    has_learner: bool
    lag: dict[str, int]
    outbox: list[ChannelSummary]


def add_view_routes(
    app: FastAPI, service: Service, activity: Activity, channels: Sequence[Channel]
) -> None:
    @app.get("/status", tags=["Watch"])
    def status() -> Status:
        """The model's size and live precision, and this worker's role and lag."""
        health = service.health()
        return {
            **service.router.status(),
            "role": health.role,
            "ready": health.ready,
            "fault": health.fault,
            "has_learner": health.has_learner,
            "lag": dict(health.lag),
            "outbox": summaries(channels),
        }

    @app.get("/traffic", tags=["Watch"])
    def traffic(span: Span = "minute") -> Traffic:
        """What was routed since this process started: the span in 60 steps, oldest first."""
        return activity.traffic(span)

    @app.get("/queues", tags=["Watch"])
    def queues() -> list[QueueView]:
        """Each queue's size, threshold and live precision."""
        return service.router.queues()

    @app.get("/segments", tags=["Watch"])
    def segments() -> list[SegmentView]:
        """The precision of each field's value and each script."""
        return service.router.engine.views.segments()

    @app.get("/precision", tags=["Watch"])
    def precision() -> list[Period]:
        """Precision over time, oldest first."""
        return service.router.engine.views.precision_history()

    @app.get("/rules", tags=["Watch"])
    def rules() -> list[RuleView]:
        """The rules in force, each with its own precision."""
        return service.router.engine.views.rules()

    @app.get("/settings", tags=["Watch"])
    def settings() -> list[SettingView]:
        """The settings that shape decisions, and where each value comes from."""
        return service.router.engine.setting_views()

    @app.get("/actors", tags=["Watch"])
    def actors() -> list[ActorView]:
        """Who gave the labels that can be undone."""
        return service.router.engine.views.actors()
