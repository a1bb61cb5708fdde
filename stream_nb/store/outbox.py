"""Work for other systems, kept in the same commits as the tickets that called for it."""

import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

Rows = Mapping[str, bytes | None]
"""Whole values by key. None removes a key."""


def update(kept: dict[str, bytes], rows: Rows) -> None:
    for key, value in rows.items():
        if value is None:
            kept.pop(key, None)
        else:
            kept[key] = value


class CommittedRows:
    """Rows in memory, by prefix: senders ask for a few of them several times a second."""

    def __init__(self, rows: dict[str, bytes]) -> None:
        self._by_prefix = {"": rows}
        self.get = rows.get
        self.up_to_date: set[str] = set()
        """The prefixes that got no row since their rows were last asked for."""

    def starting(self, prefix: str) -> dict[str, bytes]:
        if prefix not in self._by_prefix:
            rows = self._by_prefix[""].items()
            self._by_prefix[prefix] = {key: row for key, row in rows if key.startswith(prefix)}
        self.up_to_date.add(prefix)
        return self._by_prefix[prefix].copy()

    def update(self, rows: Rows) -> None:
        for prefix, kept in self._by_prefix.items() if rows else ():
            update(kept, own := {key: row for key, row in rows.items() if key.startswith(prefix)})
            if any(row is not None for row in own.values()):
                self.up_to_date.discard(prefix)


class StoredOutbox:
    """A `ports.Outbox` in a state folder."""

    def __init__(self, rows: dict[str, bytes], commit: Callable[[Rows], None]) -> None:
        self._commit = commit
        self._committing = threading.Lock()
        self._changed = threading.Condition()
        self._rows = CommittedRows(rows)
        self._staged: dict[str, bytes | None] = {}

    def rows(self, prefix: str = "") -> dict[str, bytes]:
        with self._changed:
            return self._rows.starting(prefix)

    def get(self, key: str) -> bytes | None:
        with self._changed:
            return self._staged.get(key, self._rows.get(key))

    def write(self, rows: Rows) -> None:
        with self._committing:
            self._commit(rows)
            self._show(rows)

    def wait(self, prefix: str, timeout: float) -> bool:
        with self._changed:
            return self._changed.wait_for(lambda: prefix not in self._rows.up_to_date, timeout)

    def stage(self, rows: Rows) -> None:
        """Hold rows for the commit of the batch that made them."""
        with self._changed:
            self._staged |= rows

    @contextmanager
    def taking_staged(self, replace: bool) -> Iterator[Rows]:
        """Give the staged rows to be committed. Unless that fails, senders see them afterwards."""
        with self._committing:
            yield self._staged
            with self._changed:
                if replace:
                    self._rows = CommittedRows({})
                self._show(self._staged)
                self._staged = {}

    def drop_staged(self) -> None:
        with self._changed:
            self._staged = {}

    def _show(self, rows: Rows) -> None:
        with self._changed:
            self._rows.update(rows)
            if rows:
                self._changed.notify_all()
