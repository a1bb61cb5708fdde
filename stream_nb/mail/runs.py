"""Searches and copies runs of bytes with the C library, which takes many bytes at a time."""

from typing import Any, Final

from numba import types

from stream_nb.compiling import inlined
from stream_nb.text.tokens import Bytes

_ADDRESS: Final[Any] = types.intp
_memchr: Final[Any] = types.ExternalFunction("memchr", _ADDRESS(_ADDRESS, types.intc, types.intp))
_memmove: Final[Any] = types.ExternalFunction("memmove", _ADDRESS(_ADDRESS, _ADDRESS, types.intp))


@inlined
def find(data: Bytes, byte: int, at: int, end: int) -> int:
    """Where a byte first occurs from `at` on; `end` if not before that."""
    run = data[at:end]
    start: int = _ADDRESS(run.ctypes.data)
    found: int = _memchr(start, byte, len(run))
    return at + found - start if found else end


@inlined
def holds(data: Bytes, byte: int, at: int, end: int) -> bool:
    return find(data, byte, at, end) < end


@inlined
def copy(source: Bytes, at: int, end: int, target: Bytes, to: int) -> int:
    """Return where the copy ends in the target."""
    run = source[at:end]
    if len(target[to:]) < len(run):
        raise IndexError("index is out of bounds")
    _memmove(target[to:].ctypes.data, run.ctypes.data, len(run))
    return to + len(run)
