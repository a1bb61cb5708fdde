"""The record of how recent predictions turned out, and the thresholds that follow from it.

A threshold is the lowest confidence from which recent predictions met the target precision, by a
lower confidence bound. Without such evidence there is none, and nothing is routed automatically.
Queues with a target of their own are each a group with its own threshold; the rest are group 0.
"""

import math
from typing import Any, Final, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_nb.compiling import inlined, kernel, step
from stream_nb.tables.arithmetic import ln

OUTCOME: Final = np.dtype(
    [("queue", np.int16), ("level", np.uint8), ("right", np.bool_), ("auto", np.bool_)]
)
GROUP: Final = np.dtype([("target", np.float64), ("doubted", np.int64), ("threshold", np.int64)])

# Outcomes that count for group 0, and for a single queue, which has only a part of them.
RECENT: Final = 4096
KEPT: Final = 16384

# Confidence is tallied in levels, evenly spaced in log odds: 1 starts at 0.5, the last at 0.9996.
LEVELS: Final = 64
_LEVELS_PER_LOG_ODDS: Final = 8
NO_THRESHOLD: Final = LEVELS
_STALE: Final = -1
NEVER_AUTO: Final = -1  # In place of a group.

# Among many levels, one with few outcomes will look good by luck. This many are taken as wrong.
DOUBTED: Final = 2
DOUBTED_IN_SILENCE: Final = 4  # Silence is weaker evidence: some corrections are yet to come.
# A ticket may be this many times as doubtful as the target allows on average. Without such a
# floor, easy tickets would pay for routing ones that are more likely wrong than right.
_DOUBT_ALLOWED: Final = 3.0


class Evidence(NamedTuple):
    outcomes: NDArray[Any]
    """A ring: outcome number n lies at n % KEPT."""
    recorded: NDArray[np.int64]
    """One number: how many outcomes there have been."""
    tallies: NDArray[np.int32]
    """By group, level, and wrong or right."""
    groups: NDArray[Any]
    group_of: NDArray[np.int16]


@inlined
def level_of(confidence: float) -> int:
    if confidence < 0.5:
        return 0
    log_odds = ln(np.float32(confidence / max(1 - confidence, 1e-9)))
    return min(1 + int(log_odds * _LEVELS_PER_LOG_ODDS), LEVELS - 1)


def confidence_at(level: int) -> float | None:
    """The least confidence of a threshold's level."""
    if level == NO_THRESHOLD:
        return None
    return round(float(1 / (1 + np.exp((1 - level) / _LEVELS_PER_LOG_ODDS))), 4)


@inlined
def _window(group: int) -> int:
    return KEPT if group else RECENT


@inlined
def _group(evidence: Evidence, number: int) -> int:
    queue = evidence.outcomes[number % KEPT].queue
    return int(evidence.group_of[queue]) if queue >= 0 else NEVER_AUTO


@step
def _tally(evidence: Evidence, number: int, change: int) -> None:
    """Count or uncount an outcome, if it lies in its group's window."""
    outcome, group = evidence.outcomes[number % KEPT], _group(evidence, number)
    if group != NEVER_AUTO and number >= max(0, evidence.recorded[0] - _window(group)):
        evidence.tallies[group, outcome.level, int(outcome.right)] += change
        evidence.groups[group].threshold = _STALE


@step
def record(evidence: Evidence, queue: int, confidence: float, auto: bool, actual: int) -> None:
    number = evidence.recorded[0]
    if _group(evidence, number - RECENT) == 0:
        _tally(evidence, number - RECENT, -1)
    _tally(evidence, number - KEPT, -1)
    outcome = evidence.outcomes[number % KEPT]
    outcome.queue, outcome.level, outcome.auto = queue, level_of(confidence), auto
    outcome.right = queue == actual
    evidence.recorded[0] += 1
    _tally(evidence, number, 1)


@step
def revise(evidence: Evidence, number: int, right: bool) -> None:
    """Change an outcome, because its label was corrected."""
    if number >= evidence.recorded[0] - KEPT:
        _tally(evidence, number, -1)
        evidence.outcomes[number % KEPT].right = right
        _tally(evidence, number, 1)


@inlined
def floor_for(target: float) -> float:
    return max(0.5, 1 - _DOUBT_ALLOWED * (1 - target))


@step
def _lowest_safe_level(tallies: NDArray[np.int32], target: float, doubted: int) -> int:
    lowest, total, right = NO_THRESHOLD, 0, 0
    floor = level_of(floor_for(target))
    for level in range(LEVELS - 1, floor - 1, -1):
        total += tallies[level, 0] + tallies[level, 1]
        right += tallies[level, 1]
        # The Wilson score bound, at one standard error.
        error = math.sqrt(target * (1 - target) * total)
        if right - doubted - error >= target * total:
            lowest = level
    return lowest


@inlined
def threshold(evidence: Evidence, group: int) -> int:
    """The level from which a group is routed automatically."""
    if group == NEVER_AUTO:
        return NO_THRESHOLD
    state = evidence.groups[group]
    if state.threshold == _STALE:
        state.threshold = _lowest_safe_level(evidence.tallies[group], state.target, state.doubted)
    return int(state.threshold)


@kernel
def retally(evidence: Evidence) -> None:
    """Derive the tallies and thresholds anew, after the outcomes or the groups were replaced."""
    for group in range(len(evidence.groups)):
        evidence.groups[group].threshold = _STALE
        for level in range(LEVELS):
            evidence.tallies[group, level, 0] = evidence.tallies[group, level, 1] = 0
    for number in range(max(0, evidence.recorded[0] - KEPT), evidence.recorded[0]):
        _tally(evidence, number, 1)
    for group in range(len(evidence.groups)):
        threshold(evidence, group)
