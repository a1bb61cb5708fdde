"""Connections that cannot hold the server up, which uvicorn alone does not see to.

- A client that keeps the server waiting, for a request or to read an answer, is dropped.
- Connections take at most half of the files that the process may open. Past that, the one that has
  kept the server waiting longest makes room, so a health check always gets through.
"""

import asyncio
import resource
import socket
from functools import partial
from typing import Any, Final

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

PATIENCE_SECONDS: Final = 15
_GRACE_SECONDS: Final = 10
_MOST_CONNECTIONS: Final = 4096
_LONGEST_HEAD: Final = 1 << 19  # Twice what one read can bring, so that no body is mistaken for it.
# asyncio accepts this many at once, before any of them can be counted.
_ACCEPTED_AT_ONCE: Final = 4


class _Waits:
    """The connections that the server is waiting for, longest wait first."""

    def __init__(self) -> None:
        files, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
        self.room = files // 2 if 0 < files < 2 * _MOST_CONNECTIONS else _MOST_CONNECTIONS
        self.timers: dict[_Connection, asyncio.TimerHandle] = {}


class _Connection(HttpToolsProtocol):
    def __init__(self, waits: _Waits, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._waits = waits
        self._head_bytes = 0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._wait()
        if len(self.connections) > self._waits.room:
            next(iter(self._waits.timers))._drop()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_waiting()
        super().connection_lost(exc)

    def data_received(self, data: bytes | memoryview) -> None:
        self._head_bytes += len(data)
        if self._head_bytes > _LONGEST_HEAD:
            self._drop()
        else:
            super().data_received(data)

    def on_body(self, body: bytes) -> None:
        """A body may be slow, as long as it keeps coming and is still wanted."""
        self._head_bytes = 0
        if not self.cycle.response_complete:
            self._wait()
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._head_bytes = 0
        if not self.cycle.response_complete and not self.flow.write_paused:
            self._stop_waiting()
        super().on_message_complete()

    def on_response_complete(self) -> None:
        if not self.pipeline or self.cycle.more_body:
            self._wait()
        super().on_response_complete()

    def pause_writing(self) -> None:
        self._wait()
        super().pause_writing()

    def _wait(self) -> None:
        self._stop_waiting()
        unsent = self.transport.get_write_buffer_size()
        self._waits.timers[self] = self.loop.call_later(PATIENCE_SECONDS, self._time_out, unsent)

    def _stop_waiting(self) -> None:
        if timer := self._waits.timers.pop(self, None):
            timer.cancel()

    def _time_out(self, unsent: int) -> None:
        is_reading = self.transport.get_write_buffer_size() < unsent
        if is_reading:
            self._wait()
        else:
            self._drop()

    def _drop(self) -> None:
        self._stop_waiting()
        self.connections.discard(self)
        self.transport.abort()


class Server(uvicorn.Server):
    def __init__(self, app: ASGIApp) -> None:
        config = uvicorn.Config(
            app,
            http=partial(_Connection, _Waits()),  # type: ignore[arg-type]
            backlog=_ACCEPTED_AT_ONCE,
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=_GRACE_SECONDS,
        )
        config.load()
        super().__init__(config)

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        for listener in sockets or ():
            listener.listen(socket.SOMAXCONN)  # The system's queue costs no open files.
