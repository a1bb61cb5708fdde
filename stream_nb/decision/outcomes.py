"""The latest predictions and the labels that they got: a ring, from which all estimates follow.

An outcome holds its ticket's present label, so a correction or an undo leaves no trace in it.
"""

import struct
from collections.abc import Mapping
from typing import Any, Final, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_nb.compiling import inlined, kernel
from stream_nb.decision.policy import HELD_BACK, LEVELS, UNPROVEN
from stream_nb.decision.segments import KEYS, NO_SEGMENT, SLOTS

KEPT: Final = 16384
RECENT: Final = 4096  # Outcomes behind the common threshold.
# A segment is judged on this many of its outcomes, and again on the very latest of those.
PER_SEGMENT: Final = 300
VERY_LATEST: Final = 50

# Who had the ticket. A backfill's prediction is a rehearsal, which nobody saw.
SEEN, CHECKED, AUTOMATIC, REHEARSED = range(4)
# In place of a label.
UNLABELLED: Final = -1
WITHDRAWN: Final = -2  # The label names a queue that was made since, so it judges nothing.

OUTCOME: Final = np.dtype(
    [
        ("label", "<i2"),
        ("queue", "<i2"),
        ("kind", "u1"),
        ("why", "u1"),
        ("level", "u1"),
        ("rule", "<u4"),  # A hash of its name, or 0.
        ("minute", "<i4"),  # Since 1970, or 0.
        ("segments", "<u2", SLOTS),
    ]
)
_OUTCOME: Final = struct.Struct(f"<hhBBBIi{2 * SLOTS}s")
_LABEL: Final = struct.Struct("<h")

Tally = NDArray[np.signedinteger[Any]]
"""Its last two axes are the kind (a rehearsal counts as SEEN), and right or wrong.

Even the sum of all is at most KEPT."""


class Tallies(NamedTuple):
    recent: Tally
    """By level: those that the common threshold decides on."""
    by_level: Tally
    """All that any threshold decides on."""
    by_queue: Tally
    """The same, by queue and level: the recent ones, then the others."""
    by_segment: Tally
    """The latest that reached their threshold, held back or not: the very latest, then others."""
    sizes: NDArray[np.int16]
    """How many outcomes that is for each segment."""


def new_tally(*shape: int) -> Tally:
    return np.zeros((*shape, REHEARSED, 2), np.int16)


class Outcomes:
    def __init__(self) -> None:
        self._bytes = bytearray(KEPT * OUTCOME.itemsize)
        self.ring = np.frombuffer(self._bytes, OUTCOME)
        """Outcome number n lies at n % KEPT."""
        self.recorded = 0
        self.heard = 0
        """How many had been recorded when the latest label came."""

    def is_silent(self) -> bool:
        """Whether labels have stopped coming. More predictions would only push the evidence out."""
        return self.recorded - self.heard >= RECENT

    def is_backfill(self) -> bool:
        return bool(self.ring[(self.recorded - 1) % KEPT]["kind"] == REHEARSED)

    def holds(self, number: int) -> bool:
        return max(0, self.recorded - KEPT) <= number < self.recorded

    def record(self, *fields: int | bytes) -> int:
        """Add an outcome, given the fields of OUTCOME in order. Returns its number."""
        number = self.recorded
        _OUTCOME.pack_into(self._bytes, number % KEPT * _OUTCOME.size, *fields)
        self.recorded = number + 1
        if fields[0] != UNLABELLED:
            self.heard = self.recorded
        return number

    def set_label(self, number: int, label: int) -> None:
        _LABEL.pack_into(self._bytes, number % KEPT * _OUTCOME.size, label)
        self.heard = self.recorded

    def merge(self, merged: Mapping[int, int]) -> None:
        for column in (self.ring["label"], self.ring["queue"]):
            for old, new in merged.items():
                column[column == old] = new

    def places(self, count: int = KEPT) -> NDArray[np.intp]:
        """Where the latest outcomes lie in the ring, oldest first."""
        return np.arange(max(0, self.recorded - count), self.recorded) % KEPT

    def latest(self, count: int) -> NDArray[np.void]:
        return self.ring.take(self.places(count))


@kernel
def mark_evidence(ring: NDArray[np.void], recorded: int, counts: NDArray[np.bool_]) -> None:
    """Mark the outcomes that say whether their prediction was right.

    Labels can take days. So silence about an automatic ticket counts only once people have got
    past it: the next ticket that was left to them, or one before that, has its label.
    """
    is_heard = False
    for number in range(recorded - 1, max(0, recorded - KEPT) - 1, -1):
        outcome = ring[number % KEPT]
        is_labelled = outcome.label != UNLABELLED
        if outcome.kind != REHEARSED:
            is_heard = is_labelled or (is_heard and outcome.kind == AUTOMATIC)
        is_known = is_labelled or (is_heard and outcome.kind == AUTOMATIC)
        counts[number % KEPT] = is_known and outcome.label != WITHDRAWN


@inlined
def _count_in(tallies: Tallies, segment: int, kind: int, wrong: int) -> None:
    if tallies.sizes[segment] < PER_SEGMENT:
        tallies.by_segment[segment, int(tallies.sizes[segment] >= VERY_LATEST), kind, wrong] += 1
        tallies.sizes[segment] += 1


@kernel
def tally(
    ring: NDArray[np.void],
    recorded: int,
    counts: NDArray[np.bool_],
    floors: NDArray[np.uint8],
    tallies: Tallies,
) -> None:
    """Count the marked outcomes, from the latest back.

    `floors` gives each queue's lowest level that the common threshold has a say on.
    """
    age = 0
    for number in range(recorded - 1, max(0, recorded - KEPT) - 1, -1):
        outcome = ring[number % KEPT]
        age += counts[number % KEPT]
        if not counts[number % KEPT] or outcome.why > UNPROVEN or outcome.queue >= len(floors):
            continue
        queue, level, kind = outcome.queue, min(outcome.level, LEVELS - 1), outcome.kind % REHEARSED
        wrong = int(outcome.label >= 0 and outcome.label != queue)
        tallies.by_level[level, kind, wrong] += 1
        tallies.by_queue[int(age > RECENT), queue, level, kind, wrong] += 1
        tallies.recent[level, kind, wrong] += level >= floors[queue] and age <= RECENT
        if outcome.why > HELD_BACK:
            continue
        _count_in(tallies, KEYS + queue, kind, wrong)
        for slot in range(SLOTS):
            if outcome.segments[slot] != NO_SEGMENT:
                _count_in(tallies, int(np.int64(outcome.segments[slot])), kind, wrong)
            elif slot:
                break
