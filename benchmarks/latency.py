"""Latency through HTTP, as one client on a kept connection sees it."""

import http.client
import json
import re
import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Final

import numpy as np

from benchmarks.bench import STREAM_NB, Bench, Table
from benchmarks.ticket_sets import TicketSet, unlabelled

REQUESTS: Final = 500
BATCH: Final = 100
_ADDRESS = re.compile(r"http://127\.0\.0\.1:(\d+)")


@contextmanager
def _serving(state: Path) -> Iterator[http.client.HTTPConnection]:
    command = [*STREAM_NB, "serve", "--state", str(state), "--http", "127.0.0.1:0"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as server:
        try:
            assert server.stderr
            lines = (_ADDRESS.search(line.decode()) for line in server.stderr)
            if not (address := next(filter(None, lines), None)):
                raise RuntimeError("`stream-nb serve` ended before it listened")
            with closing(http.client.HTTPConnection("127.0.0.1", int(address[1]))) as connection:
                yield connection
        finally:
            server.terminate()
            server.communicate()


def _post(connection: http.client.HTTPConnection, path: str, body: Any) -> float:
    encoded = json.dumps(body).encode()
    start = time.perf_counter()
    connection.request("POST", path, encoded, {"Content-Type": "application/json"})
    response = connection.getresponse()
    response.read()
    seconds = time.perf_counter() - start
    if response.status >= http.HTTPStatus.BAD_REQUEST:
        raise RuntimeError(f"POST {path} answered {response.status}")
    return seconds


def _rows(bench: Bench, tickets: TicketSet) -> Iterator[list[str]]:
    count = bench.scaled(REQUESTS)
    fresh = list(tickets.spliced(2 * count + count // 5 * BATCH))
    asked, sent, batched = fresh[:count], fresh[count : 2 * count], unlabelled(fresh[2 * count :])
    requests: dict[str, tuple[str, list[Any]]] = {
        "Predict one ticket": ("/predict", unlabelled(asked)),
        f"Predict {BATCH} tickets": (
            "/predict",
            [batched[start : start + BATCH] for start in range(0, len(batched), BATCH)],
        ),
        "Route and store a ticket": ("/events", unlabelled(sent)),
        "Label to effect": ("/events", [{"id": t["id"], "label": t["label"]} for t in sent]),
    }
    state = shutil.copytree(bench.trained_state(tickets), bench.new_folder() / "state")
    with _serving(state) as connection:
        _post(connection, "/predict", {"text": "The first request opens the connection."})
        for name, (path, bodies) in requests.items():
            seconds = [_post(connection, path, body) for body in bodies]
            p50, p99 = 1000 * np.percentile(seconds, [50, 99])
            yield [name, tickets.name, f"{len(bodies):,}", f"{p50:.2f}", f"{p99:.2f}"]


def over_http(bench: Bench) -> list[Table]:
    note = (
        "Wall-clock milliseconds for one client of `stream-nb serve` on loopback. A write is "
        "answered once it is durable, and by then a label is in effect."
    )
    rows = [row for tickets in bench.sets for row in _rows(bench, tickets)]
    return [Table("HTTP latency", note, ["Request", "Tickets", "Requests", "p50", "p99"], rows)]
