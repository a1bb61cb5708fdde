"""The loop of a single process: route a batch, write its results, commit its effects.

Results are written before the commit. After a crash a prediction may be written twice, the second
time marked as a repeat, but none is lost, and nothing is learned twice.
"""

import logging
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from typing import Any, Final, Self

from stream_nb.changes import Change, SettingsChange
from stream_nb.engine.predictions import Answered, Predicted, to_results
from stream_nb.errors import BadRecord, SettingsError, StateError, StreamNBError
from stream_nb.events import Event, Mode
from stream_nb.inputs import Decoder
from stream_nb.ledger.changes import Changes
from stream_nb.ports import Batch, Health, Observer, Outbox, Sink, Source, Stager
from stream_nb.results import Rejected, Result, rejected
from stream_nb.router import Router
from stream_nb.settings import Settings
from stream_nb.settings.notices import tell_of_changes, tell_of_eviction
from stream_nb.settings.sources import stored_values
from stream_nb.store.emitted import EmittedIds
from stream_nb.store.folder import CACHE_POSITION, Folder

log = logging.getLogger(__name__)

_COMMIT_EVERY: Final = 0.5  # Seconds, while a source has more at hand.
_SETTLED_AT_ONCE: Final = 1000
_TELL_EVERY: Final = 3.0  # Seconds.
_RETRY_EVERY: Final = 1.0  # Seconds, while the disk refuses writes.
# A crash can leave this many predictions marked as repeats that had not yet gone out.
_RESULTS_AT_ONCE: Final = 128


