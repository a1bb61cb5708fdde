"""Kafka's choice of a partition for a key, for a whole batch at once.

kafka-python hashes each key in Python, which costs more than predicting the ticket.
"""

from collections.abc import Sequence
from typing import Final

import numpy as np
from numpy.typing import NDArray

from stream_nb.compiling import kernel

# MurmurHash2's constants, and the seed that Kafka's Java client gives it.
_MULTIPLIER: Final = 0x5BD1E995
_SEED: Final = 0x9747B28C
_WORD: Final = 0xFFFFFFFF


@kernel
def _hash_keys(data: NDArray[np.uint8], lengths: NDArray[np.int64], out: NDArray[np.int64]) -> None:
    at = 0
    for i in range(len(lengths)):
        end, state = at + lengths[i], _SEED ^ lengths[i]
        while at < end:
            size, word = min(end - at, 4), 0
            for byte in range(size):
                word |= int(data[at + byte]) << (8 * byte)
            if size == 4:
                word = word * _MULTIPLIER & _WORD
                word = (word ^ word >> 24) * _MULTIPLIER & _WORD
                state = (state * _MULTIPLIER & _WORD) ^ word
            else:
                state = (state ^ word) * _MULTIPLIER & _WORD
            at += size
        state = (state ^ state >> 13) * _MULTIPLIER & _WORD
        out[i] = (state ^ state >> 15) & (_WORD >> 1)


def partitions_of(keys: Sequence[bytes], partitions: int) -> list[int]:
    """The partition of each key."""
    if partitions == 1:
        return [0] * len(keys)
    lengths = np.fromiter(map(len, keys), np.int64, len(keys))
    hashes = np.empty(len(keys), np.int64)
    _hash_keys(np.frombuffer(b"".join(keys), np.uint8), lengths, hashes)
    chosen: list[int] = (hashes % partitions).tolist()
    return chosen
