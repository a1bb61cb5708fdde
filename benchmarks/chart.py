"""The throughput ratios as a chart."""

from collections.abc import Sequence
from pathlib import Path
from typing import Final

import matplotlib
from matplotlib.figure import Figure

from benchmarks.bench import Ratio

_COLOURS: Final = ("#0f766e", "#d97706", "#3b82f6", "#9333ea", "#5f6c7a")
_ROW_HEIGHT: Final = 0.8


def draw(ratios: Sequence[Ratio], path: Path) -> None:
    jobs = list(dict.fromkeys(ratio.job for ratio in ratios))
    sets = list(dict.fromkeys(ratio.ticket_set for ratio in ratios))
    height = _ROW_HEIGHT / len(sets)
    style = {"svg.hashsalt": "speed", "text.parse_math": False, "font.size": 9}
    with matplotlib.rc_context(style):
        figure = Figure((8, 1.1 + len(jobs) * (0.2 + 0.16 * len(sets))), layout="constrained")
        axes = figure.add_subplot(xscale="log", xlabel="Throughput, times the fastest peer's")
        for number, name in enumerate(sets):
            own = [ratio for ratio in ratios if ratio.ticket_set == name]
            rows = [jobs.index(r.job) + (number - (len(sets) - 1) / 2) * height for r in own]
            colour = _COLOURS[number % len(_COLOURS)]
            lengths = [ratio.value - 1 for ratio in own]
            bars = axes.barh(rows, lengths, 0.9 * height, left=1, color=colour, label=name)
            values = [f"{r.value:,.{1 if r.value < 10 else 0}f}×" for r in own]
            axes.bar_label(bars, values, padding=3, fontsize=8)
        peers = [dict.fromkeys(r.peer for r in ratios if r.job == job) for job in jobs]
        labels = [f"{job}\nagainst: {' or '.join(p)}" for job, p in zip(jobs, peers, strict=True)]
        axes.set_yticks(range(len(jobs)), [label.replace("`", "") for label in labels])
        axes.invert_yaxis()
        axes.axvline(1, color="#17212b", linewidth=1)
        values_at = [ratio.value for ratio in ratios]
        axes.set_xlim(min(values_at) / 2 if min(values_at) < 1 else 0.95, 2.5 * max(1, *values_at))
        axes.xaxis.set_major_formatter("{x:,g}×")
        axes.tick_params(which="both", length=0)
        axes.tick_params(which="minor", labelbottom=False)
        axes.grid(axis="x", color="#e2e7ec")
        axes.set(axisbelow=True, frame_on=False)
        figure.legend(loc="outside upper right", ncols=len(sets), frameon=False)
        path.parent.mkdir(parents=True, exist_ok=True)
        figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)
