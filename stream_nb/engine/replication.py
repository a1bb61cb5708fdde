"""Handing the engine's state out as `Changes`, and taking it in: for stores and for replicas."""

from collections.abc import Callable, Iterable, Mapping
from typing import Final

import msgspec
from msgspec.msgpack import decode, encode

from stream_nb.engine.processing import PLAN_SIZE, Processing
from stream_nb.errors import StateError
from stream_nb.ledger.changes import Changes
from stream_nb.ledger.clock import Clock
from stream_nb.ledger.entries import home_of
from stream_nb.ledger.entry import FORMAT, IN_EXAMPLES, IN_WAITING, NO_QUEUE, Entry
from stream_nb.ledger.queues import Queues
from stream_nb.ledger.reweighing import Reweighing
from stream_nb.models.bins import Bins
from stream_nb.models.model import Arrays
from stream_nb.models.plan import ADD, REMOVE, pack_step, shares_on
from stream_nb.settings import Settings

_COUNTERS: Final = "counters"


def _changed(now: Mapping[str, bytes], saved: dict[str, bytes]) -> dict[str, bytes | None]:
    changed = {key: value for key, value in now.items() if saved.get(key) != value}
    saved |= changed
    return dict(changed)


def _drift_part(learner: Mapping[str, bytes | None]) -> dict[str, bytes | None]:
    return {key: value for key, value in learner.items() if key != _COUNTERS}


class Replication(Processing):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._saved: dict[str, bytes] = {}
        self._unsaved_drift: dict[str, bytes | None] = {}

    def take_changes(self) -> Changes:
        """All that changed since the last call. Its entries are live: store them first thing."""
        with self.lock:
            self._run_plan()
            learner = _changed({_COUNTERS: self._counters()}, self._saved)
            learner |= self._unsaved_drift | self._watching.take_changes()
            self._unsaved_drift = {}
            model = _changed(self._shared(), self._saved)
            return self._ledger.entries.take_changes()._replace(model=model, learner=learner)

    def whole_state(self) -> Changes:
        """The changes that would make this router out of a new one."""
        with self.lock:
            self._run_plan()
            homes: dict[int, dict[str, Entry]] = {IN_EXAMPLES: {}, IN_WAITING: {}}
            for entry in self._ledger.entries.copies():
                homes[entry.home][entry.id] = entry
            learner = {_COUNTERS: self._counters(), **self._watching.state()}
            return Changes(homes[IN_EXAMPLES], homes[IN_WAITING], self._shared(), learner)

    def apply_changes(self, changes: Changes) -> None:
        """Follow another router. Its changes may come cut up in any way, and more than once."""
        with self.lock:
            self._run_plan()
            self._adopt_values(changes.model, changes.learner)
            self._unsaved_drift |= _drift_part(changes.learner)
            by_id = self._ledger.entries.by_id
            for home, entries in ((IN_WAITING, changes.waiting), (IN_EXAMPLES, changes.examples)):
                for ticket_id, entry in entries.items():
                    old = by_id.get(ticket_id)
                    if entry and old and entry.order < old.order and home_of(old) != home:
                        continue  # The entry has since moved to the other part.
                    if entry or (old and home_of(old) == home):
                        self._replace(ticket_id, old, entry)
            self._run_plan()

    def restore(
        self,
        values: Changes,
        entries: Callable[[bool], Iterable[Entry]],
        tables: Callable[[str], Arrays | None],
        fetch: Callable[[Entry], bytes],
    ) -> bool:
        """Take up a store's state in a new router. Returns whether it had to count the examples.

        `tables` gives the saved tables if they were counted in the way that it is told. `entries`
        is told whether they are needed for lack of those.
        """
        with self.lock:
            self._adopt_values(values.model, values.learner)
            self._saved = {key: value for key, value in values.model.items() if value is not None}
            self._ledger.entries.fetch = fetch
            arrays = tables(self._model.counted_with())
            for entry in entries(arrays is None):
                self._ledger.entries.adopt(entry.id, entry, is_stored=True)
            if arrays is None:
                self._recount()
            else:
                self._model.set_tables(arrays)
            self._set_queues()
            return arrays is None

    def has_unsaved_entries(self) -> bool:
        with self.lock:
            return self._ledger.entries.has_changes()

    def tables(self) -> tuple[str, Arrays]:
        """How the tables were counted, and their arrays."""
        with self.lock:
            self._run_plan()
            return self._model.counted_with(), self._model.tables()

    def _shared(self) -> dict[str, bytes]:
        return {
            "version": encode([FORMAT, self._examples.version]),
            "queues": encode(self._examples.queues),
            "bins": encode(self._model.bins, order="deterministic"),
            **self._model.learned(),
        }

    def _counters(self) -> bytes:
        return encode([self._ledger.entries.counter, self._ledger.clock, self._examples.reweighing])

    def _adopt_values(
        self, model: Mapping[str, bytes | None], learner: Mapping[str, bytes | None]
    ) -> None:
        try:
            for key, value in model.items():
                if value is not None:
                    self._adopt_shared(key, value)
            if counters := learner.get(_COUNTERS):
                ledger, kinds = self._ledger, tuple[int, Clock, Reweighing]
                counter, ledger.clock, self._examples.reweighing = decode(counters, type=kinds)
                ledger.entries.counter = max(ledger.entries.counter, counter)
        except (msgspec.DecodeError, TypeError, ValueError):
            raise StateError("the stored model is damaged, or from a newer version") from None
        self._watching.adopt(_drift_part(learner))
        if model:
            self._examples.outcomes = int(self._model.state.evidence.recorded[0])
            self._set_queues()

    def _adopt_shared(self, key: str, value: bytes) -> None:
        if key == "version":
            stored_format, self._examples.version = decode(value)
            if stored_format != FORMAT:
                raise StateError(
                    f"the stored model has format {stored_format}, expected {FORMAT}; "
                    "upgrade stream-nb"
                )
        elif key == "queues":
            self._examples.queues = decode(value, type=Queues)
        elif key == "bins":
            self._adopt_bins(decode(value))
        else:
            self._model.adopt(key, value)

    def _adopt_bins(self, bins: Bins) -> None:
        """The stored bins hold unless the settings give others."""
        if "bins" not in self.settings.model_fields_set and bins != self._model.bins:
            self._model.bins = bins
            self._recount()

    def _recount(self) -> None:
        self._model.clear_tables()
        for line in self._ledger.entries.members.values():
            for entry in line.values():
                self._count(entry, ADD)
        self._run_plan()

    def _replace(self, ticket_id: str, old: Entry | None, new: Entry | None) -> None:
        before, after = (
            (entry.content, shares_on(entry.card)) if entry and entry.queue != NO_QUEUE else None
            for entry in (old, new)
        )
        if old and before and before != after:
            self._count(old, REMOVE)
        if new and after and before != after:
            self._count(new, ADD)
        self._ledger.entries.adopt(ticket_id, new, is_stored=False)

    def _count(self, entry: Entry, action: int) -> None:
        plan = self._examples.plan
        ticket = plan.add_ticket(self._ledger.entries.content_of(entry), entry.card)
        plan.steps.append(pack_step(action, 0, ticket, 0, 0))
        if len(plan.cards) >= PLAN_SIZE:
            self._run_plan()
