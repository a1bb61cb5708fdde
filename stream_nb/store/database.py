"""Writing the SQLite file: entries, and values by key. A commit is whole or absent.

Entries are spread over many buckets by their id. SQLite zeroes a row that is deleted, but as it
rebalances pages it leaves a stray copy of about one row in a thousand. Only clearing a table
removes those, so the tables of a deleted ticket's bucket are swept: written anew. Sweeps are part
of the delete's commit until they take too much of the time. Then they wait their turn, or for the
file's closing.
"""

import logging
import math
import sqlite3
import threading
import time
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import Final

from stream_nb.errors import StateError
from stream_nb.ledger.entry import Entry, decode_entry, encode_entry, is_waiting_ticket
from stream_nb.store.files import drafting, using
from stream_nb.store.reader import BUSY_SECONDS, Reader, reporting
from stream_nb.store.schema import (
    BUCKETS,
    CATALOGUE,
    ENTRY_TABLES,
    FORMAT,
    WAITING_TABLES,
    create_row_tables,
    create_tables,
    entry_checksum,
    migrate_from_1,
    value_checksum,
)
from stream_nb.store.shelf import Rows, StoredShelf

log = logging.getLogger(__name__)

UNSWEPT: Final = "unswept"

_TABLES: Final = (*ENTRY_TABLES, "value", *WAITING_TABLES)  # Their numbers are stored.
_COLUMNS: Final = 3
_ROWS_AT_ONCE: Final = 32
_SWEEPING_SHARE: Final = 0.1  # Of all time, once a burst has used up the seconds below.
_SWEEPING_BURST: Final = 2.0
_READER_SECONDS: Final = 0.5  # Between tries to empty a log that a reader holds open.


def _bucket_of(ticket_id: str) -> int:
    return zlib.crc32(ticket_id.encode()) % BUCKETS


def create_database(path: Path) -> None:
    with (
        using(path.parent),
        drafting(path) as draft,
        reporting(path),
        closing(sqlite3.connect(draft, isolation_level=None)) as sql,
    ):
        create_tables(sql)
        sql.execute("PRAGMA journal_mode=WAL")


