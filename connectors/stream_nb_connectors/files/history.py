"""Which records of a file were read before, whatever the file was called.

A mark is the count and the digest of the records that one reading got through, from the first on.
A file that starts with exactly those records, under the same mapping, has been read that far.
"""

import hashlib
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, Final

import msgspec

from stream_nb.settings.inputs import MappingSettings
from stream_nb_connectors.files.chunks import Chunk

MAX_MARKS: Final = 10_000

_pack = msgspec.msgpack.Encoder(enc_hook=repr).encode


def _spelled(row: object) -> bytes:
    """Version 0.1 spelled every row so, which takes longer than parsing it."""
    return repr(row).encode()


def _packed(row: object) -> bytes:
    try:
        return _pack(row)
    except UnicodeError:
        return _spelled(row)


class Fingerprint:
    """Of the records so far, however they were cut into chunks."""

    def __init__(self, settings: MappingSettings, spell: Callable[[Any], bytes] = _packed) -> None:
        mapping = settings.model_dump_json(
            include=set(MappingSettings.model_fields), exclude_defaults=True
        )
        self._digest = hashlib.sha256(mapping.encode())
        self._spell, self.count = spell, 0

    def add(self, records: Sequence[Any]) -> None:
        if records:
            is_json = isinstance(records[0], bytes)
            self._digest.update(b"\n".join(records if is_json else map(self._spell, records)))
            self._digest.update(b"\n")
            self.count += len(records)

    @property
    def mark(self) -> bytes:
        return b"%d %b" % (self.count, self._digest.hexdigest().encode())


class History:
    """Marks are kept under `KIND/FIRST RECORD/SERIAL`; past the limit, the oldest go."""

    def __init__(self, kind: str, positions: Mapping[str, bytes], settings: MappingSettings):
        self._prefix, self._settings = f"{kind}/", settings
        keys = sorted((key for key in positions if key.startswith(self._prefix)), key=_serial)
        self._marks = {key: positions[key] for key in keys}

    def new_key(self, first_record: Any) -> str:
        serial = _serial(next(reversed(self._marks))) + 1 if self._marks else 0
        return f"{self._family(first_record)}{serial}"

    def marks_of(self, first_record: Any) -> dict[str, bytes]:
        family = self._family(first_record)
        return {key: mark for key, mark in self._marks.items() if key.startswith(family)}

    def count_known(self, marks: Collection[bytes], chunks: Iterable[Chunk]) -> int:
        """Return how many records a file starts with that one of the marks covers."""
        stops = sorted({int(mark.split()[0]) for mark in marks}, reverse=True)
        fingerprints = [Fingerprint(self._settings, spell) for spell in (_packed, _spelled)]
        known = count = 0
        for _, records in chunks:
            while stops and records:
                some, records = records[: stops[-1] - count], records[stops[-1] - count :]
                count += len(some)
                for fingerprint in fingerprints:
                    fingerprint.add(some)
                if count == stops[-1]:
                    stops.pop()
                    known = count if any(one.mark in marks for one in fingerprints) else known
            if not stops:
                break
        return known

    def remember(self, key: str, mark: bytes) -> dict[str, bytes | None]:
        """Return the positions to save with the records that the mark covers."""
        self._marks[key] = mark
        positions: dict[str, bytes | None] = {key: mark}
        while len(self._marks) > MAX_MARKS:
            oldest = next(iter(self._marks))
            del self._marks[oldest]
            positions[oldest] = None
        return positions

    def _family(self, first_record: Any) -> str:
        fingerprint = Fingerprint(self._settings, _spelled)
        fingerprint.add([first_record])
        return f"{self._prefix}{fingerprint.mark[-16:].decode()}/"


def _serial(key: str) -> int:
    return int(key.rpartition("/")[2])
