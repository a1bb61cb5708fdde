"""Predictions, kept as the kernel's arrays until somebody reads them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, overload

import numpy as np
from numpy.typing import NDArray

from stream_nb.models.decision import Top
from stream_nb.models.plan import DECISIONS
from stream_nb.results import Candidate, Explanation, Prediction


class Block(NamedTuple):
    """The predictions of one plan."""

    ids: Sequence[str]
    names: Sequence[str]
    answers: NDArray[np.int64]
    top: Top
    width: int
    """How many places each ticket has in `top`."""
    explanations: Sequence[Explanation]
    reasons: int
    """How many of an explanation's reasons go into its prediction."""


def to_dicts(block: Block) -> list[Prediction]:
    ids, names, answers, top, width, _, _ = block
    used = len(ids) * width
    queues, chances = top.queues[:used].tolist(), top.chances.tolist()
    candidates: list[Candidate] = [
        {"label": names[queue], "probability": chance}
        for queue, chance in zip(queues, chances, strict=False)
        if queue >= 0
    ]
    predictions: list[Prediction] = []
    start, at, numbers = 0, 0, iter(answers.tolist())
    for ticket_id, decision, version in zip(ids, numbers, numbers, strict=False):
        listed = width if queues[at + width - 1] >= 0 else queues.index(-1, at) - at
        predictions.append(
            {
                "type": "prediction",
                "id": ticket_id,
                "label": names[queues[at]] if listed else None,
                "confidence": chances[at],
                "decision": DECISIONS[decision],
                "top": candidates[start : start + listed],
                "model_version": version,
            }
        )
        start, at = start + listed, at + width
    if block.reasons:
        for prediction, explanation in zip(predictions, block.explanations, strict=True):
            prediction["reasons"] = explanation["reasons"][: block.reasons]
    return predictions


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
            best = block.top.queues[: -block.width : block.width]
            labels += map([*block.names, None].__getitem__, best.tolist())
        return labels

    @property
    def confidences(self) -> NDArray[np.float64]:
        best = (block.top.chances[: -block.width : block.width] for block in self._blocks)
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