class Database(Reader):
    """The one connection that writes. A file in an older format is migrated by the first commit."""

    def __init__(self, path: Path, is_cache: bool = False) -> None:
        # A power cut may then cost the latest commits, but each stays whole.
        self._synchronous = "NORMAL" if is_cache else "FULL"
        self.bytes_written = 0
        """By the latest transaction, whether or not it succeeded."""
        self._log_holds_erased_text = True  # It may, after a crash.
        self._sweeping_since = -math.inf
        """Sweeps may take their share of the time since then."""
        self._later: threading.Timer | None = None
        super().__init__(path)
        self.shelf = StoredShelf(self)

    def _open(self, access: str) -> None:
        super()._open(access)
        self._sql.execute("COMMIT")
        for pragma in ("journal_mode=WAL", f"synchronous={self._synchronous}", "secure_delete=ON"):
            self._sql.execute(f"PRAGMA {pragma}")

    @contextmanager
    def transaction(self, is_last: bool = False) -> Iterator[None]:
        with self._guarded():
            self.bytes_written = 0
            with self._sql:
                self._sql.execute("BEGIN IMMEDIATE")
                if self.format != FORMAT:
                    self._migrate()
                yield
                has_swept, swept_at = self._sweep(is_last), time.monotonic()
            if self.format != FORMAT:
                log.info("Upgraded %s to format %d.", self.path.parent, FORMAT)
                self.format, self._log_holds_erased_text = FORMAT, True
            if not self._empty_log(patience=0):
                self._commit_in(_READER_SECONDS)
            if has_swept:  # Most of a sweep's cost is in writing its pages out.
                self._charge(swept_at)

    def write_values(self, section: str, values: Mapping[str, bytes | None]) -> None:
        for key, data in values.items():
            if data is None:
                self._sql.execute("DELETE FROM value WHERE section = ? AND key = ?", (section, key))
                continue
            self.bytes_written += len(data)
            self._sql.execute(
                "INSERT INTO value VALUES (?, ?, ?, ?) ON CONFLICT (section, key) "
                "DO UPDATE SET data = excluded.data, checksum = excluded.checksum",
                (section, key, data, value_checksum(section.encode(), key.encode(), data)),
            )

    def write_entries(self, entries: Iterable[Entry], dropped: Iterable[Entry]) -> None:
        rows = defaultdict[int, Rows](dict)
        tickets, gone, erasing = [], [], set[int]()
        for entry in dropped:
            if is_waiting_ticket(entry):
                gone.append(entry)
            else:
                rows[_bucket_of(entry.id)][entry.number] = None
        for entry in entries:
            if is_waiting_ticket(entry):
                tickets.append(entry)
                continue
            rows[_bucket_of(entry.id)][entry.number] = encode_entry(entry)
            if entry.deleted:  # The ticket may have been stored under any of its ids.
                erasing.update(map(_bucket_of, (entry.id, *entry.aliases)))
        for bucket, some in rows.items():
            self._write_rows(ENTRY_TABLES[bucket], some)
        for table, some in self.shelf.change(tickets, gone).items() if tickets or gone else ():
            if some:
                self._write_rows(table, some)
        for bucket in erasing:
            self._have_swept(ENTRY_TABLES[bucket], WAITING_TABLES[bucket])
            self._log_holds_erased_text = True

    def sweep_values(self) -> None:
        """Have the values' table written anew, as a deleted ticket's is."""
        self._have_swept("value")

    def clear(self) -> None:
        for table in (*_TABLES, CATALOGUE):
            self._clear(table)

    def close(self) -> None:
        with self._guarded(), closing(self._sql):
            if self._unswept():
                with self.transaction(is_last=True):
                    pass
            if self._later:
                self._later.cancel()
            # Past this, the log goes when its last reader closes it, or at the next start.
            self._empty_log(patience=_READER_SECONDS)

    def _migrate(self) -> None:
        """Move the waiting tickets from among the entries to the shelf, a bucket at a time."""
        self._check_pages()
        if self.format == 1:
            migrate_from_1(self._sql)
            self.sweep_values()  # Format 1 kept tickets' terms in more of them.
        create_row_tables(self._sql, *WAITING_TABLES, CATALOGUE)
        for table in ENTRY_TABLES:
            entries = [decode_entry(data) for _, data in self._checked(table)]
            self._clear(table)
            self.write_entries(entries, ())
        self._sql.execute(f"PRAGMA user_version={FORMAT}")

    def _write_rows(self, table: str, rows: Rows) -> None:
        values: list[int | bytes] = []
        for number, data in rows.items():
            if data is None:
                self._sql.execute(f"DELETE FROM {table} WHERE number = ?", [number])
            else:
                self.bytes_written += len(data)
                values += number, data, entry_checksum(data, number)
        self._insert(table, values)

    def _have_swept(self, *tables: str) -> None:
        self.write_values(UNSWEPT, {str(_TABLES.index(table)): b"" for table in tables})

    def _empty_log(self, patience: float) -> bool:
        """Rid the log of erased text, unless a reader holds it open or the disk is full."""
        if self._log_holds_erased_text:
            self._sql.execute(f"PRAGMA busy_timeout={patience * 1000:.0f}")
            with suppress(sqlite3.OperationalError):  # The commit stands all the same.
                busy, _, _ = self._sql.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
                self._log_holds_erased_text = bool(busy)
            self._sql.execute(f"PRAGMA busy_timeout={BUSY_SECONDS * 1000}")
        return not self._log_holds_erased_text

    def _unswept(self) -> list[int]:
        query = "SELECT key FROM value WHERE section = ? ORDER BY rowid"
        return [int(bucket) for (bucket,) in self._sql.execute(query, [UNSWEPT])]

    def _sweep(self, is_last: bool) -> bool:
        """Sweep the tables that have waited longest, while there is time. Returns whether any."""
        has_swept = False
        for bucket in self._unswept():
            now = time.monotonic()
            if now < self._sweeping_since and not is_last:
                self._commit_in(self._sweeping_since - now)
                break
            self._rewrite(_TABLES[bucket])
            self.write_values(UNSWEPT, {str(bucket): None})
            self._charge(now)
            has_swept = True
        return has_swept

    def _rewrite(self, table: str) -> None:
        kept = self._sql.execute(f"SELECT * FROM {table} ORDER BY rowid").fetchall()
        self._clear(table)
        if table == "value":
            insert = "INSERT INTO value VALUES (CAST(? AS TEXT), CAST(? AS TEXT), ?, ?)"
            self._sql.executemany(insert, kept)
        else:
            self._insert(table, [*chain.from_iterable(kept)])

    def _charge(self, started: float) -> None:
        since = max(self._sweeping_since, started - _SWEEPING_BURST / _SWEEPING_SHARE)
        self._sweeping_since = since + (time.monotonic() - started) / _SWEEPING_SHARE

    def _commit_in(self, seconds: float) -> None:
        """Go on erasing even if no other commit comes."""

        def commit() -> None:
            # If this fails, so will the next real commit, which has somebody to tell.
            with suppress(StateError), self.lock:
                self._later = None
                with self.transaction():
                    pass

        if self._later is None:
            self._later = threading.Timer(seconds, commit)
            self._later.daemon = True
            self._later.start()

    def _insert(self, table: str, values: list[int | bytes]) -> None:
        """Write rows, given as one flat list. A long statement halves the cost."""
        start = 0
        for count in (_ROWS_AT_ONCE, 1):
            statement = f"REPLACE INTO {table} VALUES {', '.join(['(?, ?, ?)'] * count)}"
            while (end := start + _COLUMNS * count) <= len(values):
                self._sql.execute(statement, values[start:end])
                start = end

    def _clear(self, table: str) -> None:
        self._sql.execute(f"DELETE FROM {table}")
        self._log_holds_erased_text = True
