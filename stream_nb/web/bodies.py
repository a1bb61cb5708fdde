"""Request bodies: read within a limit, and cut into records without parsing them."""

import json
from collections.abc import Sequence
from typing import Any, Final, NamedTuple

import msgspec
from fastapi import HTTPException, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from stream_nb.errors import BadRecord
from stream_nb.inputs.json_values import parse_json
from stream_nb.inputs.shapes import vendor_of

MAX_RECORDS: Final = 10_000
JSON: Final = "application/json"
JSON_LINES: Final = "application/x-ndjson"

_split_array = msgspec.json.Decoder(list[msgspec.Raw]).decode

Unparsed = bytes | msgspec.Raw


class Body(NamedTuple):
    records: Sequence[Unparsed]
    is_batch: bool


class BodyLimit:
    """ASGI middleware: no route can read more than this many bytes of a body."""

    def __init__(self, app: ASGIApp, limit: int) -> None:
        self._app, self._limit = app, limit

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        size = 0

        async def receive_within_limit() -> Message:
            nonlocal size
            message = await receive()
            size += len(message.get("body", b""))
            if size > self._limit:
                raise HTTPException(
                    413, f"the body is over {self._limit} bytes; split it or raise --http-max-body"
                )
            return message

        await self._app(scope, receive_within_limit, send)


async def read_records(request: Request) -> Body:
    media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    # A form on another site cannot send these types.
    if media_type not in (JSON, JSON_LINES):
        raise HTTPException(415, f"expected the content type {JSON} or {JSON_LINES}")
    content = await request.body()
    if media_type == JSON_LINES:
        body = Body([line for line in content.split(b"\n") if line.strip()], is_batch=True)
    else:
        body = _split(content)
    if (count := len(body.records)) > MAX_RECORDS:
        raise HTTPException(413, f"got {count} records, expected at most {MAX_RECORDS}")
    return body


def _split(content: bytes) -> Body:
    try:
        return Body(_split_array(content), is_batch=True)
    except ValueError, RecursionError:
        pass  # One object, or JSON that only the lenient parser takes.
    try:
        found = parse_json(content)
    except BadRecord as error:
        raise HTTPException(400, str(error)) from None
    if isinstance(found, dict):
        return Body([content], is_batch=False)
    if not isinstance(found, list):
        raise HTTPException(400, "expected a JSON object, or an array of objects")
    return Body([json.dumps(record).encode() for record in found], is_batch=True)


def parse_record(record: Unparsed) -> dict[str, Any] | BadRecord:
    try:
        found = parse_json(bytes(record))
    except BadRecord as error:
        return error
    if not isinstance(found, dict):
        return BadRecord("expected a JSON object")
    if vendor := vendor_of(found):
        return BadRecord(
            f"this is a {vendor} record, expected a plain event; point the helpdesk at "
            f"POST /webhooks, and start with --format {vendor}"
        )
    return found
