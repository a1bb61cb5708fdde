"""Whole commands beside a json and scikit-learn script: large files, and start-up."""

import pickle
import shutil
import sys
from pathlib import Path
from statistics import median
from typing import Final

import msgspec

from benchmarks.bench import STREAM_NB, Bench, Command, Table, judged, one_core
from benchmarks.peers import fit_scikit_learn
from benchmarks.races import COLUMNS, Laps, rows_of
from benchmarks.ticket_sets import TicketSet, labels_of, unlabelled, words_of, write_lines

ROUNDS: Final = 3
START_UP_ROUNDS: Final = 3
LARGE_FILE_BYTES: Final = 50e6
_BYTES_BESIDE_TEXT: Final = 40
_TARGETS: Final = {"predict": (2.5, 2), "run": (1, 1)}
_SCRIPT: Final = "json and scikit-learn script"


class _Answer(msgspec.Struct):
    type: str = "prediction"
    label: str | None = None


def _script(tickets: TicketSet, file: Path) -> Command:
    model = file.with_name("model.pickle")
    model.write_bytes(pickle.dumps(fit_scikit_learn(tickets.train)))
    return [sys.executable, Path(__file__).with_name("sklearn_script.py"), model, file]


def _predicted(output: Path) -> list[str | None]:
    answers = msgspec.json.Decoder(_Answer).decode_lines(output.read_bytes())
    return [answer.label for answer in answers if answer.type == "prediction"]


def _race(bench: Bench, tickets: TicketSet, count: int) -> dict[str, Laps]:
    folder, large = bench.new_folder(), list(tickets.spliced(count))
    file, labels = write_lines(folder / "large.jsonl", unlabelled(large)), labels_of(large)
    state, output = folder / "state", folder / "output.jsonl"
    commands = {name: [*STREAM_NB, name, file, "--state", state] for name in _TARGETS}
    results = {name: Laps(name) for name in (*commands, _SCRIPT)}
    for name, command in ROUNDS * [*commands.items(), (_SCRIPT, _script(tickets, file))]:
        shutil.copytree(bench.trained_state(tickets), state)
        results[name].seconds.append(bench.time_process(command, output) / count)
        predicted = _predicted(output)
        if len(predicted) != count:
            raise RuntimeError(f"{name} answered {len(predicted)} of {count} tickets")
        results[name].score(predicted, labels)
        shutil.rmtree(state)
    shutil.rmtree(folder)
    return results


def files(bench: Bench) -> list[Table]:
    rows, sizes = [], []
    with one_core():
        for tickets in bench.sets:
            count = bench.scaled(LARGE_FILE_BYTES / (tickets.characters + _BYTES_BESIDE_TEXT))
            sizes.append(f"{count:,} for {tickets.name}")
            results = _race(bench, tickets, count)
            for name, targets in _TARGETS.items():
                job, target = f"`stream-nb {name}`", tickets.target(targets)
                rows += rows_of(bench, job, tickets, target, results[name], [results[_SCRIPT]])
    note = (
        f"Microseconds of {bench.clock_name} for each ticket, from start to exit on one core: the "
        f"median of {ROUNDS} runs. Each ticket in the file joins halves of two unseen ones "
        f"({', '.join(sizes)}). `run` stores every ticket and watches for drift."
    )
    return [Table("Large files, whole process", note, COLUMNS, rows)]


def _medians(bench: Bench, *commands: Command) -> list[float]:
    """The first round is left out: it fills the caches."""
    rounds = [list(map(bench.time_process, commands)) for _ in range(1 + START_UP_ROUNDS)]
    return [median(seconds) for seconds in zip(*rounds[1:], strict=True)]


def _start_up_row(job: str, peer: str, seconds: list[float], limit: float) -> list[str]:
    ours, theirs = seconds
    verdict = judged(f"at most {limit:g}", ours <= limit * theirs)
    return [job, f"{ours:.3f}", peer, f"{theirs:.3f}", f"{ours / theirs:.2f}", verdict]


def start_up(bench: Bench) -> list[Table]:
    with one_core():
        seconds = _medians(bench, [*STREAM_NB, "--help"], [sys.executable, "-c", "import pydantic"])
        rows = [_start_up_row("`--help`", "`import pydantic`", seconds, 3)]
        for tickets in bench.sets:
            state, ticket = bench.trained_state(tickets), tickets.unseen[0]
            ours = [*STREAM_NB, "predict", f"--text={words_of(ticket)}", "--state", state]
            file = write_lines(bench.new_folder() / "one.jsonl", unlabelled([ticket]))
            seconds = _medians(bench, ours, _script(tickets, file))
            rows.append(_start_up_row(f"`predict --text`, {tickets.name}", _SCRIPT, seconds, 1))
    note = f"Seconds of {bench.clock_name} with compiled kernels: the median of {START_UP_ROUNDS}."
    columns = ["Command", "Seconds", "Against", "Its seconds", "Ours over it", "Target"]
    return [Table("Start-up", note, columns, rows)]
