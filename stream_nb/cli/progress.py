"""A progress bar on stderr, for work that turns out to be long and is being watched."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Final

if TYPE_CHECKING:
    from rich.progress import Progress

_QUIET_SECONDS: Final = 0.5


@contextmanager
def progress_bar(description: str, *, shown: bool = True) -> Iterator[Callable[[int, int], None]]:
    """Give a function to call with the work done and the total."""
    show_from = time.monotonic() + _QUIET_SECONDS
    shown = shown and sys.stderr.isatty()
    bar: Progress | None = None

    def report(done: int, total: int) -> None:
        nonlocal bar
        if not shown or time.monotonic() < show_from:
            return
        if bar is None:
            bar = stack.enter_context(_new_bar())
            bar.add_task(description)
        bar.update(bar.task_ids[0], completed=done, total=total)

    with ExitStack() as stack:
        yield report


def _new_bar() -> Progress:
    from rich.console import Console
    from rich.progress import Progress

    return Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