class Runner:
    """A router and the state folder that keeps it. It is a `ports.Service`."""

    def __init__(self, settings: Settings, cache: bool = False) -> None:
        self._settings = settings
        self._follows_stored = False
        self._writing = threading.RLock()
        self._is_ahead = False
        """Whether the router holds changes that were taken, or half made, but never stored."""
        self._fault: str | None = None
        """Why the last write failed, until the disk takes one as large."""
        self._room_needed = 0
        self._closed = threading.Event()
        self._unsaved_positions: dict[str, bytes | None] = {}
        self._committed_at = time.monotonic()
        self.observers: list[Observer] = []
        self.stagers: list[Stager] = []
        with ExitStack() as opened:
            self._folder = Folder(settings.state, is_cache=cache)
            opened.callback(self._folder.close)
            self._is_unused = self._folder.is_new
            if CACHE_POSITION in self.positions and not cache:
                raise StateError(
                    f"{settings.state} belongs to a Kafka worker; add `--kafka` to change the "
                    "cluster's model, or choose another `--state`"
                )
            self._emitted = EmittedIds(settings.state)
            opened.callback(self._emitted.close)
            self.router = self._load()
            self._evicted_before = self.router.engine.views.evicted
            self._has_told_of_eviction = False
            if not cache:  # A worker's settings go through the cluster's learner.
                self._keep_given_settings()
            self._opened = opened.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._writing, self._opened:
            self._closed.set()
            engine = self.router.engine
            if not (
                self._is_ahead
                or self._fault
                or self._folder.is_unwanted
                or engine.has_unsaved_entries()
            ):
                self._folder.keep_tables(engine)

    @property
    def positions(self) -> Mapping[str, bytes]:
        """What sources have saved."""
        return self._folder.positions

    @property
    def outbox(self) -> Outbox:
        return self._folder.outbox

    @property
    def evicted(self) -> int:
        """How many examples have made room for others since this runner started."""
        return max(self.router.engine.views.evicted - self._evicted_before, 0)

    def run(self, source: Source, sink: Sink | None) -> None:
        try:
            for batch in source:
                self._answer(batch, sink)
        except StreamNBError:
            # Input that is refused from its start must not leave an empty model behind.
            self._folder.is_unwanted = self._is_unused and not self.outbox.rows()
            raise
        finally:
            with self._writing:
                if not (self._is_ahead or self._fault):
                    self.commit()

    def apply(self, batch: Batch) -> list[Result]:
        return to_results(self._answer(batch))

    def _answer(self, batch: Batch, sink: Sink | None = None) -> list[Answered]:
        started = time.monotonic()
        # A source with a sink ends the process by failing, so then nobody needs the model again.
        with self._changing(goes_on=sink is None):
            results = self.router.engine.answer(batch.records, received_at=time.time())
            for prediction in _predictions(results) if batch.is_replay else ():
                prediction.repeat = True
            self._folder.outbox.stage(batch.outbox)
            for stage in self.stagers:
                self._folder.outbox.stage(stage(to_results(results)))
            if sink:
                self._emit(results, sink)
            if batch.has_more and time.monotonic() - self._committed_at <= _COMMIT_EVERY:
                self._unsaved_positions |= batch.positions
            else:
                self.commit(batch.positions)
        for observe in self.observers:
            observe(to_results(results), time.monotonic() - started)
        return results

    def change(self, change: Change) -> None:
        with self._changing():
            try:
                self.router.engine.change(change)
            except SettingsError:
                self._is_ahead = False  # A change that is refused leaves the model as it was.
                raise
            self.commit()
        self.settle()

    def settle(self) -> None:
        """Finish a merge, or the encoding of old examples. After a stop it goes on from there."""
        total = left = self.router.engine.settle(0)
        told_at = time.monotonic()
        while left:
            with self._changing():
                left = self.router.engine.settle(_SETTLED_AT_ONCE)
                self.commit()
            if time.monotonic() - told_at > _TELL_EVERY:
                log.info(f"Bringing the examples up to date: {total - left:,} of {total:,}.")
                told_at = time.monotonic()

    def _emit(self, results: Sequence[Answered], sink: Sink) -> None:
        for start in range(0, len(results), _RESULTS_AT_ONCE):
            predictions = _predictions(some := results[start : start + _RESULTS_AT_ONCE])
            if repeated := self._emitted.note([prediction.id for prediction in predictions]):
                for prediction in predictions:
                    prediction.repeat |= prediction.id in repeated
            sink(some)

    @contextmanager
    def _changing(self, goes_on: bool = True) -> Iterator[None]:
        """Let the block change the model. If it cannot be stored, the model goes back."""
        with self._writing:
            self._recover()
            self._is_ahead, self._is_unused = True, False
            try:
                yield
            except StateError as error:
                if goes_on:
                    self._refuse_writes(error)
                raise
            self._is_ahead = False

    def _refuse_writes(self, error: StateError) -> None:
        log.error("Refusing writes until the state folder takes them again: %s", error)
        self._fault, self._room_needed = str(error), self._folder.room_needed()
        with suppress(StateError):
            self._roll_back()
        threading.Thread(target=self._keep_trying, name="recovery", daemon=True).start()

    def _keep_trying(self) -> None:
        """A service that is not ready gets no requests, so it must notice a recovery itself."""
        while not self._closed.wait(_RETRY_EVERY) and self._fault:
            with self._writing, suppress(StateError):
                if not self._closed.is_set():
                    self._recover()

    def _recover(self) -> None:
        self._roll_back()
        if self._fault:
            # Trying the disk is far quicker than loading the model after each refused batch.
            self._folder.try_writing(self._room_needed)
            self._fault = None
            log.info("The state folder takes writes again.")

    def _roll_back(self) -> None:
        if not self._is_ahead:
            return
        if self._unsaved_positions:
            # A file's reader cannot go back to the last commit, and must not skip ahead of it.
            raise StateError(f"cannot go on after a failed write to {self._settings.state}")
        self.reload()

    def commit(self, positions: Mapping[str, bytes | None] = {}) -> None:
        with self._writing:
            self.store(self.take(), self._unsaved_positions | dict(positions))
            self._unsaved_positions, self._committed_at = {}, time.monotonic()
            self._emitted.committed()

    def take(self) -> Changes:
        """The first half of a commit, for a caller that must commit elsewhere in between."""
        self._is_ahead = True
        return self.router.engine.take_changes()

    def store(self, changes: Changes, positions: Mapping[str, bytes | None] = {}) -> None:
        with self._writing:
            self._folder.write(changes, positions)
            self.router.engine.release_entries()
            self._is_ahead = False
            if self.evicted and not self._has_told_of_eviction:
                self._has_told_of_eviction = True
                tell_of_eviction(self.router.settings)

    def reload(self) -> None:
        """Drop whatever was not stored. `router` is a new one afterwards."""
        with self._writing:
            router = self._load()
            if self._follows_stored:
                router.engine.forget_given()
            self.router, self._is_ahead = router, False

    def forget_given(self) -> None:
        """Follow the stored settings alone, now that they hold the given ones and may change."""
        with self._writing:
            self._follows_stored = True
            self.router.engine.forget_given()

    def _load(self) -> Router:
        router = Router(self._settings)
        self._folder.load(router.engine)
        return router

    def _keep_given_settings(self) -> None:
        engine, settings = self.router.engine, self._settings
        changed = engine.overrides()
        if given := stored_values(settings):
            engine.change(SettingsChange(given, settings.confirm))
            self.commit()
        self.forget_given()
        tell_of_changes(changed)
        for unknown in engine.views.unknown_queues():
            log.warning(unknown)
        self.settle()

    def reset(self) -> None:
        """Discard the whole state."""
        with self._writing:
            self._folder.write(Changes(), {}, replace=True)
            self.reload()

    @cached_property
    def _decoder(self) -> Decoder:
        return Decoder.of_plain_events(self._settings)

    def submit(
        self, records: Sequence[Mapping[str, Any] | BadRecord], first: int = 1
    ) -> list[Result]:
        decode, events = self._decoder.decode_mapping, list[Event | Rejected]()
        for number, record in enumerate(records, first):
            if isinstance(record, BadRecord):
                events.append(rejected(record, f"request record {number}"))
            else:
                events += decode(record, Mode.ROUTE, "request record", number)
        return self.apply(Batch(events))

    def accept(
        self, events: Sequence[Event], rows: Mapping[str, bytes | None] = {}
    ) -> list[Result]:
        return self.apply(Batch(events, outbox=rows))

    def health(self) -> Health:
        fault = self._fault
        return Health("standalone", ready=fault is None, fault=fault)


def _predictions(results: Sequence[Answered]) -> list[Predicted]:
    return [result for result in results if type(result) is Predicted]
