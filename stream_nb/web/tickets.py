"""Routes that show stored tickets: those to review, some by id, or one in full."""

from collections.abc import Iterable
from typing import Annotated, TypedDict

from fastapi import FastAPI, HTTPException, Query
from pydantic import BaseModel, Field

from stream_nb.engine import tickets
from stream_nb.engine.engine import Engine
from stream_nb.engine.predictions import Predictions
from stream_nb.integrations import Helpdesk
from stream_nb.ports import Service
from stream_nb.results import WHY, Candidate, Explanation, TicketView
from stream_nb.web.parameters import MAX_LISTED


class ListedTicket(TicketView):
    top: list[Candidate]
    """What the model would say now. `predicted` is what it said at the time."""


class WholeTicket(ListedTicket):
    because: str | None
    explanation: Explanation
    link: str | None


class Page(TypedDict):
    total: int
    tickets: list[ListedTicket]
    next: int | None


class Selection(BaseModel):
    limit: int = Field(default=50, ge=1, le=MAX_LISTED)
    search: str = Field(default="", description="Words that the id, text or fields must have.")
    queue: str | None = Field(default=None, description="The predicted queue.")
    field: str | None = Field(default=None, description="A field's value, as NAME=VALUE.")
    oldest_first: bool = False
    after: int | None = Field(default=None, description="The previous page's `next`.")


def _listed(engine: Engine, ids: Iterable[str]) -> list[ListedTicket]:
    with engine.lock:
        tickets = [ticket for ticket in map(engine.views.ticket, ids) if ticket]
        predictions = Predictions(engine.predict_stored(ticket["id"] for ticket in tickets))
    tops = {prediction["id"]: prediction["top"] for prediction in predictions}
    return [{**ticket, "top": tops[ticket["id"]]} for ticket in tickets]


def add_ticket_routes(app: FastAPI, service: Service, helpdesk: Helpdesk | None) -> None:
    @app.get("/review", tags=["Review"])
    def review(selection: Annotated[Selection, Query()]) -> list[ListedTicket]:
        """Unlabelled tickets that were not routed automatically, newest first.

        `why` is null here, so that a spot check looks like any other ticket.
        """
        return review_page(selection)["tickets"]

    @app.get("/review/page", tags=["Review"])
    def review_page(selection: Annotated[Selection, Query()]) -> Page:
        """As `/review`, with the number that match and the place of the next page."""
        engine, (name, _, value) = service.router.engine, (selection.field or "").partition("=")
        field = (name.strip(), value.strip()) if name else None
        query = tickets.Query(**selection.model_dump())._replace(field=field)
        page = engine.views.review_page(query)
        listed = _listed(engine, (ticket["id"] for ticket in page["tickets"]))
        for ticket in listed:
            ticket["why"] = None
        return {"total": page["total"], "tickets": listed, "next": page["next"]}

    # Ids are in the query because a path cannot hold every id: browsers resolve `..`.
    @app.get("/tickets", tags=["Review"])
    def some_tickets(
        ids: Annotated[list[str], Query(alias="id", max_length=MAX_LISTED)],
    ) -> list[ListedTicket]:
        """The stored tickets among these ids. Unknown and deleted ones are left out."""
        return _listed(service.router.engine, ids)

    @app.get("/ticket", tags=["Review"])
    def ticket(ticket_id: Annotated[str, Query(alias="id")]) -> WholeTicket:
        """One ticket: its prediction and why, today's reasons, its labels, and its address."""
        engine = service.router.engine
        with engine.lock:  # The reasons must be those of the model that gave `top`.
            if not (found := _listed(engine, [ticket_id])):
                raise HTTPException(404, "no such ticket is stored; it may have been deleted")
            (block,) = engine.predict_stored([found[0]["id"]], explain=True)
        why = found[0]["why"]
        return {
            **found[0],
            "because": why and WHY[why],
            "explanation": block.explanations[0],
            "link": helpdesk.link(ticket_id) if helpdesk else None,
        }
