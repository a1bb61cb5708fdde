"""Routes that take records: predictions, and the events that change the model.

Records are in the contract's form, whatever mapping files and topics use. They are checked by the
stream's decoder and not by the framework: a bad record in a batch must be rejected alone, and no
error may repeat a ticket's text.
"""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Sequence
from typing import Any, Final, NotRequired, TypedDict

import msgspec
from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse

from stream_nb.engine.predictions import to_dicts
from stream_nb.errors import BadRecord, StreamNBError
from stream_nb.events import Event, Mode
from stream_nb.inputs import Decoder
from stream_nb.inputs.records import Record
from stream_nb.ports import Service
from stream_nb.results import WHY, Prediction, Rejected, Result, Similar, Span, rejected
from stream_nb.router import Router
from stream_nb.settings import Settings
from stream_nb.web.bodies import JSON, Unparsed, parse_record, read_records
from stream_nb.web.turns import Turns

_log = logging.getLogger(__name__)

_ORIGIN: Final = "request record"
# Each slice of a write costs a commit, so it holds this many bytes. Encoding costs far more.
_LEAST_WRITTEN: Final = 4096
_LEAST_ENCODED: Final = 256
_PARTS_AT_ONCE: Final = 32
_CONTENT: Final = ("subject", "text", "fields")
_EXAMPLE: Final = {"subject": "Late parcel", "text": "Where is it?", "fields": {"channel": "web"}}


class Answer(Prediction):
    runner_up: NotRequired[str | None]
    margin: NotRequired[float]
    zones: NotRequired[list[Span]]
    similar: NotRequired[list[Similar]]
    because: NotRequired[str]


class Receipt(TypedDict):
    results: list[Result]


class Unconfirmed(Receipt):
    detail: str
    stored: int
    """How many of the request's records, from its start, are durable."""


def _decode_ticket(decoder: Decoder, unparsed: Unparsed, number: int) -> Event | Rejected:
    """Take the ticket alone. One with no id is known by its place in the request."""
    if isinstance(record := parse_record(unparsed), BadRecord):
        return rejected(record, f"{_ORIGIN} {number}")
    ticket = {key: record[key] for key in ("id", *_CONTENT) if record.get(key) is not None}
    if ticket.keys() <= {"id"}:
        return rejected("expected `subject`, `text` or `fields`; found none", f"{_ORIGIN} {number}")
    (decoded,) = decoder.decode_mapping({"id": number} | ticket, Mode.PREDICT, _ORIGIN, number)
    return decoded


def _answer(router: Router, tickets: list[Event | Rejected], explain: bool) -> list[Any]:
    asked = [ticket for ticket in tickets if isinstance(ticket, Event)]
    contents = [ticket.content or b"" for ticket in asked]
    answers: list[Any] = []
    for block in router.engine.predict([ticket.id for ticket in asked], contents, explain):
        for at, prediction in enumerate(to_dicts(block)):
            reasons = (
                {**block.explanations[at], "because": WHY[prediction["why"]]} if explain else {}
            )
            answers.append(prediction | reasons)
    found = iter(answers)
    return [next(found) if isinstance(ticket, Event) else ticket for ticket in tickets]


def _documented(**examples: Any) -> dict[str, Any]:
    """The OpenAPI description of a body of records."""
    record = msgspec.json.schema(Record)["$defs"]["Record"]
    content = {
        "schema": {"anyOf": [record, {"type": "array", "items": record}]},
        "examples": {name: {"value": value} for name, value in examples.items()},
    }
    return {"requestBody": {"required": True, "content": {JSON: content}}}


def _json(content: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(content), status, media_type=JSON)


def _encoded(results: Sequence[Any]) -> list[msgspec.Raw]:
    """Encoded with their slice, since a whole answer at once would hold up other requests."""
    return [msgspec.Raw(msgspec.json.encode(results)[1:-1])] if results else []


