"""The contract's rules: what a ticket, a label and a delete do to the ledger.

- An id's first content is the one that is learned.
- A label finds its ticket whichever comes first, and the later of two labels wins. Where times
  cannot tell, an export does not undo a correction.
- Nothing is learned under the id of another ticket.
- A deleted id stays deleted, unless its helpdesk takes it out of the trash.
- An event is refused before anything changes, or else applied whole. Only the doubt that it
  casts on an id is kept.

The ledger counts nothing. It reports what changed as facts, for the engine to act on.
"""

from collections.abc import Mapping, Sequence
from itertools import islice
from operator import attrgetter
from sys import intern
from typing import Literal

import msgspec

from stream_nb.changes import Undo
from stream_nb.content import pack
from stream_nb.errors import BadRecord
from stream_nb.events import Event, Mode
from stream_nb.ledger import history, markers, matching
from stream_nb.ledger.clock import Clock
from stream_nb.ledger.entries import Entries
from stream_nb.ledger.entry import AWAITED, DESCRIPTION, EMITTED, NO_QUEUE, Entry, Label
from stream_nb.ledger.queues import Queues
from stream_nb.results import Rejected, rejected
from stream_nb.settings.engine import EngineSettings
from stream_nb.spelling import as_text

# Reading an enum's member is slow enough to show.
_ROUTE, _WATCH = Mode.ROUTE, Mode.WATCH

Kind = Literal[
    "admitted",  # An id's first content has come.
    "resent",  # Content has come for an id that has had its first.
    "emitted",  # So has the prediction that another worker gave it.
    "labelled",  # A ticket became an example.
    "corrected",  # An example got another label.
    "reverted",  # An undo gave it an earlier one.
    "moved",  # It followed its queue into another.
    "described",  # A queue's description became an example.
    "unlabelled",  # An undo left it none.
    "removed",  # It was evicted or deleted.
    "deleted",  # An id was deleted, whatever was known of it.
    "refused",  # A label that waited is rejected.
    "undecided",  # A label's meaning depends on the prediction. Make it, then call `apply_label`.
]


class Fact(msgspec.Struct, gc=False):
    kind: Kind
    entry: Entry
    rejection: Rejected | None = None


_label_state = attrgetter("history", "labeled_at", "rank", "from_export", "local_time", "placed")


