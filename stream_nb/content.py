"""A ticket's content as one run of bytes, which the ledger stores and the tokeniser reads.

    subject PART text (PART field name VALUE field value)*

The two separators never occur in UTF-8, so no ticket can forge them. Text is in Unicode form
NFC, and a list of tags repeats its field's name.
"""

import unicodedata
from collections.abc import Iterable
from typing import Final, TypedDict

PART: Final = b"\xff"
VALUE: Final = b"\xfe"

# What follows these lengths is mostly pasted logs: it costs time and memory and adds no accuracy.
MAX_TEXT: Final = 4000
MAX_SUBJECT: Final = 500
MAX_VALUE: Final = 200
MAX_FIELD_VALUES: Final = 500


class Content(TypedDict):
    subject: str
    text: str
    fields: dict[str, str | list[str]]


def _encode(text: str, limit: int) -> bytes:
    if text.isascii():
        return text[:limit].encode()
    # Decomposed text is longer, so cut generously before composing and exactly after it.
    return unicodedata.normalize("NFC", text[: 4 * limit])[:limit].encode(errors="replace")


def pack(subject: str, text: str, fields: Iterable[tuple[str, str]] = ()) -> bytes:
    """Pack a ticket's content.

    >>> unpack(pack("Card lost", "", [("tags", "vip"), ("tags", "eu")]))
    {'subject': 'Card lost', 'text': '', 'fields': {'tags': ['eu', 'vip']}}
    """
    return pack_text(subject, text) + pack_fields(fields)


def pack_text(subject: str, text: str) -> bytes:
    packed = PART + _encode(text, MAX_TEXT)
    return _encode(subject, MAX_SUBJECT) + packed if subject else packed


def pack_fields(fields: Iterable[tuple[str, str]]) -> bytes:
    packed = {PART + _encode(name, MAX_VALUE) + VALUE + _encode(v, MAX_VALUE) for name, v in fields}
    return b"".join(sorted(packed))


def split(packed: bytes) -> tuple[str, str, list[tuple[str, str]]]:
    """Return the arguments that `pack` would turn into these bytes."""
    subject, text, *fields = packed.split(PART)
    pairs = (field.split(VALUE) for field in fields)
    return subject.decode(), text.decode(), [(n.decode(), v.decode()) for n, v in pairs]


def unpack(packed: bytes) -> Content:
    """Return the content in the shape of a ticket event."""
    subject, text, pairs = split(packed)
    values: dict[str, list[str]] = {}
    for name, value in pairs:
        values.setdefault(name, []).append(value)
    fields = {name: found[0] if len(found) == 1 else found for name, found in values.items()}
    return {"subject": subject, "text": text, "fields": fields}
