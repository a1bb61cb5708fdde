"""The router's outcomes in detail: by queue, and by confused pair."""

from collections.abc import Sequence
from typing import Final

import numpy as np

from stream_nb import content
from stream_nb.evaluation import metrics
from stream_nb.evaluation.export import Case
from stream_nb.evaluation.metrics import Outcomes, ratio
from stream_nb.evaluation.report import Confusion, Excerpt, QueueScores

# Below this many scored tickets, a queue's recall is uncertain by more than about 15 points.
RARE_BELOW: Final = 30
PAIRS_WITH_EXAMPLES: Final = 10
EXAMPLES: Final = 3
EXCERPT_LENGTH: Final = 160


def queue_scores(outcomes: Outcomes, queues: Sequence[str]) -> list[QueueScores]:
    """Score every queue. Those with most tickets missed come first."""
    belong, sent, right = (column.tolist() for column in metrics.tally(outcomes, len(queues)))
    auto = np.bincount(outcomes.truth[outcomes.auto], minlength=len(queues))
    rival = {true: queues[said] for (true, said), _ in reversed(metrics.confusions(outcomes))}
    order = sorted(range(len(queues)), key=lambda q: (right[q] - belong[q], -belong[q]))
    return [
        QueueScores(
            name=queues[queue],
            tickets=belong[queue],
            precision=ratio(right[queue], sent[queue]),
            recall=ratio(right[queue], belong[queue]),
            f1=ratio(2 * right[queue], belong[queue] + sent[queue]),
            auto_share=ratio(auto[queue], belong[queue]),
            rare=belong[queue] < RARE_BELOW,
            mistaken_for=rival.get(queue),
        )
        for queue in order
    ]


def _excerpt(case: Case, confidence: float) -> Excerpt:
    subject, text, fields = content.split(case.content)
    said = " — ".join(filter(None, (subject.strip(), text.strip())))
    line = " ".join((said or ", ".join(map("=".join, fields))).split())
    if len(line) > EXCERPT_LENGTH:
        line = line[: EXCERPT_LENGTH - 1].rstrip() + "…"
    return Excerpt(case.id, line, confidence)


def confused_pairs(
    outcomes: Outcomes, queues: Sequence[str], cases: Sequence[Case]
) -> list[Confusion]:
    """List every confused pair. The examples are the mistakes made with most confidence."""
    belong = np.bincount(outcomes.truth).tolist()
    pairs: list[Confusion] = []
    for (true, said), tickets in metrics.confusions(outcomes):
        examples = []
        if len(pairs) < PAIRS_WITH_EXAMPLES:
            rows = np.flatnonzero((outcomes.truth == true) & (outcomes.predicted == said))
            surest = rows[np.argsort(-outcomes.confidence[rows], kind="stable")[:EXAMPLES]]
            examples = [_excerpt(cases[row], float(outcomes.confidence[row])) for row in surest]
        share = tickets / belong[true]
        pairs.append(Confusion(queues[true], queues[said], tickets, share, examples))
    return pairs
