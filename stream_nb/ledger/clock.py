"""Event time. The engine reads no clock: time arrives with tickets."""

import msgspec


class Clock(msgspec.Struct, array_like=True):
    """The latest time that three tickets in a row have reached.

    One ticket with a mistyped year therefore ends nobody's wait.

    >>> clock = Clock()
    >>> for time in (1, 2, 3, 9999, 4):
    ...     clock.tick(time)
    >>> clock.now
    3
    """

    now: float | None = None
    last: float | None = None
    before_last: float | None = None

    def tick(self, time: float) -> None:
        if self.last is not None and self.before_last is not None:
            reached = min(time, self.last, self.before_last)
            if self.now is None or reached > self.now:
                self.now = reached
        self.before_last, self.last = self.last, time
