"""The entries, by id and in their lines, and which of them changed since they were last saved.

Every entry stands in exactly one line, oldest first: that of its queue if it is an example, else
waiting tickets, waiting labels, or markers. The orders are stored, so a restart finds them again.
"""

from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterable
from copy import copy
from operator import attrgetter
from typing import Final

from stream_nb.ledger.changes import Changes
from stream_nb.ledger.entry import (
    EMITTED,
    FORMAT,
    IN_EXAMPLES,
    IN_WAITING,
    NO_QUEUE,
    SHELVED,
    UNSAVED,
    Entry,
)

_MOST_ALIASES: Final = 12

Line = OrderedDict[str, Entry]


def oldest(line: Line) -> Entry:
    return next(iter(line.values()))


def _no_shelf(entry: Entry) -> Entry:
    raise AssertionError("content was shelved without a store")


class Entries:
    def __init__(self) -> None:
        self.by_id: dict[str, Entry] = {}
        self.by_alias: dict[str, tuple[str, ...]] = {}
        """The ids of the entries that have each alias. Mostly there is one."""
        self.tickets: Line = OrderedDict()
        self.labels: Line = OrderedDict()
        self.markers: Line = OrderedDict()
        self.members: defaultdict[int, Line] = defaultdict(OrderedDict)
        self.to_review: dict[str, Entry] = {}
        """The waiting tickets that were left to a person."""
        self.examples: list[Entry] = []
        self.counter = 0
        self.changed: dict[str, Entry] = {}
        self.fetch: Callable[[Entry], Entry] = _no_shelf
        """Reads the stored form of an entry whose content is shelved. A store sets it."""
        self.in_order = True
        """False once entries were adopted, in any order. `put_in_order` must precede changes."""
        self._dropped: list[Entry] = []

    def line_of(self, entry: Entry) -> Line:
        if entry.queue != NO_QUEUE:
            return self.members[entry.queue]
        if entry.content is not None:
            return self.tickets
        return self.markers if entry.deleted else self.labels

    def content_of(self, entry: Entry) -> bytes:
        return entry.content or self.fetch(entry).content or b""

    def unshelve(self, entry: Entry) -> None:
        if entry.content == SHELVED:
            stored = self.fetch(entry)
            entry.content, entry.vector = stored.content, stored.vector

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
            entry.order, entry.content, entry.since = order, content, None
        self.tickets[entry.id] = self.changed[entry.id] = entry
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

    def join(self, entry: Entry, line: Line) -> None:
        self.counter = entry.order = self.counter + 1
        line[entry.id] = self.changed[entry.id] = entry

    def leave(self, entry: Entry) -> None:
        del self.line_of(entry)[entry.id]
        self.to_review.pop(entry.id, None)

    def note_prediction(self, entry: Entry) -> None:
        is_left = (
            entry.routed == EMITTED and entry.prediction and entry.prediction.decision != "auto"
        )
        if is_left and self.tickets.get(entry.id) is entry:
            self.to_review[entry.id] = entry

    def label(self, entry: Entry, queue: int) -> None:
        """Make an example of a ticket, or move one. An example's content is always in memory."""
        if entry.queue == NO_QUEUE:
            del self.tickets[entry.id]
            if entry.routed:
                self.to_review.pop(entry.id, None)
            if not entry.content:
                self.unshelve(entry)
            entry.slot = len(self.examples)
            self.examples.append(entry)
        else:
            del self.members[entry.queue][entry.id]
        entry.queue = queue
        self.join(entry, self.members[queue])

    def unlabel(self, entry: Entry) -> None:
        self.leave(entry)
        self._free_slot(entry)
        entry.queue = NO_QUEUE
        self.join(entry, self.tickets)
        self.note_prediction(entry)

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
            self.note_prediction(entry)
        self.in_order = False

    def put_in_order(self) -> None:
        if self.in_order:
            return
        for line in (self.tickets, self.labels, self.markers, *self.members.values()):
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
            home = home_of(entry)
            if entry.home != home:
                if entry.home:
                    homes[entry.home][entry.id] = None
                entry.home = home
            self.unshelve(entry)
            homes[home][entry.id] = entry
        changes = Changes(homes[IN_EXAMPLES], homes[IN_WAITING], dropped=self._dropped)
        self.changed, self._dropped = {}, []
        return changes

    def copies(self) -> Iterable[Entry]:
        """Every entry as it would be stored."""
        for entry in map(copy, self.by_id.values()):
            entry.home = home_of(entry)
            self.unshelve(entry)
            yield entry


def home_of(entry: Entry) -> int:
    return IN_EXAMPLES if entry.queue != NO_QUEUE or entry.deleted else IN_WAITING
