"""What the engine tells the drift monitor of each batch."""

from collections.abc import Sequence
from typing import Any, Final, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_nb.text.tokens import Tokens

# A row is a ticket, seen for the first time, or a label that sets or changes a ticket's queue.
OBSERVATION: Final = np.dtype(
    [
        ("time", np.float64),  # A ticket's `created_at`, or NaN.
        ("ticket", np.int32),  # Its index in `Observations.tokens`. A label may have -1.
        ("queue", np.int32),  # The predicted queue, or in a backfill the label; else -1.
        ("actual", np.int32),  # The queue that a label names; -1 in a ticket's row.
        ("confidence", np.float32),
        ("auto", np.bool_),  # Whether the model would route it alone.
        ("baseline", np.bool_),  # A backfill: it shows what is normal, and raises no alert.
        ("familiarity", np.float32),  # The encoder's similarity to the examples; 0 without it.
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
