"""Routes that take records: predictions, and the events that change the model.

Bodies are read with msgspec and not by the framework. A bad record in a batch must be rejected
alone, and no error may repeat a ticket's text.
"""

from typing import Any, Final, NamedTuple, NotRequired

import msgspec
from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from typing_extensions import TypedDict

from stream_nb.errors import BadRecord
from stream_nb.events import Record
from stream_nb.ports import Desk
from stream_nb.results import Prediction, Rejected, Result, rejected

MAX_RECORDS: Final = 10_000
_JSON: Final = "application/json"
_JSON_LINES: Final = "application/x-ndjson"
_OBJECTS = msgspec.json.Decoder(dict[str, Any] | list[dict[str, Any]])
_LINES = msgspec.json.Decoder(dict[str, Any])


class Answer(Prediction):
    runner_up: NotRequired[str | None]
    margin: NotRequired[float]


class Receipt(TypedDict):
    results: list[Result]


class _Body(NamedTuple):
    records: list[dict[str, Any]]
    is_batch: bool


async def _read(request: Request) -> _Body:
    media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    # A form on another site cannot send these types.
    if media_type not in (_JSON, _JSON_LINES):
        raise HTTPException(415, f"expected the content type {_JSON} or {_JSON_LINES}")
    body = await request.body()
    try:
        found = _OBJECTS.decode(body) if media_type == _JSON else _LINES.decode_lines(body)
    except (ValueError, RecursionError) as error:
        raise HTTPException(400, f"expected a JSON object, or several: {error}") from None
    if isinstance(found, dict):
        return _Body([found], is_batch=False)
    if len(found) > MAX_RECORDS:
        raise HTTPException(413, f"got {len(found)} records, expected at most {MAX_RECORDS}")
    return _Body(found, is_batch=True)


def _documented(**examples: Any) -> dict[str, Any]:
    """The OpenAPI description of a body of records."""
    record = msgspec.json.schema(Record)["$defs"]["Record"]
    content = {
        "schema": {"anyOf": [record, {"type": "array", "items": record}]},
        "examples": {name: {"value": value} for name, value in examples.items()},
    }
    return {"requestBody": {"required": True, "content": {_JSON: content}}}


def _json(content: object) -> Response:
    return Response(msgspec.json.encode(content), media_type=_JSON)


def add_record_routes(app: FastAPI, desk: Desk) -> None:
    ticket = {"subject": "Late parcel", "text": "Where is my order?", "fields": {"channel": "web"}}

    def answer(record: dict[str, Any], number: int, explain: bool) -> Answer | Rejected:
        router = desk.router
        try:
            with router.lock:
                found: Any = router.predict_one(record)
                return {**found, **router.explain(record)} if explain else found
        except BadRecord as error:
            return rejected(error, f"request record {number}")

    @app.post(
        "/predict",
        tags=["Route"],
        response_model=Answer | list[Answer | Rejected],
        openapi_extra=_documented(one=ticket, batch=[ticket, {"text": "I cannot log in"}]),
    )
    async def predict(request: Request, explain: bool = False) -> Response:
        """Predict one ticket, or each of a list. Nothing is stored, and `id` is optional."""
        records, is_batch = await _read(request)
        answers = await run_in_threadpool(
            lambda: [answer(record, n, explain) for n, record in enumerate(records, 1)]
        )
        return _json(answers if is_batch else answers[0])

    @app.post(
        "/events",
        tags=["Route"],
        response_model=Receipt,
        openapi_extra=_documented(
            ticket={"id": "T1", **ticket},
            label={"id": "T1", "label": "shipping"},
            delete={"id": "T1", "deleted": True},
        ),
    )
    async def events(request: Request) -> Response:
        """Take tickets, labels and deletes. The answer comes once they are durable."""
        records, _ = await _read(request)
        return _json({"results": await run_in_threadpool(desk.submit, records)})
