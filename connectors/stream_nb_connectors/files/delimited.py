"""CSV and TSV, with whichever separator makes the best table of the first rows."""

import csv
import functools
import io
from collections.abc import Iterator
from itertools import islice
from typing import Final, TextIO

from stream_nb.errors import BadRecord
from stream_nb.inputs.json_values import oversized
from stream_nb_connectors.files.chunks import Contents
from stream_nb_connectors.files.tables import SAMPLED_ROWS, Header, Row, find_header, table

_SEPARATORS: Final = ",\t;|"
_NO_CELL_LIMIT: Final = 2**31 - 1


def find_layout(head: str, names: frozenset[str]) -> tuple[Header, str]:
    """Return the header, placed by its line's index, and the separator that suits it best."""
    # The limit is the process's, not the reader's. `_rows` bounds a whole row instead.
    csv.field_size_limit(_NO_CELL_LIMIT)
    layouts = []
    # The separators that do not occur all give the same table, so the first stands for them.
    absent = [separator for separator in _SEPARATORS if separator not in head]
    for separator in (one for one in _SEPARATORS if one not in absent[1:]):
        lines = io.StringIO(head, newline="")
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        sample = [(cells, reader.line_num) for cells in islice(reader, SAMPLED_ROWS)]
        header = find_header([cells for cells, _ in sample], names)
        layouts.append((header._replace(at=header.at and sample[header.at - 1][1]), separator))
    return max(layouts, key=lambda layout: layout[0][:3])


def read_delimited(text: TextIO, head: str, names: frozenset[str], limit: int) -> Contents:
    (*_, index), separator = find_layout(head, names)
    for _ in range(index):
        text.readline()
    rows = _rows(text, separator, limit, index + 1)
    _, header, _ = next(rows, (0, [], 0))
    return table("line", [] if isinstance(header, BadRecord) else header, rows, names)


def _rows(text: TextIO, separator: str, limit: int, first: int) -> Iterator[Row]:
    """Number the rows by their first lines, and pass over those that are too large."""
    lines = iter(functools.partial(text.readline, limit + 1), "")
    of_row: list[str] = []
    size = 0

    def feed() -> Iterator[str]:
        nonlocal size
        for line in lines:
            of_row.append(line)
            size += len(line)
            if size > limit:
                raise oversized(limit)
            yield line

    while True:
        reader = csv.reader(feed(), delimiter=separator, skipinitialspace=True, strict=True)
        try:
            for cells in reader:
                yield first, cells, size
                first, size = first + len(of_row), 0
                of_row.clear()
            return
        except (csv.Error, BadRecord) as error:
            last = first + len(of_row) - 1 + (_finish_row(of_row, lines) if size > limit else 0)
            span = f"; lines {first} to {last} were not read" * (last > first)
            if size > limit:
                yield first, BadRecord(f"{error}{span}"), size
            elif separator == "\t" and not span:
                # Most programs that write tabs quote nothing, so this quote is part of the text.
                yield first, of_row[0].rstrip("\r\n").split("\t"), size
            else:
                fault = f"a quote is not closed, or not doubled inside a cell{span}"
                yield first, BadRecord(fault), size
            first, size = last + 1, 0
            of_row.clear()


def _finish_row(of_row: list[str], lines: Iterator[str]) -> int:
    """Read to the end of a row without keeping it. Returns how many more lines it has."""
    line, quotes, count = of_row[-1], sum(part.count('"') for part in of_row), 0
    while line and (quotes % 2 or line[-1] not in "\r\n"):
        count += line[-1] in "\r\n"
        line = next(lines, "")
        quotes += line.count('"')
    return count
