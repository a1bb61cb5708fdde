"""Excel workbooks. A sheet is held in memory whole, so its size is checked first."""

import functools
import re
import zipfile
from array import array
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import BinaryIO, Final
from xml.parsers import expat

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from stream_nb.errors import InputError
from stream_nb_connectors.files.chunks import CHUNK_BYTES, Contents
from stream_nb_connectors.files.tables import SAMPLED_ROWS, Header, Row, find_header, table

MAX_UNPACKED_BYTES: Final = 2**29
MAX_CELLS: Final = 20_000_000

_FILLED_CELL = re.compile(rb' r="([A-Z]{1,3})(\d{1,9})"[^<>/]*+>')
_SHARED_CELL = re.compile(rb"""\st=["']s["'][^<>]*+>\s*+<(?:\w+:)?v>\s*+(\d{1,9})""")


def read_workbook(
    source: str, file: BinaryIO, sheet_name: str | None, names: frozenset[str]
) -> Contents:
    try:
        _check_size(source, file)
        file.seek(0)
        book = CalamineWorkbook.from_filelike(file)
        sheet = _choose_sheet(source, book, sheet_name, names)
    except CalamineError, zipfile.BadZipFile, expat.ExpatError, RuntimeError, LookupError:
        raise InputError(
            f"{source} is a damaged zip archive or xlsx workbook; save it again"
        ) from None
    rows = _rows(sheet)
    _, header, _ = next(islice(rows, _find_header(sheet, names).at, None), (0, [], 0))
    assert isinstance(header, list)
    return table("row", header, rows, names)


def _check_size(source: str, file: BinaryIO) -> None:
    """The library allocates every cell up to the farthest filled one, each with its own text."""
    too_large = InputError(
        f"{source} unpacks to over 512 MiB, with repeated text counted in every cell; "
        "save it as CSV"
    )
    with zipfile.ZipFile(file) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise too_large
        lengths = _shared_lengths(archive)
        for name in archive.namelist():
            if "worksheets/" not in name.lower():
                continue
            cells, text_bytes = _measure(archive, name, lengths)
            if text_bytes > MAX_UNPACKED_BYTES:
                raise too_large
            if cells > MAX_CELLS:
                raise InputError(
                    f"{source} has a sheet that spans over {MAX_CELLS:,} cells; "
                    "delete stray cells far from the table, or save it as CSV"
                )


def _shared_lengths(archive: zipfile.ZipFile) -> Sequence[int]:
    """A workbook stores each different text once, and its cells refer to them by number."""
    lengths = array("q")

    def start(tag: str, _: object) -> None:
        if tag.rpartition(":")[2] == "si":
            lengths.append(0)

    def add(text: str) -> None:
        if lengths:
            lengths[-1] += len(text.encode())

    for name in archive.namelist():
        if name.lower().endswith("sharedstrings.xml"):
            parser = expat.ParserCreate()
            parser.StartElementHandler, parser.CharacterDataHandler = start, add
            with archive.open(name) as strings:
                parser.ParseFile(strings)
    return lengths


def _measure(archive: zipfile.ZipFile, name: str, lengths: Sequence[int]) -> tuple[int, int]:
    """Return the cells between a sheet's corners, and the bytes of shared text in them."""
    width = height = text_bytes = 0
    with archive.open(name) as sheet:
        tail = b""
        while block := sheet.read(CHUNK_BYTES):
            if cells := _FILLED_CELL.findall(tail + block):
                columns, rows = zip(*cells, strict=True)
                width = max(width, *map(_column_number, set(columns)))
                height = max(height, *map(int, set(rows)))
            uses = Counter(map(int, _SHARED_CELL.findall(tail + block)))
            text_bytes += sum(n * lengths[at] for at, n in uses.items() if at < len(lengths))
            tail = block[-200:]
    return width * height, text_bytes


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
        known = {name: _find_header(load(name), names).known for name in visible}
        # One known name may be a summary's heading; two are a table of tickets.
        enough = min(max(known.values()), 2)
        visible = [name for name in visible if known[name] >= enough]
    if len(visible) != 1:
        raise InputError(
            f"{source}: the tickets could be on any of the sheets "
            f"{visible or book.sheet_names}; choose with --sheet"
        )
    return load(visible[0])


def _find_header(sheet: CalamineSheet, names: frozenset[str]) -> Header:
    return find_header(sheet.to_python(skip_empty_area=False, nrows=SAMPLED_ROWS), names)


def _rows(sheet: CalamineSheet) -> Iterator[Row]:
    if sheet.start is not None:
        for number, cells in enumerate(sheet.iter_rows(), 1):
            yield number, cells, sum(len(cell) for cell in cells if isinstance(cell, str))
