"""`stream-nb evaluate`: replay a labelled export beside baselines."""

import io
import logging
import sys
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING

import click
import msgspec
from pydantic import TypeAdapter

from stream_nb.cli.options import with_settings
from stream_nb.cli.progress import progress_bar
from stream_nb.errors import SettingsError
from stream_nb.events import Mode
from stream_nb.settings import Settings, validate_settings
from stream_nb.settings.drift import DriftSettings
from stream_nb.settings.engine import EngineSettings
from stream_nb.settings.inputs import FileSettings
from stream_nb.settings.section import Duration
from stream_nb.settings.sources import read_settings_file

if TYPE_CHECKING:
    from stream_nb.evaluation.export import Row
    from stream_nb.evaluation.report import Report
    from stream_nb.evaluation.schedule import Order

_log = logging.getLogger(__name__)


def _label_delay(value: str) -> int | timedelta:
    """A whole number counts tickets. Anything else is a duration, whose unit must be given."""
    if value.isdecimal():
        return int(value)
    try:
        if not value[-1:].isdigit():
            return TypeAdapter[timedelta](Duration).validate_python(value)
    except ValueError, OverflowError:
        pass
    raise click.BadParameter("expected a number of tickets, such as 200, or a time, such as 2d")


@click.command("evaluate")
@click.argument("file")
@click.option("--test", metavar="FILE", help="Learn all of FILE first, then score this file.")
@click.option(
    "--label-delay",
    type=_label_delay,
    metavar="DELAY",
    help="Hold each label back by a time, such as 2d, or by a number of tickets. "
    "[default: the export's own label times, or else none]",
)
@click.option(
    "--order",
    type=click.Choice(["time", "file", "shuffled"]),
    help="The order of the replay. [default: by time, or else the file's unless that is by queue]",
)
@click.option(
    "--compare-alpha",
    "alphas",
    multiple=True,
    metavar="VALUES",
    help="Also score these smoothing values, as 0.1,0.3,1.",
)
@click.option(
    "--compare",
    "variants",
    multiple=True,
    type=click.Path(path_type=Path),
    metavar="TOML",
    help="Also score with this settings file laid over the settings. Repeatable.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the whole report as JSON.")
@click.option(
    "--html",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write the report, with charts, to this one file.",
)
@click.option(
    "--save-settings",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="TOML",
    help="Write the recommended settings to this new file.",
)
@with_settings(FileSettings, EngineSettings, DriftSettings)
def command(
    file: str,
    test: str | None,
    label_delay: int | timedelta | None,
    order: Order | None,
    alphas: tuple[str, ...],
    variants: tuple[Path, ...],
    as_json: bool,
    html: Path | None,
    save_settings: Path | None,
    settings: Settings,
) -> None:
    """Replay the labelled tickets in FILE, and report how well routing would have worked.

    Each ticket is predicted before its label is learned. Rows whose `split` column says `test`
    are only predicted. No state folder is read or written.
    """
    from stream_nb.evaluation.study import Study
    from stream_nb_connectors.files import check_readable
    from stream_nb_connectors.files.writing import replacing

    inputs = [file] if test is None else [file, test]
    check_readable(inputs)
    _check_files(inputs, variants, html)
    if save_settings and save_settings.exists():
        raise click.UsageError(f"--save-settings expects a new file, but {save_settings} exists")
    if save_settings and html and save_settings.resolve() == html.resolve():
        raise click.UsageError("--save-settings and --html name the same file")
    study = Study(
        _read_rows,
        file,
        settings,
        test,
        label_delay,
        order,
        [validate_settings({"alpha": a}).alpha for group in alphas for a in group.split(",")],
        [(str(path), _laid_over(settings, path)) for path in variants],
    )
    # The drafts are made first, so that a bad path is known before the replays and not after.
    with (
        replacing(html.resolve()) if html else nullcontext() as draft,
        replacing(save_settings) if save_settings else nullcontext() as settings_draft,
    ):
        shown = settings.log_format == "text"
        with progress_bar("Evaluating", shown=shown) as study.progress:
            report = study.report()
        if settings_draft:
            settings_draft.write_text(report.recommended, encoding="utf-8")
        if draft:
            from stream_nb.evaluation.page import render_page

            draft.write_text(render_page(report), encoding="utf-8", errors="replace")
    _show(report, as_json)
    for path in filter(None, (html, save_settings)):
        _log.info("Wrote %s", path)


def _check_files(inputs: Sequence[str], variants: Sequence[Path], html: Path | None) -> None:
    if "-" in inputs and (variants or inputs.count("-") > 1):
        raise click.UsageError("stdin can be read only once; save it to a file first")
    if not html or not html.exists():
        return
    if not html.is_file():
        raise click.UsageError("--html expects the name of a regular file")
    if any(path.exists() and html.samefile(path) for path in (*map(Path, inputs), *variants)):
        raise click.UsageError("--html names an input file, which it would replace")


def _laid_over(settings: Settings, path: Path) -> Settings:
    changes = read_settings_file(path)
    try:
        return validate_settings(dict(settings) | changes)
    except SettingsError as error:
        raise SettingsError(f"{path}: {error}") from None


def _read_rows(path: str, settings: Settings) -> Iterator[Row]:
    from stream_nb_connectors.files import read_rows

    with progress_bar("Reading", shown=settings.log_format == "text") as progress:
        yield from read_rows(path, settings, Mode.LEARN, progress)


def _show(report: Report, as_json: bool) -> None:
    if as_json:
        sys.stdout.buffer.write(msgspec.json.format(msgspec.json.encode(report)) + b"\n")
        return
    from rich.console import Console

    from stream_nb.evaluation.terminal import print_report

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # Its encoding may lack a ticket's script.
    print_report(report, Console())
