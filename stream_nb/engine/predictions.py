"""Predictions, kept as the kernel's arrays until somebody reads them."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, cast, overload

import msgspec
import numpy as np
from numpy.typing import NDArray

from stream_nb.results import (
    Alert,
    Decision,
    Explanation,
    Prediction,
    Reason,
    Rejected,
    Result,
    Why,
    shown_why,
)


class Block(NamedTuple):
    """The predictions of one plan."""

    ids: Sequence[str]
    names: Sequence[str]
    queues: NDArray[np.int64]
    chances: NDArray[np.float64]
    """These two list equally many candidates for each ticket, padded with the queue -1."""
    decisions: Sequence[Decision]
    whys: Sequence[Why]
    versions: Sequence[int]
    rules: Mapping[int, str]
    repeats: Sequence[int]
    explanations: Sequence[Explanation]
    reasons: int
    """How many of an explanation's reasons go into its prediction."""

    @property
    def width(self) -> int:
        return len(self.queues) // len(self.ids)


class Listed(msgspec.Struct, gc=False):
    """A `Candidate`, as `Predicted` holds it."""

    label: str
    probability: float


class Predicted(msgspec.Struct, gc=False, omit_defaults=True, tag="prediction"):
    """A `Prediction` before it is JSON or a dict. It is made and encoded in half a dict's time."""

    id: str
    label: str | None
    confidence: float
    decision: Decision
    why: Why
    top: list[Listed]
    model_version: int
    rule: str | None = None
    repeat: bool = False
    reasons: list[Reason] | None = None


Answered = Predicted | Alert | Rejected
"""A `Result`, for a caller that mostly writes it as JSON."""


def to_structs(block: Block) -> list[Predicted]:
    queues, chances, width = block.queues.tolist(), block.chances.tolist(), block.width
    names = block.names or [""]
    labels = [names[queue] for queue in queues]
    candidates = list(map(Listed, labels, chances, strict=True))
    tops = [candidates[at : at + width] for at in range(0, len(queues), width)]
    best = labels[::width], chances[::width]
    columns = block.ids, *best, block.decisions, block.whys, tops, block.versions
    predictions = list(map(Predicted, *columns, strict=True))
    if -1 in (lasts := queues[width - 1 :: width]):
        for at, last in enumerate(lasts):
            if last < 0:
                del tops[at][queues.index(-1, at * width) % width :]
                predictions[at].label = labels[at * width] if tops[at] else None
    for at, rule in block.rules.items():
        predictions[at].why, predictions[at].rule = shown_why(block.whys[at], rule), rule
    for at in block.repeats:
        predictions[at].repeat = True
    if block.reasons:
        for prediction, explanation in zip(predictions, block.explanations, strict=True):
            prediction.reasons = explanation["reasons"][: block.reasons]
    return predictions


def to_results(answered: Sequence[Answered]) -> list[Result]:
    return cast(list[Result], msgspec.to_builtins(answered))


def to_dicts(block: Block) -> list[Prediction]:
    return cast(list[Prediction], msgspec.to_builtins(to_structs(block)))


class Predictions(Sequence[Prediction]):
    """A sequence of prediction dicts. `labels` and `confidences` are quicker if they suffice."""

    def __init__(self, blocks: Sequence[Block]) -> None:
        self._blocks = blocks
        self._dicts: list[Prediction] | None = None

    @property
    def labels(self) -> list[str | None]:
        """Each ticket's queue; None where the decision is `unknown`."""
        labels: list[str | None] = []
        for block in self._blocks:
            best = block.queues[:: block.width]
            labels += map([*block.names, None].__getitem__, best.tolist())
        return labels

    @property
    def confidences(self) -> NDArray[np.float64]:
        best = (block.chances[:: block.width] for block in self._blocks)
        return np.concatenate([[], *best])

    def _all(self) -> list[Prediction]:
        if self._dicts is None:
            self._dicts = [prediction for block in self._blocks for prediction in to_dicts(block)]
        return self._dicts

    @overload
    def __getitem__(self, index: int) -> Prediction: ...
    @overload
    def __getitem__(self, index: slice) -> list[Prediction]: ...
    def __getitem__(self, index: int | slice) -> Prediction | list[Prediction]:
        return self._all()[index]

    def __iter__(self) -> Iterator[Prediction]:
        return iter(self._all())

    def __len__(self) -> int:
        return sum(len(block.ids) for block in self._blocks)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and self._all() == list(other)

    def __repr__(self) -> str:
        return repr(self._all())
