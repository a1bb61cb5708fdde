"""The outcomes as people read them: the precision of any part of the recent traffic."""

from typing import Final

import numpy as np
from numpy.typing import NDArray

from stream_nb.decision import estimates
from stream_nb.decision.decider import Decider
from stream_nb.decision.outcomes import AUTOMATIC, CHECKED, REHEARSED, new_tally
from stream_nb.results import Measure

_ENOUGH_CHECKS: Final = 20

Places = NDArray[np.intp]


class Measuring:
    """A copy of the outcomes, oldest first. Its methods take places in that order."""

    def __init__(self, decider: Decider) -> None:
        evidence = decider.evidence()
        tallies = decider.tallies(evidence)
        self.by_level, self.rate = tallies.recent, decider.catch_rate(tallies)
        places = decider.outcomes.places()
        self.outcomes, self.is_evidence = decider.outcomes.ring.take(places), evidence[places]
        self.kinds, labels = self.outcomes["kind"], self.outcomes["label"]
        self.is_labelled = labels >= 0
        self.is_wrong = self.is_labelled & (labels != self.outcomes["queue"])
        self.is_sure = (self.kinds == AUTOMATIC) | (self.kinds == CHECKED)
        self.live = np.flatnonzero(self.kinds != REHEARSED)
        self.sure = np.flatnonzero(self.is_sure)
        self.checks = int(np.count_nonzero(self.kinds == CHECKED))
        self.answered = int(np.count_nonzero(self.is_labelled[self.kinds == CHECKED]))
        self.is_verified = self.answered >= _ENOUGH_CHECKS and not decider.outcomes.is_silent()

    def measure(self, sure: Places) -> Measure:
        """Of outcomes that are automatic or spot checks."""
        return self.measures(sure, np.zeros(len(sure), np.intp), 1)[0]

    def measures(self, sure: Places, groups: Places, count: int) -> list[Measure]:
        """The same for each of so many groups. `groups` gives each place its group's number."""
        known, tallies = self.is_evidence[sure], new_tally(count)
        cells = groups, self.kinds[sure], self.is_wrong[sure]
        np.add.at(
            tallies.reshape(-1), np.ravel_multi_index(cells, tallies.shape)[known], np.int16(1)
        )
        automatic, measured, judged = (
            np.bincount(groups[chosen], minlength=count)
            for chosen in (self.kinds[sure] == AUTOMATIC, self.is_labelled[sure], known)
        )
        # Without checks, silence cannot be read, and labels tell only if most tickets get one.
        is_told = self.is_verified | ((2 * measured > judged) & (not self._are_corrections()))
        told = np.flatnonzero(is_told & (judged > 0))
        measures: list[Measure] = [
            {"automatic": sent, "measured": labels, "precision": None, "precision_interval": None}
            for sent, labels in zip(automatic.tolist(), measured.tolist(), strict=True)
        ]
        found = estimates.precisions(tallies[told], self.rate)
        for group, (precision, *interval) in zip(told.tolist(), found, strict=True):
            measures[group].update({"precision": precision, "precision_interval": interval})
        return measures

    def _are_corrections(self) -> bool:
        """Whether automatic tickets are labelled only when they are wrong."""
        return not np.any(self.is_labelled[self.sure] & ~self.is_wrong[self.sure])

    def accuracy(self, places: Places) -> float | None:
        """Of all of these predictions. The automatic ones count by their estimated precision."""
        known = places[self.is_evidence[places]]
        sure, seen = known[self.is_sure[known]], known[~self.is_sure[known]]
        precision = self.measure(sure)["precision"] if len(sure) else 0
        if not len(known) or precision is None:
            return None
        return round(
            (int(np.count_nonzero(~self.is_wrong[seen])) + precision * len(sure)) / len(known), 4
        )

    def share_at(self, target: float) -> float:
        """The share of the tickets that would reach the threshold of another target."""
        tickets = self.by_level.sum(axis=(1, 2))
        level = estimates.lowest_safe_level(self.by_level, self.rate.cautious, target)
        return float(tickets[level:].sum() / max(1, int(tickets.sum())))
