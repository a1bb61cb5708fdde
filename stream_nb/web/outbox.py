"""Routes that watch and steer the outbox: writes to the helpdesk, and notifications."""

from collections.abc import Sequence
from typing import Final

from fastapi import FastAPI, HTTPException

from stream_nb.integrations import Channel, ChannelStatus, Delivery, DeliveryState
from stream_nb.web.parameters import Limit, Order

_FAILURES_IN_STATUS: Final = 5


class ChannelSummary(ChannelStatus):
    failures: list[Delivery]
    """The latest few."""


class ChannelView(ChannelStatus):
    deliveries: list[Delivery]


class Pause(Order):
    channel: str = "helpdesk"
    paused: bool = True


class Retry(Order):
    channel: str = "helpdesk"
    key: str | None = None


def _summary(channel: Channel) -> ChannelSummary:
    status = channel.status()
    has_failed = status["counts"].get("failed")
    return {
        **status,
        "failures": channel.deliveries("failed", _FAILURES_IN_STATUS) if has_failed else [],
    }


def summaries(channels: Sequence[Channel]) -> list[ChannelSummary]:
    return [_summary(channel) for channel in channels]


def add_outbox_routes(app: FastAPI, channels: Sequence[Channel]) -> None:
    def named(name: str) -> Channel:
        for channel in channels:
            if channel.name == name:
                return channel
        names = ", ".join(channel.name for channel in channels) or "none"
        raise HTTPException(404, f"no such channel is set up; this server has {names}")

    @app.get("/outbox", tags=["Deliver"])
    def outbox(state: DeliveryState | None = None, limit: Limit = 100) -> list[ChannelView]:
        """Each channel, with its latest deliveries, newest first."""
        return [
            {**channel.status(), "deliveries": channel.deliveries(state, limit)}
            for channel in channels
        ]

    @app.post("/outbox/pause", tags=["Deliver"])
    def pause(order: Pause) -> ChannelStatus:
        """Hold a channel's deliveries back, or with `"paused": false` let them go again."""
        channel = named(order.channel)
        channel.pause(order.paused)
        return channel.status()

    @app.post("/outbox/retry", tags=["Deliver"])
    def retry(order: Retry) -> dict[str, int]:
        """Put a failed delivery back in line, or all of them if no `key` is given."""
        return {"retried": named(order.channel).retry(order.key)}