class Ledger:
    def __init__(self, settings: EngineSettings) -> None:
        self.entries = Entries()
        self.queues = Queues()
        self.clock = Clock()
        self.evicted = 0
        """How many examples the limits have ever dropped."""
        self.facts: list[Fact] = []
        """What the methods below have changed. The caller takes them out."""
        self.configure(settings)

    def configure(self, settings: EngineSettings) -> None:
        self._settings = settings
        self._max_queues = settings.max_queues
        self._ignored = frozenset(settings.ignore_actors)
        self._label_wait = settings.label_wait.total_seconds()
        self._least_limit = min(
            settings.max_examples,
            settings.max_waiting_tickets,
            settings.max_waiting_labels,
            settings.max_deleted,
        )

    def recall(self, records: Sequence[Event | Rejected]) -> None:
        """Call before applying these: it recalls the entries that they may be about."""
        if self.entries.tickets.shelf or self.entries.packed:
            events = [record for record in records if isinstance(record, Event)]
            aliases = [alias for event in events if event.aliases for alias in event.aliases]
            self.entries.recall([event.id for event in events] + aliases)

    def find(self, ticket_id: str) -> Entry | None:
        entries = self.entries
        own = entries.get(ticket_id) if ticket_id in entries.packed else None
        if entries.tickets.shelf and (own is None or matching.is_bare(own)):
            entries.recall([as_text(ticket_id)])
        found = matching.named(entries, ticket_id)
        return found[0] if len(found) == 1 else None

    def check_all(self, events: Sequence[Event]) -> None:
        """Raise unless all of these labelled events can be applied."""
        self.recall(events)
        self.queues.check_all({e.label for e in events if e.label}, self._max_queues)
        matching.check_all(self.entries, events)

    def apply(self, event: Event, received_at: float | None) -> None:
        """Apply an event, or raise BadRecord. Call `tidy` once its facts are dealt with."""
        entries = self.entries
        entry, found = entries.by_id.get(event.id), None
        if event.deleted or event.aliases or event.id in entries.by_alias:
            found = matching.matches(entries, event)
            if event.deleted:
                self._delete(event, found)
                return
            entry = found[0] if found else None
        label = event.label and self._learnable(event, event.label)
        if entry is not None:
            is_in_doubt = event.content is not None or entry.contested
            if is_in_doubt and matching.contests(entries, event, entry):
                self.facts.append(Fact("resent", entry))
                return
        if event.content is not None:
            entry = self._admit(event) if entry is None else self._take_content(event, entry, found)
            if event.aliases:
                entries.add_aliases(entry, event.aliases)
        if entry is not None:
            if entry.deleted:
                return
            if event.actor in self._ignored or not (event.label or event.content):
                self._note_placed(entry, event.label or event.intake)
        if not label:
            if event.emitted:
                self._note_emitted(entry or self._start_waiting(event.id))
        elif event.provisional and entry and entry.routed and entry.queue == NO_QUEUE:
            self.facts.append(Fact("undecided", entry))
        else:
            self.apply_label(event, entry or self._start_waiting(event.id), received_at)

    def apply_label(self, event: Event, entry: Entry, received_at: float | None) -> None:
        name, before = event.label or "", None
        if event.provisional and history.is_no_news(name, entry, self.queues):
            return
        # Interned, so that a queue's examples share one string.
        label = Label(intern(name), event.actor, event.labeled_at, received_at)
        if entry.history or entry.label or entry.queue != NO_QUEUE:
            before = _label_state(entry)
            if not self._add_to_history(event, entry, label):
                return
        else:
            entry.history = (label,)
        if self._give(entry, name, event, "corrected") or event.labeled_at is not None:
            entry.labeled_at, entry.rank = event.labeled_at, event.rank
            entry.from_export, entry.local_time = event.from_export, event.local_time
        elif entry.labeled_at is None:
            entry.from_export = event.from_export
        entry.placed = None
        if before and _label_state(entry) != before:
            self.entries.changed[entry.id] = entry

    def _add_to_history(self, event: Event, entry: Entry, label: Label) -> bool:
        """Put a further label in its place. Returns whether it is the latest."""
        known, now = self.history_of(entry), max(label.received_at or 0, self.clock.now or 0)
        if history.is_overruled(label, entry, now):
            return False
        if history.is_old_news(event, entry, known, self.queues):
            return False
        if history.is_stale(event, entry, now):
            entry.history = history.with_earlier(known, label)
            self.entries.changed[entry.id] = entry
            return False
        entry.history = history.with_latest(known, label)
        return True

    def label_of(self, entry: Entry) -> str | None:
        return entry.label if entry.queue == NO_QUEUE else self.queues.name_of(entry.queue)

    def history_of(self, entry: Entry) -> history.History:
        """Format 1 kept only the label in force."""
        if entry.history or not (name := self.label_of(entry)):
            return entry.history
        return (Label(name, labeled_at=entry.labeled_at),)

    def affected_by(self, undo: Undo) -> list[Entry]:
        """The entries that have a label to take back, oldest first, to look at."""
        entries = (
            self.entries.with_labels(undo.actor)
            if undo.ticket is None
            else [self.find(undo.ticket)]
        )
        found = (
            e for e in entries if e and any(history.is_covered(one, undo) for one in e.history)
        )
        return sorted(found, key=attrgetter("number"))

    def label_after(self, entry: Entry, undo: Undo) -> Label | None:
        """The label that an undo brings back. One of a queue that has since retired stays away."""
        label = history.in_force(history.undone(entry.history, undo))
        return None if label and self._refusal(label.name) else label

    def undo(self, entry: Entry, undo: Undo) -> None:
        entries, label = self.entries, self.label_after(entry, undo)
        entry = entries.get(entry.id)
        entry.history = history.undone(entry.history, undo)
        entry.labeled_at, entry.rank = label.labeled_at if label else None, None
        entry.from_export = False
        entries.changed[entry.id] = entry
        if label:
            self._give(entry, label.name, None, "reverted")
        elif entry.queue != NO_QUEUE:
            entries.unlabel(entry)
            self.facts.append(Fact("unlabelled", entry))
        else:
            entry.label = entry.place = None

    def describe(self, descriptions: Mapping[str, str]) -> bool:
        """Keep each queue's description as an example of it. Returns whether any has changed."""
        entries, wanted = self.entries, {DESCRIPTION + name: name for name in descriptions}
        known = [entries.get(i) for i in entries.examples if i.startswith(DESCRIPTION)]
        for entry in sorted(known, key=attrgetter("number")):
            name = wanted.get(entry.id)
            if name and entry.content == pack("", descriptions[name]):
                del wanted[entry.id]
            else:
                self._drop(entry)
        for entry_id, name in wanted.items():
            if not self._refusal(name):
                entry = entries.admit(entry_id, pack("", descriptions[name]))
                entries.label(entry, self.queues.number_of(name))
                self.facts.append(Fact("described", entry))
        return bool(self.facts)

    def stranded(self) -> int:
        """How many examples of merged queues are still to move."""
        return sum(len(self.entries.members[queue]) for queue in self.queues.merged)

    def settle(self, limit: int) -> None:
        """Move some of them."""
        members, merged = self.entries.members, self.queues.merged
        stranded = (ticket_id for queue in sorted(merged) for ticket_id in members[queue])
        for entry in list(map(self.entries.get, islice(stranded, limit))):
            self.entries.label(entry, merged[entry.queue])
            self.facts.append(Fact("moved", entry))

    def evict(self) -> None:
        """The oldest example of the largest queue goes first, so that rare queues stay."""
        members = self.entries.members
        sizes = list(map(len, map(members.__getitem__, range(len(self.queues.names)))))
        self._drop(self.entries.oldest(members[sizes.index(max(sizes))]))
        self.evicted += 1

    def tidy(self, ends_waits: bool) -> None:
        """Keep the limits, and with `ends_waits` give up on labels that have waited too long."""
        entries, tickets, settings = self.entries, self.entries.tickets, self._settings
        if len(entries.by_id) + len(entries.packed) + tickets.shelved > self._least_limit:
            while len(entries.examples) > settings.max_examples:
                self.evict()
            while len(tickets.held) + tickets.shelved > settings.max_waiting_tickets:
                entries.drop(entries.oldest_ticket())
            while len(entries.markers) > settings.max_deleted:
                entries.drop(entries.oldest(entries.markers))
            while len(entries.labels) > settings.max_waiting_labels:
                self._give_up(
                    entries.oldest(entries.labels), "`max_waiting_labels` others were waiting"
                )
        if ends_waits and entries.labels and self.clock.now is not None:
            self._end_waits(self.clock.now, self.clock.elapsed or 0)

    def _refusal(self, label: str) -> str | None:
        return self.queues.refusal(label, self._max_queues)

    def _learnable(self, event: Event, label: str) -> str | None:
        if event.actor in self._ignored:
            return None
        if refusal := self.queues.refusal(label, self._max_queues):
            # A live ticket that sits in a retired queue needs routing more than any other.
            is_live = event.content is not None and event.mode in (_ROUTE, _WATCH)
            if is_live and self.queues.find(label) is not None:
                return None
            raise BadRecord(refusal)
        return label

    def _take_content(self, event: Event, entry: Entry, found: list[Entry] | None) -> Entry:
        """Content has come for an id that is known. Returns its entry from now on."""
        if found:
            # A waiting label is left to be rejected by name, rather than lost.
            for double in (other for other in found[1:] if other.content is not None):
                self._drop(double)
            matching.unite(self.entries, event, found)
        if event.restores and markers.is_lifted(entry, event):
            self.entries.drop(entry)
            entry = self._admit(event)
            entry.restored_at = event.labeled_at
        elif matching.is_bare(entry):
            self._admit(event, entry)
            self._give_waiting_label(entry)
        else:
            self.facts.append(Fact("resent", entry))
        return entry

    def _note_placed(self, entry: Entry, queue: str | None) -> None:
        if queue and queue != entry.placed:
            entry.placed = queue
            self.entries.changed[entry.id] = entry

    def _admit(self, event: Event, bare: Entry | None = None) -> Entry:
        entry = self.entries.admit(event.id, event.content, bare)
        entry.intake, entry.dated_on_arrival = event.intake, event.dated_on_arrival
        if event.created_at is not None:
            entry.created_at = event.created_at
            self.clock.tick(event.created_at)
        if event.mode is _ROUTE:
            entry.routed = EMITTED
        elif event.mode is _WATCH:
            entry.routed = entry.routed or AWAITED
        self.facts.append(Fact("admitted", entry))
        return entry

    def _give_waiting_label(self, entry: Entry) -> None:
        if entry.label is None:
            return
        if refusal := self._refusal(entry.label):
            self._refuse(entry, refusal)
            entry.labeled_at, entry.rank, entry.history = None, None, ()
        else:
            self._give(entry, entry.label, None, "corrected")
        entry.label = entry.place = None

    def _start_waiting(self, ticket_id: str) -> Entry:
        entry = self.entries.create(ticket_id)
        entry.since = self.clock.elapsed
        self.entries.join(entry)
        return entry

    def _give(self, entry: Entry, name: str, event: Event | None, if_moved: Kind) -> bool:
        """Put a label in force. Returns whether that changed anything."""
        if entry.content is None:
            if entry.label == name:
                return False
            entry.label, entry.place = name, event.place if event else entry.place
            self.entries.changed[entry.id] = entry
            return True
        queue, before = self.queues.number_of(name), entry.queue
        if before != NO_QUEUE and self.queues.successor(before) == queue:
            return False
        self.entries.label(entry, queue)
        self.facts.append(Fact("labelled" if before == NO_QUEUE else if_moved, entry))
        return True

    def _note_emitted(self, entry: Entry) -> None:
        if entry.routed == AWAITED or (not entry.routed and entry.queue == NO_QUEUE):
            entry.routed = EMITTED
            self.entries.changed[entry.id] = entry
            self.facts.append(Fact("emitted", entry))

    def _drop(self, entry: Entry) -> None:
        self.entries.drop(entry)
        if entry.queue != NO_QUEUE:
            self.facts.append(Fact("removed", entry))

    def _delete(self, event: Event, found: list[Entry]) -> None:
        if markers.is_news(event, found):
            for entry in found:
                self._drop(entry)
            marker = markers.leave(self.entries, event, found)
            self.facts += [Fact("deleted", entry) for entry in found or [marker]]

    def _end_waits(self, now: float, elapsed: float) -> None:
        """A label that must wait longer goes to the back of the line, and so holds up no other."""
        entries, wait = self.entries, self._label_wait
        while entries.labels:
            entry = entries.oldest(entries.labels)
            since = entry.since
            if since is not None and 0 <= elapsed - since < wait:
                break
            # Labels may be read ahead of their tickets, so a label's own date counts too.
            is_recent = entry.labeled_at is not None and now - entry.labeled_at < wait
            if since is None or since > elapsed or is_recent:
                entries.leave(entry)
                entry.since = elapsed
                entries.join(entry)
            else:
                self._give_up(entry, "`label_wait` had passed")

    def _give_up(self, entry: Entry, why: str) -> None:
        self.entries.drop(entry)
        if entry.label:
            self._refuse(entry, f"this label's ticket had not come when {why}")

    def _refuse(self, entry: Entry, reason: str) -> None:
        self.facts.append(Fact("refused", entry, rejected(reason, entry.place or "a label")))
