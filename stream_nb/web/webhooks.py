"""The route that a helpdesk calls. Its signature stands in for the API's token."""

from typing import Final

from fastapi import FastAPI, HTTPException, Request
from fastapi.concurrency import run_in_threadpool

from stream_nb.errors import BadRecord
from stream_nb.integrations import Helpdesk, NotAuthentic
from stream_nb.results import Rejected
from stream_nb.web.turns import Turns

WEBHOOKS_PATH: Final = "/webhooks"


def add_webhook_routes(app: FastAPI, helpdesk: Helpdesk | None, turns: Turns) -> None:
    @app.post(WEBHOOKS_PATH, tags=["Route"])
    async def webhooks(request: Request) -> dict[str, list[Rejected]]:
        """Take a webhook of the helpdesk that `--format` names, and answer once it is durable.

        It is authenticated by STREAM_NB_WEBHOOK_SECRET, in the helpdesk's own way.
        """
        if helpdesk is None:
            raise HTTPException(
                403, "webhooks are off; give --format and STREAM_NB_WEBHOOK_SECRET to take them"
            )
        body = await request.body()
        try:
            with turns.single():
                results = await run_in_threadpool(helpdesk.receive, request.headers, body)
        except NotAuthentic as error:
            raise HTTPException(401, str(error)) from None
        except BadRecord as error:
            raise HTTPException(400, str(error)) from None
        # Helpdesks keep the answer in their logs, so it holds no prediction and no alert.
        return {"rejected": [result for result in results if result["type"] == "rejected"]}
