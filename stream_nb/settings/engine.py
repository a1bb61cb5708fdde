"""Settings of the model, the decision and the ledger."""

import json
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any, Final, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PositiveFloat,
    PositiveInt,
    StringConstraints,
    model_validator,
)

from stream_nb.settings.section import Duration, Section

MOST_QUEUES: Final = 30_000  # Queues are stored as 16-bit numbers.
MOST_RULES: Final = 1000

Precision = Annotated[float, Field(gt=0, lt=1)]


Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=256)]
Names = Annotated[list[Name], BeforeValidator(lambda v: v if isinstance(v, list | tuple) else [v])]


class Rule(Section):
    """It matches a ticket that has any of the words, and for each field one of its values."""

    name: Name
    words: Names = Field(default=[])
    fields: dict[str, Names] = Field(default={})
    queue: Name | None = None
    """Route it there."""
    only: Names = Field(default=[])
    """Let the model choose among these queues alone."""
    review: bool = False
    """Leave it to a person."""

    @model_validator(mode="before")
    @classmethod
    def _from_flag(cls, given: Any) -> Any:
        try:
            return json.loads(given) if isinstance(given, str) else given
        except ValueError as error:
            example = '{"name": "vip", "words": "vip", "review": true}'
            raise ValueError(f"expected JSON such as {example} ({error})") from None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not (self.words or self.fields):
            raise ValueError("a rule needs `words` or `fields` to match")
        if not (self.queue or self.only or self.review) or (self.queue and self.only):
            raise ValueError("a rule needs either `queue` or `only`, or `review = true`")
        return self


def _absolute(name: str) -> str:
    """Other commands may be started in other folders."""
    return str(Path(name).resolve()) if name and Path(name).is_dir() else name


def _named_once(rules: list[Rule]) -> list[Rule]:
    if len({rule.name for rule in rules}) < len(rules):
        raise ValueError("each rule needs a name of its own")
    return rules


class EngineSettings(Section):
    model: Literal["fused", "textbook", "multinomial"] = Field(
        default="fused",
        description="`textbook` scores with Complement NB and Categorical NB alone; "
        "`multinomial` is a baseline.",
    )
    alpha: float = Field(
        default=1.0, ge=1e-6, le=1e6, description="Additive smoothing of the textbook models."
    )
    bins: dict[str, Annotated[list[float], AfterValidator(sorted)]] = Field(
        default={}, description="Edges that group a numeric field's values, as FIELD=[10,100]."
    )
    encoder: Annotated[str, AfterValidator(_absolute)] = Field(
        default="",
        description="A sentence model with an ONNX file, on the Hugging Face hub or in a folder. "
        "It needs the extra `encoder`. An empty name turns it off.",
    )
    descriptions: dict[Name, Name] = Field(
        default={}, description="A line about a queue to learn from, as QUEUE=TEXT."
    )
    target_precision: Precision = Field(
        default=0.9, description="The share of automatically routed tickets that must be right."
    )
    queue_precision: dict[str, Precision] = Field(
        default={}, description="A queue's own target precision, as QUEUE=0.98."
    )
    never_auto: list[str] = Field(
        default=[], description="A queue whose tickets always go to review."
    )
    costs: dict[str, PositiveFloat] = Field(
        default={},
        description="The cost of misrouting a ticket that belongs in a queue, as QUEUE=5. "
        "Other queues cost 1.",
    )
    spot_checks: float = Field(
        default=0.04,
        ge=0,
        le=0.5,
        description="The share of all tickets that go to review only to measure precision. "
        "It slowly falls to a quarter of that. With 0, precision is unverified.",
    )
    rules: Annotated[list[Rule], AfterValidator(_named_once)] = Field(
        default=[], max_length=MOST_RULES, description="A rule that overrides the model, as JSON."
    )
    ignore_actors: list[str] = Field(
        default=[], description="An account of the router itself. Its labels are never learned."
    )
    reasons: int = Field(
        default=0, ge=0, le=100, description="Add this many top reasons to every prediction."
    )
    label_wait: Duration = Field(
        default=timedelta(days=30),
        description="How long a label waits for its ticket, by the tickets' creation times.",
    )
    max_examples: int = Field(
        default=200_000, ge=1, le=1_000_000, description="Labelled tickets that the model keeps."
    )
    max_vocabulary: PositiveInt = Field(
        default=3_000_000, description="Distinct words and word pairs that the examples may hold."
    )
    max_waiting_tickets: PositiveInt = Field(
        default=1_000_000, description="Tickets kept while they wait for a label."
    )
    max_waiting_labels: PositiveInt = Field(
        default=1_000_000, description="Labels kept while they wait for their ticket."
    )
    max_deleted: PositiveInt = Field(
        default=1_000_000, description="Deleted ids that are remembered, and refused if resent."
    )
    max_queues: int = Field(
        default=5_000, ge=1, le=MOST_QUEUES, description="Queues that labels may create."
    )
