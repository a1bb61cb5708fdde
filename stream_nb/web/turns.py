"""Single requests go first.

Threads alone do not give that, since bulk work holds the engine's lock and the interpreter's. So it
is done in slices of under a millisecond, one at a time, and gives way between them.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence, Sized
from contextlib import contextmanager, suppress
from typing import Any, Final

from stream_nb.content import MAX_TEXT

Run = Callable[..., Awaitable[Any]]
"""Calls a function with arguments, on a thread or not."""

_SLICE_SECONDS: Final = 0.0005
_TURNS_TO_ARRIVE: Final = 3  # Of the event loop, from a request's bytes to its route.
# With nobody to give way to, larger slices save commits, and most requests are stored in one.
_QUIET_FACTOR: Final = 64
_QUIET_AFTER_SECONDS: Final = 60
# A flood of single requests must not stop bulk work.
_GIVE_WAY_SECONDS: Final = 0.02


class Turns:
    def __init__(self) -> None:
        self._singles = 0
        self._last_single = -float("inf")
        self._no_singles = asyncio.Event()

    @contextmanager
    def single(self) -> Iterator[None]:
        self._singles += 1
        self._last_single = time.monotonic()
        self._no_singles.clear()
        try:
            yield
        finally:
            self._singles -= 1
            if not self._singles:
                self._no_singles.set()

    async def in_slices[Item: Sized, Done](
        self,
        lane: asyncio.Lock,
        run: Run,
        least_bytes: int,
        items: Sequence[Item],
        work: Callable[[Sequence[Item], int], Done],
    ) -> AsyncIterator[tuple[Done, int]]:
        """Call `work` on each slice and its first item's number. Also yields how many are done.

        Each kind of work has a lane, so that a write that waits for its broker holds up no other.
        """
        start, budget = 0, 0.0
        while start < len(items):
            is_quiet = time.monotonic() - self._last_single > _QUIET_AFTER_SECONDS
            end, size, least = start, 0, least_bytes * (_QUIET_FACTOR if is_quiet else 1)
            while end < len(items) and (size < least or size + _cost(items[end]) <= budget):
                end, size = end + 1, size + _cost(items[end])
            async with lane:
                await self._give_way()
                done, seconds = await run(_timed, work, items[start:end], start + 1)
            yield done, end
            start, budget = end, size * min(_SLICE_SECONDS / max(seconds, 1e-6), 2)

    async def _give_way(self) -> None:
        for _ in range(_TURNS_TO_ARRIVE):
            await asyncio.sleep(0)
        if self._singles:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._no_singles.wait(), _GIVE_WAY_SECONDS)


def _cost(item: Sized) -> int:
    """Its bytes, as far as they are read: a very long ticket must not make all seem cheap."""
    return min(len(item), MAX_TEXT)


def _timed[Item: Sized, Done](
    work: Callable[[Sequence[Item], int], Done], items: Sequence[Item], first: int
) -> tuple[Done, float]:
    """Processor time: waiting for a disk or a broker is no reason for smaller slices."""
    started = time.thread_time()
    return work(items, first), time.thread_time() - started
