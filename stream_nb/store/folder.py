"""A state folder: loading an engine from it, and keeping it up to date."""

import logging
import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path
from typing import Final

from stream_nb.drift.alerts import ALERTS
from stream_nb.engine.engine import Engine
from stream_nb.ledger.changes import Changes
from stream_nb.ledger.entry import Entry, decode_entry
from stream_nb.ledger.waiting import View
from stream_nb.routing.routing import Arrays
from stream_nb.store.database import Database, create_database
from stream_nb.store.files import (
    LEDGER,
    LOG,
    LOG_INDEX,
    SNAPSHOT,
    has_ledger,
    lock_folder,
    make_private,
    require_model,
    using,
)
from stream_nb.store.outbox import Rows, StoredOutbox, update
from stream_nb.store.reader import Reader, Values, reading
from stream_nb.store.shelf import StoredShelf
from stream_nb.store.snapshot import read_snapshot, write_snapshot

log = logging.getLogger(__name__)

CACHE_POSITION: Final = "kafka"
"""The position that marks a folder as a Kafka worker's cache."""

# Beside its rows, a commit rewrites a page or two of each table.
_PAGES_OF_A_COMMIT: Final = 2**21


def _load(
    reader: Reader,
    values: Values,
    engine: Engine,
    whole: bool,
    shelf: StoredShelf | None,
    hold: bool = False,
) -> bool:
    """Fill a new engine. Returns whether the snapshot was of use."""
    token = values["snapshot"].get("token", b"").decode(errors="replace")

    def tables(counted_with: str) -> Arrays | None:
        path = reader.path.with_name(SNAPSHOT)
        return read_snapshot(path, f"{token} {counted_with}") if token else None

    def entries(needed: bool) -> Iterator[Entry]:
        if whole or needed:
            yield from map(decode_entry, reader.entries())
        if shelf and hold:
            yield from View((), shelf, ())

    changes = Changes(model=values["model"], learner=values["learner"])
    return not engine.restore(changes, entries, tables, None if hold else shelf)


def _erases_alerts(changes: Changes) -> bool:
    """Alerts are the only values that quote tickets, and a delete can take their terms away."""
    has_alerts = any(key.startswith(ALERTS) for key in changes.learner)
    return has_alerts and any(entry and entry.deleted for entry in changes.examples.values())


@contextmanager
def reading_folder(
    folder: Path, engine: Engine, *, ledger: bool = True, waiting: bool = False
) -> Iterator[Values]:
    """Load a new engine, also while another process writes. Gives the folder's values.

    Without `ledger` it can only predict and show its queues. Without `waiting` the waiting
    tickets stay on disk, where they can be read until the block ends.
    """
    require_model(folder)
    with reading(folder / LEDGER) as reader:
        values = reader.values()
        shelf = StoredShelf(reader) if ledger and reader.has_shelf else None
        _load(reader, values, engine, ledger, shelf, hold=waiting)
        yield values


class Folder:
    """A state folder that is open for writing, by this process alone."""

    def __init__(self, path: Path, is_cache: bool = False) -> None:
        self._path = path
        self.is_unwanted = False
        """Set it to have the ledger removed when the folder is closed."""
        self._has_snapshot = False
        with ExitStack() as opened:
            opened.enter_context(lock_folder(path))
            opened.callback(self._remove_if_unwanted)
            self.is_new = not has_ledger(path)
            if self.is_new:
                create_database(path / LEDGER)
            with using(path):
                make_private(path)
            self._database = Database(path / LEDGER, is_cache)
            opened.callback(self._database.close)
            self.positions = self._database.section("positions")
            self.outbox = StoredOutbox(self._database.section("outbox"), self._write_outbox)
            self.close = opened.pop_all().close

    def values(self) -> Values:
        return self._database.values()

    def load(self, engine: Engine) -> None:
        """Fill a new engine, whose waiting tickets stay on disk. An old format is migrated."""
        self.outbox.drop_staged()
        database, values = self._database, self.values()
        if not database.has_shelf:
            with database.transaction():
                pass
        self._has_snapshot = _load(database, values, engine, True, database.shelf)

    def write(self, changes: Changes, positions: Rows, replace: bool = False) -> None:
        """Store changes, positions and the outbox's staged rows in one commit.

        With `replace` they take the place of all there was.
        """
        database, tables_changed = self._database, replace or bool(changes.examples)
        entries = chain(changes.examples.values(), changes.waiting.values())
        with self.outbox.taking_staged(replace) as staged:
            if not (any(changes) or positions or staged or replace):
                return
            with self._committing():
                if replace:
                    database.clear()
                database.write_entries(filter(None, entries), changes.dropped)
                database.write_values("model", changes.model)
                database.write_values("learner", changes.learner)
                database.write_values("positions", positions)
                if _erases_alerts(changes):
                    database.sweep_values()
                database.write_values("outbox", staged)
                if tables_changed:
                    database.write_values("snapshot", {"token": None})
        if tables_changed:
            self._has_snapshot = False
            (self._path / SNAPSHOT).unlink(missing_ok=True)
        if replace:
            self.positions.clear()
        update(self.positions, positions)

    def room_needed(self) -> int:
        """About how many bytes the latest write asked of the disk."""
        return self._database.bytes_written + _PAGES_OF_A_COMMIT

    def try_writing(self, size: int) -> None:
        """Raise StateError unless the disk takes a commit of this size."""
        for filler in (bytes(size), None):
            self.write(Changes(), {"filler": filler})

    def keep_tables(self, engine: Engine) -> None:
        """Save the tables of an engine whose every change is stored."""
        if self._has_snapshot:
            return
        token, (counted_with, arrays) = secrets.token_hex(8), engine.tables()
        try:
            write_snapshot(self._path / SNAPSHOT, f"{token} {counted_with}", arrays)
        except OSError as error:
            log.warning("Could not save the tables (%s); the next start recounts.", error.strerror)
            return
        with self._database.transaction():
            self._database.write_values("snapshot", {"token": token.encode()})
        self._has_snapshot = True

    def _remove_if_unwanted(self) -> None:
        if self.is_unwanted:
            for name in (LOG_INDEX, LOG, LEDGER):
                (self._path / name).unlink(missing_ok=True)

    def _write_outbox(self, rows: Rows) -> None:
        with self._committing():
            self._database.write_values("outbox", rows)

    @contextmanager
    def _committing(self) -> Iterator[None]:
        """A transaction that leaves a new revision, by which others can tell that there was one."""
        with self._database.transaction():
            yield
            self._database.write_values("folder", {"revision": secrets.token_bytes(8)})
