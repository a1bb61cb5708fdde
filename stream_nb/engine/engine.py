"""The engine: events in, results out. It does no I/O and reads no clock.

Every public method takes `lock`, so any thread may call it. What only looks is in `views`.
"""

from collections.abc import Callable, Iterable, Iterator, MutableMapping, Sequence
from contextlib import contextmanager, nullcontext
from threading import Lock
from typing import Any

from stream_nb.changes import Change, QueueChange, SettingsChange, Undo
from stream_nb.encoder import load_encoder
from stream_nb.engine import tickets
from stream_nb.engine.answering import Output
from stream_nb.engine.locking import new_lock
from stream_nb.engine.parts import Parts
from stream_nb.engine.pipeline import PLAN_SIZE, Pipeline
from stream_nb.engine.predictions import Answered, Block, to_results, to_structs
from stream_nb.engine.replication import Replication
from stream_nb.engine.stored_settings import checked
from stream_nb.engine.views import Views
from stream_nb.errors import SettingsError
from stream_nb.events import Event
from stream_nb.ledger.changes import Changes
from stream_nb.ledger.entry import Entry
from stream_nb.ledger.shelf import Shelf
from stream_nb.results import (
    Rejected,
    Result,
    SettingView,
)
from stream_nb.routing.routing import Arrays
from stream_nb.settings import Settings
from stream_nb.vectors import Encoder


