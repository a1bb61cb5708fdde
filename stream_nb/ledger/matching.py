"""Which entries an event is about. A ticket may have several ids, and an id several tickets."""

from collections.abc import Iterable, Sequence
from operator import attrgetter

from stream_nb.errors import BadRecord
from stream_nb.events import Event, Mode
from stream_nb.identity import is_same_ticket, may_be_same_time
from stream_nb.ledger.entries import Entries
from stream_nb.ledger.entry import NO_QUEUE, UNROUTED, Entry


def named(entries: Entries, ticket_id: str) -> list[Entry]:
    """The ticket or marker with this id; else those with this alias; else its waiting label."""
    own = entries.by_id.get(ticket_id)
    if (own is None or is_bare(own)) and (others := entries.by_alias.get(ticket_id)):
        return sorted(map(entries.by_id.__getitem__, others), key=attrgetter("number"))
    return [own] if own else []


def matches(entries: Entries, event: Event) -> list[Entry]:
    """The entries of an event's ticket under any of its ids, with the one to keep first.

    If its own id is another ticket's, and no other id finds it, that ticket's entry is returned.
    """
    own, names = entries.by_id.get(event.id), (event.id, *event.aliases)
    if event.content is None and not event.aliases:
        if len(found := named(entries, event.id)) > 1:
            raise BadRecord(f"id {event.id!r} is a second id of several tickets; give the first")
        return [*found, own] if own and found[0] is not own else found
    ids = {*names, *(other for name in names for other in entries.by_alias.get(name, ()))}
    found = [
        entry
        for entry in filter(None, map(entries.by_id.get, ids))
        if (entry is own or may_be_same_time(filed_at(event), filed_at(entry)))
        and not _is_another(event, entry)
    ]
    if own and all(map(is_bare, found)):
        return [own]
    if any(entry.content is not None for entry in found):
        # A marker has no text to show that it is this ticket's, rather than a namesake's.
        found = [entry for entry in found if entry is own or not entry.deleted]
    return sorted(found, key=_worth, reverse=True)


def unite(entries: Entries, event: Event, found: list[Entry]) -> None:
    """Give the entry that is kept all of its ticket's ids. A new ticket gets the event's own."""
    kept, names = found[0], ids_of(found)
    if is_bare(kept) and event.id not in entries.by_id:
        entries.rename(kept, event.id)
    entries.add_aliases(kept, [*names, event.id])


def contests(entries: Entries, event: Event, entry: Entry) -> bool:
    """Whether an event is of another ticket than its id's entry. Raises unless it is only routed.

    That ticket's labels may follow under the same id, so the id stays in doubt until the first
    ticket is sent again.
    """
    if event.content is None:
        if event.label:
            raise _taken(event.id)
        return True
    is_another = _is_another(event, entry)
    is_live = event.mode in (Mode.ROUTE, Mode.WATCH)
    if is_another and event.label and not (is_live and event.provisional):
        raise _taken(event.id)
    if is_another and is_live and _may_follow_up(event, entry):
        return False
    if entry.contested != is_another:
        entry.contested = is_another
        entries.changed[entry.id] = entry
    if is_another and not is_live:
        raise _taken(event.id)
    return is_another


def check_all(entries: Entries, events: Sequence[Event]) -> None:
    """Raise if one of these labelled events is of another ticket than its id's first."""
    ids = {event.id for event in events}
    is_new = entries.by_id.keys().isdisjoint(ids) and entries.by_alias.keys().isdisjoint(ids)
    if is_new and len(ids) == len(events):
        return
    firsts: dict[str, Event] = {}
    for event in events:
        for entry in named(entries, event.id):
            is_in_doubt = entry.contested and event.content is None and event.id not in firsts
            if (is_in_doubt and event.label) or _is_another(event, entry):
                raise _taken(event.id)
        if event.content and (first := firsts.setdefault(event.id, event)) is not event:
            content = first.content or b""
            if not is_same_ticket(event.content, filed_at(event), content, filed_at(first)):
                raise _taken(event.id)


def is_bare(entry: Entry) -> bool:
    """Whether it only waits for its ticket."""
    return entry.content is None and not entry.deleted


def filed_at(ticket: Event | Entry) -> float | None:
    return None if ticket.dated_on_arrival else ticket.created_at


def ids_of(found: Iterable[Entry]) -> list[str]:
    return [name for entry in found for name in (entry.id, *entry.aliases)]


def _is_another(event: Event, entry: Entry) -> bool:
    if event.content is None or entry.content is None:
        return False
    return not is_same_ticket(event.content, filed_at(event), entry.content, filed_at(entry))


def _may_follow_up(event: Event, entry: Entry) -> bool:
    """Some desks send each message of a ticket under its id, while it awaits its first label."""
    is_waiting = entry.routed != UNROUTED and entry.queue == NO_QUEUE and not entry.contested
    return is_waiting and may_be_same_time(filed_at(event), filed_at(entry))


def _taken(ticket_id: str) -> BadRecord:
    return BadRecord(
        f"id {ticket_id!r} is used for two different tickets, so this record is not learned; "
        "check the id column, or keep each source's ids apart with --id-prefix"
    )


def _worth(entry: Entry) -> tuple[bool, bool, bool, float, int]:
    is_example = entry.queue != NO_QUEUE
    return entry.deleted, is_example, not is_bare(entry), entry.labeled_at or 0, entry.order
