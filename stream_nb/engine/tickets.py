"""What the ledger shows of its tickets. Nothing here changes it."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from itertools import islice
from typing import Any, Final, NamedTuple

import numpy as np

from stream_nb.changes import Undo
from stream_nb.content import split, unpack
from stream_nb.ledger.entry import DESCRIPTION, Entry, Label
from stream_nb.ledger.ledger import Ledger
from stream_nb.ledger.shelf import LEFT, SUMMARY, Summaries
from stream_nb.ledger.waiting import View
from stream_nb.mail.zones import zones
from stream_nb.results import (
    ActorView,
    Decision,
    LabelView,
    Reversal,
    ReviewPage,
    TicketView,
    UndoPreview,
    shown_why,
)
from stream_nb.spelling import format_time

_PREVIEWED: Final = 100


class Query(NamedTuple):
    """A page of the review list."""

    limit: int = 50
    after: int | None = None
    oldest_first: bool = False
    search: str = ""
    """Words that must all be in the ticket's id, subject, text or fields."""
    queue: str | None = None
    """The predicted one."""
    field: tuple[str, str] | None = None
    decision: Decision | None = None


def _time(seconds: float | None) -> str | None:
    return None if seconds is None else format_time(seconds)


def _present_name(ledger: Ledger, label: Label) -> str:
    queue = ledger.queues.find(label.name)
    return label.name if queue is None else ledger.queues.names[queue]


def view(ledger: Ledger, entry: Entry) -> TicketView:
    said, content = entry.prediction if entry.routed else None, entry.content or b""
    history: list[LabelView] = [
        {
            "label": _present_name(ledger, label),
            "actor": label.actor,
            "time": _time(label.time),
            "undone": label.undone,
        }
        for label in ledger.history_of(entry)
    ]
    return {
        "id": entry.id,
        **unpack(content),
        "zones": zones(content),
        "created_at": _time(entry.created_at),
        "label": ledger.queues.name_of(entry.queue),
        "labeled_at": _time(entry.labeled_at),
        "predicted": ledger.queues.name_of(said.queue) if said else None,
        "confidence": said.confidence if said else None,
        "decision": said.decision if said else None,
        "why": shown_why(said.why, said.rule) if said else None,
        "rule": said.rule if said else None,
        "history": history,
    }


def whole(ledger: Ledger, ids: Iterable[str]) -> dict[str, Entry]:
    """The tickets that are remembered."""
    return {i: entry for i in ids if (entry := ledger.find(i)) and entry.content is not None}


def _matches(ticket: Entry, words: Sequence[str], field: str | None) -> bool:
    subject, text, fields = split(ticket.content or b"")
    values = [f"{name}={value}".casefold() for name, value in fields]
    if field and field not in values:
        return False
    whole = "\n".join((ticket.id, subject, text, *values)).casefold()
    return all(word in whole for word in words)


def _selected(waiting: View, query: Query, queues: Sequence[int]) -> Iterator[Summaries]:
    words, field = query.search.casefold().split(), query.field and "=".join(query.field).casefold()
    for some in waiting.summaries():
        is_wanted = some["left"] > 0
        if query.decision:
            is_wanted &= some["left"] == LEFT[query.decision]
        if query.queue:
            is_wanted &= np.isin(some["queue"], queues)
        if words or field:
            tickets = waiting.read(some[is_wanted])
            is_wanted = np.isin(
                some["order"], [t.order for t in tickets if _matches(t, words, field)]
            )
        yield some.compress(is_wanted)


def review_page(ledger: Ledger, query: Query, lock: AbstractContextManager[object]) -> ReviewPage:
    """The lock is held only at the start and at the end, not during a search."""
    with lock:
        waiting, queues = ledger.entries.tickets.view(for_review=True), ledger.queues
        wanted = queues.find(query.queue or "")
        predicted = [q for q in range(len(queues.names)) if queues.successor(q) == wanted]
    total, first, sign = 0, np.empty(0, SUMMARY), 1 if query.oldest_first else -1
    for some in _selected(waiting, query, predicted):
        total += len(some)
        later = some if query.after is None else some[sign * some["number"] > sign * query.after]
        first = np.concatenate([first, later])
        first = first[np.argsort(sign * first["number"], kind="stable")[: query.limit + 1]]
    page = sorted(waiting.read(first[: query.limit]), key=lambda ticket: sign * ticket.number)
    with lock:
        ledger.entries.recall([ticket.id for ticket in page])
        now = (ledger.entries.tickets.held.get(ticket.id) for ticket in page)
        views = [view(ledger, entry) for entry in now if entry]
    has_more = 0 < query.limit < len(first)
    last = int(first["number"][query.limit - 1]) if has_more else None
    return {"total": total, "tickets": views, "next": last}


def examples(ledger: Ledger, queue: str | None) -> Iterator[dict[str, Any]]:
    """The examples as labelled tickets, oldest first. Those of retired queues are left out."""
    queues = ledger.queues
    wanted = None if queue is None else queues.existing(queue)
    found = [
        (entry.number, entry.id, entry.content, entry.created_at, entry.labeled_at, name)
        for number, line in ledger.entries.members.items()
        if queues.successor(number) not in queues.retired
        if wanted in (None, queues.successor(number)) and (name := queues.name_of(number))
        for entry in map(ledger.entries.peek, line)
        if not entry.id.startswith(DESCRIPTION)
    ]
    return (_example(*example[1:]) for example in sorted(found))


def _example(
    ticket_id: str,
    content: bytes | None,
    created_at: float | None,
    labeled_at: float | None,
    label: str,
) -> dict[str, Any]:
    ticket = unpack(content or b"")
    optional = {
        "subject": ticket["subject"],
        "fields": ticket["fields"],
        "created_at": _time(created_at),
        "labeled_at": _time(labeled_at),
    }
    given = {key: value for key, value in optional.items() if value}
    return {"id": ticket_id, "text": ticket["text"], "label": label, **given}


def latest_examples(ledger: Ledger, queue: str, limit: int) -> list[str]:
    ledger.entries.put_in_order()
    return list(islice(reversed(ledger.entries.members[ledger.queues.existing(queue)]), limit))


def actors(entries: Iterable[Entry]) -> list[ActorView]:
    """Who gave the labels that can be undone, the busiest first."""
    labels, last = Counter[str](), dict[str, float]()
    for entry in entries:
        for label in entry.history:
            if label.actor and not label.undone:
                labels[label.actor] += 1
                if label.time is not None:
                    last[label.actor] = max(label.time, last.get(label.actor, label.time))
    return [
        {"actor": actor, "labels": count, "last": _time(last.get(actor))}
        for actor, count in sorted(labels.items(), key=lambda one: (-one[1], one[0]))
    ]


def preview_undo(ledger: Ledger, undo: Undo) -> UndoPreview:
    affected = ledger.affected_by(undo)
    reversals: list[Reversal] = []
    for entry in affected[:_PREVIEWED]:
        label = ledger.label_after(entry, undo)
        back_to = _present_name(ledger, label) if label else None
        reversals.append({"id": entry.id, "label": ledger.label_of(entry), "back_to": back_to})
    return {"count": len(affected), "tickets": reversals}