def _array(parts: Sequence[msgspec.Raw]) -> Response:
    """Sent in pieces for the same reason: explanations can make tens of megabytes."""

    async def pieces() -> AsyncIterator[bytes]:
        for start in range(0, len(parts), _PARTS_AT_ONCE):
            yield (b"," if start else b"[") + b",".join(parts[start : start + _PARTS_AT_ONCE])
            await asyncio.sleep(0)
        yield b"]"

    if len(parts) <= _PARTS_AT_ONCE:
        return _json(parts)
    return StreamingResponse(pieces(), media_type=JSON)


def add_record_routes(app: FastAPI, service: Service, settings: Settings, turns: Turns) -> None:
    decoder = Decoder.of_plain_events(settings)
    asking, writing = asyncio.Lock(), asyncio.Lock()

    def answer(explain: bool, records: Sequence[Unparsed], first: int = 1) -> list[Any]:
        tickets = [_decode_ticket(decoder, record, n) for n, record in enumerate(records, first)]
        return _answer(service.router, tickets, explain)

    async def run_here_if_free(work: Callable[..., Any], *arguments: object) -> Any:
        # A thread costs more than a prediction, and would keep the event loop from the interpreter.
        # But the loop must never wait for a learner.
        if not (lock := service.router.engine.lock).acquire(blocking=False):
            return await run_in_threadpool(work, *arguments)
        try:
            return work(*arguments)
        finally:
            lock.release()

    def submit(unparsed: Sequence[Unparsed], first: int = 1) -> tuple[list[Result], bool]:
        """Returns the results, and whether any record was well formed."""
        records = [parse_record(record) for record in unparsed]
        results = service.submit(records, first)
        # A rejection among the results may be an earlier label's, so it proves nothing alone.
        return results, all(result["type"] != "rejected" for result in results) or any(
            isinstance(decoder.from_mapping(record, Mode.ROUTE, _ORIGIN, 0), Event)
            for record in records
            if not isinstance(record, BadRecord)
        )

    @app.post(
        "/predict",
        tags=["Route"],
        response_model=Answer | list[Answer | Rejected],
        openapi_extra=_documented(one=_EXAMPLE, batch=[_EXAMPLE, {"text": "I cannot log in"}]),
    )
    async def predict(request: Request, explain: bool = False) -> Response:
        """Predict one ticket, or each of a list. Nothing is stored, and `id` is optional."""
        records, is_batch = await read_records(request)
        if not service.health().has_model:
            raise HTTPException(503, "the model is still loading; try again shortly")
        if len(records) != 1:
            slices = turns.in_slices(
                asking, run_here_if_free, 1, records, lambda *some: _encoded(answer(explain, *some))
            )
            return _array([part async for parts, _ in slices for part in parts])
        with turns.single():
            (found,) = await run_here_if_free(answer, explain, records)
        if not is_batch and found["type"] == "rejected":
            raise HTTPException(422, found["reason"])
        return _json([found] if is_batch else found)

    @app.post(
        "/events",
        tags=["Route"],
        response_model=Receipt,
        responses={
            422: {"description": "Every record was malformed", "model": Receipt},
            503: {"description": "The write was not confirmed", "model": Unconfirmed},
        },
        openapi_extra=_documented(
            ticket={"id": "T1", **_EXAMPLE},
            label={"id": "T1", "label": "shipping"},
            delete={"id": "T1", "deleted": True},
        ),
    )
    async def events(request: Request) -> Response:
        """Take tickets, labels and deletes. The answer comes once they are durable."""
        records, _ = await read_records(request)
        parts: list[msgspec.Raw] = []
        stored, is_taken = 0, not records
        try:
            if len(records) == 1:
                with turns.single():
                    results, is_taken = await run_in_threadpool(submit, records)
                parts = _encoded(results)
            else:
                least = _LEAST_ENCODED if service.router.settings.encoder else _LEAST_WRITTEN
                slices = turns.in_slices(writing, run_in_threadpool, least, records, submit)
                async for (results, has_events), end in slices:
                    parts += _encoded(results)
                    stored, is_taken = end, is_taken or has_events
        except StreamNBError as error:
            _log.warning("POST /events failed: %s", error)
            return _json({"detail": str(error), "stored": stored, "results": parts}, 503)
        return _json({"results": parts}, 200 if is_taken else 422)
