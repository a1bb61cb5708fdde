"""The report as sentences and tables of plain text, for the terminal and the page alike."""

import re
from collections.abc import Iterable, Sequence
from typing import Final, NamedTuple

from stream_nb.evaluation.findings import RARE_BELOW
from stream_nb.evaluation.report import Method, QueueScores, Report, Scores

NOTHING: Final = "–"
RARE_NOTE: Final = f"A rare queue has under {RARE_BELOW} scored tickets, so its figures are rough."
COST_NOTE: Final = "Cost is that of the mistakes, averaged over all scored tickets."
# Control characters drive terminals, and direction overrides reorder the text around them.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_ORDERS: Final = {
    "time": "in time order",
    "file": "in the file's order, since it has no times",
    "shuffled": "shuffled, since the file is sorted by queue",
}


class Row(NamedTuple):
    cells: list[str]
    strong: bool = False
    mark: str = ""
    """A word to show beside the first cell."""


class Table(NamedTuple):
    columns: list[str]
    rows: list[Row]
    text_columns: tuple[int, ...] = (0,)
    """The others hold numbers."""


def printable(text: str) -> str:
    return _UNPRINTABLE.sub("\ufffd", text)


def percent(share: float | None) -> str:
    return NOTHING if share is None else f"{share:.1%}"


def target(share: float) -> str:
    return f"{100 * share:g}%"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def scope(method: Method) -> str:
    parts = [counted(method.tickets, "ticket"), counted(method.queues, "queue")]
    if method.first_ticket_at and method.last_ticket_at:
        days = (time.partition("T")[0] for time in (method.first_ticket_at, method.last_ticket_at))
        parts.append(" to ".join(dict.fromkeys(days)))
    return " · ".join(parts)


def procedure(method: Method) -> str:
    replayed = (
        f"An empty router was sent {counted(method.learned, 'labelled ticket')}, "
        f"{_ORDERS[method.order]}. Each label came {method.label_timing}."
    )
    if method.scoring == "progressive":
        return f"{replayed} Every ticket was scored on the prediction made before its label came."
    source = f"of {method.test_file}" if method.test_file else "marked “test”"
    return f"{replayed} It was then scored on the {counted(method.scored, 'ticket')} {source}."


def verdict(report: Report) -> str:
    router, aim = report.router, target(report.target_precision)
    if router.auto_precision is None:
        return (
            f"No ticket would have been routed automatically at {aim} precision. For a person "
            f"who picks, the right queue was in the top three {percent(router.top3_accuracy)} "
            "of the time."
        )
    met = "meets" if router.auto_precision >= report.target_precision else "is short of"
    return (
        f"{percent(router.auto_share)} of tickets would have been routed automatically, "
        f"{percent(router.auto_precision)} of them to the right queue. That {met} the {aim} target."
    )


def calibration(report: Report) -> str:
    return (
        f"On average, confidence is {100 * report.router.calibration_error:.1f} points away from "
        "the share of predictions that are right."
    )


def _with_cost(table: Table, costs: Iterable[float | None]) -> Table:
    cells = [f"{cost:.3f}" for cost in costs if cost is not None]
    if not cells:
        return table
    rows = [r._replace(cells=[*r.cells, cell]) for r, cell in zip(table.rows, cells, strict=True)]
    return table._replace(columns=[*table.columns, "Cost"], rows=rows)


def _scores_table(columns: dict[str, str], router: Scores, others: Sequence[Scores]) -> Table:
    models = [router, *others]
    rows = [
        Row([s.name, *(percent(getattr(s, key)) for key in columns)], s is router) for s in models
    ]
    return _with_cost(Table(["Model", *columns.values()], rows), (s.cost for s in models))


_QUALITY: Final = {"accuracy": "Accuracy", "macro_f1": "Macro-F1", "top3_accuracy": "Top-3"}


def models_table(report: Report) -> Table:
    return _scores_table(_QUALITY, report.router, report.baselines)


def comparisons_table(report: Report) -> Table:
    columns = _QUALITY | {"auto_share": "Automatic", "auto_precision": "Precision"}
    return _scores_table(columns, report.router, report.comparisons)


def automation_table(report: Report) -> Table:
    rows = [
        Row(
            [
                target(a.target_precision),
                percent(a.share),
                percent(a.precision),
                f"{a.misrouted:,}",
            ],
            strong=a.target_precision == report.target_precision,
        )
        for a in report.automation
    ]
    table = Table(["Target", "Automatic", "Precision", "Misrouted"], rows)
    return _with_cost(table, (a.cost for a in report.automation))


def queues_table(queues: Sequence[QueueScores]) -> Table:
    rows = [
        Row(
            [
                queue.name,
                f"{queue.tickets:,}",
                *map(percent, (queue.precision, queue.recall, queue.auto_share)),
                queue.mistaken_for or NOTHING,
            ],
            mark="rare" if queue.rare else "",
        )
        for queue in queues
    ]
    columns = ["Queue", "Tickets", "Precision", "Recall", "Automatic", "Most often mistaken for"]
    return Table(columns, rows, text_columns=(0, 5))


def calibration_table(report: Report) -> Table:
    rows = [
        Row([f"{100 * b.low:.0f}–{b.high:.0%}", f"{b.tickets:,}", percent(b.accuracy)])
        for b in reversed(report.calibration)
    ]
    return Table(["Confidence", "Tickets", "Right"], rows)
