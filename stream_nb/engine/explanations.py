"""From the kernel's contributions by token to reasons that a person can read."""

from collections.abc import Mapping, Sequence
from operator import itemgetter
from typing import Final

from stream_nb.ledger.entry import DESCRIPTION
from stream_nb.ledger.queues import Queues
from stream_nb.mail.zones import zones
from stream_nb.results import Explanation, Reason
from stream_nb.routing.execution import Work
from stream_nb.scorers.embedding import Example
from stream_nb.text.flags import FIELD, PART_START
from stream_nb.text.tokens import spelt

_ROUNDING_NOISE: Final = 1e-3


def explanations_of(
    work: Work, contents: Sequence[bytes], width: int, names: Sequence[str]
) -> list[Explanation]:
    """Explain each of a plan's answers."""
    best_two = work.top.queues.reshape(-1, width)[:, :2].tolist()
    explanations = [_explain(work, answer, best, names) for answer, best in enumerate(best_two)]
    for explanation, ticket in zip(explanations, work.answers["ticket"].tolist(), strict=True):
        if spans := zones(contents[ticket]):
            explanation["zones"] = spans
    return explanations


def add_similar(
    explanations: Sequence[Explanation],
    similar: Mapping[int, Sequence[tuple[Example, float]]],
    queues: Queues,
) -> None:
    for answer, examples in similar.items():
        explanations[answer]["similar"] = [
            {"id": one.id, "label": queues.name_of(one.queue) or "", "similarity": round(cosine, 3)}
            for one, cosine in examples
            if not one.id.startswith(DESCRIPTION)
        ]


def _explain(work: Work, answer: int, best: list[int], names: Sequence[str]) -> Explanation:
    """The strongest reason for the winner comes first."""
    winner, runner_up = best
    ticket, margin = work.answers["ticket"][answer], float(work.answers["margin"][answer])
    first, end = work.batch.first[ticket : ticket + 2].tolist()
    tokens = work.batch.tokens[first:end]
    keys, flags, starts, ends = (tokens[name].tolist() for name in ("key", "flags", "start", "end"))
    data = work.batch.data.data
    found: dict[tuple[int, ...], Reason] = {}
    for i, (alone, paired) in enumerate(work.contributions[first:end].tolist()):
        for start, contribution in ((i, alone), (i if flags[i] & PART_START else i - 1, paired)):
            if not contribution:
                continue
            if reason := found.get(key := (keys[start], keys[i], i - start)):
                reason["contribution"] += contribution
            else:
                found[key] = {
                    "kind": "phrase" if start < i else "field" if flags[i] & FIELD else "word",
                    "term": " ".join(spelt(bytes(data[starts[start] : ends[i]])).split()),
                    "contribution": contribution,
                }
    reasons = list(found.values())
    if meaning := float(work.answers["meaning"][answer]):
        reasons.append({"kind": "meaning", "term": "similar tickets", "contribution": meaning})
    if abs(rest := margin - sum(reason["contribution"] for reason in reasons)) > _ROUNDING_NOISE:
        reasons.append({"kind": "baseline", "term": "size of the queue", "contribution": rest})
    for reason in reasons:
        reason["contribution"] = round(reason["contribution"], 6)
    return {
        "label": names[winner] if winner >= 0 else None,
        "runner_up": names[runner_up] if runner_up >= 0 else None,
        "margin": round(sum(reason["contribution"] for reason in reasons), 6),
        "reasons": sorted(reasons, key=itemgetter("contribution"), reverse=True),
    }
