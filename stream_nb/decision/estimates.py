"""Precision, from tallies of outcomes.

A person's label on a ticket that was left to them is exact. Of the mistakes among automatic
tickets, people correct only a share: the catch rate. So an automatic ticket is worth that
fraction of a ticket that a person saw.

    error rate = (mistakes that people saw + corrections) / (seen + catch rate x automatic)
"""

from functools import reduce
from typing import Final, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_nb.decision.outcomes import AUTOMATIC, CHECKED, SEEN, Tally
from stream_nb.decision.policy import CONFIDENCES, NO_THRESHOLD

Numbers = NDArray[np.float64]

_DOUBTS: Final = 1 - CONFIDENCES
_RATES: Final = np.linspace(0.02, 1, 50)
# Before any evidence, how much likelier it is that people catch every mistake than any other one
# rate. At a desk that confirms tickets it is as likely as all others together, elsewhere less.
_ALL_CAUGHT: Final = {False: len(_RATES), True: 3}
# And the model's confidence is believed, as firmly as if checks had found this many mistakes.
_ASSUMED_MISTAKES: Final = 2
# Among many levels, one with few outcomes will look good by luck. This many are taken as wrong.
_DOUBTED: Final = 6
# A queue leans on the others if it makes this many times the mistakes that the target allows.
_LEANING: Final = 1.45
# Tickets that went to review within this many levels of the automatic ones stand in for spot
# checks, at this weight: there are many of them, but they are not quite alike.
_NEARLY: Final = 4
_NEARLY_WEIGHT: Final = 0.07
_Z_95: Final = 1.96


class CatchRate(NamedTuple):
    cautious: float
    """The lower quartile, unless it is more likely than not that people catch every mistake."""
    low: float
    high: float


def _summed(tally: Tally) -> Tally:
    """Over the last axis. That is so short that NumPy's own sum would take ten times as long."""
    return reduce(np.add, [tally[..., at] for at in range(tally.shape[-1])])


def catch_rate(by_level: Tally, only_corrections: bool) -> CatchRate:
    """Compare corrections with the mistakes that people saw, for equal doubt.

    People saw the spot checks, and also many tickets that were nearly as sure.
    """
    weights = np.ones(by_level.shape[:2])
    automatic = by_level[:, AUTOMATIC].sum(axis=1).cumsum()
    lowest = np.searchsorted(automatic, 0.05 * automatic[-1], side="right")
    weights[:, SEEN] = _NEARLY_WEIGHT * (np.arange(len(weights)) >= max(1, lowest - _NEARLY))
    doubt = _DOUBTS @ (weights * by_level.sum(axis=2))
    mistakes = (weights * by_level[:, :, 1]).sum(axis=0)
    # The chance that a mistake is among the corrections, for each catch rate.
    chance = _RATES * doubt[AUTOMATIC]
    chance /= chance + doubt[SEEN] + doubt[CHECKED] + _ASSUMED_MISTAKES
    log = np.where(_RATES < 1, 0, np.log(_ALL_CAUGHT[only_corrections]))
    log += (mistakes[SEEN] + mistakes[CHECKED] + _ASSUMED_MISTAKES) * np.log1p(-chance)
    if mistakes[AUTOMATIC]:
        log += mistakes[AUTOMATIC] * np.log(chance)
    weights = np.exp(log - log.max())
    weights /= weights.sum()
    low, quartile, high = _RATES[np.searchsorted(weights.cumsum(), [0.1, 0.25, 0.9])]
    cautious = 1 if weights[-1] > 0.5 else quartile
    return CatchRate(*(round(float(rate), 4) for rate in (cautious, low, high)))


def evidence(tally: Tally, rate: float) -> tuple[Numbers, Numbers]:
    """The mistakes that are known, and the number of tickets that they are known among."""
    mistakes, by_kind = _summed(tally[..., 1]), _summed(tally)
    tickets = _summed(by_kind) - (1 - rate) * by_kind[..., AUTOMATIC]
    return mistakes.astype(float), np.maximum(tickets, mistakes)


def _from_the_top(by_level: Tally, rate: float) -> tuple[Numbers, Numbers, Numbers]:
    """For each level and those above: tickets, estimated mistakes, and what one mistake weighs."""
    mistakes, known = evidence(by_level, rate)
    tickets = _summed(_summed(by_level))
    scale = tickets / np.maximum(known, 1e-9)
    total, wrong, weighed = np.cumsum(
        np.array([tickets, mistakes * scale, tickets * scale])[..., ::-1], axis=-1
    )[..., ::-1]
    return total, wrong, weighed / np.maximum(total, 1)


def lowest_safe_level(by_level: Tally, rate: float, target: float) -> int:
    """The lowest from which outcomes meet the target, even with a few more mistakes.

    Level 0 is never safe: easy tickets must not pay for ones that are more likely wrong than right.
    """
    tickets, mistakes, weight = _from_the_top(by_level[1:], rate)
    is_safe = (mistakes + _DOUBTED * np.sqrt(weight) <= (1 - target) * tickets) & (tickets > 0)
    return 1 + int(is_safe.argmax()) if is_safe.any() else NO_THRESHOLD


def lowest_fair_levels(by_queue: Tally, rate: float, target: float, start: int) -> NDArray[np.intp]:
    """For each queue, the lowest level from `start` on at which it does not lean on the others."""
    tickets, mistakes, _ = _from_the_top(by_queue[:, start:], rate)
    is_fair = mistakes <= _LEANING * (1 - target) * tickets
    return np.where(is_fair.any(axis=1), start + is_fair.argmax(axis=1), NO_THRESHOLD)


def _wilson(mistakes: Numbers, tickets: Numbers, z: float) -> Numbers:
    share = 1 - mistakes / tickets
    spread = z * np.sqrt(share * (1 - share) / tickets + (z / (2 * tickets)) ** 2)
    return np.clip((share + z * z / (2 * tickets) + spread) / (1 + z * z / tickets), 0, 1)


def precisions(tallies: Tally, rate: CatchRate) -> list[list[float]]:
    """For each: the estimate, and an interval that allows for the catch rate's uncertainty."""
    (mistakes, tickets), low, high = (evidence(tallies, one) for one in rate)
    columns = 1 - mistakes / tickets, _wilson(*low, -_Z_95), _wilson(*high, _Z_95)
    return [[round(share, 4) for share in row] for row in np.transpose(columns).tolist()]
