"""The line of tickets that wait for a label.

Without a store, all of them are held in memory. With one, a commit puts them on its shelf, and they
leave memory. A ticket that is needed again is recalled, and is then an entry like any other until
the next commit. Whatever becomes of it meanwhile, its copy on the shelf no longer counts.
"""

from collections.abc import Collection, Iterable, Iterator
from itertools import compress
from typing import Final

import numpy as np

from stream_nb.ledger.entry import Entry
from stream_nb.ledger.shelf import Shelf, Summaries, left_to_a_person, summarise

_RECALLED_AT_ONCE: Final = 1024


def _count_left(tickets: Iterable[Entry]) -> int:
    left = left_to_a_person(tickets)
    return len(left) - left.count(0)


class Waiting:
    def __init__(self) -> None:
        self.held: dict[str, Entry] = {}
        """Those in memory, in no order."""
        self.shelved = 0
        """How many others there are."""
        self._shelved_to_review = 0
        self.shelf: Shelf | None = None
        self._recalled: dict[int, str] = {}
        """Ids, by the order that they have on the shelf."""
        self._front: list[tuple[int, str]] = []
        """The orders and ids of the oldest, oldest last. Some may have left the line since."""
        self._front_end = 0

    def __len__(self) -> int:
        return len(self.held) + self.shelved

    def count_to_review(self) -> int:
        """How many were left to a person."""
        return _count_left(self.held.values()) + self._shelved_to_review

    def use(self, shelf: Shelf) -> None:
        self.shelf = shelf
        for some in shelf.summaries():
            self.shelved += len(some)
            self._shelved_to_review += int(np.count_nonzero(some["left"]))

    def recall(self, names: Collection[str]) -> list[Entry]:
        """Recall the tickets with these ids or aliases. Returns those that were not yet held."""
        if not (self.shelf and self.shelved):
            return []
        return self._hold(self.shelf.named(names, self._recalled))

    def recall_labelled(self) -> list[Entry]:
        """Recall the few whose history has a label that is not undone."""
        parts = self.shelf.summaries() if self.shelf else ()
        return [entry for some in parts for entry in self._recall(some[some["has_labels"]])]

    def pop_front(self) -> Entry | None:
        """The oldest ticket, if that is known. It is the caller's to drop."""
        while self._front:
            order, ticket_id = self._front.pop()
            if (entry := self.held.get(ticket_id)) and entry.order == order:
                return entry
        return None

    def fill_front(self) -> list[Entry]:
        """Find out which are the oldest. Returns those that had to be recalled for it."""
        if not (self.shelf and self.shelved):
            self._front = sorted(((t.order, t.id) for t in self.held.values()), reverse=True)
            return []
        # A commit of one ticket drops one, and a long one drops ever more.
        count = min(len(self._recalled) + 1, _RECALLED_AT_ONCE)
        some = next(self.shelf.summaries(self._front_end))
        oldest = some[np.argsort(some["order"])[:count]]
        recalled, orders = self._recall(oldest), oldest["order"].tolist()
        self._front = [(order, self._recalled[order]) for order in reversed(orders)]
        self._front_end = orders[-1]
        return recalled

    def forget_front(self) -> None:
        self._front, self._front_end = [], 0

    def release(self) -> list[Entry]:
        """Let go of the held tickets, now that they are on the shelf, and return them."""
        released = list(self.held.values())
        self.shelved += len(released)
        self._shelved_to_review += _count_left(released)
        self.held, self._recalled = {}, {}
        self.forget_front()
        return released

    def view(self, for_review: bool = False) -> View:
        """For review, it may leave out tickets that were not left to a person."""
        held = self.held.values()
        wanted = compress(held, left_to_a_person(held)) if for_review else held
        return View(wanted, self.shelf, self._recalled)

    def _recall(self, summaries: Summaries) -> list[Entry]:
        return self._hold(self.shelf.read(summaries)) if self.shelf else []

    def _hold(self, tickets: Iterable[Entry]) -> list[Entry]:
        # Between a commit and `release`, the held tickets are on the shelf too.
        new = [t for t in tickets if t.order not in self._recalled and t.id not in self.held]
        for ticket in new:
            self.held[ticket.id], self._recalled[ticket.order] = ticket, ticket.id
        self.shelved -= len(new)
        self._shelved_to_review -= _count_left(new)
        return new


class View:
    """All waiting tickets, to be looked through while the ledger goes on. It recalls none."""

    def __init__(self, held: Iterable[Entry], shelf: Shelf | None, recalled: Iterable[int]) -> None:
        self._held, self._shelf = {ticket.order: ticket for ticket in held}, shelf
        self._outdated = np.array([*self._held, *recalled], np.int64)

    def summaries(self) -> Iterator[Summaries]:
        for some in self._shelf.summaries() if self._shelf else ():
            yield some[~np.isin(some["order"], self._outdated)] if len(self._outdated) else some
        yield summarise(list(self._held.values()))

    def read(self, summaries: Summaries) -> Iterator[Entry]:
        """Their tickets, in any order."""
        held = list(map(self._held.get, summaries["order"].tolist()))
        yield from filter(None, held)
        if self._shelf:
            yield from self._shelf.read(summaries[[ticket is None for ticket in held]])

    def __iter__(self) -> Iterator[Entry]:
        return (ticket for some in self.summaries() for ticket in self.read(some))
