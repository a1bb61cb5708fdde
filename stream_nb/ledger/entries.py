"""The entries, by id and in their lines, and which of them changed since they were last saved.

Every entry stands in exactly one line, oldest first: that of its queue if it is an example, else
waiting tickets, waiting labels, or markers. The orders are stored, so a restart finds them again.

With a store, an entry is an object only from its making or its recall until the next commit. Then
a waiting ticket leaves memory, and any other is packed: kept as bytes, in far less room.
"""

from collections import OrderedDict, defaultdict
from collections.abc import Collection, Iterable, Iterator, MutableMapping
from copy import copy
from itertools import chain
from typing import Final

from msgspec.structs import replace

from stream_nb.ledger.changes import Changes
from stream_nb.ledger.entry import (
    FORMAT,
    IN_EXAMPLES,
    IN_WAITING,
    NO_QUEUE,
    UNSAVED,
    Entry,
    decode_entry,
    is_waiting_ticket,
    pack_entry,
)
from stream_nb.ledger.waiting import Waiting

_MOST_ALIASES: Final = 12

Line = OrderedDict[str, None]
"""Ids, oldest first."""


class Entries:
    def __init__(self) -> None:
        self.by_id: dict[str, Entry] = {}
        """Those that are objects."""
        self.packed: MutableMapping[str, bytes] = {}
        """By id, as of the last commit. An entry that is also an object may since have changed."""
        self.by_alias: dict[str, tuple[str, ...]] = {}
        """The ids of the entries that have each alias. Mostly there is one."""
        self.tickets = Waiting()
        self.labels: Line = OrderedDict()
        self.markers: Line = OrderedDict()
        self.members: defaultdict[int, Line] = defaultdict(OrderedDict)
        self.examples: list[str] = []
        """Ids, by slot."""
        self.counter = 0
        self.changed: dict[str, Entry] = {}
        self.in_order = True
        """False once entries were adopted, in any order. `put_in_order` must precede changes."""
        self._dropped: list[Entry] = []

    def get(self, ticket_id: str) -> Entry:
        """An entry that is in memory, to be changed."""
        if (entry := self.by_id.get(ticket_id)) is None:
            entry = self.by_id[ticket_id] = decode_entry(self.packed[ticket_id])
        return entry

    def peek(self, ticket_id: str) -> Entry:
        """As `get`, only to look at. It stays packed."""
        return self.by_id.get(ticket_id) or decode_entry(self.packed[ticket_id])

    def example(self, slot: int) -> Entry:
        return self.get(self.examples[slot])

    def all_examples(self) -> Iterator[Entry]:
        """To look at, queue by queue."""
        return map(self.peek, chain.from_iterable(self.members.values()))

    def oldest(self, line: Line) -> Entry:
        return self.get(next(iter(line)))

    def oldest_ticket(self) -> Entry:
        while (entry := self.tickets.pop_front()) is None:
            self._enter(self.tickets.fill_front())
        return entry

    def with_labels(self, actor: str = "") -> Iterator[Entry]:
        """To look at, even while the ledger goes on: at least those with a label not undone.

        Most that have none by this actor are left out.
        """
        self._enter(self.tickets.recall_labelled())
        packed, name = dict(self.packed), actor.encode(errors="replace")
        for ticket_id in self.by_id if packed else ():
            packed.pop(ticket_id, None)
        others = (decode_entry(data) for data in packed.values() if name in data)
        return chain(list(self.by_id.values()), others)

    def recall(self, names: Collection[str]) -> None:
        """Make an object of every entry with one of these ids or aliases."""
        aliased = filter(None, map(self.by_alias.get, names)) if self.by_alias else ()
        for ticket_id in chain(filter(self.packed.__contains__, names), *aliased):
            self.get(ticket_id)
        self._enter(self.tickets.recall(names))

    def release(self) -> None:
        """Let go of all objects. The store must have every change."""
        for entry in self.tickets.release():
            if entry.aliases:
                self._unindex(entry)
        for entry in self.by_id.values():
            if entry.queue != NO_QUEUE or entry.content is None:
                self.packed[entry.id] = pack_entry(entry)
        self.by_id.clear()

    def pack_examples(self, packed: MutableMapping[str, bytes]) -> None:
        """In place of `release`, if nothing is ever stored. It is always the same mapping."""
        for entry in self.changed.values():
            if entry.queue != NO_QUEUE:
                packed[entry.id] = pack_entry(self.by_id.pop(entry.id))
        self.packed, self.changed = packed, {}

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
        self._forget(copy(entry))
        entry.id, entry.number, entry.home = ticket_id, self.counter + 1, UNSAVED
        self._enter([entry])
        self.join(entry)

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

    def join(self, entry: Entry) -> None:
        """Put an entry at the end of the line that it belongs in."""
        self.counter = entry.order = self.counter + 1
        self.changed[entry.id] = entry
        self._line_up(entry)

    def leave(self, entry: Entry) -> None:
        del (self.tickets.held if is_waiting_ticket(entry) else self._line_of(entry))[entry.id]

    def _line_up(self, entry: Entry) -> None:
        if is_waiting_ticket(entry):
            self.tickets.held[entry.id] = entry
        else:
            self._line_of(entry)[entry.id] = None

    def _line_of(self, entry: Entry) -> Line:
        if entry.queue != NO_QUEUE:
            return self.members[entry.queue]
        return self.markers if entry.deleted else self.labels

    def _refile(self, entry: Entry) -> None:
        """Call before an entry joins or leaves the waiting tickets, which a store keeps apart."""
        if entry.home:
            self._dropped.append(copy(entry))
            self.packed.pop(entry.id, None)
            entry.home = UNSAVED

    def label(self, entry: Entry, queue: int) -> None:
        """Make an example of a ticket, or move one."""
        if entry.queue == NO_QUEUE:
            del self.tickets.held[entry.id]
            if entry.home:
                self._refile(entry)
            entry.slot = len(self.examples)
            self.examples.append(entry.id)
        else:
            del self.members[entry.queue][entry.id]
        self.counter = entry.order = self.counter + 1
        entry.queue, self.members[queue][entry.id], self.changed[entry.id] = queue, None, entry

    def unlabel(self, entry: Entry) -> None:
        self.leave(entry)
        self._refile(entry)
        self._free_slot(entry)
        entry.queue = NO_QUEUE
        self.join(entry)

    def drop(self, entry: Entry) -> None:
        self._forget(entry)
        if entry.queue != NO_QUEUE:
            self._free_slot(entry)

    def _free_slot(self, entry: Entry) -> None:
        if (last_id := self.examples.pop()) != entry.id:
            last = self.changed[last_id] = self.get(last_id)
            self.examples[entry.slot], last.slot = last_id, entry.slot

    def _forget(self, entry: Entry) -> None:
        self.leave(entry)
        del self.by_id[entry.id]
        self._unindex(entry)
        self.changed.pop(entry.id, None)
        self.packed.pop(entry.id, None)
        if entry.home:
            self._dropped.append(entry)

    def load(self, entries: Iterable[Entry]) -> None:
        """Take up a store's entries. If it has given a shelf, they are packed."""
        for entry in entries:
            self._take_up(entry)
            if self.tickets.shelf:
                self.packed[entry.id] = pack_entry(self.by_id.pop(entry.id))
        self.in_order = False

    def adopt(self, old: Entry | None, new: Entry | None) -> None:
        """Replace an id's entry with another router's."""
        if old:
            self._forget(old)
        if new:
            entry = self.changed[new.id] = replace(new, home=UNSAVED)
            self._take_up(entry)
        self.in_order = False

    def _take_up(self, entry: Entry) -> None:
        self.counter = max(self.counter, entry.order)
        self._enter([entry])
        self._line_up(entry)

    def put_in_order(self) -> None:
        if self.in_order:
            return
        self.tickets.forget_front()
        slots: dict[str, int] = {}
        for line in (self.labels, self.markers, *self.members.values()):
            orders: dict[str, int] = {}
            for ticket_id in line:
                entry = self.peek(ticket_id)
                orders[ticket_id] = entry.order
                if entry.queue != NO_QUEUE:
                    slots[ticket_id] = entry.slot
            for ticket_id in sorted(orders, key=orders.__getitem__):
                line.move_to_end(ticket_id)
        self.examples = sorted(slots, key=slots.__getitem__)
        for slot, ticket_id in enumerate(self.examples):
            if slot != slots[ticket_id]:
                self.get(ticket_id).slot = slot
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
        others = map(self.peek, chain(*self.members.values(), self.labels, self.markers))
        return (replace(e, home=home_of(e)) for e in chain(others, self.tickets.view()))


def home_of(entry: Entry) -> int:
    return IN_EXAMPLES if entry.queue != NO_QUEUE or entry.deleted else IN_WAITING
