"""Predictions, kept as the kernel's arrays until somebody reads them."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, overload

import numpy as np
from numpy.typing import NDArray

from stream_nb.models.plan import DECISIONS
from stream_nb.results import Candidate, Explanation, Prediction


class Block(NamedTuple):
    """The predictions of one plan."""

    ids: Sequence[str]
    names: Sequence[str]
    versions: NDArray[np.int64]
    decisions: NDArray[np.int16]
    top: NDArray[Any]
    explanations: Sequence[Explanation]
    reasons: int
    """How many of an explanation's reasons go into its prediction."""


def to_dicts(block: Block) -> list[Prediction]:
    names, width = block.names, block.top.shape[1]
    queues, chances = block.top["queue"].ravel().tolist(), block.top["probability"].ravel().tolist()
    candidates: list[Candidate] = [
        {"label": names[queue], "probability": chance}
        for queue, chance in zip(queues, chances, strict=True)
        if queue >= 0
    ]
    predictions: list[Prediction] = []
    start = at = 0
    for ticket_id, version, decision in zip(
        block.ids, block.versions.tolist(), block.decisions.tolist(), strict=True
    ):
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
            labels += map([*block.names, None].__getitem__, block.top["queue"][:, 0].tolist())
        return labels

    @property
    def confidences(self) -> NDArray[np.float64]:
        return np.concatenate([[], *(block.top["probability"][:, 0] for block in self._blocks)])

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
