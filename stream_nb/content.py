"""A ticket's content as one run of bytes, which the ledger stores and the tokeniser reads.

    subject PART text (PART field name VALUE field value)*

The subject and the text may hold marks. A mark is two bytes, a zone and a use, and holds until the
next mark or the end of the part. What has no mark is the writer's own text, and counts.

Separators and marks never occur in UTF-8, so no ticket can forge them. Text is in Unicode form
NFC, and a list of tags repeats its field's name.
"""

import unicodedata
from collections.abc import Iterable
from typing import Final, TypedDict

PART: Final = b"\xff"
VALUE: Final = b"\xfe"
END: Final = b"\xfd"  # Between the contents of a batch.
MARKS: Final = bytes(range(0xF5, 0xFD))
# A mark's second byte. Text that is aside counts, but is not the writer's own wording.
COUNTED, COUNTED_ASIDE, SKIPPED = MARKS[:3]

# What follows these lengths is mostly pasted logs: it costs time and memory and adds no accuracy.
MAX_TEXT: Final = 4000
MAX_SUBJECT: Final = 500
MAX_VALUE: Final = 200
MAX_FIELD_VALUES: Final = 500
LARGE_BATCH: Final = 2**17  # Bytes. Other threads may run while a kernel reads so many.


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


def with_fields(packed: bytes, fields: Iterable[tuple[str, str]]) -> bytes:
    """Replace the fields, and keep the subject and the text with their marks."""
    return PART.join(packed.split(PART, 2)[:2]) + pack_fields(fields)


def unmarked(packed: bytes) -> bytes:
    """Return the content as it was packed."""
    return packed.translate(None, MARKS)


def split(packed: bytes) -> tuple[str, str, list[tuple[str, str]]]:
    """Return the arguments that `pack` was given."""
    subject, text, *fields = unmarked(packed).split(PART)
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
