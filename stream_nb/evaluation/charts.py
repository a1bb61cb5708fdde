"""The report's charts, drawn by matplotlib as SVG whose words are real text."""

import functools
import io
from collections.abc import Callable
from typing import Any, Final

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator, PercentFormatter

from stream_nb.evaluation import wording
from stream_nb.evaluation.report import Report

INK, MUTED, RULE, ACCENT = "#17212b", "#5f6c7a", "#e2e7ec", "#0f766e"
BASELINE_LINES: Final = (("#d97706", "-"), ("#3b82f6", "-"), ("#9333ea", "-"), ("#8b95a5", "--"))
# Inches. Shown one to a row on a phone or two on a laptop, the labels stay near their own size.
CHART_SIZE: Final = (4.5, 3.2)
_STYLE: Final[dict[Any, Any]] = {
    "svg.fonttype": "none",
    "font.family": "sans-serif",
    "font.sans-serif": ["Helvetica Neue", "Arial", "Liberation Sans", "DejaVu Sans"],
    "font.size": 10,
    "text.color": INK,
    "axes.labelcolor": MUTED,
    "axes.edgecolor": RULE,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": RULE,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "xtick.major.size": 0,
    "ytick.major.size": 0,
    "xtick.major.pad": 7,
    "ytick.major.pad": 6,
    "legend.frameon": False,
    "legend.fontsize": 9,
}
_NO_METADATA: Final = dict.fromkeys(("Creator", "Date", "Format", "Type"))


def _as_svg[**P](draw: Callable[P, Figure]) -> Callable[P, str]:
    @functools.wraps(draw)
    def render(*args: P.args, **kwargs: P.kwargs) -> str:
        svg = io.StringIO()
        with matplotlib.rc_context():
            matplotlib.rcdefaults()
            matplotlib.rcParams.update(_STYLE | {"svg.hashsalt": draw.__name__})
            figure = draw(*args, **kwargs)
            figure.savefig(
                svg, format="svg", transparent=True, bbox_inches="tight", metadata=_NO_METADATA
            )
        return "<svg" + svg.getvalue().partition("<svg")[2]

    return render


def _axes(x_label: str, y_label: str) -> tuple[Figure, Axes]:
    figure = Figure(CHART_SIZE, layout="constrained")
    axes = figure.add_subplot(xlabel=x_label, ylabel=y_label)
    axes.grid(axis="y")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        axis.set_major_formatter(PercentFormatter(1, decimals=0))
    return figure, axes


def _legend(figure: Figure) -> None:
    figure.legend(loc="outside lower center", ncols=2, columnspacing=1.2, handlelength=1.6)


@_as_svg
def learning_curve(report: Report) -> Figure:
    figure, axes = _axes("Labelled tickets so far", "Accuracy")
    figure.set_figheight(CHART_SIZE[1] + 0.3)
    lines = [(ACCENT, "-"), *BASELINE_LINES[: len(report.baselines) - 1], BASELINE_LINES[-1]]
    for model, (colour, dashes) in zip([report.router, *report.baselines], lines, strict=True):
        axes.plot(
            [point.tickets for point in model.learning_curve],
            [point.accuracy for point in model.learning_curve],
            dashes,
            color=colour,
            label=model.name,
            clip_on=False,
            linewidth=2.4 if model is report.router else 1.2,
            zorder=3 if model is report.router else 2,
        )
    axes.set(xlim=(0, report.method.learned), ylim=(0, 1))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    _legend(figure)
    return figure


@_as_svg
def reliability(report: Report) -> Figure:
    figure, axes = _axes("Confidence", "Right")
    bands = report.calibration
    axes.plot([0, 1], [0, 1], "--", color=MUTED, linewidth=1, label="Perfect calibration")
    axes.bar(
        [band.low for band in bands],
        [band.tickets / report.method.scored for band in bands],
        width=[band.high - band.low for band in bands],
        align="edge",
        color="#cfe6e3",
        edgecolor="white",
        label="Share of tickets",
    )
    x, y = [band.confidence for band in bands], [band.accuracy for band in bands]
    axes.plot(x, y, "o-", color=ACCENT, linewidth=2, markersize=5, clip_on=False)
    axes.set(xlim=(0, 1), ylim=(0, 1))
    _legend(figure)
    return figure


@_as_svg
def coverage(report: Report) -> Figure:
    figure, axes = _axes("Share of tickets routed, most confident first", "Precision")
    x, y = [point.share for point in report.coverage], [p.precision for p in report.coverage]
    axes.plot(x, y, color=ACCENT, linewidth=2, label="In hindsight", clip_on=False)
    reached = [(a.share, a.precision) for a in report.automation if a.precision is not None]
    if reached:
        shares, precisions = zip(*reached, strict=True)
        style: dict[str, Any] = {"markeredgecolor": "white", "markersize": 8, "clip_on": False}
        axes.plot(shares, precisions, "o", color=INK, label="Replayed targets", **style)
    axes.axhline(report.target_precision, color=MUTED, linestyle="--", linewidth=1)
    axes.annotate(
        f"{wording.target(report.target_precision)} target",
        (0, report.target_precision),
        (4, -12),
        textcoords="offset points",
        color=MUTED,
        fontsize=9,
    )
    lowest = min(*y, *(precision for _, precision in reached), report.target_precision)
    axes.set(xlim=(0, 1), ylim=(max(lowest - 0.05, 0), 1))
    _legend(figure)
    return figure
