"""Handing the engine's state out as `Changes`, and taking it in: for stores and for replicas.

A replica passes on exactly the values that it was given. Only an engine that has itself changed
its state encodes any.
"""

from collections.abc import Iterable
from typing import Final

import msgspec
import numpy as np
from msgspec.msgpack import decode, encode

from stream_nb.decision.decider import Stance
from stream_nb.engine import format_1
from stream_nb.engine.parts import Parts
from stream_nb.engine.pipeline import Pipeline, Schedule
from stream_nb.errors import StateError
from stream_nb.ledger.changes import Changes
from stream_nb.ledger.clock import Clock
from stream_nb.ledger.entries import home_of
from stream_nb.ledger.entry import FORMAT, IN_EXAMPLES, IN_WAITING, NO_QUEUE, Entry
from stream_nb.ledger.queues import Queues
from stream_nb.mail.reader import KEY_PREFIX
from stream_nb.routing.plan import ADD, REMOVE
from stream_nb.routing.routing import Arrays, Fit
from stream_nb.routing.training import Training

_COUNTERS: Final = "counters"
_PAGE: Final = 4096  # Arrays travel in pages, so that one label changes few values.


class _Counters(msgspec.Struct, array_like=True):
    entries: int
    clock: Clock
    training: Training
    schedule: Schedule = msgspec.field(default_factory=Schedule)


