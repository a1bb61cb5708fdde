"""`evaluate` on a large export, and `inspect` on very many queues, each as a whole process."""

import re
import subprocess
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Final

from benchmarks import synthetic
from benchmarks.bench import STREAM_NB, Bench, Command, Table
from benchmarks.synthetic import Ticket
from benchmarks.ticket_sets import write_lines

TICKETS: Final = 100_000
QUEUES: Final = 2000
_EXAMPLES_OF_QUEUES: Final = 40_000
_PEAK = re.compile(r"VmHWM:\s+(\d+) kB")


def _seconds_and_megabytes(bench: Bench, command: Command) -> list[str]:
    """The peak is read as it runs, since the one reported at its end includes this process's."""
    peak, start = 0, bench.clock()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            found = _PEAK.search(Path(f"/proc/{process.pid}/status").read_text())
            peak = int(found[1]) if found else peak
            time.sleep(0.05)
    if process.returncode:
        raise RuntimeError(f"{' '.join(map(str, command))} failed")
    return [f"{bench.clock() - start:.1f}", f"{1024e-6 * peak:,.0f}"]


def evaluating(bench: Bench) -> list[Table]:
    count, rows = bench.scaled(TICKETS), []
    exports: dict[str, Iterable[Ticket]] = {
        "Synthetic, short": synthetic.tickets(count),
        "Synthetic, long": synthetic.tickets(count, synthetic.LONG, queues=20),
        **{
            f"{tickets.name}, spliced": tickets.spliced(count)
            for tickets in bench.sets
            if not tickets.name.startswith("synthetic")
        },
    }
    programs: list[Command] = [STREAM_NB, *([[bench.beside]] if bench.beside else [])]
    file = bench.new_folder() / "export.jsonl"
    bench.time_process([*STREAM_NB, "evaluate", write_lines(file, synthetic.tickets(500))])
    for name, tickets in exports.items():
        write_lines(file, tickets)
        runs = (_seconds_and_megabytes(bench, [*one, "evaluate", file]) for one in programs)
        rows.append([name, *(cell for run in runs for cell in run)])
    note = (
        f"`stream-nb evaluate` on {count:,} tickets, in {bench.clock_name} from start to exit. "
        "The synthetic ones have a very large vocabulary."
    )
    columns = ["Export", "Seconds", "Peak MB", "The other's seconds", "Its peak MB"]
    return [Table("Evaluating", note, columns[: len(rows[0])], rows)]


def inspecting(bench: Bench) -> list[Table]:
    folder, count = bench.new_folder(), bench.scaled(_EXAMPLES_OF_QUEUES)
    file = write_lines(folder / "export.jsonl", synthetic.tickets(count, queues=QUEUES))
    commands: dict[str, Command] = {
        "`train`": ["train", file],
        "`inspect`": ["inspect"],
        "`inspect --json`": ["inspect", "--json"],
    }
    whole = ([*STREAM_NB, *command, "--state", folder / "state"] for command in commands.values())
    row = [f"{bench.time_process(command):.1f}" for command in whole]
    note = f"Seconds of {bench.clock_name} with {count:,} synthetic tickets in {QUEUES:,} queues."
    return [Table("Many queues", note, list(commands), [row])]
