"""Waiting tickets in the SQLite file: a `ledger.shelf.Shelf`.

A row for each ticket would cost more than routing it. So the line is cut into blocks by `order`,
and the tickets of a block whose ids fall in one bucket share a row: a pack. The block's summaries
are one row of the catalogue, which is all that a start or a list has to read.

A ticket's place is its order and its bucket, as one number.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Container, Iterator, Mapping, Sequence
from typing import Final

import msgspec
import numpy as np

from stream_nb.ledger.entry import Entry, decode_entry
from stream_nb.ledger.shelf import SUMMARY, Summaries, keys_of, summarise
from stream_nb.store.files import damaged
from stream_nb.store.index import Index, Places
from stream_nb.store.reader import Reader
from stream_nb.store.schema import BUCKETS, CATALOGUE, PACK_TABLES

_BLOCK: Final = 512  # Orders. A label rewrites its ticket's pack, so that must stay small.
_BLOCKS_AT_ONCE: Final = 64

WriteRows = Callable[[str, Mapping[int, bytes | None]], None]

_encode = msgspec.msgpack.Encoder().encode
_decode_pack = msgspec.msgpack.Decoder(dict[int, msgspec.Raw]).decode
_EMPTY_PACK: Final = _encode({})


def _places(summaries: Summaries) -> Places:
    places: Places = summaries["order"] * BUCKETS + summaries["key"] % BUCKETS
    return places


def _runs(numbers: Places) -> Iterator[tuple[int, slice]]:
    """Each of these sorted numbers, and where it is."""
    starts = np.flatnonzero(np.diff(numbers, prepend=-1)).tolist()
    return zip(numbers[starts].tolist(), map(slice, starts, [*starts[1:], None]), strict=False)


def _by_pack(places: Places) -> tuple[list[int], list[int], dict[str, dict[int, slice]]]:
    """Sort places by pack. Gives their positions, their orders, and runs by table and block."""
    orders, buckets = np.divmod(places, BUCKETS)
    packs = orders // _BLOCK * BUCKETS + buckets
    positions = np.argsort(packs, kind="stable")
    runs = defaultdict[str, dict[int, slice]](dict)
    for pack, run in _runs(packs[positions]):
        runs[PACK_TABLES[pack % BUCKETS]][pack // BUCKETS] = run
    return positions.tolist(), orders[positions].tolist(), runs


def _with_aliases(summaries: Summaries, tickets: Sequence[Entry]) -> Summaries:
    owners = [at for at, ticket in enumerate(tickets) if ticket.aliases for _ in ticket.aliases]
    if not owners:
        return summaries
    further = summaries[owners]
    further["name"] = keys_of(alias for ticket in tickets for alias in ticket.aliases)
    return np.concatenate([summaries, further[further["name"] != further["key"]]])


class StoredShelf:
    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._index: Index | None = None
        """Built from the catalogue when it is first needed, and again once it is full."""

    def summaries(self, after: int = 0) -> Iterator[Summaries]:
        for rows in self._catalogue(after // _BLOCK):
            if len(some := rows[(rows["name"] == rows["key"]) & (rows["order"] > after)]):
                yield some

    def read(self, summaries: Summaries) -> Iterator[Entry]:
        return self._read(_places(summaries))

    def named(self, names: Collection[str], but: Container[int]) -> Iterator[Entry]:
        with self._reader.lock:
            self._index = self._index or self._new_index()
            found = set(self._index.find(keys_of(names)).tolist())
        return self._read(np.array([p for p in found if p // BUCKETS not in but], np.int64))

    def write(self, tickets: Sequence[Entry], gone: Sequence[Entry], write: WriteRows) -> None:
        """Take some tickets off and put others on, within the caller's transaction."""
        if not (tickets or gone):
            return
        summaries = summarise([*gone, *tickets])
        self._write_packs(_places(summaries), [None] * len(gone) + [*tickets], write)
        added = _with_aliases(summaries[len(gone) :], tickets)
        self._write_catalogue(added, np.sort(summaries["order"]), write)
        if self._index and self._index.room >= len(added):
            self._index.add(added["name"], _places(added))
        else:
            self._index = None

    def _write_packs(self, places: Places, tickets: list[Entry | None], write: WriteRows) -> None:
        positions, orders, runs = _by_pack(places)
        tickets, has_gaps = [tickets[at] for at in positions], tickets[0] is None
        for table, blocks in runs.items():
            rows: dict[int, bytes | None] = {}
            for block, stored in self._reader.rows(table, blocks).items():
                pack: dict[int, object] = {**_decode_pack(stored)} if stored else {}
                pack.update(zip(orders[blocks[block]], tickets[blocks[block]], strict=False))
                if has_gaps:
                    pack = {order: ticket for order, ticket in pack.items() if ticket is not None}
                rows[block] = _encode(pack) if pack else None
            write(table, rows)

    def _write_catalogue(self, added: Summaries, outdated: Places, write: WriteRows) -> None:
        added = added[np.argsort(added["order"], kind="stable")]
        new = {block: added[run].tobytes() for block, run in _runs(added["order"] // _BLOCK)}
        for block, run in _runs(outdated // _BLOCK):
            rows, is_kept = self._block(block), np.ones(_BLOCK, bool)
            is_kept[outdated[run] % _BLOCK] = False
            kept = rows.compress(is_kept[rows["order"] % _BLOCK]).tobytes()
            write(CATALOGUE, {block: kept + new.get(block, b"") or None})

    def _read(self, places: Places) -> Iterator[Entry]:
        if not len(places):
            return
        _, orders, runs = _by_pack(places)
        for table, blocks in runs.items():
            found: list[bytes] = []
            with self._reader.lock:
                for block, stored in self._reader.rows(table, blocks).items():
                    pack = _decode_pack(stored or _EMPTY_PACK)
                    for order in orders[blocks[block]]:
                        if (data := pack.get(order)) is not None:
                            found.append(bytes(data))
                        elif order in self._block(block)["order"]:
                            raise damaged(self._reader.path, "a waiting ticket is missing")
            yield from map(decode_entry, found)

    def _block(self, block: int) -> Summaries:
        return np.frombuffer(self._reader.rows(CATALOGUE, [block])[block] or b"", SUMMARY)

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
