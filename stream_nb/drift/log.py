"""The latest tickets and labels, with the hashes of their terms: all that the monitor remembers.

It is stored in pages of a fixed number of rows. When it is full, the older half goes.
"""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from math import isnan
from typing import Final

import msgspec
import numpy as np
from numpy.typing import NDArray

from stream_nb.drift import tables as t
from stream_nb.drift.tables import MAX_TERMS, Table
from stream_nb.drift.terms import TERM
from stream_nb.spelling import format_time

PAGES: Final = "drift/log/"
PAGE_ROWS: Final = 64
STRIDE: Final = 4 * PAGE_ROWS  # Rows between looks at the rates, and at the room that is left.
MAX_ROWS: Final = 1 << 17
MAX_MENTIONS: Final = 1 << 21


class Page(msgspec.Struct, array_like=True, gc=False):
    ids: list[str]
    rows: bytes
    keys: bytes
    traits: bytes


def _move_up(table: Table, start: int, end: int) -> None:
    """Move rows to the top as bytes. NumPy would copy them twice, a field at a time."""
    data, size = table.view(np.uint8).data, table.itemsize
    data[: (end - start) * size] = data[start * size : end * size]


class Log:
    """Rows are numbered from the oldest that is left. A deleted ticket's id is empty."""

    def __init__(self, stored: Mapping[str, bytes]) -> None:
        # Only the parts in use take memory.
        self.rows = np.zeros(MAX_ROWS, t.ROW)
        self.mentions = np.zeros(MAX_MENTIONS + STRIDE * MAX_TERMS, t.MENTION)
        self.tables = t.Tables(
            self.rows, self.mentions, np.zeros(1 << 16, t.SLOT), np.zeros(1, t.TOTALS)
        )
        self.ids: list[str] = []
        numbers = sorted(int(key.removeprefix(PAGES)) for key in stored if key.startswith(PAGES))
        self.dropped = numbers[0] * PAGE_ROWS if numbers else 0
        """How many rows came before the oldest."""
        pages = [msgspec.msgpack.decode(stored[f"{PAGES}{n}"], type=Page) for n in numbers]
        self.ids += (ticket_id for page in pages for ticket_id in page.ids)
        self.rows[: len(self.ids)] = np.frombuffer(b"".join(page.rows for page in pages), t.ROW)
        mentions = self.mentions[: self.rows["mentions"][: len(self.ids)].sum()]
        mentions["key"] = np.frombuffer(b"".join(page.keys for page in pages), np.uint32)
        mentions["traits"] = np.frombuffer(b"".join(page.traits for page in pages), np.uint8)
        self._changed_pages: set[int] = set()
        self._saved = self.end
        self._derive()

    @property
    def end(self) -> int:
        """How many rows there have ever been."""
        return self.dropped + len(self.ids)

    @property
    def tickets(self) -> int:
        return int(self.rows["tickets"].item(len(self.ids) - 1)) if self.ids else 0

    def link(self, ids: Sequence[str], start: int) -> None:
        """Lead the rows from `start` on, which have these ids, to the first row with the same."""
        t.link(self._by_id, np.fromiter(map(hash, ids), np.int64, len(ids)), self.rows, start)

    def index(self) -> None:
        """Bring the index up to date, and leave room in it."""
        while not t.index(self.tables, np.empty(MAX_TERMS + 1, TERM)):
            self._drop_index(2 * len(self.tables.slots))

    def make_room(self) -> None:
        end = self.tables.totals["mentions"].item()
        if len(self.ids) <= MAX_ROWS - STRIDE and end < MAX_MENTIONS:
            return
        starts = self.rows["start"][: len(self.ids)]
        half = len(self.ids) // 2 if end < MAX_MENTIONS else int(starts.searchsorted(end // 2))
        half -= half % PAGE_ROWS
        start = starts.item(half)
        _move_up(self.mentions, start, end)
        _move_up(self.rows, half, len(self.ids))
        self._changed_pages.update(self._pages(self.dropped, self.dropped + half))
        self.dropped += half
        del self.ids[:half]
        self._derive()

    def forget(self, ticket_id: str) -> None:
        slot = self._by_id[t.find(self._by_id, hash(ticket_id))]
        if not (slot["key"] and slot["row"]):
            return
        first, slot["row"] = int(slot["row"]) - 1, 0
        self.index()
        t.erase(self.tables, first)
        back = self.rows["back"][first : len(self.ids)]
        for row in (first + np.flatnonzero(back == np.arange(len(back)))).tolist():
            self.ids[row] = ""
            self._changed_pages.add((self.dropped + row) // PAGE_ROWS)

    def places(self, key: int, limit: int = MAX_ROWS) -> NDArray[np.int32]:
        """Where a term's mentions lie, newest first."""
        places = np.empty(min(self.count(key), limit), np.int32)
        t.follow(self.tables, key, places)
        return places

    def rows_with(self, key: int, limit: int = MAX_ROWS) -> NDArray[np.int32]:
        return self.mentions["row"][self.places(key, limit)]

    def count(self, key: int) -> int:
        return int(self.tables.slots.item(t.find(self.tables.slots, key))[1])

    def counts_in(self, rows: Sequence[int], keys: NDArray[np.uint32]) -> NDArray[np.intp]:
        """For each key, how many of some rows have it."""
        found = np.sort(np.concatenate([self.mentions_of(row)["key"] for row in rows]))
        return found.searchsorted(keys, "right") - found.searchsorted(keys)

    def first_mentions(self, places: NDArray[np.int32]) -> int:
        """How many of some mentions are their terms' oldest."""
        return t.count_first(self.mentions, places)

    def row_of_ticket(self, number: int) -> int:
        return bisect_left(self.rows["tickets"], number, 0, len(self.ids))

    def mentions_of(self, row: int) -> Table:
        start = self.rows["start"].item(row)
        return self.mentions[start : start + self.rows["mentions"].item(row)]

    def tickets_since(self, row: int) -> int:
        """How many tickets have come after a row. One that was dropped is as old as can be."""
        return MAX_ROWS if row < 0 else self.tickets - int(self.rows["tickets"].item(row))

    def time_of(self, row: int) -> str | None:
        return None if isnan(time := self.rows["time"].item(row)) else format_time(time)

    def take_changes(self) -> dict[str, bytes | None]:
        if self._saved < self.end:
            self._changed_pages.update(self._pages(self._saved, self.end))
        changed, self._changed_pages, self._saved = self._changed_pages, set(), self.end
        first = self.dropped // PAGE_ROWS
        return {f"{PAGES}{n}": self._page(n) if n >= first else None for n in sorted(changed)}

    def state(self) -> dict[str, bytes]:
        return {f"{PAGES}{n}": self._page(n) for n in self._pages(self.dropped, self.end)}

    @staticmethod
    def _pages(start: int, end: int) -> range:
        return range(start // PAGE_ROWS, -(-end // PAGE_ROWS))

    def _page(self, number: int) -> bytes:
        first = number * PAGE_ROWS - self.dropped
        ids = self.ids[first : first + PAGE_ROWS]
        rows = self.rows[first : first + len(ids)]
        starts = rows["start"]
        mentions = self.mentions[starts.item(0) : starts.item(-1) + rows["mentions"].item(-1)]
        page = Page(ids, rows.tobytes(), mentions["key"].tobytes(), mentions["traits"].tobytes())
        return msgspec.msgpack.encode(page)

    def _derive(self) -> None:
        rows = self.rows[: len(self.ids)]
        self._by_id = np.zeros(2 * MAX_ROWS, t.ID)
        self.link(self.ids, 0)
        rows["start"] = rows["mentions"].cumsum() - rows["mentions"]
        self.tables.totals[0] = len(rows), rows["mentions"].sum(), 0, 0
        self._drop_index(len(self.tables.slots))

    def _drop_index(self, slots: int) -> None:
        self.tables = self.tables._replace(slots=np.zeros(slots, t.SLOT))
        self.tables.totals[["indexed", "slots"]] = 0
