"""Excel workbooks. A sheet is held in memory whole, so its size is checked first."""

import functools
import re
import zipfile
from collections.abc import Iterator
from itertools import islice
from typing import BinaryIO, Final

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from stream_nb.errors import InputError
from stream_nb_connectors.files.chunks import CHUNK_BYTES, Contents
from stream_nb_connectors.files.tables import ROWS_ABOVE_HEADER, Row, header_rank, table

MAX_UNPACKED_BYTES: Final = 2**29
MAX_CELLS: Final = 20_000_000

_FILLED_CELL = re.compile(rb' r="([A-Z]{1,3})(\d{1,9})"[^<>/]*+>')


def read_workbook(
    source: str, file: BinaryIO, sheet_name: str | None, names: frozenset[str]
) -> Contents:
    try:
        _check_size(source, file)
        file.seek(0)
        book = CalamineWorkbook.from_filelike(file)
        sheet = _choose_sheet(source, book, sheet_name, names)
    except (CalamineError, zipfile.BadZipFile, NotImplementedError, RuntimeError):
        raise InputError(
            f"{source} is a zip archive but no readable xlsx workbook; unpack it or save it again"
        ) from None
    rows = _rows(sheet)
    _, header, _ = next(islice(rows, _find_header(sheet, names)[1], None), (0, [], 0))
    assert isinstance(header, list)
    return table("row", header, rows, names)


def _check_size(source: str, file: BinaryIO) -> None:
    with zipfile.ZipFile(file) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise InputError(f"{source} unpacks to over 512 MiB; save it as CSV")
        for name in archive.namelist():
            if "worksheets/" in name and _spanned_cells(archive, name) > MAX_CELLS:
                raise InputError(
                    f"{source} has a sheet that spans over {MAX_CELLS:,} cells; "
                    "delete stray cells far from the table, or save it as CSV"
                )


def _spanned_cells(archive: zipfile.ZipFile, name: str) -> int:
    """The library allocates every cell up to the farthest filled one, whatever the file's size."""
    width = height = 0
    with archive.open(name) as sheet:
        tail = b""
        while block := sheet.read(CHUNK_BYTES):
            if cells := _FILLED_CELL.findall(tail + block):
                columns, rows = zip(*cells, strict=True)
                width = max(width, *map(_column_number, set(columns)))
                height = max(height, *map(int, set(rows)))
            tail = block[-200:]
    return width * height


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("@")) * 26**place for place, letter in enumerate(reversed(letters)))


def _choose_sheet(
    source: str, book: CalamineWorkbook, wanted: str | None, names: frozenset[str]
) -> CalamineSheet:
    load = functools.partial(book.get_sheet_by_name, load_merged_cells=False)
    if wanted is not None:
        if wanted not in book.sheet_names:
            raise InputError(f"{source} has no sheet {wanted!r}; it has {book.sheet_names}")
        return load(wanted)
    visible = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
    if len(visible) > 1:
        known = {name: _find_header(load(name), names)[0][0] for name in visible}
        # One known name may be a summary's heading; two are a table of tickets.
        enough = min(max(known.values()), 2)
        visible = [name for name in visible if known[name] >= enough]
    if len(visible) != 1:
        raise InputError(
            f"{source}: the tickets could be on any of the sheets "
            f"{visible or book.sheet_names}; choose with --sheet"
        )
    return load(visible[0])


def _find_header(sheet: CalamineSheet, names: frozenset[str]) -> tuple[tuple[int, int], int]:
    rows = sheet.to_python(skip_empty_area=False, nrows=ROWS_ABOVE_HEADER)
    ranks = [header_rank(cells, names) for cells in rows] or [(0, 0)]
    return max(ranks), ranks.index(max(ranks))


def _rows(sheet: CalamineSheet) -> Iterator[Row]:
    if sheet.start is not None:
        for number, cells in enumerate(sheet.iter_rows(), 1):
            yield number, cells, sum(len(cell) for cell in cells if isinstance(cell, str))
