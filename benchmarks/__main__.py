"""`python -m benchmarks`: run the sections, and print their tables as Markdown."""

import os
import platform
import re
import tempfile
import time
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from typing import Final

import click

from benchmarks.bench import Bench, Table
from benchmarks.ticket_sets import TicketSet, load, synthetic_sets
from stream_nb.errors import StreamNBError
from stream_nb.settings.sources import load_settings

# Imported when they run, so that a section needs only its own peers installed.
SECTIONS: Final = {
    "throughput": "races.throughput",
    "cores": "races.cores",
    "estimators": "races.estimators",
    "encoder": "encoder.beside_script",
    "encoder-growth": "encoder.growth",
    "files": "processes.files",
    "start-up": "processes.start_up",
    "http": "latency.over_http",
    "http-load": "latency.under_load",
    "kafka": "brokers.throughput",
    "kafka-latency": "brokers.latency",
    "growth": "growth.growth",
    "memory": "memory.memory",
    "rest": "rest.rest",
    "desk": "desk.desk",
    "evaluate": "large_exports.evaluating",
    "inspect": "large_exports.inspecting",
    "soak": "memory.soak",
}
# What docs/performance.md holds.
_DEFAULT: Final = ("throughput", "cores", "encoder", "files", "http", "kafka", "memory")
_PACKAGES: Final = ("stream-nb", "numba", "numpy", "scikit-learn", "river", "vowpalwabbit")


def _set_up(sets: list[TicketSet], scale: float) -> Table:
    found = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    note = (
        f"{found[1] if found else platform.machine()}, {len(os.sched_getaffinity(0))} cores; "
        f"Python {platform.python_version()}; "
        f"{', '.join(f'{package} {version(package)}' for package in _PACKAGES)}."
    )
    if scale != 1:
        note += f" Sizes are scaled by {scale:g}."
    rows = [
        [s.name, f"{len(s.tickets):,}", f"{len(s.queues):,}", f"{s.characters:.0f}"] for s in sets
    ]
    return Table("Set-up", note, ["Set", "Tickets", "Queues", "Mean characters"], rows)


@click.command(context_settings={"help_option_names": ["-h", "--help"]})
@click.argument("files", nargs=-1, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option(
    "-s",
    "--section",
    "sections",
    multiple=True,
    type=click.Choice(list(SECTIONS)),
    help="Run only this section. Repeatable. [default: those of docs/performance.md]",
)
@click.option(
    "--page",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Also put each table under its heading in this Markdown file.",
)
@click.option("--chart", type=click.Path(dir_okay=False, path_type=Path), help="Draw the ratios.")
@click.option(
    "--scale",
    default=1.0,
    type=click.FloatRange(0, min_open=True),
    help="Multiply the sizes of made-up inputs; 0.02 gives a quick trial.",
)
@click.option("--cpu-time", is_flag=True, help="Time whole commands by CPU, on a busy machine.")
@click.option(
    "--transformers-python",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="An interpreter that has sentence-transformers, for the encoder's peer.",
)
@click.option(
    "--beside",
    type=click.Path(exists=True, dir_okay=False, resolve_path=True, path_type=Path),
    help="Another installation's `stream-nb`, whose Kafka learner and `evaluate` are timed too.",
)
@click.option("--config", type=click.Path(path_type=Path), help="Settings for reading FILES.")
def main(
    files: tuple[Path, ...],
    sections: tuple[str, ...],
    page: Path | None,
    chart: Path | None,
    scale: float,
    cpu_time: bool,
    transformers_python: Path | None,
    beside: Path | None,
    config: Path | None,
) -> None:
    """Measure stream-nb beside its peers, on labelled ticket FILES or on synthetic tickets.

    The sections on the encoder, start-up, HTTP and Kafka use only the first file.
    """
    try:
        sets = [load(file, load_settings({}, config)) for file in files] or synthetic_sets(scale)
    except StreamNBError as error:
        raise click.ClickException(str(error)) from None
    # With these, each command would compile its imports and write its output line by line.
    for variable in ("PYTHONDONTWRITEBYTECODE", "PYTHONUNBUFFERED"):
        os.environ.pop(variable, None)

    def show(table: Table) -> None:
        click.echo(table.markdown())
        if page and table.rows:
            page.write_text(table.put_in(page.read_text("utf-8")), "utf-8")

    chosen = sections or _DEFAULT
    show(_set_up(sets, scale))
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(sets, Path(folder), scale, cpu_time, transformers_python, beside)
        for name in filter(chosen.__contains__, SECTIONS):
            start, (module, function) = time.monotonic(), SECTIONS[name].split(".")
            for table in getattr(import_module(f"benchmarks.{module}"), function)(bench):
                show(table)
            click.echo(f"{name} took {time.monotonic() - start:.0f} s", err=True)
    if ratios := [[*ratio[:3], f"{ratio.value:,.2f}"] for ratio in bench.ratios]:
        note = "Our throughput over the fastest peer's."
        show(Table("Ratios", note, ["Job", "Peer", "Set", "Ratio"], ratios))
    if chart and not bench.ratios:
        raise click.ClickException("no chart was drawn: these sections measure no ratio")
    if chart:
        from benchmarks.chart import draw

        draw(bench.ratios, chart)


if __name__ == "__main__":
    main()
