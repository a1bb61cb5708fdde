"""The router as Python programs use it: tickets as dicts, and a model that can be saved."""

import heapq
import sys
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from itertools import chain, repeat
from os import PathLike
from pathlib import Path
from typing import Any, Final, NamedTuple, Self, cast

from stream_nb.changes import QueueChange, SettingsChange, Undo
from stream_nb.engine.engine import Engine
from stream_nb.engine.pipeline import PLAN_SIZE
from stream_nb.engine.predictions import Block, Predictions, to_dicts
from stream_nb.engine.tickets import Query
from stream_nb.errors import BadRecord
from stream_nb.events import Event, Mode
from stream_nb.inputs.plain_text import escaped
from stream_nb.inputs.python_values import (
    Label,
    Ticket,
    as_id,
    as_label,
    as_labels,
    as_record,
    as_records,
    as_tickets,
)
from stream_nb.inputs.records import Record, content_of, to_event
from stream_nb.inputs.times import read_time
from stream_nb.ledger.changes import Changes
from stream_nb.results import (
    Alert,
    Explanation,
    Prediction,
    QueueView,
    Rejected,
    Result,
    RouterStatus,
    RuleView,
    SegmentView,
    TicketView,
    UndoPreview,
    rejected,
)
from stream_nb.routing.routing import Arrays
from stream_nb.settings import Settings, validate_settings
from stream_nb.spelling import Scalar, as_text
from stream_nb.store.saving import SavedFolders
from stream_nb.threads import side_by_side

_NO_CONTENT: Final = "expected `subject`, `text` or `fields`; found none"

Time = datetime | str | float | None


class _Pickled(NamedTuple):
    settings: Settings
    state: Changes
    counted_with: str
    tables: Arrays
    folders: SavedFolders


def _questions(records: Sequence[Record], first: int = 0) -> tuple[list[str], list[bytes]]:
    """The tickets' ids and contents."""
    contents = list(map(content_of, records))
    if not all(contents):
        raise BadRecord(f"ticket {first + contents.index(None)}: {_NO_CONTENT}")
    return [as_text(record.id) for record in records], cast(list[bytes], contents)


