"""`stream-nb predict`: predict, and store nothing."""

import logging
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, Final

import click

from stream_nb.cli.options import with_settings
from stream_nb.cli.progress import progress_bar
from stream_nb.cli.reading import read_router
from stream_nb.cli.stopping import stopping
from stream_nb.errors import InputError
from stream_nb.events import Mode
from stream_nb.results import Result
from stream_nb.settings import Settings
from stream_nb.settings.engine import EngineSettings
from stream_nb.settings.inputs import InputSettings
from stream_nb.settings.kafka import KafkaSettings

if TYPE_CHECKING:
    from stream_nb.router import Router

_log = logging.getLogger(__name__)

_REASONS: Final = 5
_SHEET_ROWS_AT_ONCE: Final = 256


@click.command("predict")
@click.argument("files", nargs=-1)
@click.option("--text", help="Predict this one ticket, in place of FILES.")
@click.option("--explain", is_flag=True, help="Add the words and fields behind each prediction.")
@click.option(
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="A .csv file for the rows with their predictions, or a .jsonl file for the results.",
)
@with_settings(InputSettings, EngineSettings, KafkaSettings)
def command(
    files: tuple[str, ...], text: str | None, explain: bool, output: Path | None, settings: Settings
) -> None:
    """Predict the tickets in FILES or on stdin (-). Nothing is learned or stored."""
    from stream_nb_connectors.files import check_readable

    if bool(files) == (text is not None):
        raise click.UsageError("give either FILES (- for stdin) or --text")
    check_readable(files)
    if output:
        _check_output(output, files)
    if explain and not settings.reasons:
        settings = settings.model_copy(update={"reasons": _REASONS})
    router = read_router(settings)
    for unknown in router.engine.views.unknown_queues():
        _log.warning(unknown)
    if text is None:
        _predict_files(router, files, output, settings)
    else:
        _predict_text(router, text, settings)


def _check_output(output: Path, files: Sequence[str]) -> None:
    if not files:
        raise click.UsageError("--output is for FILES; --text answers on stdout")
    if output.suffix.lower() not in (".csv", ".jsonl"):
        raise click.UsageError("--output expects a name that ends in .csv or .jsonl")
    if output.exists() and any(file != "-" and output.samefile(file) for file in files):
        raise click.UsageError("--output names an input file, which it would replace")


def _predict_text(router: Router, text: str, settings: Settings) -> None:
    from stream_nb.inputs import Decoder
    from stream_nb_connectors.files.writing import JsonLines

    decoder = Decoder.of_plain_events(settings)
    ticket = {"id": "text", "text": text}
    [result] = router.engine.process(decoder.decode_mapping(ticket, Mode.PREDICT, "--text", 1))
    if result["type"] == "rejected":
        raise InputError(f"--text: {result['reason']}")
    JsonLines(sys.stdout.buffer)([result])


def _predict_files(
    router: Router, files: Sequence[str], output: Path | None, settings: Settings
) -> None:
    from stream_nb_connectors.files import read_files
    from stream_nb_connectors.files.writing import JsonLines, replacing, write_sheet

    shown = settings.log_format == "text" and bool(output or not sys.stdout.isatty())
    with stopping() as stop, ExitStack() as stack:
        progress = stack.enter_context(progress_bar("Predicting", shown=shown))
        draft = output and stack.enter_context(replacing(output))
        if draft and output and output.suffix.lower() == ".csv":
            write_sheet(draft, stop.between(_predict_rows(router, files, settings, progress)))
        else:
            write = JsonLines(stack.enter_context(draft.open("wb")) if draft else sys.stdout.buffer)
            for batch in stop.between(read_files(files, settings, Mode.PREDICT, {}, progress)):
                write(router.engine.answer(batch.records))
        stop.exit_if_asked(f"{output} was not written." if output else "Nothing was stored.")
    if output:
        _log.info("Wrote %s", output)


def _predict_rows(
    router: Router, files: Sequence[str], settings: Settings, progress: Callable[[int, int], None]
) -> Iterator[tuple[Mapping[str, Any], Result]]:
    from stream_nb_connectors.files import read_rows

    answered = (
        (row, record)
        for file in files
        for row, records in read_rows(file, settings, Mode.PREDICT, progress)
        for record in records
        if isinstance(record, dict) or record.content is not None
    )
    while some := list(islice(answered, _SHEET_ROWS_AT_ONCE)):
        rows, records = zip(*some, strict=True)
        yield from zip(rows, router.engine.process(records), strict=True)
