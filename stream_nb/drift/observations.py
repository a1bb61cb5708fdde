"""What the engine tells the drift detectors of each batch."""

from collections.abc import Sequence
from typing import Any, Final, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_nb.text.tokens import Tokens

# A row is either a ticket, seen for the first time, or the outcome of an earlier prediction.
OBSERVATION: Final = np.dtype(
    [
        ("time", np.float64),  # A ticket's `created_at`, or NaN.
        ("ticket", np.int32),  # Its index in `Observations.tokens`; -1 in an outcome.
        ("queue", np.int32),  # The predicted queue; -1 for `unknown` and in a backfill.
        ("actual", np.int32),  # In an outcome, the queue that the label named; else -1.
        ("confidence", np.float32),
        ("auto", np.bool_),  # Whether the decision was `auto`.
        ("baseline", np.bool_),  # A backfill: it shows what is normal, and raises no alert.
    ],
    align=True,
)


class Observations(NamedTuple):
    rows: NDArray[Any]
    """In event order."""
    ids: Sequence[str]
    """Each row's ticket id."""
    tokens: Tokens
    """May also hold tickets that no row refers to."""
    queue_names: Sequence[str]
