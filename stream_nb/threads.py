"""Spreading work over cores. Long kernel calls release the GIL, so threads are enough."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Final

_MOST_THREADS: Final = 4  # About a quarter of predicting is Python, so more would only wait.
_LEAST_EACH: Final = 2  # Parts for each thread, or starting it would not pay.


def cores() -> int:
    """Those that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def side_by_side[T, R](work: Callable[[T], R], parts: Sequence[T]) -> list[R]:
    """As `map`. No thread outlives the call, and the error of the earliest part is raised.

    >>> side_by_side(abs, range(-5, 0))
    [5, 4, 3, 2, 1]
    """
    threads = min(len(parts) // _LEAST_EACH, _MOST_THREADS, cores())
    if threads < 2:
        return [*map(work, parts)]
    with ThreadPoolExecutor(threads, "stream-nb") as pool:
        return [*pool.map(work, parts)]
