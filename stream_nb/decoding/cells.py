"""Values as helpdesks, databases and spreadsheets spell them, to the contract's plain ones."""

import re
from datetime import date, datetime, timedelta
from typing import Any, Final

from stream_nb.decoding.plain_text import document_text
from stream_nb.errors import BadRecord

_PLAIN: Final = (str, int, float, bool, type(None), datetime, date)
# A reference is an object that holds its value under one of these keys.
_REFERENCE_KEYS: Final = ("value", "display_value", "name")
_ROUNDED = re.compile(r"\d(?:[.,]\d+)?E\+\d+")
_NUMBER = re.compile(r"\d{5}(?:[.,]\d+)?")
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


def read_cells(values: dict[str, Any]) -> None:
    """Undo what a sheet does to the values of a record."""
    for key, value in values.items():
        if isinstance(value, str) and (not value or value.isspace()):
            values[key] = None
    for key in ("id", "label"):
        if isinstance(value := values[key], str) and "E+" in value and _ROUNDED.fullmatch(value):
            raise BadRecord(
                f"`{key}` is a number that a spreadsheet has rounded, like 3.6E+11; "
                "export the file again without saving it from a spreadsheet"
            )
    if isinstance(ticket_id := values["id"], str) and ticket_id.removesuffix(".0").isdecimal():
        values["id"] = ticket_id.removesuffix(".0")
    for key in ("created_at", "labeled_at"):
        if values[key] is not None and _NUMBER.fullmatch(days := str(values[key])):
            seconds = round(float(days.replace(",", ".")) * timedelta(days=1).total_seconds())
            values[key] = _SHEET_EPOCH + timedelta(seconds=seconds)
    if values["deleted"] is not None:
        values["deleted"] = str(values["deleted"]).strip().lower() in _YES
    if not isinstance(values["fields"], dict):
        values["fields"] = None
