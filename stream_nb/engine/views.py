"""What an engine knows, for showing. Any thread may ask, and asking changes no result."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import RLock
from typing import Any

from stream_nb.changes import Undo
from stream_nb.engine import measures, tickets
from stream_nb.engine.parts import Parts
from stream_nb.engine.pipeline import Pipeline
from stream_nb.results import (
    ActorView,
    Alert,
    Period,
    QueueView,
    ReviewPage,
    RouterStatus,
    RuleView,
    SegmentView,
    TicketView,
    UndoPreview,
)


class Views:
    def __init__(self, parts: Parts, pipeline: Pipeline, lock: RLock) -> None:
        self._parts, self._pipeline, self._lock = parts, pipeline, lock

    @contextmanager
    def settled(self) -> Iterator[Parts]:
        """Hold the engine's lock, and give its parts once no counting is put off."""
        with self._lock:
            self._pipeline.flush()
            yield self._parts

    def status(self) -> RouterStatus:
        with self.settled() as parts:
            return measures.status(parts)

    def queues(self) -> list[QueueView]:
        with self.settled() as parts:
            return measures.queues(parts)

    def segments(self) -> list[SegmentView]:
        with self.settled() as parts:
            return measures.segments(parts)

    def rules(self) -> list[RuleView]:
        with self.settled() as parts:
            return measures.rules(parts)

    def precision_history(self) -> list[Period]:
        with self.settled() as parts:
            return measures.periods(parts)

    @property
    def evicted(self) -> int:
        return self._parts.ledger.evicted

    def unknown_queues(self) -> list[str]:
        """The part of the status's advice that is about names in the settings."""
        with self.settled() as parts:
            return list(measures.unknown_queues(parts))

    def queue_named(self, name: str) -> str | None:
        """The present name of the queue that a label would go to."""
        with self._lock:
            queues = self._parts.ledger.queues
            return None if (queue := queues.find(name)) is None else queues.name_of(queue)

    def alerts(self, limit: int = 50) -> list[Alert]:
        with self.settled() as parts:
            return parts.watching.alerts(limit)

    def alert_tickets(self, alert_id: str) -> list[str] | None:
        with self.settled() as parts:
            return parts.watching.alert_tickets(alert_id)

    def ticket(self, ticket_id: str) -> TicketView | None:
        with self.settled() as parts:
            entry = parts.ledger.find(ticket_id)
            return (
                tickets.view(parts.ledger, entry) if entry and entry.content is not None else None
            )

    def review_page(self, query: tickets.Query) -> ReviewPage:
        """Unlabelled tickets that were left to a person. A search lets other calls in between."""
        with self.settled() as parts:
            ledger = parts.ledger
        return tickets.review_page(ledger, query, self._lock)

    def examples(self, queue: str | None = None) -> Iterator[dict[str, Any]]:
        with self.settled() as parts:
            return tickets.examples(parts.ledger, queue)

    def latest_examples(self, queue: str, limit: int) -> list[str]:
        with self.settled() as parts:
            return tickets.latest_examples(parts.ledger, queue, limit)

    def actors(self) -> list[ActorView]:
        with self.settled() as parts:
            entries = parts.ledger.entries.with_labels()
        return tickets.actors(entries)

    def preview_undo(self, undo: Undo) -> UndoPreview:
        with self.settled() as parts:
            return tickets.preview_undo(parts.ledger, undo)
