"""What every section is given, and what it gives back."""

import os
import re
import resource
import subprocess
import sys
import tempfile
import textwrap
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Final, NamedTuple

from benchmarks.ticket_sets import TicketSet, write_lines

STREAM_NB: Final = (sys.executable, "-m", "stream_nb")
Command = Sequence[str | Path]


class Table(NamedTuple):
    title: str
    note: str
    columns: list[str]
    rows: list[list[str]]

    def markdown(self) -> str:
        lines = [self.columns, ["---"] * len(self.columns), *self.rows] if self.rows else []
        table = "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
        note = textwrap.fill(self.note, 100, break_on_hyphens=False)
        return f"## {self.title}\n\n{note}\n\n{table}\n"

    def put_in(self, page: str) -> str:
        """Replace the note and the table under this title, if the page has them."""
        old = rf"^## {re.escape(self.title)}\n(?:(?![|#]).*\n)*(?:\|.*\n)+"
        return re.sub(old, lambda _: self.markdown(), page, count=1, flags=re.MULTILINE)


class Ratio(NamedTuple):
    """Our throughput over the fastest peer's."""

    job: str
    peer: str
    ticket_set: str
    value: float


@dataclass
class Bench:
    sets: list[TicketSet]
    folder: Path
    scale: float = 1.0
    cpu_time: bool = False
    """Time whole processes by CPU, which a busy machine disturbs less, and not by the clock."""
    transformers_python: Path | None = None
    """An interpreter that has sentence-transformers."""
    beside: Path | None = None
    """Another installation's `stream-nb`, such as an earlier release's."""
    ratios: list[Ratio] = field(default_factory=list)
    _states: dict[int, Path] = field(default_factory=dict)

    def scaled(self, count: float) -> int:
        return max(int(count * self.scale), 100)

    @property
    def clock_name(self) -> str:
        return "CPU time" if self.cpu_time else "wall-clock time"

    def clock(self) -> float:
        """For timing child processes."""
        return _children_cpu_time() if self.cpu_time else time.perf_counter()

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.folder))

    def trained_state(self, tickets: TicketSet) -> Path:
        """A state folder that has learned the set's first half. Copy it before changing it."""
        if id(tickets) not in self._states:
            folder = self.new_folder()
            export = write_lines(folder / "train.jsonl", tickets.train)
            self.time_process([*STREAM_NB, "train", export, "--state", folder / "state"])
            self._states[id(tickets)] = folder / "state"
        return self._states[id(tickets)]

    def time_process(self, command: Command, output: Path = Path(os.devnull)) -> float:
        """Run a command to its end, and return the seconds that it took."""
        with output.open("wb") as stdout:
            start = self.clock()
            done = subprocess.run(command, stdout=stdout, stderr=subprocess.PIPE, text=True)
            seconds = self.clock() - start
        if done.returncode:
            raise RuntimeError(f"{' '.join(map(str, command))} failed:\n{done.stderr}")
        return seconds


def _children_cpu_time() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


@contextmanager
def one_core() -> Iterator[None]:
    """Keep this thread, and the processes that it starts, on one core."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)