class Router:
    """The whole engine, in memory. Any thread may call it.

    A ticket is a dict with `subject`, `text` or `fields`, or just its text.

    >>> router = Router()
    >>> router.learn_one({"id": "T1", "text": "My card was stolen"}, "cards")
    >>> router.learn_one({"id": "T2", "text": "I forgot my password"}, "login")
    >>> router.predict_one("Someone has stolen my card")["label"]
    'cards'
    >>> router.learn_one({"id": "T1"}, "fraud")
    >>> router.predict_one("Someone has stolen my card")["label"]
    'fraud'
    """

    def __init__(self, settings: Settings | None = None, **overrides: Any) -> None:
        if settings is None or overrides:
            given = settings.model_fields_set if settings else ()
            settings = validate_settings({k: getattr(settings, k) for k in given} | overrides)
        self.engine = Engine(settings)
        self._folders = SavedFolders()

    def __getstate__(self) -> _Pickled:
        with self.engine.lock:
            state, settings = self.engine.whole_state(), self.settings
            counted_with, tables = self.engine.tables()
            copies = {name: array.copy() for name, array in tables.items()}
            return _Pickled(settings, state, counted_with, copies, self._folders)

    def __setstate__(self, pickled: _Pickled) -> None:
        self.engine, self._folders = Engine(pickled.settings), pickled.folders
        entries = [
            *filter(None, chain(pickled.state.examples.values(), pickled.state.waiting.values()))
        ]
        # The arrays may come read-only, as joblib maps them.
        tables = {name: array.copy() for name, array in pickled.tables.items()}
        self.engine.restore(pickled.state, lambda _: entries, {pickled.counted_with: tables}.get)

    def predict_one(self, ticket: Ticket) -> Prediction:
        """Predict a ticket's queue. Nothing is stored or counted."""
        return to_dicts(self.engine.predict(*_questions([as_record(ticket)]))[0])[0]

    def predict_many(self, tickets: Iterable[Ticket] | Any) -> Predictions:
        """Predict dicts, texts or a data frame's rows. Many are spread over the cores."""
        given = as_tickets(tickets)
        with self.engine.predicting() as predict:

            def predict_from(first: int) -> list[Block]:
                records = as_records(given[first : first + PLAN_SIZE], first)
                return predict(*_questions(records, first))

            blocks = side_by_side(predict_from, range(0, len(given), PLAN_SIZE))
        return Predictions([*chain.from_iterable(blocks)])

    def explain(self, ticket: Ticket) -> Explanation:
        """The words, phrases and fields that separate the winner from the runner-up."""
        return self.explain_many([as_record(ticket)])[0]

    def explain_many(self, tickets: Iterable[Ticket] | Any) -> list[Explanation]:
        blocks = self.engine.predict(*_questions(as_records(as_tickets(tickets))), explain=True)
        return [explanation for block in blocks for explanation in block.explanations]

    def telling_terms(self, queue: str, limit: int = 5, examples: int = 50) -> list[str]:
        """The words, phrases and fields that most often decide for a queue's latest examples."""
        latest = self.engine.views.latest_examples(queue, examples)
        name, weights = self.engine.views.queue_named(queue), defaultdict[str, float](float)
        for block in self.engine.predict_stored(latest, explain=True):
            for explanation in block.explanations:
                for reason in explanation["reasons"] if explanation["label"] == name else ():
                    if reason["kind"] not in ("baseline", "meaning"):
                        weights[reason["term"].lower()] += reason["contribution"]
        telling = (term for term, weight in weights.items() if weight > 0)
        return heapq.nlargest(limit, telling, key=weights.__getitem__)

    def learn_one(self, ticket: Ticket, label: Scalar = None) -> None:
        """Learn a ticket's label, given here or as its `label`.

        A new label for the same `id` is a correction, for which the id alone is enough. A ticket
        without an id is a new example each time.
        """
        record = as_record(ticket)
        with self.engine.lock:
            self.engine.learn_one(self._lesson(record, as_label(label), Mode.LEARN, 0), time.time())

    def learn_many(
        self, tickets: Iterable[Ticket] | Any, labels: Iterable[Scalar] | None = None
    ) -> Predictions:
        """Learn in order. Returns what was predicted for each ticket just before it was learned.

        If any ticket is bad, none is learned.
        """
        records = as_records(as_tickets(tickets))
        given: Sequence[Label] = [None] * len(records) if labels is None else as_labels(labels)
        if len(given) != len(records):
            raise BadRecord(
                f"expected one label for each of {len(records)} tickets, got {len(given)}"
            )
        with self.engine.lock:
            events = list(
                map(self._lesson, records, given, repeat(Mode.REHEARSE), range(len(records)))
            )
            return Predictions(self.engine.learn_many(events, time.time()))

    def handle(self, records: Iterable[Mapping[str, Any]]) -> list[Result]:
        """Take tickets, labels and deletes as `stream-nb run` does; return all their results."""
        events: list[Event | Rejected] = []
        for number, record in enumerate(records, 1):
            try:
                events.append(to_event(as_record(record), Mode.ROUTE, "record", number))
            except BadRecord as error:
                events.append(rejected(error, f"record {number}"))
        return self.engine.process(events, received_at=time.time())

    def forget(self, ticket_id: str | int) -> None:
        """Unlearn a ticket and drop its text. The id cannot be learned again."""
        self.engine.process([to_event(Record(id=as_id(ticket_id), deleted=True))])

    def rename_queue(self, old: str, new: str) -> None:
        """Later labels under the old name follow the rename."""
        self.engine.change(QueueChange("rename", old, new))

    def merge_queues(self, source: str, into: str) -> None:
        """Move a queue's examples, and its later labels, to another."""
        with self.engine.lock:
            self.engine.change(QueueChange("merge", source, into))
            self.engine.settle(sys.maxsize)

    def retire_queue(self, name: str) -> None:
        """Never predict a queue again."""
        self.engine.change(QueueChange("retire", name))

    def configure(self, **settings: Any) -> None:
        """Change settings that are stored with the state."""
        with self.engine.lock:
            self.engine.change(SettingsChange(settings, confirmed=True))
            self.engine.settle(sys.maxsize)

    def undo(
        self, actor: str, since: Time = None, until: Time = None, *, preview: bool = False
    ) -> UndoPreview:
        """Take back the labels that an actor gave in a span of time. Returns what that changes."""
        undo = Undo(as_text(actor), read_time(since, "since"), read_time(until, "until"))
        with self.engine.lock:
            changes = self.engine.views.preview_undo(undo)
            if not preview:
                self.engine.change(undo)
        return changes

    @property
    def settings(self) -> Settings:
        return self.engine.settings

    def status(self) -> RouterStatus:
        return self.engine.views.status()

    def queues(self) -> list[QueueView]:
        return self.engine.views.queues()

    def segments(self) -> list[SegmentView]:
        return self.engine.views.segments()

    def rules(self) -> list[RuleView]:
        return self.engine.views.rules()

    def examples(self, queue: str | None = None) -> Iterator[dict[str, Any]]:
        """The examples as labelled tickets. Sent to a new router, they give it the same texts."""
        return (
            example
            | {part: escaped(example[part]) for part in ("subject", "text") if part in example}
            for example in self.engine.views.examples(queue)
        )

    def alerts(self, limit: int = 50) -> list[Alert]:
        return self.engine.views.alerts(limit)

    def review(self, limit: int = 50) -> list[TicketView]:
        return self.engine.views.review_page(Query(limit))["tickets"]

    def ticket(self, ticket_id: str | int) -> TicketView | None:
        return self.engine.views.ticket(as_id(ticket_id))

    def digest(self) -> str:
        return self.engine.digest()

    def save(self, folder: str | PathLike[str]) -> None:
        """Write a state folder, which the commands read too. It replaces an earlier one whole.

        A folder that was written to since this router loaded or saved it is refused.
        """
        self.engine.keep_given()
        self._folders.save(Path(folder), self.engine)

    @classmethod
    def load(
        cls, folder: str | PathLike[str], settings: Settings | None = None, **overrides: Any
    ) -> Self:
        """Read a state folder into memory. The folder does not change until `save`."""
        router = cls(settings, **overrides)
        router._folders.load(Path(folder), router.engine)
        router.engine.keep_given()
        router.engine.settle(sys.maxsize)
        return router

    def warm_up(self) -> None:
        """Compile or load the kernels now, rather than for the first ticket."""
        spare = Router(self.settings)
        spare.handle([{"id": 1, "subject": "Re:", "text": "warm", "label": "up"}])
        spare.status()
        spare.engine.tables()

    def _lesson(self, record: Record, label: Label, mode: Mode, position: int) -> Event:
        if label is not None:
            record.label = label
        try:
            if record.id is None:
                if record.text is None and content_of(record) is None:
                    raise BadRecord(_NO_CONTENT)
                record.id = self.engine.unused_id(position)
            event = to_event(record, mode, "ticket", position)
        except BadRecord as error:
            raise BadRecord(f"ticket {position}: {error}") from None
        if event.label is None and not event.deleted:
            raise BadRecord(f"ticket {position} has no label")
        return event
