"""Values as helpdesks, databases and spreadsheets spell them, to the contract's plain ones."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from datetime import date, datetime, timedelta
from typing import Any, Final

from stream_nb.errors import BadRecord
from stream_nb.inputs.plain_text import document_text

_PLAIN: Final = frozenset({str, int, float, bool, type(None), datetime, date})
# A reference is an object that holds its value under one of these keys.
_REFERENCE_KEYS: Final = ("value", "display_value", "name")
_ROUNDED = re.compile(r"\d(?:[.,]\d+)?E\+\d+")
_SERIAL_DAY = re.compile(r"\d{5}(?:[.,]\d+)?")
_SHEET_EPOCH: Final = datetime(1899, 12, 30)
_YES: Final = frozenset({"true", "yes", "1", "1.0"})


def simplify(value: Any) -> Any:
    """Flatten a document tree, a reference or a database type. Anything else is left as it is.

    >>> simplify([{"link": "...", "value": "hardware"}, b"network"])
    ['hardware', 'network']
    """
    if type(value) in _PLAIN:
        return value
    if isinstance(value, list):
        return [item if isinstance(item, list) else simplify(item) for item in value]
    if isinstance(value, dict):
        if value.get("type") == "doc":
            return document_text(value)
        return next((value[key] for key in _REFERENCE_KEYS if key in value), value)
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def read_columns(
    cells: Mapping[str, list[Any]], rows: int, with_labels: bool
) -> defaultdict[str, list[Any]]:
    """Read the cells of each key. A key that has no column is None in every row."""
    missing = [None] * rows
    columns = defaultdict(missing.copy, {key: read_column(key, own) for key, own in cells.items()})
    if None in (texts := columns["text"]):
        # A row with empty text is a ticket that says nothing, unless it is there to carry a label.
        written = zip(cells.get("text", missing), cells.get("subject", missing), strict=True)
        labels = columns["label"] if with_labels else missing
        columns["text"] = [
            "" if text is None and label is None and pair != (None, None) else text
            for text, label, pair in zip(texts, labels, written, strict=True)
        ]
    return columns


def read_column(key: str, cells: list[Any]) -> list[Any]:
    """Undo what a sheet does to the values of one of the contract's keys. Empty cells are None.

    >>> read_column("label", [" cards", "", "360001.0", 7])
    ['cards', None, '360001', 7]
    """
    if key == "fields":  # Text in a column of this name is like that in any other.
        return [None if isinstance(cell, str) else cell for cell in cells]
    try:
        cells = [cell or None for cell in map(str.strip, cells)]
    except TypeError:
        cells = [c.strip() or None if type(c) is str else c for c in map(simplify, cells)]
    read = _READERS.get(key)
    return [None if cell is None else read(cell) for cell in cells] if read else cells


def _exact(cell: Any) -> Any:
    if type(cell) is not str or not ("." in cell or "+" in cell):
        return cell
    if "E+" in cell and _ROUNDED.fullmatch(cell):
        raise BadRecord(
            "the id or the label is a number that a spreadsheet has rounded, like 3.6E+11; "
            "export the file again without saving it from a spreadsheet"
        )
    return whole_number(cell)


def whole_number(cell: str) -> str:
    """pandas writes a column of whole numbers with gaps as 360001.0."""
    return cell[:-2] if cell.endswith(".0") and cell[:-2].isdecimal() else cell


def _time(cell: Any) -> Any:
    if isinstance(cell, date) or not _SERIAL_DAY.fullmatch(days := str(cell)):
        return cell or None
    seconds = float(days.replace(",", ".")) * timedelta(days=1).total_seconds()
    return _SHEET_EPOCH + timedelta(seconds=round(seconds))


_READERS: Final[dict[str, Callable[[Any], Any]]] = {
    "id": _exact,
    "label": _exact,
    "created_at": _time,
    "labeled_at": _time,
    "updated_at": _time,
    "deleted": lambda cell: str(cell).strip().lower() in _YES,
}
