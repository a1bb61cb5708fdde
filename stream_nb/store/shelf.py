"""Waiting tickets in the SQLite file: a `ledger.shelf.Shelf`.

A ticket is a row of its bucket's table, under its `order`. Those two, as one number, are its place.
The summaries of a block of orders are one row of the catalogue, which is all that a start or a list
has to read.
"""

from collections import defaultdict
from collections.abc import Collection, Container, Iterable, Iterator, Sequence
from typing import Final

import numpy as np

from stream_nb.ledger.entry import Entry, decode_entry, encode_entry
from stream_nb.ledger.shelf import SUMMARY, Summaries, keys_of, summarise
from stream_nb.store.files import damaged
from stream_nb.store.index import Index, Places
from stream_nb.store.reader import Reader
from stream_nb.store.schema import BUCKETS, CATALOGUE, WAITING_TABLES

_BLOCK: Final = 128  # A label rewrites its ticket's block, so that must stay small.
_BLOCKS_AT_ONCE: Final = 256

Rows = dict[int, bytes | None]
"""By number. None removes a row."""


def _places(summaries: Summaries) -> Places:
    places: Places = summaries["order"] * BUCKETS + summaries["key"] % BUCKETS
    return places


def _with_aliases(summaries: Summaries, tickets: Sequence[Entry]) -> Summaries:
    owners = [at for at, ticket in enumerate(tickets) if ticket.aliases for _ in ticket.aliases]
    if not owners:
        return summaries
    further = summaries[owners]
    further["name"] = keys_of(alias for ticket in tickets for alias in ticket.aliases)
    return np.concatenate([summaries, further[further["name"] != further["key"]]])


def _by_block(summaries: Summaries) -> dict[int, Summaries]:
    summaries = summaries.take(np.argsort(summaries["order"], kind="stable"))
    blocks, starts = np.unique(summaries["order"] // _BLOCK, return_index=True)
    return dict(zip(blocks.tolist(), np.split(summaries, starts[1:]), strict=False))


class StoredShelf:
    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._index: Index | None = None
        """Built from the catalogue when it is first needed, and again once it is full."""

    def summaries(self, after: int = 0) -> Iterator[Summaries]:
        for rows in self._catalogue(after // _BLOCK):
            if len(some := rows.compress((rows["name"] == rows["key"]) & (rows["order"] > after))):
                yield some

    def read(self, summaries: Summaries) -> Iterator[Entry]:
        return self._read(_places(summaries).tolist())

    def named(self, names: Collection[str], but: Container[int]) -> Iterator[Entry]:
        with self._reader.lock:
            self._index = self._index or self._new_index()
            found = set(self._index.find(keys_of(names)).tolist())
        return self._read([place for place in found if place // BUCKETS not in but])

    def change(self, tickets: Sequence[Entry], gone: Sequence[Entry]) -> dict[str, Rows]:
        """The rows to write, by table, that take some tickets off and put others on."""
        summaries = summarise([*gone, *tickets])
        rows: list[Rows] = [{} for _ in WAITING_TABLES]
        stored = [None] * len(gone) + list(map(encode_entry, tickets))
        buckets, orders = (summaries["key"] % BUCKETS).tolist(), summaries["order"].tolist()
        for bucket, order, data in zip(buckets, orders, stored, strict=True):
            rows[bucket][order] = data
        added = _with_aliases(summaries[len(gone) :], tickets)
        if self._index and self._index.room >= len(added):
            self._index.add(added["name"], _places(added))
        else:
            self._index = None
        catalogue = self._recatalogued(_by_block(summaries), _by_block(added))
        return dict(zip(WAITING_TABLES, rows, strict=True)) | {CATALOGUE: catalogue}

    def _recatalogued(self, outdated: dict[int, Summaries], added: dict[int, Summaries]) -> Rows:
        blocks: Rows = dict.fromkeys(outdated)
        for block, data in self._reader.rows(CATALOGUE, outdated).items():
            rows, is_kept = np.frombuffer(data, SUMMARY), np.ones(_BLOCK, bool)
            is_kept[outdated[block]["order"] % _BLOCK] = False
            blocks[block] = rows.compress(is_kept[rows["order"] % _BLOCK]).tobytes() or None
        return blocks | {b: (blocks[b] or b"") + rows.tobytes() for b, rows in added.items()}

    def _read(self, places: Iterable[int]) -> Iterator[Entry]:
        wanted = defaultdict[str, list[int]](list)
        for place in places:
            wanted[WAITING_TABLES[place % BUCKETS]].append(place // BUCKETS)
        for table, orders in wanted.items():
            with self._reader.lock:
                found = self._reader.rows(table, orders)
                if len(found) < len(orders):
                    self._check_gone({*orders} - found.keys())
            yield from map(decode_entry, found.values())

    def _check_gone(self, orders: set[int]) -> None:
        for data in self._reader.rows(CATALOGUE, {order // _BLOCK for order in orders}).values():
            if not orders.isdisjoint(np.frombuffer(data, SUMMARY)["order"].tolist()):
                raise damaged(self._reader.path, "a waiting ticket is missing")

    def _catalogue(self, first: int = 0) -> Iterator[Summaries]:
        count = 1  # Who asks for the oldest needs no more.
        while blocks := self._reader.rows_from(CATALOGUE, first, count):
            yield np.frombuffer(b"".join(blocks.values()), SUMMARY)
            first, count = max(blocks) + 1, _BLOCKS_AT_ONCE

    def _new_index(self) -> Index:
        index = Index(sum(map(len, self._catalogue())))
        for rows in self._catalogue():
            index.add(rows["name"], _places(rows))
        return index
