"""Stores the state as a snapshot followed by deltas, in numbered values of bounded size.

A snapshot replaces all that came before it once the deltas outweigh it, so the stored size stays
within a few times the state's, and each change is written about twice.
"""

from collections.abc import Mapping
from typing import Any, Final

import msgspec
import numpy as np
from numpy.typing import NDArray

from stream_nb.compiling import inlined, kernel
from stream_nb.drift.state import ALL_TOTALS, LENGTH_BITS, STORED_WORDS, touch
from stream_nb.errors import StateError
from stream_nb.results import Alert

VERSION: Final = 1
PREFIX: Final = "drift/"
MAX_VALUE: Final = 500_000
MAX_VALUES: Final = 4096
_SMALL: Final = 1 << 18  # Bytes of deltas that are not worth a snapshot.
_MAX_LENGTH: Final = (1 << LENGTH_BITS) - 1

Words = NDArray[np.uint64]
Extents = NDArray[np.uint32]


class Page(msgspec.Struct, array_like=True, gc=False):
    """Words of the state, and the ticket ids and alerts that came since the page before."""

    extents: memoryview
    words: memoryview
    ids: list[str]
    alerts: list[Alert]


@inlined
def _bounds(extent: int) -> tuple[int, int]:
    start = extent >> LENGTH_BITS
    return start, start + (extent & _MAX_LENGTH)


@kernel
def _copy_touched(states: NDArray[Any], memory: Words, words: Words) -> tuple[int, int]:
    """Copy out the touched rows and forget them; return how many extents and words there were."""
    state = states[0]
    touch(state, ALL_TOTALS, 0)
    extents, count = state.touches, 0
    for i in range(extents):
        start, end = _bounds(state.touched[i])
        state.is_touched[start >> 6] = 0
        for word in range(start, end):
            words[count] = memory[word]
            count += 1
    state.touches = 0
    return extents, count


@kernel
def _copy_nonzero(memory: Words, extents: Extents, words: Words) -> tuple[int, int]:
    """Copy out every word that is not zero; return how many extents and words there were."""
    found = count = length = 0
    for word in range(len(memory)):
        if not memory[word]:
            length = 0
            continue
        if length in (0, _MAX_LENGTH):
            found, length = found + 1, 0
        length += 1
        extents[found - 1] = word + 1 - length << LENGTH_BITS | length
        words[count] = memory[word]
        count += 1
    return found, count


@kernel
def _paste(memory: Words, extents: Extents, words: Words) -> None:
    count = 0
    for i in range(len(extents)):
        start, end = _bounds(extents[i])
        for word in range(start, end):
            memory[word] = words[count]
            count += 1


class Journal:
    def __init__(self, states: NDArray[Any]) -> None:
        self._states = states
        self._memory = states.view(np.uint64)[:STORED_WORDS]
        self._extents = states["touched"][0]
        self._words = np.empty(STORED_WORDS, np.uint64)
        self._values = self._snapshot_size = self._delta_size = 0

    @property
    def wants_snapshot(self) -> bool:
        outweighed = self._delta_size > max(_SMALL, 2 * self._snapshot_size)
        return outweighed or self._values >= MAX_VALUES

    def delta(self, ids: list[str], alerts: list[Alert]) -> dict[str, bytes | None]:
        values = self._write(_copy_touched(self._states, self._memory, self._words), ids, alerts)
        self._delta_size += sum(map(len, values.values()))
        return {**values}

    def snapshot(self, ids: list[str], alerts: list[Alert]) -> dict[str, bytes | None]:
        self._states["is_touched"] = self._states["touches"] = 0
        outdated = dict.fromkeys(f"{PREFIX}{number}" for number in range(self._values))
        self._values = 0
        values = self._write(_copy_nonzero(self._memory, self._extents, self._words), ids, alerts)
        self._snapshot_size, self._delta_size = sum(map(len, values.values())), 0
        return outdated | values

    def _write(
        self, counts: tuple[int, int], ids: list[str], alerts: list[Alert]
    ) -> dict[str, bytes]:
        extents, words = counts
        page = Page(self._extents.data[:extents], self._words.data[:words], ids, alerts)
        body = memoryview(msgspec.msgpack.encode(page))
        values = {}
        for start in range(0, len(body), MAX_VALUE):
            is_last = start + MAX_VALUE >= len(body)
            values[f"{PREFIX}{self._values}"] = (
                bytes((VERSION, is_last)) + body[start : start + MAX_VALUE]
            )
            self._values += 1
        return values

    def replay(self, stored: Mapping[str, bytes]) -> tuple[list[str], list[Alert]]:
        """Fill the state from the stored values; return all their ticket ids and alerts."""
        ids: list[str] = []
        alerts: list[Alert] = []
        parts: list[bytes] = []
        self._values = sum(key.startswith(PREFIX) for key in stored)
        try:
            for number in range(self._values):
                value = stored[f"{PREFIX}{number}"]
                if value[0] != VERSION:
                    raise StateError(
                        f"the drift statistics have version {value[0]}, expected {VERSION}; "
                        "upgrade stream-nb"
                    )
                parts.append(value[2:])
                if value[1] or number == self._values - 1:
                    body = b"".join(parts)
                    page = msgspec.msgpack.decode(body, type=Page)
                    extents = np.frombuffer(page.extents, np.uint32)
                    _paste(self._memory, extents, np.frombuffer(page.words, np.uint64))
                    ids += page.ids
                    alerts += page.alerts
                    self._delta_size += len(body)
                    parts.clear()
        except (LookupError, ValueError, msgspec.DecodeError):
            raise StateError(
                "the drift statistics are damaged; restore the state from a backup"
            ) from None
        return ids, alerts
