"""What a delete leaves behind, so that a resend does not bring its ticket back.

A delete with a time is a move to a helpdesk's trash, which a later record can undo. One without
is for good.
"""

from stream_nb.events import Event
from stream_nb.identity import MAX_ZONE_OFFSET
from stream_nb.ledger.entries import Entries
from stream_nb.ledger.entry import Entry
from stream_nb.ledger.matching import filed_at, ids_of


def is_news(event: Event, found: list[Entry]) -> bool:
    """Whether a delete changes anything: it is no repeat, and has not been undone since."""
    time = _trashed_at(event, found)
    if time and any(time < (entry.restored_at or 0) for entry in found):
        return False
    return not (len(found) == 1 and found[0].deleted and found[0].labeled_at == time)


def leave(entries: Entries, event: Event, dropped: list[Entry]) -> Entry:
    marker = entries.create(event.id)
    marker.deleted, marker.created_at = True, filed_at(event)
    marker.labeled_at = _trashed_at(event, dropped)
    entries.join(marker)
    entries.add_aliases(marker, [*ids_of(dropped), *event.aliases])
    return marker


def is_lifted(entry: Entry, event: Event) -> bool:
    if not entry.deleted or entry.id != event.id or entry.labeled_at is None:
        return False
    return (event.labeled_at or 0) > entry.labeled_at


def _trashed_at(event: Event, found: list[Entry]) -> float | None:
    """The latest that the ticket can have gone to the trash; None if it is deleted for good."""
    time = event.labeled_at and event.labeled_at + MAX_ZONE_OFFSET * event.local_time
    for earlier in (entry.labeled_at for entry in found if entry.deleted):
        time = time and earlier and max(time, earlier)
    return time or None
