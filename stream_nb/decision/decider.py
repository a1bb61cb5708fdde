"""Keeps the policy true to the outcomes: thresholds, what is held back, and the spot checks."""

import zlib
from typing import Final

import msgspec
import numpy as np
from numpy.typing import NDArray

from stream_nb.compiling import with_fixed_types
from stream_nb.decision import estimates
from stream_nb.decision.outcomes import (
    AUTOMATIC,
    CHECKED,
    KEPT,
    REHEARSED,
    SEEN,
    UNLABELLED,
    Outcomes,
    Tallies,
    Tally,
    mark_evidence,
    new_tally,
    tally,
)
from stream_nb.decision.policy import (
    CONFIDENT,
    LEVELS,
    NEVER,
    NO_THRESHOLD,
    RULE,
    SPOT_CHECK,
    VERDICT,
    WHYS,
    Policy,
    decide,
    level_of,
)
from stream_nb.decision.rules import Rules
from stream_nb.decision.segments import KEYS
from stream_nb.ledger.entry import StoredPrediction
from stream_nb.ledger.queues import Queues
from stream_nb.results import HeldBack
from stream_nb.settings.engine import EngineSettings
from stream_nb.text.characters import TABLE
from stream_nb.text.tokens import Tokens

# A queue or segment is held back while it makes this many times the mistakes that the target
# allows, and so many that chance cannot explain them. It is reported once, until it has recovered.
_HOLD_AT: Final = 1.8
_RECOVERED_AT: Final = 1.4
_STANDARD_ERRORS: Final = 4.0
_FEW_MISTAKES: Final = 3  # Fewer do not raise a queue's threshold.
_COMMON: Final = 20  # Outcomes from which a segment is named and judged.

_MOST_CHECKED: Final = 8  # Times the setting: of a desk's few automatic tickets.
_ENOUGH_CHECKS: Final = 600  # From then on their share falls,
_LEAST_CHECKED: Final = 0.25  # down to this part of it.
_LATEST: Final = 1024

_NUMBERS: Final = {why: number for number, why in enumerate(WHYS)}
_decide, _tally = with_fixed_types(decide), with_fixed_types(tally)


class Stance(msgspec.Struct):
    """What the last review of the outcomes found. It holds until the next."""

    threshold: int = NO_THRESHOLD
    queue_thresholds: dict[int, int] = {}
    """Of the queues that have their own target, and those that need more than the common one."""
    held: dict[int, float] = {}
    """The precision of each segment that is held back."""
    reported: list[int] = []
    """Segments that need no alert until they have recovered."""
    segment_names: dict[int, str] = {}
    """Of the common segments. A name is empty until the segment's next ticket tells it."""
    only_corrections: bool = False
    """Whether most of the labels on automatic tickets are corrections."""
    checked_share: float = 0
    checks: int = 0
    """How many there have ever been."""


def rule_key(name: str | None) -> int:
    return zlib.crc32(name.encode()) | 1 if name else 0


