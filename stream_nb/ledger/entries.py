"""The entries, by id and in their lines, and which of them changed since they were last saved.

Every entry stands in exactly one line, oldest first: that of its queue if it is an example, else
waiting tickets, waiting labels, or markers. The orders are stored, so a restart finds them again.
With a store, a waiting ticket is here only from its arrival or its recall until the next commit.
"""

from collections import OrderedDict, defaultdict
from collections.abc import Collection, Iterable
from copy import copy
from itertools import chain
from operator import attrgetter
from typing import Final

from stream_nb.ledger.changes import Changes
from stream_nb.ledger.entry import (
    FORMAT,
    IN_EXAMPLES,
    IN_WAITING,
    NO_QUEUE,
    UNSAVED,
    Entry,
    is_waiting_ticket,
)
from stream_nb.ledger.waiting import Waiting

_MOST_ALIASES: Final = 12

Line = OrderedDict[str, Entry]


def oldest(line: Line) -> Entry:
    return next(iter(line.values()))


class Entries:
    def __init__(self) -> None:
        self.by_id: dict[str, Entry] = {}
        self.by_alias: dict[str, tuple[str, ...]] = {}
        """The ids of the entries that have each alias. Mostly there is one."""
        self.tickets = Waiting()
        self.labels: Line = OrderedDict()
        self.markers: Line = OrderedDict()
        self.members: defaultdict[int, Line] = defaultdict(OrderedDict)
        self.examples: list[Entry] = []
        self.counter = 0
        self.changed: dict[str, Entry] = {}
        self.in_order = True
        """False once entries were adopted, in any order. `put_in_order` must precede changes."""
        self._dropped: list[Entry] = []

    def line_of(self, entry: Entry) -> dict[str, Entry]:
        if entry.queue != NO_QUEUE:
            return self.members[entry.queue]
        if entry.content is not None:
            return self.tickets.held
        return self.markers if entry.deleted else self.labels

    def example(self, slot: int) -> Entry:
        return self.examples[slot]

    def recall(self, names: Collection[str]) -> None:
        """Make sure that every entry with one of these ids or aliases is here."""
        self._enter(self.tickets.recall(names))

    def with_labels(self) -> Iterable[Entry]:
        """At least the entries that have a label that is not undone."""
        self._enter(self.tickets.recall_labelled())
        return self.by_id.values()

    def oldest_ticket(self) -> Entry:
        while (entry := self.tickets.pop_front()) is None:
            self._enter(self.tickets.fill_front())
        return entry

    def release(self) -> None:
        """Let go of the waiting tickets. The store must have all changes."""
        for entry in self.tickets.release():
            del self.by_id[entry.id]
            if entry.aliases:
                self._unindex(entry)

    def _enter(self, entries: Iterable[Entry]) -> None:
        for entry in entries:
            self.by_id[entry.id] = entry
            if entry.aliases:
                self._index(entry)

    def create(self, ticket_id: str) -> Entry:
        """A new entry. It must `join` a line once it is filled in."""
        entry = self.by_id[ticket_id] = Entry(FORMAT, ticket_id, self.counter + 1, 0)
        return entry

    def admit(self, ticket_id: str, content: bytes | None, bare: Entry | None = None) -> Entry:
        """A new waiting ticket. If an entry has waited for it, that one becomes the ticket."""
        self.counter = order = self.counter + 1
        if bare is None:
            entry = self.by_id[ticket_id] = Entry(FORMAT, ticket_id, order, order, content)
        else:
            self.leave(entry := bare)
            self._refile(entry)
            entry.order, entry.content, entry.since = order, content, None
        self.tickets.held[entry.id] = self.changed[entry.id] = entry
        return entry

    def rename(self, entry: Entry, ticket_id: str) -> None:
        """To a store, one entry goes and another comes."""
        line = self.line_of(entry)
        self._forget(copy(entry))
        entry.id, entry.number, entry.home = ticket_id, self.counter + 1, UNSAVED
        self.by_id[ticket_id] = entry
        self._index(entry)
        self.join(entry, line)

    def add_aliases(self, entry: Entry, names: Iterable[str]) -> None:
        known = (*entry.aliases, entry.id)
        if new := [name for name in dict.fromkeys(names) if name not in known]:
            self._unindex(entry)
            entry.aliases = (*entry.aliases, *new)[-_MOST_ALIASES:]
            self._index(entry)
            self.changed[entry.id] = entry

    def _index(self, entry: Entry) -> None:
        for alias in entry.aliases:
            self.by_alias[alias] = (*self.by_alias.get(alias, ()), entry.id)

    def _unindex(self, entry: Entry) -> None:
        for alias in entry.aliases:
            if others := tuple(other for other in self.by_alias.pop(alias) if other != entry.id):
                self.by_alias[alias] = others

    def join(self, entry: Entry, line: dict[str, Entry]) -> None:
        self.counter = entry.order = self.counter + 1
        line[entry.id] = self.changed[entry.id] = entry

    def leave(self, entry: Entry) -> None:
        del self.line_of(entry)[entry.id]

    def _refile(self, entry: Entry) -> None:
        """Call before an entry joins or leaves the waiting tickets, which a store keeps apart."""
        if entry.home:
            self._dropped.append(copy(entry))
            entry.home = UNSAVED

    def label(self, entry: Entry, queue: int) -> None:
        """Make an example of a ticket, or move one."""
        if entry.queue == NO_QUEUE:
            del self.tickets.held[entry.id]
            if entry.home:
                self._refile(entry)
            entry.slot = len(self.examples)
            self.examples.append(entry)
        else:
            del self.members[entry.queue][entry.id]
        entry.queue = queue
        self.join(entry, self.members[queue])

    def unlabel(self, entry: Entry) -> None:
        self.leave(entry)
        self._refile(entry)
        self._free_slot(entry)
        entry.queue = NO_QUEUE
        self.join(entry, self.tickets.held)

    def drop(self, entry: Entry) -> None:
        self._forget(entry)
        if entry.queue != NO_QUEUE:
            self._free_slot(entry)

    def _free_slot(self, entry: Entry) -> None:
        if (last := self.examples.pop()) is not entry:
            self.examples[entry.slot], last.slot = last, entry.slot
            self.changed[last.id] = last

    def _forget(self, entry: Entry) -> None:
        self.leave(entry)
        del self.by_id[entry.id]
        self._unindex(entry)
        self.changed.pop(entry.id, None)
        if entry.home:
            self._dropped.append(entry)

    def adopt(self, ticket_id: str, entry: Entry | None, is_stored: bool) -> None:
        """Replace an id's entry with another router's, or with one from the store."""
        if old := self.by_id.get(ticket_id):
            self._forget(old)
        if entry:
            self.counter = max(self.counter, entry.order)
            if not is_stored:
                entry = self.changed[ticket_id] = copy(entry)
                entry.home = UNSAVED
            self.by_id[ticket_id] = self.line_of(entry)[ticket_id] = entry
            if entry.aliases:
                self._index(entry)
        self.in_order = False

    def put_in_order(self) -> None:
        if self.in_order:
            return
        self.tickets.forget_front()
        for line in (self.labels, self.markers, *self.members.values()):
            for entry in sorted(line.values(), key=attrgetter("order")):
                line.move_to_end(entry.id)
        examples = (entry for line in self.members.values() for entry in line.values())
        self.examples = sorted(examples, key=attrgetter("slot"))
        for slot, entry in enumerate(self.examples):
            entry.slot = slot
        self.in_order = True

    def has_changes(self) -> bool:
        return bool(self.changed or self._dropped)

    def take_changes(self) -> Changes:
        homes: dict[int, dict[str, Entry | None]] = {IN_EXAMPLES: {}, IN_WAITING: {}}
        for entry in self._dropped:
            homes[entry.home][entry.id] = None
        for entry in self.changed.values():
            entry.home = home_of(entry)
            homes[entry.home][entry.id] = entry
        changes = Changes(homes[IN_EXAMPLES], homes[IN_WAITING], dropped=self._dropped)
        self.changed, self._dropped = {}, []
        return changes

    def copies(self) -> Iterable[Entry]:
        """Every entry as it would be stored."""
        others = (entry for entry in self.by_id.values() if not is_waiting_ticket(entry))
        for entry in map(copy, chain(others, self.tickets.view())):
            entry.home = home_of(entry)
            yield entry


def home_of(entry: Entry) -> int:
    return IN_EXAMPLES if entry.queue != NO_QUEUE or entry.deleted else IN_WAITING
