"""Which steps a new, moved or removed example calls for.

Shares depend on the order of learning. In an export sorted by queue, each queue meets only those
before it, and the last wins too often. Wrong labels, too, leave their mark on the shares of
others. The cure for both is to re-weigh: take a few random examples out, score them, and put them
back. Doing that all the time would cost accuracy on live streams, where recent tickets matter more.

An example that is taken out scores worse than a new ticket would, because its neighbours' shares
leaned on it. So a few examples of each run get no shares, and the confidence is fitted to those.
"""

from operator import eq
from typing import Final

import msgspec

from stream_nb.ledger.entries import Entries
from stream_nb.ledger.entry import Entry
from stream_nb.routing.plan import ADD, CALIBRATE, DISPUTE, HOLD_OUT, PREDICT, REMOVE, WEIGH, Plan

_REWEIGH: Final = REMOVE | WEIGH | ADD

_PER_LABEL_IN_A_RUN: Final = 8
_PER_CORRECTION: Final = 4
# Those grow as a bulk edit goes on. Its labels surprise the model and so get full shares, which
# other examples must push back against.
_PER_LABEL_IN_BULK: Final = 24
_GROWTH: Final = 0.5
_FIT_EVERY: Final = 2  # Corrections. More often, and the confidence of a sound model would sink.
# With fewer examples than this for each queue, every label re-weighs one: the first shares were
# given by a model that knew almost nothing.
_YOUNG: Final = 80

# A label is part of a run if its queue's share of the latest labels is far above its share of all.
# A small export has many short runs instead, so it is enough that most labels repeat the last.
_LATEST: Final = 24
_EXCESS: Final = 0.5
_MOST: Final = 0.8  # Live streams have bursts too, but seldom this pure.

_REFITS: Final = 1000

_HELD_OUT_EVERY: Final = 24
_ENOUGH_HELD_OUT: Final = 80  # Fewer would be fitted too closely.

# Knuth's linear congruential generator: its whole state is one stored number.
_MULTIPLIER: Final = 6364136223846793005
_INCREMENT: Final = 1442695040888963407
_BITS: Final = 64


def _is_held_out(slot: int) -> bool:
    return slot % _HELD_OUT_EVERY == _HELD_OUT_EVERY - 1


class Training(msgspec.Struct, array_like=True):
    latest: list[int] = []
    """The queues of the latest examples."""
    seed: int = 0
    streak: int = 0
    """How many of the latest labels were corrections or part of a run."""

    def add(
        self, plan: Plan, entries: Entries, entry: Entry, queues: int, is_fair: bool
    ) -> Entry | None:
        """Count a new example. The fusion is fitted to it only if it is a fair sample.

        If nobody saw a prediction for it, also predict it or another, and return that one.
        """
        examples = len(entries.examples)
        is_young, share = examples < _YOUNG * queues, len(entries.members[entry.queue]) / examples
        predict = 0 if entry.routed else PREDICT
        if not self._is_in_a_run(entry.queue, share, is_young):
            calibrate = CALIBRATE if is_fair else 0
            plan.add_step(entry, predict | calibrate | DISPUTE | WEIGH | ADD)
            self.streak //= 2
            if is_young:
                self._reweigh(plan, entries)
            return entry if predict else None
        # A run of one queue flatters the model, so stored examples test it instead.
        hold_out = HOLD_OUT if _is_held_out(entry.slot) else 0
        plan.add_step(entry, DISPUTE | WEIGH | hold_out | ADD)
        tested = self._reweigh(plan, entries, predict | self._calibrate_on_held_out(plan, entries))
        for _ in range(
            (_PER_LABEL_IN_A_RUN if predict else self._in_bulk(_PER_LABEL_IN_A_RUN)) - 1
        ):
            self._reweigh(plan, entries)
        return tested if predict else None

    def correct(self, plan: Plan, entries: Entries, entry: Entry) -> None:
        """Corrections are no fair sample, so the fusion is fitted to random examples instead."""
        plan.add_step(entry, _REWEIGH | DISPUTE)
        for turn in range(self._in_bulk(_PER_CORRECTION)):
            self._reweigh(plan, entries, 0 if turn or self.streak % _FIT_EVERY else CALIBRATE)

    def move(self, plan: Plan, entry: Entry) -> None:
        """Count an example under the queue that its own was merged into."""
        plan.add_step(entry, _REWEIGH)

    def remove(self, plan: Plan, entry: Entry) -> None:
        plan.add_step(entry, REMOVE)

    def test(self, plan: Plan, entries: Entries) -> Entry:
        """Predict a random example as if it were new, and return it."""
        return self._reweigh(plan, entries, PREDICT)

    def refit(self, plan: Plan, entries: Entries) -> None:
        """Fit the fusions afresh, as when the examples have just got vectors."""
        for _ in range(min(_REFITS, len(entries.examples))):
            self._reweigh(plan, entries, CALIBRATE)

    def _in_bulk(self, count: int) -> int:
        self.streak += 1
        return min(count + int(_GROWTH * (self.streak - 1)), _PER_LABEL_IN_BULK)

    def _is_in_a_run(self, queue: int, share: float, is_young: bool) -> bool:
        """Note a new example's queue, which has this share of all examples."""
        latest, enough = self.latest, _LATEST * (share + _EXCESS)
        latest.append(queue)
        del latest[:-_LATEST]
        if is_young and sum(map(eq, latest, latest[1:], strict=False)) > enough:
            return True
        return latest.count(queue) > max(enough, _LATEST * _MOST)

    def _calibrate_on_held_out(self, plan: Plan, entries: Entries) -> int:
        """Returns CALIBRATE if there are too few, so that it is left to another step."""
        if (held_out := len(entries.examples) // _HELD_OUT_EVERY) < _ENOUGH_HELD_OUT:
            return CALIBRATE
        entry = entries.example((self._draw(held_out) + 1) * _HELD_OUT_EVERY - 1)
        plan.add_step(entry, REMOVE | CALIBRATE | ADD)
        return 0

    def _reweigh(self, plan: Plan, entries: Entries, also: int = 0) -> Entry:
        slot = self._draw(len(entries.examples))
        entry = entries.example(slot - _is_held_out(slot))
        plan.add_step(entry, _REWEIGH | also)
        entries.changed[entry.id] = entry
        return entry

    def _draw(self, below: int) -> int:
        self.seed = (self.seed * _MULTIPLIER + _INCREMENT) % (1 << _BITS)
        return self.seed * below >> _BITS