class Replication:
    def __init__(self, parts: Parts, pipeline: Pipeline) -> None:
        self._parts, self._pipeline, self._entries = parts, pipeline, parts.ledger.entries
        self._saved: dict[str, bytes] = {}
        """The model's values, as they were last taken or adopted."""
        self._unsaved_model: dict[str, bytes | None] = {}
        self._unsaved_learner: dict[str, bytes | None] = {}

    def take_changes(self) -> Changes:
        model, learner = self._unsaved_model, self._unsaved_learner
        self._unsaved_model, self._unsaved_learner = {}, {}
        if self._pipeline.has_changed:
            saved, self._saved = self._saved, self._model_values()
            model |= dict.fromkeys(saved.keys() - self._saved.keys())
            model |= {key: value for key, value in self._saved.items() if saved.get(key) != value}
            model |= self._parts.mail.take_changes()
            learner[_COUNTERS] = self._counters()
            self._pipeline.has_changed = False
        learner |= self._parts.watching.take_changes()
        return self._entries.take_changes()._replace(model=model, learner=learner)

    def whole_state(self) -> Changes:
        homes: dict[int, dict[str, Entry]] = {IN_EXAMPLES: {}, IN_WAITING: {}}
        for entry in self._entries.copies():
            homes[entry.home][entry.id] = entry
        learner = {_COUNTERS: self._counters(), **self._parts.watching.state()}
        model = self._model_values() | self._parts.mail.state()
        return Changes(homes[IN_EXAMPLES], homes[IN_WAITING], model, learner)

    def apply_changes(self, changes: Changes) -> None:
        self.adopt_values(changes)
        self._unsaved_model |= changes.model
        self._unsaved_learner |= changes.learner
        self._entries.recall([*changes.waiting, *changes.examples])
        for home, entries in ((IN_WAITING, changes.waiting), (IN_EXAMPLES, changes.examples)):
            for ticket_id, entry in entries.items():
                old = self._entries.by_id.get(ticket_id)
                if entry and old and entry.order < old.order and home_of(old) != home:
                    continue  # The entry has since moved to the other part.
                if entry or (old and home_of(old) == home):
                    self._replace(old, entry)
        self._pipeline.flush()
        self._keep_old_limits()

    def load_entries(self, entries: Iterable[Entry], tables: Arrays | None) -> None:
        self._entries.load(entries)
        if tables is None:
            self.recount()
        else:
            self._parts.routing.set_tables(tables)
            self._parts.encoding.recount()
        self._parts.follow_queues()
        self._keep_old_limits()

    def recount(self) -> None:
        self._parts.routing.clear_tables()
        for entry in self._entries.all_examples():
            self._pipeline.recount(entry, ADD)
        self._pipeline.flush()

    def set_settings(self, stored: dict[str, object], given: dict[str, object]) -> bool:
        """Returns whether that changed the settings in force."""
        parts, counted_with = self._parts, self._parts.routing.counted_with()
        if not parts.settings.update(stored, given):
            return False
        parts.follow_settings()
        if parts.routing.counted_with() != counted_with:
            self.recount()
        return True

    def adopt_values(self, changes: Changes) -> None:
        parts = self._parts
        model = {k: v for k, v in changes.model.items() if not k.startswith(KEY_PREFIX)}
        for key, value in model.items():
            if value is None:
                self._saved.pop(key, None)
            else:
                self._saved[key] = value
        try:
            parts.mail.adopt(changes.model)
            if version := model.get("version"):
                stored_format, parts.version = decode(version)
                if stored_format > FORMAT:
                    raise StateError(
                        f"the stored model has format {stored_format}, expected {FORMAT}; "
                        "upgrade stream-nb"
                    )
            is_old = bool(model) and "bins" in self._saved
            if is_old:
                model = {**model, **format_1.upgraded(self._saved)}
            for key, value in model.items():
                if value is not None:
                    self._adopt(key, value)
            if "encoder" in model:
                parts.encoding.follow(parts.encoding.name, model["encoder"] or b"")
            if any(key.startswith("whitening") for key in model):
                parts.routing.meanings.embedding.follow_whitening()
            if counters := changes.learner.get(_COUNTERS):
                self._adopt_counters(decode(counters, type=_Counters))
        except msgspec.DecodeError, TypeError, ValueError:
            raise StateError("the stored model is damaged, or from a newer version") from None
        parts.watching.adopt({k: v for k, v in changes.learner.items() if k != _COUNTERS})
        if model:
            parts.follow_queues()
            if is_old or parts.settings.overrides():
                parts.decider.review()

    def _keep_old_limits(self) -> None:
        if "settings" not in self._saved:
            settings = self._parts.settings
            limits = format_1.limits_for(self._parts.sizes())
            self.set_settings(settings.stored | limits, settings.given)

    def _arrays(self) -> Arrays:
        routing = self._parts.routing
        whitening = routing.meanings.embedding.whitening
        return {
            **routing.arrays(),
            "tracked": self._parts.decider.outcomes.ring,
            "whitening": whitening,
        }

    def _model_values(self) -> dict[str, bytes]:
        parts, outcomes = self._parts, self._parts.decider.outcomes
        values = {
            "version": encode([FORMAT, parts.version]),
            "queues": encode(parts.ledger.queues),
            "settings": encode(parts.settings.stored),
            "fit": encode(parts.routing.fit()),
            "stance": encode(parts.decider.stance),
            "totals": encode([outcomes.recorded, outcomes.heard, parts.ledger.evicted]),
        }
        arrays = dict(self._arrays())
        if tag := parts.encoding.stored_tag:
            values |= {"encoder": tag, "fit with vectors": encode(parts.routing.fit(True))}
        else:
            del arrays["whitening"]
        for name, array in arrays.items():
            data = array.view(np.uint8).tobytes()
            for start in range(0, len(data), _PAGE):
                key, page = f"{name}/{start // _PAGE}", data[start : start + _PAGE]
                if key in self._saved or page != bytes(len(page)):
                    values[key] = page
        return values

    def _adopt(self, key: str, value: bytes) -> None:
        parts, (name, _, page) = self._parts, key.partition("/")
        if key == "queues":
            parts.ledger.queues = decode(value, type=Queues)
        elif key == "settings":
            self.set_settings(decode(value), parts.settings.given)
        elif key in ("fit", "fit with vectors"):
            parts.routing.set_fit(decode(value, type=Fit), with_vectors=key != "fit")
        elif key == "stance":
            parts.decider.stance = decode(value, type=Stance)
        elif key == "totals":
            outcomes = parts.decider.outcomes
            outcomes.recorded, outcomes.heard, parts.ledger.evicted = decode(value)
        elif (array := self._arrays().get(name)) is not None:
            array.view(np.uint8)[int(page) * _PAGE :][: len(value)] = np.frombuffer(value, np.uint8)

    def _counters(self) -> bytes:
        parts = self._parts
        return encode(
            _Counters(
                self._entries.counter, parts.ledger.clock, parts.training, self._pipeline.schedule
            )
        )

    def _adopt_counters(self, counters: _Counters) -> None:
        self._entries.counter = max(self._entries.counter, counters.entries)
        self._parts.ledger.clock, self._parts.training = counters.clock, counters.training
        self._pipeline.schedule = counters.schedule

    def _replace(self, old: Entry | None, new: Entry | None) -> None:
        before, after = (
            (entry.content, entry.shares, entry.vector)
            if entry and entry.queue != NO_QUEUE
            else None
            for entry in (old, new)
        )
        if old and before and before != after:
            self._pipeline.recount(old, REMOVE)
        if new and after and before != after:
            self._pipeline.recount(new, ADD)
        self._entries.adopt(old, new)
