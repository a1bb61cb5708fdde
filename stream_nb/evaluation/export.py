"""An export as a list of cases: each ticket once, with the labels that it got.

The router's own ledger reads the records, so they mean here what they mean in `train`.
"""

from collections.abc import Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any, Final

from msgspec import Struct

from stream_nb.errors import BadRecord
from stream_nb.evaluation.spool import Spool, Spooled, SpooledExamples
from stream_nb.events import Event, Mode
from stream_nb.ledger.ledger import Ledger
from stream_nb.results import Rejected, rejected
from stream_nb.settings import Settings
from stream_nb.settings.engine import MOST_QUEUES
from stream_nb.spelling import queue_key

Row = tuple[Mapping[str, Any], list[Event | Rejected]]

SPLIT_COLUMN: Final = "split"
TEST_VALUES: Final = frozenset({"test", "testing", "holdout"})


class Label(Struct, gc=False):
    name: str
    time: float | None = None
    lag: int | None = None
    """How many tickets the file has between its own and it. None if the two are one record."""
    number: int = 0
    """Its place among the file's labels, if it has a `lag`."""


class Case(Struct, gc=False):
    id: str
    stored: bytes | Spooled
    created_at: float | None = None
    labels: tuple[Label, ...] = ()
    """Each queue that it was put in, oldest first."""
    held_out: bool = False
    """Predicted after all other cases, and never learned."""

    @property
    def content(self) -> bytes:
        return bytes(self.stored)

    @property
    def label(self) -> str | None:
        """The queue that it ended in."""
        return self.labels[-1].name if self.labels else None


@dataclass
class Export:
    cases: list[Case] = field(default_factory=list)
    rejected: int = 0
    first_rejection: Rejected | None = None
    labels_without_ticket: int = 0
    has_split_column: bool = False

    def reject(self, rejection: Rejected) -> None:
        self.rejected += 1
        self.first_rejection = self.first_rejection or rejection

    def hold_out(self, test: Export) -> None:
        """Add another file as the test part, whatever either file's split column says."""
        ids, spellings = {case.id for case in self.cases}, dict[str, str]()
        for case in self.cases:
            case.held_out = False
        for case in test.cases:
            case.held_out = True
            if case.id in ids:  # Two exports often number their rows alike.
                case.id += " (test)"
        self.cases += test.cases
        for label in (label for case in self.cases for label in case.labels):
            label.name = spellings.setdefault(queue_key(label.name), label.name)
        self.rejected += test.rejected
        self.first_rejection = self.first_rejection or test.first_rejection
        self.labels_without_ticket += test.labels_without_ticket


def _split_of(row: Mapping[str, Any]) -> str | None:
    for name, value in row.items():
        if str(name).strip().lower() == SPLIT_COLUMN:
            return str(value).strip().lower()
    return None


class _Ticket(Struct, gc=False):
    case: Case
    place: int


class _Collector:
    def __init__(
        self, ignore_actors: Iterable[str], spool: Spool | None, examples: SpooledExamples
    ) -> None:
        self.export, self._spool, self._examples = Export(), spool, examples
        self._ledger = Ledger(Settings(ignore_actors=[*ignore_actors], max_queues=MOST_QUEUES))
        self._tickets: dict[int, _Ticket] = {}
        """By their entry's number, since a ticket can have several ids."""
        self._plain: dict[str, tuple[Label]] = {}
        """Most rows have one undated label. To save memory, those of a queue share it."""
        self._labels = self._labels_since_ticket = 0

    def add(self, event: Event, held_out: bool) -> None:
        ledger, admitted = self._ledger, None
        event.mode = Mode.LEARN
        if self._examples.is_due(event.content or b""):
            ledger.entries.pack_examples(self._examples)
        ledger.recall([event])
        try:
            ledger.apply(event, None)
        except BadRecord as error:
            self.export.reject(rejected(error, event.place))
        facts, ledger.facts = ledger.facts, []
        for fact in facts:
            entry = fact.entry
            if fact.rejection:
                self.export.reject(fact.rejection)
            elif fact.kind == "admitted" and entry.content is not None:
                case = Case(entry.id, entry.content, entry.created_at, (), held_out)
                if self._spool:
                    case.stored = Spooled(self._spool, self._spool.add(entry.content))
                self._tickets[entry.number] = _Ticket(case, len(self._tickets) + 1)
                admitted, self._labels_since_ticket = entry, 0
            elif fact.kind in ("labelled", "corrected") and (name := ledger.label_of(entry)):
                ticket = self._tickets[entry.number]
                lag = None if entry is admitted else len(self._tickets) - ticket.place
                if lag is None and entry.labeled_at is None:
                    ticket.case.labels = self._plain.setdefault(name, (Label(name),))
                else:
                    ticket.case.labels += (Label(name, entry.labeled_at, lag, self._labels),)
                self._labels += 1
                self._labels_since_ticket += 1

    def finish(self) -> Export:
        export, kept = self.export, {entry.number for entry in self._ledger.entries.copies()}
        export.cases = [ticket.case for number, ticket in self._tickets.items() if number in kept]
        export.labels_without_ticket = len(self._ledger.entries.labels)
        # A list of tickets followed by a list of labels does not tell when each label came.
        if 2 * self._labels_since_ticket > self._labels:
            for label in (label for case in export.cases for label in case.labels):
                label.lag = None
        return export


def collect(
    rows: Iterable[Row], ignore_actors: Iterable[str] = (), spool: Spool | None = None
) -> Export:
    """Join each ticket's first content to its labels, and leave out deleted tickets."""
    with closing(SpooledExamples()) as examples:
        collector = _Collector(ignore_actors, spool, examples)
        for row, records in rows:
            split = _split_of(row)
            collector.export.has_split_column |= split is not None
            for record in records:
                if isinstance(record, Event):
                    collector.add(record, held_out=split in TEST_VALUES)
                else:
                    collector.export.reject(record)
        return collector.finish()
