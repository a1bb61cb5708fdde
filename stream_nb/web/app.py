"""The application: the API's routes, health, metrics, and the pages."""

import logging
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, Final, TypedDict

from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from starlette.requests import ClientDisconnect

from stream_nb.errors import SettingsError, StreamNBError
from stream_nb.integrations import Integrations
from stream_nb.ports import Service
from stream_nb.settings import Settings
from stream_nb.web.activity import Activity
from stream_nb.web.alerts import add_alert_routes
from stream_nb.web.bodies import BodyLimit
from stream_nb.web.changes import add_change_routes
from stream_nb.web.guard import LIVE_PATH, READY_PATH
from stream_nb.web.metrics import registry_for
from stream_nb.web.outbox import add_outbox_routes
from stream_nb.web.records import add_record_routes
from stream_nb.web.tickets import add_ticket_routes
from stream_nb.web.turns import Turns
from stream_nb.web.views import add_view_routes
from stream_nb.web.webhooks import add_webhook_routes

_log = logging.getLogger(__name__)
_STATIC: Final = Path(__file__).parent / "static"


class Problem(TypedDict):
    detail: str


async def _unavailable(request: Request, error: StreamNBError) -> Response:
    _log.warning("%s %s failed: %s", request.method, request.url.path, error)
    return JSONResponse({"detail": str(error)}, 503)


async def _refused(request: Request, error: SettingsError) -> Response:
    return JSONResponse({"detail": str(error)}, 422)


async def _bad_parameter(request: Request, error: RequestValidationError) -> Response:
    faults = (f"`{fault['loc'][-1]}`: {fault['msg']}" for fault in error.errors())
    return JSONResponse({"detail": "; ".join(faults)}, 422)


async def _abandoned(request: Request, error: ClientDisconnect) -> Response:
    return Response(status_code=400)


def _with_token(describe: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    document = describe()
    document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    return document | {"security": [{"token": []}]}


def create_app(
    service: Service, activity: Activity, settings: Settings, integrations: Integrations | None
) -> FastAPI:
    """The application checks no token: serve it behind `guard.Guard`."""
    app = FastAPI(
        title="stream-nb",
        summary="Route support tickets live.",
        description="Send the server's token as `Authorization: Bearer TOKEN`.",
        # Relative, and with no redirects, so that a proxy can serve it under any path.
        servers=[{"url": "."}],
        redirect_slashes=False,
        version=version("stream-nb"),
        # The stock pages load their scripts from another site.
        docs_url=None,
        redoc_url=None,
        responses={"4XX": {"description": "Refused", "model": Problem}},
        exception_handlers={
            SettingsError: _refused,
            StreamNBError: _unavailable,
            RequestValidationError: _bad_parameter,
            ClientDisconnect: _abandoned,
        },
    )
    app.add_middleware(BodyLimit, settings.http_max_body)
    turns = Turns()
    # Routes are tried in order, so prediction comes first.
    add_record_routes(app, service, settings, turns)
    helpdesk = integrations.helpdesk if integrations else None
    channels = integrations.channels if integrations else ()
    add_webhook_routes(app, helpdesk, turns)
    add_view_routes(app, service, activity, channels)
    add_ticket_routes(app, service, helpdesk)
    add_change_routes(app, service, helpdesk)
    add_alert_routes(app, service, helpdesk)
    add_outbox_routes(app, channels)
    registry = registry_for(service, activity, channels)

    @app.get(LIVE_PATH, tags=["Operate"])
    async def live() -> dict[str, bool]:
        """Answers as long as the process does. Needs no token."""
        return {"live": True}

    @app.get(READY_PATH, tags=["Operate"], responses={503: {"description": "Not ready"}})
    def ready() -> dict[str, bool]:
        """Whether this worker has its model, and can route and store. Needs no token."""
        if not service.health().ready:
            # A fault's text can hold a path or an address, so it is for those with the token.
            raise HTTPException(503, "not ready; `/status` and the log say why")
        return {"ready": True}

    @app.get("/metrics", tags=["Operate"], response_class=Response)
    def metrics() -> Response:
        """Prometheus's text format."""
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    @app.get("/", include_in_schema=False)
    def dashboard() -> Response:
        return FileResponse(_STATIC / "dashboard.html")

    @app.get("/docs", include_in_schema=False)
    def reference() -> Response:
        return FileResponse(_STATIC / "reference.html")

    app.mount("/static", StaticFiles(directory=_STATIC))
    app.mount("/swagger", StaticFiles(packages=[("fastapi_offline", "static")]))
    app.openapi = partial(_with_token, app.openapi)  # type: ignore[method-assign]
    return app
