"""Settings of the model, the decision and the ledger."""

from datetime import timedelta
from typing import Annotated, Final, Literal

from pydantic import AfterValidator, Field, PositiveFloat, PositiveInt

from stream_nb.settings.section import Duration, Section

MOST_QUEUES: Final = 30_000  # Queues are stored as 16-bit numbers.

Precision = Annotated[float, Field(gt=0, lt=1)]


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
    confirm_after: Duration | None = Field(
        default=None,
        description="Count a prediction as right once it has stood uncorrected this long, "
        "in event time. Set it if you send only corrections.",
    )
    ignore_actors: list[str] = Field(
        default=[], description="An account of the router itself. Its labels are never learned."
    )
    reasons: int = Field(
        default=0, ge=0, le=100, description="Add this many top reasons to every prediction."
    )
    label_wait: Duration = Field(
        default=timedelta(days=30),
        description="How long a label waits for its ticket, in event time.",
    )
    max_examples: int = Field(
        default=200_000, ge=1, le=1_000_000, description="Labelled tickets that the model keeps."
    )
    max_waiting_tickets: PositiveInt = Field(
        default=1_000_000, description="Tickets kept while they wait for a label."
    )
    max_waiting_labels: PositiveInt = Field(
        default=1_000_000, description="Labels kept while they wait for their ticket."
    )
    max_deleted: PositiveInt = Field(
        default=1_000_000, description="Deleted ids that are remembered, to refuse a resend."
    )
    max_queues: int = Field(
        default=5_000, ge=1, le=MOST_QUEUES, description="A label that would add more is rejected."
    )
