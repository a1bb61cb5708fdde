"""Tickets on disk: the export's contents between replays, and a ledger's examples during one."""

import tempfile
from collections.abc import Iterator, MutableMapping
from contextlib import suppress
from typing import Final

from msgspec import Struct

from stream_nb.errors import StreamNBError

IN_MEMORY: Final = 2**23  # Bytes of text. A smaller export never touches the disk.
_WRITTEN_AT_ONCE: Final = 2**19
_LATER_PARTS: Final = 16  # Once examples go to disk, they go in so many smaller parts.
_SIZE_BYTES: Final = 4


class Spool:
    """Values, each found by its start. The file has no name, and goes with the process."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(IN_MEMORY)  # noqa: SIM115
        self._latest, self._end = bytearray(), 0

    def add(self, value: bytes, replacing: int | None = None) -> int:
        """Returns its start. It takes the place of the value that it replaces, if it fits there."""
        sized = len(value).to_bytes(_SIZE_BYTES) + value
        if replacing is not None and len(value) <= len(self.read(replacing)):
            self._write(replacing, sized)
            return replacing
        self._latest += sized
        self._end += len(sized)
        if len(self._latest) > _WRITTEN_AT_ONCE:
            self._write_latest()
        return self._end - len(sized)

    def read(self, start: int) -> bytes:
        if self._latest:
            self._write_latest()
        self._file.seek(start)
        return self._file.read(int.from_bytes(self._file.read(_SIZE_BYTES)))

    def close(self) -> None:
        with suppress(OSError):  # It tries a failed write again, and would hide that message.
            self._file.close()

    def _write_latest(self) -> None:
        self._write(self._end - len(self._latest), self._latest)
        self._latest.clear()

    def _write(self, start: int, data: bytes | bytearray) -> None:
        try:
            self._file.seek(start)
            self._file.write(data)
            self._file.flush()
        except OSError as error:
            raise StreamNBError(
                f"cannot write a temporary file: {error.strerror}; an export this large needs room "
                "for twice its text, so set TMPDIR to a folder that has it"
            ) from None


class Spooled(Struct, gc=False):
    spool: Spool
    start: int

    def __bytes__(self) -> bytes:
        return self.spool.read(self.start)


class SpooledExamples(MutableMapping[str, bytes]):
    """A place for a ledger to pack its examples, by id."""

    def __init__(self) -> None:
        self._spool, self._starts, self._held = Spool(), dict[str, int](), 0

    def is_due(self, content: bytes) -> bool:
        """Count a new ticket's text. Returns whether the ledger now holds enough to pack."""
        self._held += len(content)
        if is_due := self._held > IN_MEMORY:
            self._held = IN_MEMORY - IN_MEMORY // _LATER_PARTS
        return is_due

    def close(self) -> None:
        self._spool.close()

    def __getitem__(self, key: str) -> bytes:
        return self._spool.read(self._starts[key])

    def __setitem__(self, key: str, value: bytes) -> None:
        self._starts[key] = self._spool.add(value, self._starts.get(key))

    def __delitem__(self, key: str) -> None:
        del self._starts[key]

    def __contains__(self, key: object) -> bool:
        return key in self._starts

    def __iter__(self) -> Iterator[str]:
        return iter(self._starts)

    def __len__(self) -> int:
        return len(self._starts)
