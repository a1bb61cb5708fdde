"""From the kernel's contributions by token to reasons that a person can read."""

from collections.abc import Sequence
from typing import Final

import numpy as np

from stream_nb.models.execution import Work
from stream_nb.models.plan import SHOW
from stream_nb.results import Explanation, Reason
from stream_nb.text.flags import FIELD, PART_START
from stream_nb.text.tokens import spelling

_ROUNDING_NOISE: Final = 1e-3


def explanations_of(work: Work, width: int, names: Sequence[str]) -> list[Explanation]:
    """Explain each prediction that a plan showed."""
    steps = np.flatnonzero(work.steps["actions"] & SHOW).tolist()
    best_two = work.top.queues.reshape(-1, width)[:-1, :2].tolist()
    return [_explain(work, step, best, names) for step, best in zip(steps, best_two, strict=True)]


def _explain(work: Work, step: int, best: list[int], names: Sequence[str]) -> Explanation:
    """The strongest reason for the winner comes first."""
    winner, runner_up = best
    ticket, margin = work.steps["ticket"][step], float(work.verdicts["margin"][step])
    first, end = work.batch.first[ticket : ticket + 2].tolist()
    tokens = work.batch.tokens[first:end]
    keys, flags = tokens["key"].tolist(), tokens["flags"].tolist()
    found: dict[tuple[int, ...], Reason] = {}
    for i, (alone, paired) in enumerate(work.contributions[first:end].tolist()):
        for start, contribution in ((i, alone), (i if flags[i] & PART_START else i - 1, paired)):
            if not contribution:
                continue
            if (key := tuple(keys[start : i + 1])) not in found:
                found[key] = {
                    "kind": "phrase" if start < i else "field" if flags[i] & FIELD else "word",
                    "term": " ".join(spelling(work.batch, first + start, first + i).split()),
                    "contribution": 0.0,
                }
            found[key]["contribution"] += contribution
    reasons = list(found.values())
    if abs(rest := margin - sum(reason["contribution"] for reason in reasons)) > _ROUNDING_NOISE:
        reasons.append({"kind": "baseline", "term": "size of the queue", "contribution": rest})
    for reason in reasons:
        reason["contribution"] = round(reason["contribution"], 6)
    return {
        "label": names[winner] if winner >= 0 else None,
        "runner_up": names[runner_up] if runner_up >= 0 else None,
        "margin": round(sum(reason["contribution"] for reason in reasons), 6),
        "reasons": sorted(reasons, key=lambda reason: -reason["contribution"]),
    }
