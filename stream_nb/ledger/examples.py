"""Examples: adding, correcting and removing them, as steps of the plan that counts them.

The tables are the sum of the examples. Whatever changes an example here also plans that change.
"""

from collections.abc import Callable
from itertools import islice
from math import nan
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from stream_nb.ledger.entries import Entries, oldest
from stream_nb.ledger.entry import EMITTED, UNROUTED, Entry
from stream_nb.ledger.queues import Queues
from stream_nb.ledger.reweighing import (
    PER_CORRECTION,
    PER_LABEL_IN_A_RUN,
    YOUNG,
    Reweighing,
    is_held_out,
)
from stream_nb.models.plan import (
    ADD,
    CALIBRATE,
    CARD,
    DISPUTE,
    HOLD_OUT,
    JUDGE,
    KEEP,
    PREDICT,
    REMOVE,
    REVISE,
    SHOW,
    TEST,
    WATCH,
    WEIGH,
    Noted,
    Plan,
    noted_on,
    pack_step,
)

_REWEIGH: Final = REMOVE | WEIGH | ADD
_CARD_BYTES: Final = np.dtype((np.void, CARD.itemsize))


class Examples:
    def __init__(self, entries: Entries, limit: int, run_plan: Callable[[], None]) -> None:
        self._entries = entries
        self._limit = limit
        self.run_plan = run_plan
        self.plan = Plan()
        self._planned: list[Entry] = []
        self.queues = Queues()
        self.reweighing = Reweighing()
        self.version = 0
        """How many times a label or a delete has changed the model."""
        self.outcomes = 0

    def plan_step(
        self, entry: Entry, actions: int, queue: int = 0, number: int = 0, time: float = nan
    ) -> None:
        plan = self.plan
        if entry.pending < 0:
            content = entry.content = self._entries.content_of(entry)
            entry.pending = plan.add_ticket(content, entry.card)
            self._planned.append(entry)
        plan.steps.append(pack_step(actions, queue, entry.pending, number, time))
        if actions & WATCH:
            plan.watched.append(entry.id)
        if actions & SHOW:
            plan.shown.append(entry.id)

    def take_cards(self, cards: NDArray[Any]) -> None:
        """Start a new plan, once the last has run and left these cards."""
        if self._planned:
            done = cards.view(_CARD_BYTES).tolist()
            for entry in self._planned:
                entry.card, entry.pending = done[entry.pending], -1
            self._planned = []
        self.plan = Plan()

    def prediction_of(self, entry: Entry) -> Noted:
        if entry.pending >= 0:
            self.run_plan()
        return noted_on(entry.card)

    def add(self, entry: Entry, queue: int) -> None:
        """Make an example of a ticket that has left its line."""
        entries, actions = self._entries, WEIGH | ADD | DISPUTE
        members, examples = entries.members[queue], entries.examples
        entry.queue, entry.slot = queue, len(examples)
        examples.append(entry)
        entries.join(entry, members)
        is_young = len(examples) < YOUNG * len(self.queues.names)
        # A run of one queue flatters the model, so stored examples test it instead.
        in_a_run = self.reweighing.is_in_a_run(queue, len(members) / len(examples), is_young)
        if not in_a_run:
            actions |= CALIBRATE
        elif is_held_out(entry.slot):
            actions |= HOLD_OUT
        if entry.outcome >= 0:
            self._revise(entry)
        elif entry.routed == EMITTED:
            actions |= self._with_outcome(entry, JUDGE | WATCH)
        elif entry.routed == UNROUTED and not in_a_run:
            actions |= self._with_outcome(entry, PREDICT | KEEP | TEST)
        self.plan_step(entry, actions, queue)
        self.version += 1
        while len(examples) > self._limit:
            self._evict()
        if in_a_run:
            self._make_up_for_run(test=entry.routed == UNROUTED)
        elif is_young:
            self._reweigh()

    def correct(self, entry: Entry, queue: int) -> None:
        self._move(entry, queue, CALIBRATE | DISPUTE)
        if entry.outcome >= 0:
            self._revise(entry)
        for _ in range(PER_CORRECTION):
            self._reweigh()

    def remove(self, entry: Entry) -> None:
        self.plan_step(entry, REMOVE)
        self._entries.drop(entry)
        self.version += 1

    def judge(self, entry: Entry, queue: int, calibrate: bool) -> None:
        """Record how an emitted prediction turned out, given the right queue."""
        actions = self._with_outcome(entry, JUDGE | WATCH)
        self.plan_step(entry, actions | (CALIBRATE if calibrate else 0), queue)
        self._entries.changed[entry.id] = entry

    def settle(self, limit: int) -> int:
        """Move some examples of merged queues; return how many are still to move."""
        members, merged = self._entries.members, self.queues.merged
        stranded = (entry for queue in sorted(merged) for entry in members[queue].values())
        for entry in list(islice(stranded, limit)):
            self._move(entry, merged[entry.queue])
        return sum(len(members[queue]) for queue in merged)

    def _with_outcome(self, entry: Entry, actions: int) -> int:
        entry.outcome = self.outcomes
        self.outcomes += 1
        return actions

    def _revise(self, entry: Entry) -> None:
        self.plan_step(entry, REVISE, entry.queue, entry.outcome)

    def _move(self, entry: Entry, queue: int, also: int = 0) -> None:
        self._entries.leave(entry)
        entry.queue = queue
        self._entries.join(entry, self._entries.members[queue])
        self.plan_step(entry, _REWEIGH | also, queue)
        self.version += 1

    def _evict(self) -> None:
        """The oldest example of the largest queue goes first, so that rare queues stay."""
        members = self._entries.members
        sizes = list(map(len, map(members.__getitem__, range(len(self.queues.names)))))
        self.remove(oldest(members[sizes.index(max(sizes))]))

    def _make_up_for_run(self, test: bool) -> None:
        examples, also = self._entries.examples, PREDICT | TEST if test else 0
        self.outcomes += test
        if (slot := self.reweighing.draw_held_out(len(examples))) is None:
            also |= CALIBRATE
        else:
            self.plan_step(examples[slot], REMOVE | CALIBRATE | ADD, examples[slot].queue)
        self._reweigh(also)
        for _ in range(PER_LABEL_IN_A_RUN - 1):
            self._reweigh()

    def _reweigh(self, also: int = 0) -> None:
        examples = self._entries.examples
        entry = examples[self.reweighing.draw_weighed(len(examples))]
        self.plan_step(entry, _REWEIGH | also, entry.queue)
        self._entries.changed[entry.id] = entry
