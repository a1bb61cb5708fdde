"""What holds automation back, and what would change that."""

from collections.abc import Iterator
from typing import Final

import numpy as np

from stream_nb.decision import estimates
from stream_nb.decision.measuring import Measuring
from stream_nb.decision.outcomes import AUTOMATIC
from stream_nb.decision.policy import CONFIDENCES, SPOT_CHECK, WHYS, level_of
from stream_nb.results import Why

LATEST: Final = 1024
_LITTLE: Final = 0.3  # Of the tickets.
_FEW_LABELS: Final = 500
_NOTABLE: Final = 0.15
_SURE: Final = level_of(0.9)
_ENOUGH_SURE: Final = 100

_REMEDIES: Final[dict[Why, str]] = {
    "held_back": "are in a queue or segment that is held back. It comes back as it is labelled",
    "unfamiliar": "have too many new words. Labelling them teaches the model those words",
    "no_evidence": "have no known word or field. Check that their text arrives, and label some",
    "disputed": "resemble tickets that people have moved. Labels that confirm the queue end that",
    "never_auto": "are for a queue in `never_auto`",
    "rule": "are left to a person by a rule",
}


def advise(measuring: Measuring, target: float, checks_are_on: bool) -> Iterator[str]:
    if len(measuring.sure) and not measuring.is_verified:
        yield "Precision is unverified: " + (
            "too few recent spot checks have been answered. Label the tickets that go to review."
            if checks_are_on
            else "spot checks are off. Set `spot_checks` above 0."
        )
    whys, is_left = measuring.outcomes["why"][-LATEST:], measuring.kinds[-LATEST:] != AUTOMATIC
    if not len(whys) or np.mean(~is_left | (whys <= SPOT_CHECK)) >= _LITTLE:
        return
    for why, remedy in _REMEDIES.items():
        if (share := np.mean(is_left & (whys == WHYS.index(why)))) >= _NOTABLE:
            yield f"{share:.0%} of recent tickets {remedy}."
    if measuring.share_at(target) < _LITTLE:
        yield from _about_the_threshold(measuring, target)


def _about_the_threshold(measuring: Measuring, target: float) -> Iterator[str]:
    labels = int(np.count_nonzero(measuring.is_labelled))
    if labels < _FEW_LABELS:
        yield (
            "Little is automatic, since too few predictions have been checked against a label "
            f"({labels:,} so far). `train` on an export gives many at once."
        )
        return
    surest = measuring.by_level[_SURE:]
    mistakes, tickets = estimates.evidence(surest, measuring.rate.cautious)
    expected = tickets @ (1 - CONFIDENCES[_SURE:])
    if tickets.sum() >= _ENOUGH_SURE and mistakes.sum() > max(
        2 * expected, 0.8 * (1 - target) * tickets.sum()
    ):
        yield (
            f"Labels contradict each other: {mistakes.sum() / tickets.sum():.0%} of the clearest "
            "tickets got another label than tickets like them. Look for wrong labels, which `undo` "
            "can take back, and for queues that overlap."
        )
    else:
        yield (
            f"Little is automatic, since few predictions are sure enough for a target of "
            f"{target:.0%}. More labels will help, and so will merging queues that overlap."
        )
    for lower in np.arange(round(target * 20) - 1, 9, -1) / 20:
        if (share := measuring.share_at(lower)) >= _LITTLE:
            yield f"With a `target_precision` of {lower:g}, about {share:.0%} would be automatic."
            return
