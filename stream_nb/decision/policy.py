"""The policy: given a queue and a confidence, whether a person is needed, and why."""

import zlib
from bisect import bisect_right
from functools import partial
from math import exp
from typing import Final, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from stream_nb.compiling import inlined, kernel
from stream_nb.decision.segments import KEYS, SLOTS, find_segments
from stream_nb.results import Decision, Why
from stream_nb.text.tokens import Cells, Tokens

WHYS: Final[tuple[Why, ...]] = get_args(Why)
# Up to HELD_BACK the ticket has reached its threshold, and up to UNPROVEN nothing else stops it.
CONFIDENT, SPOT_CHECK, HELD_BACK, UNSURE, UNPROVEN = range(5)
UNFAMILIAR, DISPUTED, NEVER_AUTO, RULE, NO_EVIDENCE = range(5, 10)
DECISIONS: Final[tuple[Decision, ...]] = tuple(
    "auto" if why == "confident" else "unknown" if why == "no_evidence" else "review"
    for why in WHYS
)

# Confidence is tallied in levels, evenly spaced in log odds: 1 starts at 0.5, the last at 0.9996.
LEVELS: Final = 64
_LEVELS_PER_LOG_ODDS: Final = 8
CONFIDENCES: Final = 1 / (1 + np.exp((1 - np.arange(LEVELS)) / _LEVELS_PER_LOG_ODDS))
level_of: Final = partial(bisect_right, CONFIDENCES[1:].tolist())
# In place of a threshold's level.
NO_THRESHOLD: Final = LEVELS
NEVER: Final = LEVELS + 1

# Labels never show how an off-topic ticket fares, so no threshold can speak for one. A ticket
# with new words needs log odds of at least this much times their share.
_ODDS_FOR_NOVELTY: Final = 26

VERDICT: Final = np.dtype([("why", np.uint8), ("segments", np.uint16, SLOTS)])


class Policy(NamedTuple):
    thresholds: NDArray[np.uint8]
    """By queue."""
    is_held: NDArray[np.bool_]
    """By segment."""


def is_picked(ticket_id: str, share: float) -> bool:
    """Whether a ticket is a spot check. Every router agrees, and a replay repeats the choice."""
    return zlib.crc32(ticket_id.encode()) * 0x9E3779B1 % 2**32 < share * 2**32


@inlined
def _why(policy: Policy, answer: np.record, verdict: np.record) -> int:
    if answer.queue < 0:
        return NO_EVIDENCE
    threshold, confidence = policy.thresholds[answer.queue], answer.confidence
    if threshold == NEVER:
        return NEVER_AUTO
    if answer.disputed:
        return DISPUTED
    if answer.novelty and 0.5 <= confidence < 1 / (1 + exp(-_ODDS_FOR_NOVELTY * answer.novelty)):
        return UNFAMILIAR
    if threshold == NO_THRESHOLD:
        return UNPROVEN
    if confidence < CONFIDENCES[threshold]:
        return UNSURE
    is_held = policy.is_held[KEYS + answer.queue]
    for slot in range(SLOTS):
        is_held |= policy.is_held[verdict.segments[slot]]
    return HELD_BACK if is_held else CONFIDENT


@kernel
def decide(
    policy: Policy,
    batch: Tokens,
    characters: Cells,
    answers: NDArray[np.void],
    verdicts: NDArray[np.void],
) -> None:
    """Give each of the model's answers its verdict. Rules and spot checks come after."""
    for at in range(len(answers)):
        answer, verdict = answers[at], verdicts[at]
        find_segments(batch, answer.ticket, characters, verdict.segments)
        verdict.why = _why(policy, answer, verdict)
