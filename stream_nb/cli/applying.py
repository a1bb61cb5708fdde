"""What `run` and `train` share: apply files to a state folder, and sum up."""

import logging
import sys
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

from stream_nb.cli.messages import counted
from stream_nb.cli.progress import progress_bar
from stream_nb.cli.stopping import stopping
from stream_nb.events import Mode
from stream_nb.results import RouterStatus
from stream_nb.settings import Settings

if TYPE_CHECKING:
    from stream_nb.engine.predictions import Answered
    from stream_nb.runner import Runner

_log = logging.getLogger(__name__)


def apply_files(runner: Runner, files: Sequence[str], settings: Settings, mode: Mode) -> None:
    from stream_nb_connectors.files import read_files
    from stream_nb_connectors.files.writing import JsonLines

    kinds: Counter[str] = Counter()
    already_told = runner.router.engine.views.unknown_queues()
    write = JsonLines(sys.stdout.buffer)

    def sink(results: Sequence[Answered]) -> None:
        write(results)
        others = [result["type"] for result in results if type(result) is dict]
        kinds.update(others, prediction=len(results) - len(others))

    # Results that scroll through the terminal would tear the bar.
    shown = settings.log_format == "text" and (mode is Mode.LEARN or not sys.stdout.isatty())
    with stopping() as stop, progress_bar("Reading", shown=shown) as progress:
        batches = read_files(files, settings, mode, runner.positions, progress)
        runner.run(stop.between(batches), sink)
    status = runner.router.status()
    _sum_up(kinds, status, runner.evicted, mode)
    for advice in status["advice"]:
        if advice not in already_told:
            _log.info(advice)
    stop.exit_if_asked("What was applied is saved; the same command goes on from there.")


def _sum_up(kinds: Counter[str], status: RouterStatus, evicted: int, mode: Mode) -> None:
    done = [counted(kinds["rejected"], "rejected record")]
    if mode is Mode.ROUTE:
        done = [counted(kinds["prediction"], "prediction"), counted(kinds["alert"], "alert"), *done]
    _log.info(
        "%s. The model has %s in %s.",
        ", ".join(done),
        counted(status["examples"], "example"),
        counted(status["queues"], "queue"),
    )
    if evicted:
        _log.warning("Evicted to stay within the limits: %s.", counted(evicted, "example"))
    if status["waiting_labels"]:
        _log.warning(
            "Still waiting for their ticket: %s.", counted(status["waiting_labels"], "label")
        )
    if mode is Mode.LEARN and not status["examples"]:
        _log.warning("No labelled ticket was found; check --format and --label-column.")
