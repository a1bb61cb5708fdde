"""Write tickets in each file format, and in each helpdesk's shape."""

import csv
import gzip
import json
from collections.abc import Callable
from pathlib import Path
from typing import Final

import openpyxl
import pyarrow
import pyarrow.parquet

from benchmarks.synthetic import Ticket
from benchmarks.ticket_sets import write_lines

_COLUMNS: Final = ("id", "text", "label")
_TIME: Final = "2026-03-02T08:00:00Z"


def _rows(tickets: list[Ticket]) -> list[list[str]]:
    return [list(_COLUMNS), *([ticket[column] for column in _COLUMNS] for ticket in tickets)]


def _separated(path: Path, tickets: list[Ticket]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, "excel-tab" if path.suffix == ".tsv" else "excel").writerows(
            _rows(tickets)
        )


def _gzipped(path: Path, tickets: list[Ticket]) -> None:
    path.write_bytes(gzip.compress(write_lines(path, tickets).read_bytes(), compresslevel=1))


def _workbook(path: Path, tickets: list[Ticket]) -> None:
    workbook = openpyxl.Workbook(write_only=True)
    sheet = workbook.create_sheet()
    for row in _rows(tickets):
        sheet.append(row)
    workbook.save(path)


FORMATS: Final[dict[str, Callable[[Path, list[Ticket]], object]]] = {
    "jsonl": write_lines,
    "jsonl.gz": _gzipped,
    "json": lambda path, tickets: path.write_text(json.dumps(tickets)),
    "csv": _separated,
    "tsv": _separated,
    "xlsx": _workbook,
    "parquet": lambda path, t: pyarrow.parquet.write_table(pyarrow.Table.from_pylist(t), path),
}


def _api_ticket(ticket: Ticket) -> Ticket:
    times = {"created_at": _TIME, "updated_at": _TIME}
    return {"id": ticket["id"], "description": ticket["text"], "group_id": ticket["label"], **times}


# name: (the --format that reads it, a ticket in that shape)
SHAPES: Final[dict[str, tuple[str, Callable[[Ticket], Ticket]]]] = {
    "zendesk": ("zendesk", lambda t: _api_ticket(t) | {"via": {"channel": "web"}}),
    "freshdesk": ("freshdesk", lambda t: _api_ticket(t) | {"source": 2, "status": 5}),
    "jira": (
        "jira",
        lambda t: {
            "key": t["id"],
            "fields": {
                "description": t["text"],
                "components": [{"name": t["label"]}],
                "issuetype": {"name": "Bug"},
                "created": _TIME,
            },
        },
    ),
    "servicenow": (
        "servicenow",
        lambda t: {
            "sys_id": t["id"],
            "description": t["text"],
            "assignment_group": {"value": t["label"]},
            "opened_at": "2026-03-02 08:00:00",
        },
    ),
    "github": (
        "github",
        lambda t: {
            "id": t["id"],
            "body": t["text"],
            "labels": [{"name": t["label"]}],
            "created_at": _TIME,
        },
    ),
    "Debezium": ("events", lambda t: {"op": "r", "before": None, "after": t, "ts_ms": 1.8e12}),
}
