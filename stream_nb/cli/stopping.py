"""A clean stop on Ctrl-C and SIGTERM: the batch in hand is finished, and no other is begun."""

import logging
import signal
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import click

_log = logging.getLogger(__name__)


class _Interrupted(BaseException):
    """Ends a wait for input."""


class Stop:
    def __init__(self) -> None:
        self.signal: int | None = None
        """The signal that asked for the stop, once one has."""
        self._is_waiting = False

    def between[Item](self, items: Iterable[Item]) -> Iterator[Item]:
        """Yield items until a stop is asked for, which also ends the wait for the next one."""
        try:
            self._is_waiting = True
            for item in () if self.signal else items:
                self._is_waiting = False
                yield item
                self._is_waiting = True
                if self.signal:
                    break
        except _Interrupted:
            pass
        finally:
            self._is_waiting = False

    def exit_if_asked(self, note: str) -> None:
        """Exit as the shell expects of a command that a signal has cut short."""
        if self.signal:
            _log.warning("Stopped. %s", note)
            raise click.exceptions.Exit(128 + self.signal)

    def _ask(self, number: int, _frame: object) -> None:
        self.signal = number
        # A second signal ends the process at once. The last commit stands.
        signal.signal(number, signal.SIG_DFL)
        if self._is_waiting:
            self._is_waiting = False
            raise _Interrupted


@contextmanager
def stopping() -> Iterator[Stop]:
    """Turn the signals into a request. Only the main thread can hear them."""
    stop = Stop()
    is_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if is_main else ()
    before = {number: signal.signal(number, stop._ask) for number in numbers}
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
