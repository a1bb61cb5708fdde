"""The form that all alerts share."""

from collections.abc import Iterable, Sequence
from hashlib import blake2b
from typing import Any, Literal

from stream_nb.drift.recent import MAX_EXAMPLES, Recent
from stream_nb.results import Alert, QueueShare, Term

Kind = Literal["new_terms", "new_value", "quality", "queue_mix"]


def compose(
    recent: Recent,
    kind: Kind,
    message: str,
    examples: Iterable[str | None],
    *,
    terms: Sequence[Term] = (),
    queues: Sequence[QueueShare] = (),
    details: dict[str, Any] | None = None,
) -> Alert:
    """An alert that the latest row set off. `examples` come newest first."""
    ticket_id = recent.ids[-1]
    known = list(dict.fromkeys(filter(None, examples)))[:MAX_EXAMPLES]
    identity = repr((kind, ticket_id, known, message)).encode()
    return {
        "type": "alert",
        "kind": kind,
        "alert_id": blake2b(identity, digest_size=8).hexdigest(),
        "ticket_id": ticket_id,
        "time": recent.ticket(0).time,
        "terms": list(terms),
        "examples": known[::-1],
        "queues": list(queues),
        "details": details or {},
        "message": message,
    }


def listed(items: Sequence[str]) -> str:
    """
    >>> listed(["a"]), listed(["a", "b", "c"])
    ('a', 'a, b and c')
    """
    return f"{', '.join(items[:-1])} and {items[-1]}" if len(items) > 1 else items[0]


def destination(queues: Sequence[QueueShare]) -> str:
    """A sentence on where an alert's tickets went; empty if they were not routed."""
    if all(queue["label"] is None for queue in queues):
        return ""
    top, total = queues[0], sum(queue["tickets"] for queue in queues)
    if top["label"] is not None and 2 * top["tickets"] > total:
        return f" Most went to {top['label']}, with confidence {top['confidence']:.2f}."
    confidence = sum(queue["tickets"] * queue["confidence"] for queue in queues) / total
    return f" No one queue got most of them; confidence was {confidence:.2f}."
