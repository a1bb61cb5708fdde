"""The report's summary for a terminal. All text goes through `Text`, so none is read as markup."""

from collections.abc import Iterator
from typing import Final

from rich import box
from rich.console import Console, Group, RenderableType
from rich.table import Table
from rich.text import Text

from stream_nb.evaluation import wording
from stream_nb.evaluation.report import Report

MAX_WIDTH: Final = 100
QUEUES_SHOWN: Final = 12
PAIRS_SHOWN: Final = 5
ALERTS_SHOWN: Final = 5


def _text(text: str, style: str = "") -> Text:
    return Text(wording.printable(text), style)


def _heading(title: str, note: str = "") -> Text:
    return Text.assemble("\n", (title, "bold cyan"), (note and f"  {note}", "dim"))


def _table(table: wording.Table) -> Table:
    drawn = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for index, column in enumerate(table.columns):
        if index in table.text_columns:
            drawn.add_column(column, overflow="fold")
        else:
            drawn.add_column(column, justify="right", no_wrap=True)
    for row in table.rows:
        cells = [_text(cell) for cell in row.cells]
        if row.mark:
            cells[0].append(f" ({row.mark})", "yellow")
        drawn.add_row(*cells, style="bold" if row.strong else "")
    return drawn


def _queues(report: Report) -> Iterator[RenderableType]:
    shown = report.queues[:QUEUES_SHOWN]
    some = f"{len(shown)} of {len(report.queues):,}, " if shown != report.queues else ""
    yield _heading("Queues", f"{some}by most tickets missed")
    yield _table(wording.queues_table(shown))
    if rare := sum(queue.rare for queue in report.queues):
        yield _text(f"Rare queues: {rare:,}. {wording.RARE_NOTE}", "dim")


def _confusions(report: Report) -> Iterator[RenderableType]:
    if report.confusions:
        yield _heading("Most confused", "true queue → predicted queue")
    for pair in report.confusions[:PAIRS_SHOWN]:
        yield _text(f"{pair.label} → {pair.predicted}: {wording.counted(pair.tickets, 'ticket')}")
        example = _text(f"  {pair.examples[0].id}: {pair.examples[0].text}", "dim")
        example.no_wrap, example.overflow = True, "ellipsis"
        yield Group(example)


def _alerts(report: Report) -> Iterator[RenderableType]:
    raised = len(report.alerts)
    latest = f"; the last {ALERTS_SHOWN}" if raised > ALERTS_SHOWN else ""
    yield _heading("Alerts", f"{raised or 'none'} would have been raised{latest}")
    listed = Table.grid(padding=(0, 1))
    for alert in report.alerts[-ALERTS_SHOWN:]:
        listed.add_row("•", _text(alert["message"]))
    if raised:
        yield listed


def _parts(report: Report) -> Iterator[RenderableType]:
    yield _text(f"{report.method.file}: {wording.scope(report.method)}", "bold")
    yield _text(wording.procedure(report.method), "dim")
    yield _heading("Router and baselines")
    yield _table(wording.models_table(report))
    if report.recent_accuracy is not None:
        recent = wording.percent(report.recent_accuracy)
        yield _text(f"In the last fifth of the replay, the router's accuracy was {recent}.", "dim")
    if report.router.cost is not None:
        yield _text(wording.COST_NOTE, "dim")
    if report.comparisons:
        yield _heading("Other settings")
        yield _table(wording.comparisons_table(report))
    yield _heading("Automatic routing", "at each target precision")
    yield _table(wording.automation_table(report))
    yield _text(wording.calibration(report), "dim")
    yield from _queues(report)
    yield from _confusions(report)
    yield from _alerts(report)
    yield _heading("Result")
    yield _text(wording.verdict(report), "bold")
    for warning in report.warnings:
        yield _text(f"Warning: {warning}", "yellow")


def print_report(report: Report, console: Console) -> None:
    for part in _parts(report):
        console.print(part, width=MAX_WIDTH)