class Decider:
    def __init__(self, settings: EngineSettings) -> None:
        self.outcomes, self.stance = Outcomes(), Stance()
        self.configure(settings)
        self.set_queues(Queues())

    def configure(self, settings: EngineSettings) -> None:
        self._settings, self.rules = settings, Rules(settings.rules) if settings.rules else None
        self._limits = {rule.name for rule in settings.rules if rule.only}

    def set_queues(self, queues: Queues) -> None:
        """Apply the stance, and the settings that name queues."""
        found = ((queues.find(name), own) for name, own in self._settings.queue_precision.items())
        self._own_targets = {queue: target for queue, target in found if queue is not None}
        self._is_common = np.ones(len(queues.names), np.bool_)
        self._is_common[list(self._own_targets)] = False
        self._never = [q for q in map(queues.find, self._settings.never_auto) if q is not None]
        self._follow_stance()

    def _follow_stance(self) -> None:
        stance, queues = self.stance, len(self._is_common)
        levels = np.where(self._is_common, stance.threshold, NO_THRESHOLD).astype(np.uint8)
        self._floors = np.where(self._is_common, 0, NO_THRESHOLD).astype(np.uint8)
        for queue, level in stance.queue_thresholds.items():
            if queue < queues:  # A replica may hear of a queue after its threshold.
                levels[queue], self._floors[queue] = level, max(level, self._floors[queue])
        self.policy = Policy(levels, np.zeros(KEYS + queues, np.bool_))
        self.policy.thresholds[self._never] = NEVER
        self.policy.is_held[[key for key in stance.held if key < KEYS + queues]] = True
        self.unnamed = {key for key, name in stance.segment_names.items() if not name}

    def decide(self, batch: Tokens, answers: NDArray[np.void]) -> NDArray[np.void]:
        verdicts = np.zeros(len(answers), VERDICT)
        _decide(self.policy, batch, TABLE, answers, verdicts)
        return verdicts

    def track(self, said: StoredPrediction, time: float | None, rehearsed: int = UNLABELLED) -> int:
        """Start the outcome of a prediction, and return its number. A rehearsal has its label."""
        why, is_auto, rule = _NUMBERS[said.why], said.decision == "auto", said.rule
        if why == RULE and is_auto and rule in self._limits:
            why = CONFIDENT  # The model chose, within a limit.
        kind = AUTOMATIC if is_auto else CHECKED if why == SPOT_CHECK else SEEN
        return self.outcomes.record(
            rehearsed,
            said.queue,
            kind if rehearsed == UNLABELLED else REHEARSED,
            why,
            level_of(said.confidence),
            rule_key(rule) if rule else 0,
            min(int(time // 60), 2**31 - 1) if time else 0,
            said.segments,
        )

    def evidence(self) -> NDArray[np.bool_]:
        """For each place in the ring, whether its outcome says anything."""
        counts = np.zeros(KEPT, np.bool_)
        mark_evidence(self.outcomes.ring, self.outcomes.recorded, counts)
        return counts

    def tallies(self, evidence: NDArray[np.bool_]) -> Tallies:
        outcomes, segments = self.outcomes, KEYS + len(self._is_common)
        tallies = Tallies(
            recent=new_tally(LEVELS),
            by_level=new_tally(LEVELS),
            by_queue=new_tally(2, len(self._is_common), LEVELS),
            by_segment=new_tally(segments, 2),
            sizes=np.zeros(segments, np.int16),
        )
        _tally(outcomes.ring, outcomes.recorded, evidence, self._floors, tallies)
        return tallies

    def catch_rate(self, tallies: Tallies) -> estimates.CatchRate:
        return estimates.catch_rate(tallies.by_level, self.stance.only_corrections)

    def review(self, is_due: bool = False) -> list[int]:
        """Bring the stance up to date. Returns the segments that have newly fallen short.

        One that `is_due` has no other reason than that events have passed.
        """
        stance = self.stance
        if is_due and self.outcomes.is_silent():  # Then there is no new evidence.
            stance.checked_share = self._checked_share(self.outcomes.latest(_LATEST)["why"])
            return []
        tallies = self.tallies(self.evidence())
        rate = self.catch_rate(tallies).cautious
        self._set_thresholds(tallies, rate)
        common = np.flatnonzero(tallies.sizes >= _COMMON)
        fallen = self._hold_back(common, tallies.by_segment[common], rate)
        names = stance.segment_names
        stance.segment_names = {key: names.get(key, "") for key in common[common < KEYS].tolist()}
        latest = self.outcomes.latest(_LATEST)
        labels, queues = (
            latest[column][latest["kind"] == AUTOMATIC] for column in ("label", "queue")
        )
        stance.only_corrections = bool(2 * np.sum(labels == queues) < np.sum(labels >= 0))
        stance.checked_share = self._checked_share(latest["why"])
        self._follow_stance()
        return fallen

    def target_of(self, segment: int) -> float:
        return self._own_targets.get(segment - KEYS, self._settings.target_precision)

    def describe(self, segment: int, queues: Queues) -> HeldBack:
        """A segment that has fallen short."""
        is_queue, stance = segment >= KEYS, self.stance
        name = queues.name_of(segment - KEYS) if is_queue else stance.segment_names.get(segment)
        return {
            "kind": "queue" if is_queue else "segment",
            "name": name or "of a field's value",
            "precision": stance.held[segment],
            "target_precision": self.target_of(segment),
        }

    def _set_thresholds(self, tallies: Tallies, rate: float) -> None:
        stance, target = self.stance, self._settings.target_precision
        common = stance.threshold = estimates.lowest_safe_level(tallies.recent, rate, target)
        stance.queue_thresholds = {}
        if common != NO_THRESHOLD:
            queues = np.flatnonzero(
                tallies.by_queue[0, :, common:, :, 1].sum(axis=(1, 2)) >= _FEW_MISTAKES
            )
            levels = estimates.lowest_fair_levels(tallies.by_queue[0, queues], rate, target, common)
            raised = zip(
                queues[levels > common].tolist(), levels[levels > common].tolist(), strict=True
            )
            stance.queue_thresholds = dict(raised)
        for queue, own in self._own_targets.items():
            stance.queue_thresholds[queue] = estimates.lowest_safe_level(
                tallies.by_queue[:, queue].sum(axis=0), rate, own
            )

    def _hold_back(self, segments: NDArray[np.intp], tallies: Tally, rate: float) -> list[int]:
        stance, held, reported, fallen = self.stance, {}, [], []
        doubts = np.full(len(segments), 1 - self._settings.target_precision)
        for queue, target in self._own_targets.items():
            doubts[segments == KEYS + queue] = 1 - target
        mistakes, tickets = estimates.evidence(tallies.sum(axis=1), rate)
        latest_mistakes, latest = estimates.evidence(tallies[:, 0], rate)
        allowed = doubts * tickets
        by_chance = allowed + _STANDARD_ERRORS * np.sqrt(allowed * (1 - doubts)) + 1
        is_short = mistakes > np.maximum(_HOLD_AT * allowed, by_chance)
        is_short &= latest_mistakes > _HOLD_AT * doubts * latest
        for at in np.flatnonzero(mistakes > _RECOVERED_AT * allowed):
            key = int(segments[at])
            is_named = key >= KEYS or key in stance.held or stance.segment_names.get(key)
            if is_short[at] and is_named:
                held[key] = round(float(1 - mistakes[at] / tickets[at]), 4)
            if key in held or key in stance.reported:
                reported.append(key)
            # People already have the tickets of one that lies inside another that is held back.
            is_news = tallies[at, 0, SEEN].sum() < tallies[at, 0].sum() / 2
            if key in held and key not in stance.reported and is_news:
                fallen.append(key)
        stance.held, stance.reported = held, reported
        return fallen

    def _checked_share(self, whys: NDArray[np.uint8]) -> float:
        """Of the tickets that could be automatic: so many that they are the set share of all."""
        automatic = max(
            int(np.count_nonzero(whys <= SPOT_CHECK)) / max(1, len(whys)), 1 / _MOST_CHECKED
        )
        need = max(_LEAST_CHECKED, min(1, _ENOUGH_CHECKS / max(1, self.stance.checks)))
        return round(min(0.5, self._settings.spot_checks * need / automatic), 4)
