"""The findings of an evaluation, as `--json` writes them. Shares run from 0 to 1."""

from typing import Literal

from msgspec import Struct

from stream_nb.results import Alert


class Method(Struct):
    file: str
    test_file: str | None
    tickets: int
    learned: int
    scored: int
    queues: int
    rejected: int
    scoring: Literal["progressive", "held_out"]
    order: Literal["time", "file", "shuffled"]
    label_timing: str
    first_ticket_at: str | None
    last_ticket_at: str | None


class CurvePoint(Struct):
    tickets: int
    accuracy: float


class Scores(Struct):
    name: str
    accuracy: float
    macro_f1: float
    top3_accuracy: float
    calibration_error: float
    auto_share: float
    auto_precision: float | None
    cost: float | None
    """For each ticket, if all went where predicted. None unless costs are set."""
    learning_curve: list[CurvePoint]


class Automation(Struct):
    """What a replay with this target precision routed automatically."""

    target_precision: float
    share: float
    tickets: int
    precision: float | None
    misrouted: int
    cost: float | None
    """Of the misrouted automatic tickets, for each scored ticket."""


class Band(Struct):
    low: float
    high: float
    tickets: int
    confidence: float
    accuracy: float


class Coverage(Struct):
    threshold: float
    share: float
    precision: float


class QueueScores(Struct):
    name: str
    tickets: int
    precision: float | None
    recall: float | None
    f1: float | None
    auto_share: float | None
    rare: bool
    mistaken_for: str | None


class Excerpt(Struct):
    id: str
    text: str
    confidence: float


class Confusion(Struct):
    label: str
    predicted: str
    tickets: int
    share: float
    """Of the tickets that belong in `label`."""
    examples: list[Excerpt]


class Leak(Struct):
    field: str
    tickets: int
    accuracy: float


class Report(Struct):
    method: Method
    warnings: list[str]
    leaks: list[Leak]
    target_precision: float
    router: Scores
    recent_accuracy: float | None
    """In the last fifth of a progressive replay."""
    baselines: list[Scores]
    comparisons: list[Scores]
    automation: list[Automation]
    calibration: list[Band]
    coverage: list[Coverage]
    queues: list[QueueScores]
    confusions: list[Confusion]
    """Every pair that was confused, commonest first. Only the first few have examples."""
    alerts: list[Alert]
