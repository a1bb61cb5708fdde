"""Figures from predictions and their outcomes. Queues are numbers here.

A ticket with no prediction counts as wrong. A ratio of nothing is None.
"""

from collections import Counter
from itertools import pairwise
from typing import Final, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_nb.evaluation.report import Band, Coverage, CurvePoint

NO_QUEUE: Final = -1
CONFIDENCE_BANDS: Final = 10
CURVE_POINTS: Final = 25
# Fewer tickets than this make a point on a chart mostly noise.
MIN_POINT_TICKETS: Final = 50
COVERAGE_POINTS: Final = 100


class Outcomes(NamedTuple):
    truth: NDArray[np.int32]
    predicted: NDArray[np.int32]
    confidence: NDArray[np.float64]
    auto: NDArray[np.bool_]
    in_top: NDArray[np.bool_]
    checked: NDArray[np.bool_]
    """Whether it was a spot check."""
    rule: NDArray[np.object_]

    @classmethod
    def empty(cls, size: int) -> Outcomes:
        kinds = np.int32, np.int32, np.float64, np.bool_, np.bool_, np.bool_, np.object_
        return cls._make(np.zeros(size, kind) for kind in kinds)

    @property
    def right(self) -> NDArray[np.bool_]:
        right: NDArray[np.bool_] = self.truth == self.predicted
        return right

    def only(self, rows: NDArray[np.bool_] | slice) -> Outcomes:
        return Outcomes._make(column[rows] for column in self)


class Tallies(NamedTuple):
    """For each queue: the tickets that belong in it, those sent to it, and those that are both."""

    belong: NDArray[np.int64]
    sent: NDArray[np.int64]
    right: NDArray[np.int64]


def ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None


def accuracy(outcomes: Outcomes) -> float | None:
    return ratio(int(outcomes.right.sum()), len(outcomes.truth))


def tally(outcomes: Outcomes, queues: int) -> Tallies:
    truth, predicted = outcomes.truth, outcomes.predicted
    columns = truth, predicted[predicted != NO_QUEUE], truth[outcomes.right]
    return Tallies._make(np.bincount(column, minlength=queues) for column in columns)


def macro_f1(tallies: Tallies) -> float:
    """The mean F1 of the queues that have tickets."""
    belong, sent, right = (column[tallies.belong > 0] for column in tallies)
    return float(np.mean(2 * right / (belong + sent)))


def misrouting_cost(outcomes: Outcomes, costs: NDArray[np.float64]) -> float:
    """The summed cost of the wrong predictions, by the queue that each ticket belongs in."""
    return float(costs[outcomes.truth[~outcomes.right]].sum())


def confusions(outcomes: Outcomes) -> list[tuple[tuple[int, int], int]]:
    """((true queue, predicted queue), tickets) for every kind of mistake, commonest first."""
    wrong = outcomes.only(~outcomes.right & (outcomes.predicted != NO_QUEUE))
    return Counter(zip(wrong.truth.tolist(), wrong.predicted.tolist(), strict=True)).most_common()


def reliability(outcomes: Outcomes) -> list[Band]:
    """Group predictions into equal bands of confidence, and leave out the empty bands."""
    band = np.minimum(outcomes.confidence * CONFIDENCE_BANDS, CONFIDENCE_BANDS - 1).astype(int)
    bands = []
    for number in np.unique(band).tolist():
        inside = outcomes.only(band == number)
        bands.append(
            Band(
                low=number / CONFIDENCE_BANDS,
                high=(number + 1) / CONFIDENCE_BANDS,
                tickets=len(inside.truth),
                confidence=float(inside.confidence.mean()),
                accuracy=float(inside.right.mean()),
            )
        )
    return bands


def calibration_error(bands: list[Band]) -> float:
    """The mean gap between confidence and accuracy, weighted by each band's tickets."""
    gaps = [abs(band.confidence - band.accuracy) for band in bands]
    return float(np.average(gaps, weights=[band.tickets for band in bands]))


def coverage(outcomes: Outcomes) -> list[Coverage]:
    """The precision of the predictions at or above a confidence, for a range of confidences."""
    order = np.argsort(-outcomes.confidence, kind="stable")
    confidence, right = outcomes.confidence[order], np.cumsum(outcomes.right[order])
    total = len(order)
    wanted = np.linspace(min(MIN_POINT_TICKETS, total / 10), total, COVERAGE_POINTS).astype(int)
    # No threshold can part equal confidences, so each point takes in all of its ties.
    sizes = np.searchsorted(-confidence, -confidence[np.maximum(wanted, 1) - 1], side="right")
    return [
        Coverage(float(confidence[size - 1]), size / total, float(right[size - 1] / size))
        for size in np.unique(sizes).tolist()
    ]


def learning_curve(outcomes: Outcomes) -> list[CurvePoint]:
    """The accuracy in each stretch of the replay. The first are short, as most is learned there."""
    total = len(outcomes.truth)
    points = min(max(total // MIN_POINT_TICKETS, 2), CURVE_POINTS)
    ends = np.unique(np.ceil(np.linspace(0, total, points + 1)).astype(int)).tolist()
    while ends[1] >= 2 * MIN_POINT_TICKETS:
        ends.insert(1, ends[1] // 2)
    right = outcomes.right
    return [CurvePoint(end, float(right[start:end].mean())) for start, end in pairwise(ends)]