class Engine:
    def __init__(self, settings: Settings, load: Callable[[str], Encoder] = load_encoder) -> None:
        self.lock = new_lock()
        self._parts = Parts(settings, load)
        self._pipeline = Pipeline(self._parts)
        self._replication = Replication(self._parts, self._pipeline)
        self.views = Views(self._parts, self._pipeline, self.lock)
        self._is_new = bool(settings.descriptions)
        """Whether it has descriptions to learn, unless it first takes up a state."""

    @property
    def settings(self) -> Settings:
        """Those in force."""
        return self._parts.settings.in_force

    @property
    def top(self) -> int:
        """How many candidates a prediction lists; at least 2."""
        return self._pipeline.top

    @top.setter
    def top(self, candidates: int) -> None:
        self._pipeline.top = candidates

    def process(
        self,
        records: Sequence[Event | Rejected],
        behind: bool = False,
        received_at: float | None = None,
        spot_checks: bool = False,
    ) -> list[Result]:
        """As `answer`, with each prediction as a dict."""
        return to_results(self.answer(records, behind, received_at, spot_checks))

    def answer(
        self,
        records: Sequence[Event | Rejected],
        behind: bool = False,
        received_at: float | None = None,
        spot_checks: bool = False,
    ) -> list[Answered]:
        """Apply events in order, and return their results in order. Rejections pass through.

        Pass `behind` while older records may still be unread: then no wait ends by time, and a
        review waits for the end of the batch.
        `received_at` dates the labels that have no date. With `spot_checks`, PREDICT events get
        them too, as on a worker that leaves the storing to another.
        """
        with self.lock:
            self._start(received_at).feed(records, behind, spot_checks)
            outputs = self._finish()
        results: list[Answered] = []
        for block, notices in outputs:
            part: list[Answered] = [*to_structs(block)] if block else []
            notices.sort(key=lambda notice: notice[:2])
            for earlier, (at, _, notice) in enumerate(notices):
                part.insert(at + earlier, notice)
            results += part
        return results

    def predict(
        self,
        ids: Sequence[str],
        contents: Sequence[bytes],
        explain: bool = False,
        vectors: Sequence[bytes] = (),
    ) -> list[Block]:
        with self.lock:
            self._start(explaining=explain).ask(ids, contents, vectors=vectors)
            return [block for block, _ in self._finish() if block]

    @contextmanager
    def predicting(self) -> Iterator[Callable[[Sequence[str], Sequence[bytes]], list[Block]]]:
        """Hold the engine still, and give a `predict` that several threads may call at once."""
        with self.views.settled() as parts:
            self._start().flush()
            self._pipeline.follow_new_queues()
            turn = Lock() if parts.encoding.name else nullcontext()  # The encoder keeps notes.

            def predict(ids: Sequence[str], contents: Sequence[bytes]) -> list[Block]:
                pipeline = Pipeline(parts)
                pipeline.top = self.top
                with turn:
                    pipeline.ask(ids, contents)
                    pipeline.flush()
                return [block for block, _ in pipeline.outputs if block]

            yield predict

    def predict_stored(self, ids: Iterable[str], explain: bool = False) -> list[Block]:
        """Predict remembered tickets again, with today's model. Others are left out."""
        with self.views.settled() as parts:
            found = tickets.whole(parts.ledger, ids)
            contents = [entry.content or b"" for entry in found.values()]
            return self.predict(list(found), contents, explain, [e.vector for e in found.values()])

    def learn_one(self, event: Event, received_at: float | None = None) -> None:
        """The counting waits until something needs the result, and then is done in one batch."""
        with self.lock:
            self._parts.ledger.recall([event])
            self._start(received_at).apply(event)

    def learn_many(self, events: Sequence[Event], received_at: float | None = None) -> list[Block]:
        """Apply all of the events, or raise BadRecord and apply none."""
        with self.lock:
            self._parts.ledger.check_all(events)
            self._start(received_at).feed(events)
            return [block for block, _ in self._finish() if block]

    def unused_id(self, position: int) -> str:
        ledger = self._parts.ledger
        ticket_id = f"unnamed-{ledger.entries.counter}-{position}"
        while ledger.find(ticket_id):  # It came with another's export.
            ticket_id += "+"
        return ticket_id

    def change(self, change: Change) -> None:
        """Apply a change whole, or raise SettingsError. After a merge, `settle` moves examples."""
        with self.views.settled() as parts:
            parts.ledger.entries.put_in_order()
            if isinstance(change, QueueChange):
                parts.ledger.queues.change(change)
                parts.decider.outcomes.merge(parts.ledger.queues.merged)
                parts.version += change.action != "alias"
                parts.follow_queues()
                if change.action in ("merge", "retire"):
                    parts.watching.restart_rates()
            elif isinstance(change, Undo):
                for entry in parts.ledger.affected_by(change):
                    parts.ledger.undo(entry, change)
                    self._pipeline.take_facts()
            elif not self._change_settings(change):
                return
            parts.ledger.tidy(ends_waits=False)
            self._pipeline.take_facts()
            self._pipeline.review()

    def settle(self, limit: int) -> int:
        """Move examples of merged queues, and encode those without a vector: up to `limit` of each.

        Returns how many remain.
        """
        with self.views.settled() as parts:
            ledger, left = parts.ledger, limit
            while ledger.stranded() and left > 0:
                ledger.entries.put_in_order()
                ledger.settle(min(left, PLAN_SIZE))
                self._pipeline.take_facts()
                left -= PLAN_SIZE
            if limit and self.unencoded():
                ledger.entries.put_in_order()
                self._start().catch_up(limit)
            return ledger.stranded() + self.unencoded()

    def unencoded(self) -> int:
        """How many examples await their vector. Until none does, the encoder is not used."""
        with self.views.settled() as parts:
            return parts.encoding.awaited(parts.sizes()["max_examples"])

    def attach_vectors(self, events: Iterable[Event]) -> None:
        """Encode tickets here, so that the worker which stores them need not."""
        with self.lock:
            self._start()
            parts = self._parts
            for event in events if parts.encoding.name else ():
                if event.content is not None:
                    event.vector = parts.encoding.vector_of(parts.mail.mark(event.content))

    # Settings

    def overrides(self) -> dict[str, tuple[Any, Any]]:
        """The given settings that differ from the stored: the stored value, and the given."""
        return self._parts.settings.overrides()

    def keep_given(self) -> None:
        """Store the settings that this engine was given, whatever their limits drop."""
        with self.lock:
            self.change(SettingsChange(self._parts.settings.given, confirmed=True))

    def forget_given(self) -> None:
        """Let the stored settings alone be in force."""
        with self.views.settled() as parts:
            if self._replication.set_settings(parts.settings.stored, {}):
                parts.decider.review()

    def over_limits(self, values: dict[str, Any] | None = None) -> dict[str, int]:
        """How much each limit would drop: of those in force, or of these values."""
        with self.views.settled() as parts:
            sizes = parts.sizes()
            limits = {name: getattr(self.settings, name) for name in sizes} | (values or {})
            return {n: size - limits[n] for n, size in sizes.items() if size > limits[n]}

    def setting_views(self) -> list[SettingView]:
        return self._parts.settings.views()

    # State

    def take_changes(self) -> Changes:
        """All that changed since the last call. Its entries are live: store them first thing."""
        with self.views.settled():
            return self._replication.take_changes()

    def whole_state(self) -> Changes:
        """The changes that would make this engine out of a new one."""
        with self.views.settled():
            return self._replication.whole_state()

    def apply_changes(self, changes: Changes) -> None:
        """Follow another engine. Its changes may come cut up in any way, and more than once."""
        with self.views.settled():
            self._is_new = False
            self._replication.apply_changes(changes)

    def restore(
        self,
        values: Changes,
        entries: Callable[[bool], Iterable[Entry]],
        tables: Callable[[str], Arrays | None],
        shelf: Shelf | None = None,
    ) -> bool:
        """Take up a store's state in a new engine. Returns whether it had to count the examples.

        `tables` gives the saved tables if they were counted in the way that it is told. `entries`
        is told whether they are needed for lack of those. `shelf` has the other waiting tickets.
        """
        with self.views.settled() as parts:
            self._is_new = False
            self._replication.adopt_values(values)
            if shelf:
                parts.ledger.entries.tickets.use(shelf)
            arrays = tables(parts.routing.counted_with())
            self._replication.load_entries(
                entries(arrays is None or bool(parts.encoding.name)), arrays
            )
            return arrays is None

    def release_entries(self) -> None:
        """Free the entries' memory. Every change must have been taken and stored."""
        with self.lock:
            self._parts.ledger.entries.release()

    def pack_examples(self, packed: MutableMapping[str, bytes]) -> None:
        """Let an engine that is never stored keep its examples there, which may be on disk."""
        with self.views.settled() as parts:
            parts.ledger.entries.pack_examples(packed)

    def has_unsaved_entries(self) -> bool:
        with self.lock:
            return self._parts.ledger.entries.has_changes()

    def tables(self) -> tuple[str, Arrays]:
        """How the tables were counted, and their arrays."""
        with self.views.settled() as parts:
            return parts.routing.counted_with(), parts.routing.tables()

    def digest(self) -> str:
        """A checksum of the count tables, which is the same on every worker that is up to date."""
        with self.views.settled() as parts:
            return parts.routing.digest()

    def _start(self, received_at: float | None = None, explaining: bool = False) -> Pipeline:
        """Begin a call. Results of earlier ones that nobody wanted go."""
        pipeline = self._pipeline
        if self._parts.encoding.name:
            self._parts.encoding.prepare()
        if self._is_new:
            self._is_new = False
            self._parts.ledger.describe(self.settings.descriptions)
            pipeline.take_facts()
        pipeline.outputs, pipeline.received_at, pipeline.explaining = [], received_at, explaining
        return pipeline

    def _finish(self) -> list[Output]:
        self._pipeline.flush()
        outputs, self._pipeline.outputs, self._pipeline.explaining = (
            self._pipeline.outputs,
            [],
            False,
        )
        return outputs

    def _change_settings(self, change: SettingsChange) -> bool:
        """Returns whether the state's settings are other than before."""
        values, settings = checked(change.values), self._parts.settings
        if not change.confirmed:
            for name, excess in self.over_limits(values).items():
                if name in values:
                    raise SettingsError(
                        f"`{name}` = {values[name]:,} would drop {excess:,} for good; leave it as "
                        "it is, or confirm (--confirm)"
                    )
        encoding, encoder = self._parts.encoding, values.get("encoder")
        if encoder or (values.get("descriptions") and encoding.name):
            encoding.check(encoder or encoding.name)
        stored, before = settings.stored | values, settings.stored
        others = {name: value for name, value in settings.given.items() if name not in values}
        self._replication.set_settings(stored, others)
        if encoder == "":
            encoding.follow("", b"")
        self._start().has_changed |= bool(values)
        is_described = "descriptions" in values and self._parts.ledger.describe(
            values["descriptions"]
        )
        return stored != before or is_described
