"""Reading the SQLite file, in any released format. Damage is an error, never a wrong answer.

SQLite's own check finds rows that are lost or out of place, and a row's checksum finds changes
within it.
"""

import os
import sqlite3
import threading
from collections import defaultdict, deque
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Final

from stream_nb.errors import StateError
from stream_nb.store.files import LOG, LOG_INDEX, damaged, using
from stream_nb.store.schema import (
    APPLICATION_ID,
    BUCKETS,
    CATALOGUE,
    ENTRY_TABLES,
    FORMAT,
    WAITING_TABLES,
    entry_checksum,
    value_checksum,
)

BUSY_SECONDS: Final = 10
_SIGNS_OF_DAMAGE: Final = (
    sqlite3.SQLITE_CORRUPT,
    sqlite3.SQLITE_NOTADB,
    sqlite3.SQLITE_ERROR,  # A table or a column is missing.
    sqlite3.SQLITE_TOOBIG,
)

Values = dict[str, dict[str, bytes]]
"""By section, then by key, oldest first."""


@contextmanager
def reporting(path: Path) -> Iterator[None]:
    """Turn SQLite's errors into ones that say what to do."""
    try:
        yield
    except sqlite3.Error as error:
        if getattr(error, "sqlite_errorcode", 0) & 0xFF in _SIGNS_OF_DAMAGE:
            raise damaged(path, error) from None
        raise StateError(f"cannot use {path}: {error}") from None
    except UnicodeDecodeError:  # SQLite's message quoted a damaged schema.
        raise damaged(path, "its schema is malformed") from None


class Reader:
    """A connection to the file. Any thread may call it."""

    def __init__(self, path: Path, access: str = "mode=rw") -> None:
        self.path = path
        self.lock = threading.RLock()
        """While it is held, no commit of this connection comes in between."""
        with self._guarded():
            self._sql = sqlite3.connect(
                f"{path.resolve().as_uri()}?{access}",
                uri=True,
                timeout=BUSY_SECONDS,
                isolation_level=None,
                cached_statements=16 * BUCKETS,
                check_same_thread=False,
            )
        self._sql.text_factory = bytes  # A failure to decode would quote the row.
        try:
            with self._guarded():
                self._open(access)
        except BaseException:
            self._sql.close()
            raise

    def _open(self, access: str) -> None:
        if access == _LOG_WITHOUT_INDEX:
            self._sql.execute("PRAGMA locking_mode=EXCLUSIVE")
        self._sql.execute("BEGIN")  # One view of the state, whatever a writer does meanwhile.
        (application,) = self._sql.execute("PRAGMA application_id").fetchone()
        (self.format,) = self._sql.execute("PRAGMA user_version").fetchone()
        if application != APPLICATION_ID:
            raise StateError(f"{self.path} is not a stream-nb state; choose another `--state`")
        if not 1 <= self.format <= FORMAT:
            raise StateError(
                f"{self.path} has format {self.format}, but this version reads 1 to {FORMAT}; "
                "upgrade stream-nb"
            )

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        with reporting(self.path), self.lock:
            yield

    def values(self) -> Values:
        with self._guarded():
            self._check_pages("value")
        return self._values()

    def section(self, name: str) -> dict[str, bytes]:
        return self._values("WHERE section = ?", name)[name]

    @property
    def has_shelf(self) -> bool:
        """Earlier formats keep waiting tickets among the entries."""
        return bool(self.format >= 3)

    def entries(self) -> Iterator[bytes]:
        """Their pages are checked, and the catalogue's. A waiting ticket is checked when read."""
        with self._guarded():
            for table in ENTRY_TABLES:
                self._check_pages(table)
                yield from (data for _, data in self._checked(table))
            if self.has_shelf:
                self._check_pages(CATALOGUE)

    def rows(self, table: str, numbers: Collection[int]) -> dict[int, bytes]:
        """Those that exist."""
        wanted = "WHERE number IN (SELECT value FROM json_each(?))"
        with self._guarded():
            return dict(self._checked(table, wanted, str(list(numbers))))

    def rows_from(self, table: str, first: int, count: int) -> dict[int, bytes]:
        with self._guarded():
            return dict(self._checked(table, "WHERE number >= ? ORDER BY 1 LIMIT ?", first, count))

    def check(self) -> None:
        """Check every page and every row."""
        with self._guarded():
            self._check_pages()
            self._values()
            for table in (
                (*ENTRY_TABLES, *WAITING_TABLES, CATALOGUE) if self.has_shelf else ENTRY_TABLES
            ):
                deque(self._checked(table), maxlen=0)

    def copy_to(self, path: Path) -> None:
        with self._guarded(), reporting(path), closing(sqlite3.connect(path)) as copy:
            self._sql.backup(copy)

    def close(self) -> None:
        with self._guarded():
            self._sql.close()

    @property
    def _checksum(self) -> str:
        return "checksum" if self.format > 1 else "NULL"

    def _values(self, condition: str = "", *arguments: str) -> Values:
        values: Values = defaultdict(dict)
        query = f"SELECT section, key, data, {self._checksum} FROM value {condition} ORDER BY rowid"
        with self._guarded():
            for *row, checksum in self._sql.execute(query, arguments):
                if any(type(part) is not bytes for part in row) or (
                    self.format > 1 and checksum != value_checksum(*row)
                ):
                    raise damaged(self.path, "a value has changed")
                section, key, data = row
                values[section.decode()][key.decode()] = data
        return values

    def _checked(
        self, table: str, condition: str = "", *arguments: int | str
    ) -> Iterator[tuple[int, bytes]]:
        query = f"SELECT number, data, {self._checksum} FROM {table} {condition}"
        has_checksums = self.format > 1
        for number, data, checksum in self._sql.execute(query, arguments):
            if (
                type(data) is not bytes
                or type(number) is not int
                or (has_checksums and checksum != entry_checksum(data, number))
            ):
                raise damaged(self.path, "a ticket has changed")
            yield number, data

    def _check_pages(self, table: str | None = None) -> None:
        """Check one table, or the whole file."""
        if self._sql.execute(f"PRAGMA integrity_check({table or 1})").fetchone() != (b"ok",):
            raise damaged(self.path, "its pages do not fit together")


# SQLite shares a write-ahead log through two files, which a reader of a read-only folder cannot
# create. These two ways do without them, and so without locks.
_NO_LOG: Final = "immutable=1"
_LOG_WITHOUT_INDEX: Final = "mode=ro&vfs=unix-none"


def _access(path: Path) -> str:
    if all(os.access(place, os.W_OK) for place in (path, path.parent)):
        return "mode=rw"  # So that the last connection to close folds the log in, and removes it.
    if not path.with_name(LOG).exists():
        return _NO_LOG
    return "mode=ro" if path.with_name(LOG_INDEX).exists() else _LOG_WITHOUT_INDEX


@contextmanager
def reading(path: Path) -> Iterator[Reader]:
    """The last commit, also beside a writer or in a folder that is read-only."""

    def last_change() -> tuple[int, int]:
        with using(path.parent):
            status = path.stat()
        return status.st_mtime_ns, status.st_size

    before, access = last_change(), _access(path)
    try:
        with closing(Reader(path, access)) as reader:
            yield reader
    finally:
        if access in (_NO_LOG, _LOG_WITHOUT_INDEX) and last_change() != before:
            raise StateError(f"a writer started while {path.parent} was being read; try again")
