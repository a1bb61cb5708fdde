"""Stores the state as a snapshot followed by deltas, in numbered values of bounded size.

A snapshot replaces all that came before it once the deltas outweigh it, so the stored size stays
within about twice the state's, and so do the bytes written for each change.
"""

import struct
from collections.abc import Iterator, Mapping
from typing import Any, Final

import msgspec
import numpy as np
from crc32c import crc32c
from numpy.typing import NDArray

from stream_nb.compiling import inlined, kernel
from stream_nb.drift.state import ALL_TOTALS, LENGTH_BITS, STORED_WORDS, touch
from stream_nb.errors import StateError
from stream_nb.results import Alert

VERSION: Final = 1  # Raise it with any change to the state's layout, or to how terms are hashed.
PREFIX: Final = "drift/"
MAX_VALUE: Final = 500_000
MAX_VALUES: Final = 4096
_SMALL: Final = 1 << 18  # Bytes of deltas that are not worth a snapshot.
_MAX_LENGTH: Final = (1 << LENGTH_BITS) - 1
_HEADER: Final = struct.Struct("<B?I")
_encode: Final = msgspec.msgpack.Encoder().encode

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


def _values(page: Page, first_number: int) -> dict[str, bytes]:
    """Cut a page into values: the version, whether the page ends here, a checksum, and a part."""
    body, values = memoryview(_encode(page)), {}
    for number, start in enumerate(range(0, len(body), MAX_VALUE), first_number):
        part = body[start : start + MAX_VALUE]
        header = _HEADER.pack(VERSION, start + MAX_VALUE >= len(body), crc32c(part))
        values[f"{PREFIX}{number}"] = header + part
    return values


def _bodies(stored: Mapping[str, bytes], count: int) -> Iterator[bytes]:
    """Join the values of each page."""
    parts = []
    for number in range(count):
        value = stored[f"{PREFIX}{number}"]
        version, is_last, checksum = _HEADER.unpack_from(value)
        if version != VERSION:
            raise StateError(
                f"the drift statistics have version {version}, expected {VERSION}; "
                "use the stream-nb that wrote them, or a newer one"
            )
        parts.append(value[_HEADER.size :])
        if crc32c(parts[-1]) != checksum or not (is_last or number + 1 < count):
            raise ValueError
        if is_last:
            yield b"".join(parts)
            parts.clear()


def _size(values: Mapping[str, bytes]) -> int:
    return sum(map(len, values.values()))


class Journal:
    def __init__(self, states: NDArray[Any]) -> None:
        self._states = states
        self._memory = states.view(np.uint64)[:STORED_WORDS]
        self._touched = states["touched"][0].data
        self._words = np.empty(STORED_WORDS, np.uint64)
        self._count = self._snapshot_size = self._delta_size = 0

    @property
    def wants_snapshot(self) -> bool:
        outweighed = self._delta_size > max(_SMALL, self._snapshot_size)
        return outweighed or self._count >= MAX_VALUES

    def delta(self, ids: list[str], alerts: list[Alert]) -> dict[str, bytes | None]:
        extents, words = _copy_touched(self._states, self._memory, self._words)
        page = Page(self._touched[:extents], self._words.data[:words], ids, alerts)
        values = _values(page, self._count)
        self._count += len(values)
        self._delta_size += _size(values)
        return {**values}

    def whole(self, ids: list[str], alerts: list[Alert]) -> dict[str, bytes]:
        """All of the state. This leaves the journal as it is."""
        found, copied = np.empty(STORED_WORDS, np.uint32), np.empty(STORED_WORDS, np.uint64)
        extents, words = _copy_nonzero(self._memory, found, copied)
        return _values(Page(found.data[:extents], copied.data[:words], ids, alerts), 0)

    def snapshot(self, ids: list[str], alerts: list[Alert]) -> dict[str, bytes | None]:
        self._states["is_touched"] = self._states["touches"] = 0
        outdated = dict.fromkeys(f"{PREFIX}{number}" for number in range(self._count))
        values = self.whole(ids, alerts)
        self._count, self._snapshot_size, self._delta_size = len(values), _size(values), 0
        return outdated | values

    def replay(self, stored: Mapping[str, bytes]) -> Iterator[Page]:
        """Fill the state from the stored values, and yield each page."""
        self._count = sum(key.startswith(PREFIX) for key in stored)
        try:
            for body in _bodies(stored, self._count):
                page = msgspec.msgpack.decode(body, type=Page)
                extents = np.frombuffer(page.extents, np.uint32)
                _paste(self._memory, extents, np.frombuffer(page.words, np.uint64))
                self._delta_size += len(body) if self._snapshot_size else 0
                self._snapshot_size = self._snapshot_size or len(body)
                yield page
        except (LookupError, ValueError, struct.error, msgspec.DecodeError):
            raise StateError(
                "the drift statistics are damaged; restore the state from a backup"
            ) from None
