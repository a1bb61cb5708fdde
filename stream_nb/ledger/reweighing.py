"""When stored examples are given new shares, and which.

Shares depend on the order of learning. In an export sorted by queue, each queue meets only those
before it, and the last wins too often. Wrong labels, too, leave their mark on the shares of
others. The cure for both is to take a few random examples out, score them, and put them back.
Doing that all the time would cost accuracy on live streams, where recent tickets matter more.

An example that is taken out scores worse than a new ticket would, because its neighbours' shares
leaned on it. So a few examples of each run get no shares, and the confidence is fitted to those.
"""

from operator import eq
from typing import Final

import msgspec

PER_LABEL_IN_A_RUN: Final = 8
PER_CORRECTION: Final = 4
# With fewer examples than this for each queue, every label re-weighs one: the first shares were
# given by a model that knew almost nothing.
YOUNG: Final = 50

# A label is part of a run if its queue's share of the latest labels is far above its share of all.
# A small export has many short runs instead, so it is enough that most labels repeat the last.
_LATEST: Final = 24
_EXCESS: Final = 0.5
_MOST: Final = 0.8  # Live streams have bursts too, but seldom this pure.

_HELD_OUT_EVERY: Final = 24
_ENOUGH_HELD_OUT: Final = 80  # Fewer would be fitted too closely.

# Knuth's linear congruential generator: its whole state is one stored number.
_MULTIPLIER: Final = 6364136223846793005
_INCREMENT: Final = 1442695040888963407
_BITS: Final = 64


def is_held_out(slot: int) -> bool:
    return slot % _HELD_OUT_EVERY == _HELD_OUT_EVERY - 1


class Reweighing(msgspec.Struct, array_like=True):
    latest: list[int] = []
    seed: int = 0

    def is_in_a_run(self, queue: int, share: float, is_young: bool) -> bool:
        """Note a new example's queue, which has this share of all examples."""
        self.latest.append(queue)
        if len(self.latest) > _LATEST:
            del self.latest[0]
        enough = _LATEST * (share + _EXCESS)
        if is_young and sum(map(eq, self.latest, self.latest[1:])) > enough:
            return True
        return self.latest.count(queue) > max(enough, _LATEST * _MOST)

    def draw_weighed(self, examples: int) -> int:
        slot = self._draw(examples)
        return slot - is_held_out(slot)

    def draw_held_out(self, examples: int) -> int | None:
        if (held_out := examples // _HELD_OUT_EVERY) < _ENOUGH_HELD_OUT:
            return None
        return (self._draw(held_out) + 1) * _HELD_OUT_EVERY - 1

    def _draw(self, below: int) -> int:
        self.seed = (self.seed * _MULTIPLIER + _INCREMENT) % (1 << _BITS)
        return self.seed * below >> _BITS
