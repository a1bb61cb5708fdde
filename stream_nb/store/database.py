"""The SQLite file: entries, and values by key. A commit is whole or absent.

Entries are spread over many tables by their id. SQLite zeroes a row that is deleted, but as it
rebalances pages it leaves a stray copy of about one row in a thousand. Only clearing a table
removes those, so a deleted ticket's table is swept: written anew. Sweeps are part of the delete's
commit until they take too much of the time. Then they wait their turn, or for the file's closing.
"""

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
from stream_nb.ledger.entry import FORMAT, Entry, decode_entry, encode_entry

_APPLICATION_ID: Final = 0x534E4221
_BUCKETS: Final = 32
_ROWS_AT_ONCE: Final = 32
_BUSY_SECONDS: Final = 10
_SWEEPING_SHARE: Final = 0.1  # Of all time, once a burst has used up the seconds below.
_SWEEPING_BURST: Final = 2.0
_UNSWEPT: Final = "unswept"

Values = dict[str, dict[str, bytes]]
"""By section, then by key."""


def _bucket(entry: Entry) -> int:
    return zlib.crc32(entry.id.encode()) % _BUCKETS


class Database:
    def __init__(self, path: Path, writing: bool) -> None:
        self._path = path
        self._lock = threading.RLock()
        self._log_holds_erased_text = writing  # It may, after a crash.
        self._sweeping_since = -math.inf
        """Sweeps may take their share of the time since then."""
        self._later: threading.Timer | None = None
        self._writing = writing
        with self._guarded():
            self._sql = sqlite3.connect(
                f"{path.resolve().as_uri()}?mode={'rwc' if writing else 'rw'}",
                uri=True,
                timeout=_BUSY_SECONDS,
                isolation_level=None,
                cached_statements=8 * _BUCKETS,
                check_same_thread=False,
            )
            try:
                self._open(writing)
            except BaseException:
                self._sql.close()
                raise

    def _open(self, writing: bool) -> None:
        (application,) = self._sql.execute("PRAGMA application_id").fetchone()
        (version,) = self._sql.execute("PRAGMA user_version").fetchone()
        is_new = not self._sql.execute("SELECT 1 FROM sqlite_master").fetchone()
        if is_new and not writing:
            raise StateError(f"{self._path.parent} holds no model yet; run `stream-nb train` first")
        if not is_new and application != _APPLICATION_ID:
            raise StateError(f"{self._path} is not a stream-nb state; choose another `--state`")
        if not is_new and version != FORMAT:
            raise StateError(
                f"{self._path} has format {version}, but this version reads {FORMAT}; "
                "upgrade stream-nb"
            )
        if not writing:
            self._sql.execute("BEGIN")  # One view of the state, whatever a writer does meanwhile.
            return
        for pragma in (
            "page_size=16384",
            "journal_mode=WAL",
            "synchronous=FULL",
            "secure_delete=ON",
        ):
            self._sql.execute(f"PRAGMA {pragma}")
        if is_new:
            with self.transaction():
                self._sql.execute(f"PRAGMA application_id={_APPLICATION_ID}")
                self._sql.execute(f"PRAGMA user_version={FORMAT}")
                self._sql.execute(
                    "CREATE TABLE value (section TEXT, key TEXT, data BLOB NOT NULL, "
                    "PRIMARY KEY (section, key))"
                )
                for bucket in range(_BUCKETS):
                    self._sql.execute(
                        f"CREATE TABLE entry_{bucket} (number INTEGER PRIMARY KEY, data BLOB)"
                    )

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except sqlite3.OperationalError as error:
            raise StateError(f"cannot use {self._path}: {error}") from None
        except sqlite3.DatabaseError as error:
            raise StateError(
                f"{self._path} is damaged ({error}); restore the folder from a backup, or train a "
                "new one"
            ) from None

    @contextmanager
    def transaction(self, is_last: bool = False) -> Iterator[None]:
        with self._guarded():
            with self._sql:
                self._sql.execute("BEGIN IMMEDIATE")
                yield
                has_swept, swept_at = self._sweep(is_last), time.monotonic()
            if self._log_holds_erased_text:
                # A reader can hold the log open. Then the next commit tries again.
                busy, _, _ = self._sql.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
                self._log_holds_erased_text = bool(busy)
            if has_swept:  # Most of a sweep's cost is in writing its pages out.
                self._charge(swept_at)

    def values(self) -> Values:
        values: Values = defaultdict(dict)
        with self._guarded():
            for section, key, data in self._sql.execute("SELECT section, key, data FROM value"):
                values[section][key] = data
        return values

    def entries(self) -> Iterator[Entry]:
        with self._guarded():
            for bucket in range(_BUCKETS):
                for (data,) in self._sql.execute(f"SELECT data FROM entry_{bucket}"):
                    yield decode_entry(data)

    def content_of(self, entry: Entry) -> bytes:
        query = f"SELECT data FROM entry_{_bucket(entry)} WHERE number = ?"
        with self._guarded():
            row = self._sql.execute(query, (entry.number,)).fetchone()
        if not row or not (content := decode_entry(row[0]).content):
            raise StateError(f"{self._path} is damaged: a waiting ticket is missing")
        return content

    def write_values(self, section: str, values: Mapping[str, bytes | None]) -> None:
        for key, data in values.items():
            if data is None:
                self._sql.execute("DELETE FROM value WHERE section = ? AND key = ?", (section, key))
            else:
                self._sql.execute("REPLACE INTO value VALUES (?, ?, ?)", (section, key, data))

    def write_entries(self, entries: Iterable[Entry], dropped: Iterable[Entry]) -> None:
        for entry in dropped:
            self._sql.execute(
                f"DELETE FROM entry_{_bucket(entry)} WHERE number = ?", [entry.number]
            )
        rows: list[list[int | bytes]] = [[] for _ in range(_BUCKETS)]
        erasing = set()
        for entry in entries:
            rows[_bucket(entry)] += entry.number, encode_entry(entry)
            if entry.deleted:
                erasing.add(_bucket(entry))
        for bucket, values in enumerate(rows):
            if values:
                self._insert(bucket, values)
        if erasing:
            unswept = [(_UNSWEPT, str(bucket)) for bucket in erasing]
            self._sql.executemany("INSERT OR IGNORE INTO value VALUES (?, ?, x'')", unswept)
            self._log_holds_erased_text = True

    def _sweep(self, is_last: bool) -> bool:
        """Sweep the tables that have waited longest, while there is time. Returns whether any."""
        query, has_swept = "SELECT key FROM value WHERE section = ? ORDER BY rowid", False
        for (bucket,) in self._sql.execute(query, [_UNSWEPT]).fetchall():
            now = time.monotonic()
            if now < self._sweeping_since and not is_last:
                self._commit_in(self._sweeping_since - now)
                break
            table = f"entry_{int(bucket)}"
            kept = [*chain.from_iterable(self._sql.execute(f"SELECT * FROM {table}"))]
            self._clear(table)
            self._insert(int(bucket), kept)
            self.write_values(_UNSWEPT, {bucket: None})
            self._charge(now)
            has_swept = True
        return has_swept

    def _charge(self, started: float) -> None:
        since = max(self._sweeping_since, started - _SWEEPING_BURST / _SWEEPING_SHARE)
        self._sweeping_since = since + (time.monotonic() - started) / _SWEEPING_SHARE

    def _commit_in(self, seconds: float) -> None:
        """Go on sweeping even if no other commit comes."""

        def commit() -> None:
            # If this fails, so will the next real commit, which has somebody to tell.
            with suppress(StateError), self._lock:
                self._later = None
                with self.transaction():
                    pass

        if self._later is None:
            self._later = threading.Timer(seconds, commit)
            self._later.daemon = True
            self._later.start()

    def clear(self) -> None:
        for table in ("value", *(f"entry_{bucket}" for bucket in range(_BUCKETS))):
            self._clear(table)

    def _insert(self, bucket: int, values: list[int | bytes]) -> None:
        """Write rows, given as number, data, number, data. A long statement halves the cost."""
        start = 0
        for count in (_ROWS_AT_ONCE, 1):
            statement = f"REPLACE INTO entry_{bucket} VALUES {', '.join(['(?, ?)'] * count)}"
            while start + 2 * count <= len(values):
                self._sql.execute(statement, values[start : start + 2 * count])
                start += 2 * count

    def _clear(self, table: str) -> None:
        self._sql.execute(f"DELETE FROM {table}")
        self._log_holds_erased_text = True

    def close(self) -> None:
        with self._guarded(), closing(self._sql):
            if self._writing:
                with self.transaction(is_last=True):
                    pass
