"""Routes for what people do by hand: label tickets, change queues, and undo."""

import time
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Annotated, Final, Literal, TypedDict

from fastapi import FastAPI, HTTPException
from pydantic import AfterValidator, Field

from stream_nb.changes import QueueChange, Undo
from stream_nb.integrations import Helpdesk
from stream_nb.ports import Service
from stream_nb.results import QueueView, UndoPreview
from stream_nb.spelling import MAX_LABEL, format_time, queue_name
from stream_nb.web.parameters import MAX_LISTED, Order

_A_MOMENT: Final = 0.001

Name = Annotated[str, Field(min_length=1, max_length=MAX_LABEL)]
Time = Annotated[datetime, AfterValidator(lambda at: at if at.tzinfo else at.replace(tzinfo=UTC))]


class Labelling(Order):
    label: Name
    actor: Name


class TicketLabels(Labelling):
    ids: Annotated[list[str], Field(min_length=1, max_length=MAX_LISTED)]


class Labelled(TypedDict):
    ids: list[str]
    label: str
    """As the queue is spelt."""
    sent_at: str
    """An undo `since` this time takes the labels back."""


class QueueOrder(Order):
    action: Literal["rename", "merge", "retire"]
    queue: Name
    into: Name | None = None


class UndoOrder(Order):
    actor: Name
    since: Time | None = None
    until: Time | None = None
    ticket: str | None = None

    def as_change(self) -> Undo:
        since, until = (at.timestamp() if at else None for at in (self.since, self.until))
        return Undo(self.actor, since, until, self.ticket)


class Preview(UndoPreview):
    until: str
    """Pass it to `/undo`, which then spares the labels that were given after the preview."""


def _time_after(now: float, earlier: str | None) -> str:
    """A person's label must win, even over one that was dated in the future."""
    then = datetime.fromisoformat(earlier).timestamp() if earlier else 0
    return format_time(max(now, then + _A_MOMENT))


def give_labels(
    service: Service, helpdesk: Helpdesk | None, ids: Sequence[str], order: Labelling
) -> Labelled:
    """On Kafka a refusal would only reach a topic, so the usual ones are made here."""
    router, now = service.router, time.time()
    if order.actor in router.settings.ignore_actors:
        raise HTTPException(422, "that name is in `ignore_actors`, whose labels are never learned")
    name = router.engine.views.queue_named(order.label) or queue_name(order.label)
    if any(queue["retired"] and queue["name"] == name for queue in router.queues()):
        raise HTTPException(422, "that queue is retired; pick another")
    tickets = [ticket for ticket in map(router.ticket, ids) if ticket]
    if not tickets:
        raise HTTPException(404, "no such ticket is stored; it may have been deleted")
    given = {"label": order.label, "actor": order.actor}
    labels = [
        {"id": ticket["id"], **given, "labeled_at": _time_after(now, ticket["labeled_at"])}
        for ticket in tickets
    ]
    for result in service.submit(labels):
        if result["type"] == "rejected":
            raise HTTPException(422, result["reason"])
    if helpdesk:
        for ticket in tickets:
            helpdesk.move(ticket["id"], name)
    ids = [ticket["id"] for ticket in tickets]
    return {"ids": ids, "label": name, "sent_at": format_time(now - _A_MOMENT)}


def add_change_routes(app: FastAPI, service: Service, helpdesk: Helpdesk | None) -> None:
    @app.post("/labels", tags=["Change"])
    def labels(order: TicketLabels) -> Labelled:
        """Label stored tickets as a person, dated now. With write-back they are moved too."""
        return give_labels(service, helpdesk, order.ids, order)

    @app.post("/queues", tags=["Change"])
    def change_queue(order: QueueOrder) -> list[QueueView]:
        """Rename `queue` to `into`, merge it into that, or retire it."""
        if (order.into is None) != (order.action == "retire"):
            raise HTTPException(422, "`into` is needed to rename and to merge, and only then")
        service.change(QueueChange(order.action, order.queue, order.into))
        return service.router.queues()

    @app.post("/undo/preview", tags=["Change"])
    def preview_undo(order: UndoOrder) -> Preview:
        """What `/undo` would do. Nothing changes."""
        engine = service.router.engine
        if order.until is None:
            latest = {actor["actor"]: actor["last"] for actor in engine.views.actors()}
            order.until = datetime.fromisoformat(_time_after(time.time(), latest.get(order.actor)))
        return {**engine.views.preview_undo(order.as_change()), "until": order.until.isoformat()}

    @app.post("/undo", tags=["Change"])
    def undo(order: UndoOrder) -> UndoPreview:
        """Take back the labels that one actor gave, in a span of time or on one `ticket`."""
        undone = service.router.engine.views.preview_undo(order.as_change())
        service.change(order.as_change())
        if helpdesk and order.ticket:
            for reversal in undone["tickets"]:
                if reversal["back_to"]:
                    helpdesk.move(reversal["id"], reversal["back_to"])
        return undone
