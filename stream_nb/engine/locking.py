"""An engine's lock, which a fork waits for: a child has no threads to finish what they began."""

import os
import threading
import weakref
from typing import Final

_LOCKS: Final[weakref.WeakSet[threading.RLock]] = weakref.WeakSet()
_FORKING: Final = threading.Lock()
_held: list[threading.RLock] = []


def new_lock() -> threading.RLock:
    lock = threading.RLock()
    with _FORKING:
        _LOCKS.add(lock)
    return lock


def _before_fork() -> None:
    with _FORKING:
        locks = list(_LOCKS)
    for lock in locks:
        lock.acquire()
    _FORKING.acquire()
    _held.extend(locks)


def _after_fork() -> None:
    while _held:
        _held.pop().release()
    _FORKING.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork
    )
