"""Rows of cells to records, under a header that need not be the first row."""

import re
import statistics
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Final, NamedTuple

from stream_nb.errors import BadRecord
from stream_nb.inputs.columns import plain_name
from stream_nb_connectors.files.chunks import Contents, in_chunks

ROWS_ABOVE_HEADER: Final = 50
SAMPLED_ROWS: Final = 200
_LONGEST_NAME: Final = 100
_FENCE: Final = "```"  # It ends a table that was copied from a chat or a page.
_VALUE = re.compile(r"\d[\d\s.,:/+TZ-]*")

Row = tuple[int, Sequence[Any] | BadRecord, int]
"""A row's cells, between its number and its size."""


class Header(NamedTuple):
    known: int
    """How many of its names are usual ones, if the rows below bear it out."""
    share: float
    """Of the rows, those that are in its table."""
    width: int
    at: int


def find_header(rows: Sequence[Sequence[Any]], names: frozenset[str]) -> Header:
    """Go by the table's outline first, for any word may also be a cell of data.

    The header starts a run of well-filled rows, or has several known names and stands out from
    the rows above it.
    """
    filled = [[text for cell in row if (text := str(cell)[:_LONGEST_NAME].strip())] for row in rows]
    counts = [len(cells) for cells in filled]
    if not any(counts):
        return Header(0, 0, 0, 0)
    typical = statistics.median_high([count for count in counts if count > 1] or [1])
    candidates: list[tuple[int, int]] = []
    is_in_run = False
    for at, cells in enumerate(filled[:ROWS_ABOVE_HEADER]):
        known = len(set(map(plain_name, cells)) & names)
        # pandas leaves its index column unnamed.
        is_wide = len(cells) + (len(cells) > 1 and rows[at][0] == "") >= typical
        is_named = typical > 1 and all(map(_may_be_name, cells))
        starts_run = is_wide and not is_in_run and (is_named or not candidates)
        stands_out = not is_in_run or 2 * known > len(cells) or len(cells) > max(counts[:at])
        if starts_run or (known > 1 and is_named and stands_out):
            candidates.append((known, -at))
        # Sparse rows are part of a table, but an empty one may end what stands above it.
        is_in_run = bool(cells) and (is_wide or is_in_run)
    first = next(at for at, count in enumerate(counts) if count)
    known, at = max(candidates, default=(0, -first))
    at, width = -at, len(rows[-at])
    below = [len(row) for row, count in zip(rows[at + 1 :], counts[at + 1 :], strict=True) if count]
    fitting = sum(min(width, 2) <= length <= width for length in below)
    share = (1 + fitting) / sum(map(bool, counts))
    is_borne_out = at == first or (2 * fitting >= len(below) > 0 and (known > 1 or share >= 0.5))
    return Header(known * is_borne_out, share * (width > 1), width, at)


def _may_be_name(cell: str) -> bool:
    return len(cell) < _LONGEST_NAME and not _VALUE.fullmatch(cell)


def table(unit: str, header: Sequence[Any], rows: Iterable[Row], names: frozenset[str]) -> Contents:
    columns = [str(cell).strip() for cell in header]
    return Contents(unit, in_chunks(_records(header, columns, rows, names)), columns)


def _records(
    header: Sequence[Any], columns: list[str], rows: Iterable[Row], names: frozenset[str]
) -> Iterator[tuple[int, dict[str, Any] | BadRecord, int]]:
    width = len(columns)
    # Spreadsheets may leave out empty cells at a row's end, which is harmless past this one.
    needed = max(
        (at + 1 for at, name in enumerate(columns) if plain_name(name) in names), default=0
    )
    # Jira gives a list one column for each item, all of the same name.
    places_of = defaultdict(list)
    for at, name in enumerate(columns):
        places_of[name].append(at)
    repeated = [(name, places) for name, places in places_of.items() if name and len(places) > 1]
    for number, cells, size in rows:
        if isinstance(cells, BadRecord):
            yield number, cells, size
            continue
        if not (cells and str(cells[0]).strip()) and not "".join(map(str, cells)).strip():
            continue
        if cells == header:
            continue
        if len(cells) != width:
            if cells == [_FENCE]:
                continue
            if len(cells) < needed or any(cells[width:]):
                reason = (
                    f"the row has {len(cells)} cells, expected {width}; "
                    "a cell that holds a separator or a line break needs quotes"
                )
                yield number, BadRecord(reason), size
                continue
            cells = [*cells, *[""] * (width - len(cells))]
        record = dict(zip(columns, cells))  # noqa: B905 (a keyword slows it by half)
        record.pop("", None)
        for name, places in repeated:
            values = [cells[at] for at in places if cells[at] != ""]
            record[name] = values if len(values) > 1 else values[0] if values else ""
        yield number, record, size + width
