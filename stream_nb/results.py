"""Results out, and the views that the router gives of itself. All are plain JSON data."""

from typing import Any, Final, Literal, NotRequired, TypedDict

Decision = Literal["auto", "review", "unknown"]
Why = Literal[
    "confident",
    "spot_check",
    "held_back",
    "unsure",
    "unproven",
    "unfamiliar",
    "disputed",
    "never_auto",
    "rule",
    "no_evidence",
]
WHY: Final[dict[Why, str]] = {
    "confident": "Predictions this confident have met the target precision.",
    "spot_check": "It would have been automatic, but was picked at random to measure precision.",
    "held_back": "Its queue or segment has recently fallen clearly short of the target.",
    "unsure": "Its confidence is below the threshold.",
    "unproven": "No confidence has been shown to meet the target yet.",
    "unfamiliar": "Too many of its words are new to the model.",
    "disputed": "People have recently moved similar tickets out of this queue.",
    "never_auto": "Its queue is listed in `never_auto`.",
    "rule": "A rule decided.",
    "no_evidence": "None of its words or fields is known.",
}
WHY_BY_DECISION: Final[dict[Decision, Why]] = {
    "auto": "confident",
    "review": "unsure",
    "unknown": "no_evidence",
}
"""For predictions of format 1, which did not say why."""


Zone = Literal["new", "quoted", "forwarded", "header", "greeting", "signature", "boilerplate"]


def shown_why(why: Why, rule: str | None) -> Why:
    """An automatic choice among the queues that a rule allows is the rule's."""
    return "rule" if rule and why == "confident" else why


class Span(TypedDict):
    """A stretch of a ticket's subject or text, and whether the model reads it."""

    part: Literal["subject", "text"]
    zone: Zone
    counts: bool
    text: str


class Candidate(TypedDict):
    label: str
    probability: float


class Reason(TypedDict):
    """A word, phrase or field, and how far it moved the winner ahead of the runner-up."""

    kind: Literal["word", "phrase", "field", "meaning", "baseline"]
    term: str
    contribution: float


class Prediction(TypedDict):
    type: Literal["prediction"]
    id: str
    label: str | None
    confidence: float
    decision: Decision
    why: Why
    top: list[Candidate]
    model_version: int
    rule: NotRequired[str]
    repeat: NotRequired[bool]
    """True if this id has had a prediction before."""
    reasons: NotRequired[list[Reason]]


class Similar(TypedDict):
    """A past ticket whose meaning is close, by the encoder."""

    id: str
    label: str
    similarity: float


class Explanation(TypedDict):
    """The contributions add up to `margin`, the log of the winner's odds over the runner-up."""

    label: str | None
    runner_up: str | None
    margin: float
    reasons: list[Reason]
    zones: NotRequired[list[Span]]
    similar: NotRequired[list[Similar]]


class Term(TypedDict):
    term: str
    mentions: int
    expected: NotRequired[float]
    first_seen: NotRequired[str | None]
    first_ticket_id: NotRequired[str | None]


class QueueShare(TypedDict):
    """How many of an alert's tickets went to a queue, and with what mean confidence."""

    label: str | None
    tickets: int
    confidence: float


class Alert(TypedDict):
    type: Literal["alert"]
    kind: Literal["new_terms", "new_value", "quality", "queue_mix"]
    alert_id: str
    ticket_id: str
    terms: list[Term]
    examples: list[str]
    message: str
    queues: NotRequired[list[QueueShare]]
    time: NotRequired[str | None]
    details: NotRequired[dict[str, Any]]
    muted: NotRequired[bool]


class Rejected(TypedDict):
    type: Literal["rejected"]
    reason: str
    source: str


Result = Prediction | Alert | Rejected


def rejected(reason: object, source: str) -> Rejected:
    return {"type": "rejected", "reason": str(reason), "source": source}


class Measure(TypedDict):
    """How recent automatic predictions have fared."""

    automatic: int
    measured: int
    """Spot checks that were answered, and automatic predictions that got a label."""
    precision: float | None
    """The estimated true share of right answers; None if it is not known."""
    precision_interval: list[float] | None
    """Its lowest and highest likely value, at 95%."""


class QueueView(Measure):
    name: str
    examples: int
    retired: bool
    target_precision: float
    threshold: float | None
    """The confidence from which its tickets are routed automatically; None if none are."""
    held_back: bool


class SegmentView(Measure):
    name: str
    """Such as `brand=Acme` or `script=Han`."""
    held_back: bool


class RuleView(Measure):
    name: str
    matched: int
    """Recent tickets that it applied to."""
    definition: dict[str, Any]


class Period(Measure):
    time: str | None
    """When it ended."""
    tickets: int


class HeldBack(TypedDict):
    kind: Literal["queue", "segment"]
    name: str
    precision: float
    """Of the tickets that would be automatic if it were not held back."""
    target_precision: float


class SpotChecks(TypedDict):
    share: float
    """Of the tickets that could be automatic, at present."""
    sent: int
    answered: int
    """This and `sent` count recent ones."""


class RouterStatus(Measure):
    model_version: int
    examples: int
    evicted: int
    queues: int
    features: int
    waiting_tickets: int
    waiting_labels: int
    to_review: int
    target_precision: float
    threshold: float | None
    verified: bool
    """Whether enough spot checks were answered for `precision` to be trusted."""
    spot_checks: SpotChecks
    automatic_share: float | None
    accuracy: float | None
    """Of all recent predictions, automatic or not."""
    held_back: list[HeldBack]
    advice: list[str]


class SettingView(TypedDict):
    name: str
    value: Any
    origin: Literal["default", "stored", "given"]
    description: str


class LabelView(TypedDict):
    label: str
    actor: str | None
    time: str | None
    undone: bool


class TicketView(TypedDict):
    id: str
    subject: str
    text: str
    fields: dict[str, str | list[str]]
    zones: list[Span]
    """Empty if all of the text is the writer's own."""
    created_at: str | None
    label: str | None
    labeled_at: str | None
    predicted: str | None
    confidence: float | None
    decision: Decision | None
    why: Why | None
    rule: str | None
    history: list[LabelView]
    """Oldest first."""


class ReviewPage(TypedDict):
    total: int
    tickets: list[TicketView]
    next: int | None
    """Pass it as `after` for the next page."""


class ActorView(TypedDict):
    actor: str
    labels: int
    last: str | None


class Reversal(TypedDict):
    id: str
    label: str | None
    back_to: str | None


class UndoPreview(TypedDict):
    count: int
    """The tickets on which a label is taken back."""
    tickets: list[Reversal]
    """The first hundred."""
