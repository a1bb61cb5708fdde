"""The files that paths name: themselves, or those in a folder or a zip archive."""

import functools
import io
import logging
import os
import re
import shutil
import sys
import tempfile
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import IO, Final, NamedTuple

from stream_nb.errors import InputError

_log = logging.getLogger(__name__)

STDIN: Final = "-"
MAX_FILES: Final = 1_000_000
MAX_ARCHIVE_BYTES: Final = 2**32

_TEXT: Final = (".csv", ".tsv", ".json", ".jsonl", ".ndjson")
_BINARY: Final = (".xlsx", ".parquet")
_READ: Final = (*_TEXT, *(f"{suffix}.gz" for suffix in _TEXT), *_BINARY)
_MAILDIR: Final = ("cur", "new")
_OF_WORKBOOKS: Final = frozenset({"[Content_Types].xml", "xl/workbook.xml", "mimetype"})
_OF_SYSTEMS: Final = (".", "~$", "__MACOSX")


class File(NamedTuple):
    name: str
    size: int
    open: Callable[[], AbstractContextManager[IO[bytes]]]
    folder: str = ""
    """For mail: its folder below the one that was named, or its mailbox's name."""


class Source(NamedTuple):
    """What is read in one go: a file, or all the mail in a folder or an archive."""

    name: str
    files: Sequence[File]
    is_mail: bool = False

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files)


def check_readable(paths: Iterable[str]) -> None:
    """Refuse a missing file before any other is applied."""
    for path in paths:
        if path != STDIN and not os.access(path, os.R_OK):
            fault = "permission denied" if os.path.exists(path) else "no such file"
            raise InputError(f"cannot read {path}: {fault}")


@contextmanager
def find_sources(paths: Sequence[str]) -> Iterator[list[Source]]:
    check_readable(paths)
    with ExitStack() as archives:
        try:
            sources = [source for path in paths for source in _sources(os.fspath(path), archives)]
        except OSError as error:
            raise InputError(f"cannot read {error.filename}: {error.strerror}") from None
        yield sources


def _sources(path: str, archives: ExitStack) -> list[Source]:
    if path == STDIN:
        return [Source("stdin", [File("stdin", 0, lambda: nullcontext(sys.stdin.buffer))])]
    file = _on_disk(path)
    if os.path.isdir(path):
        return _gather(file.name, _in_folder(path))
    if archive := _archive(file.name, path, archives):
        return _gather(file.name, _in_archive(file.name, archive))
    return [Source(file.name, [file._replace(folder=Path(file.name).stem)])]


def _on_disk(path: str) -> File:
    name = path.encode(errors="replace").decode()
    return File(name, os.path.getsize(path), functools.partial(io.FileIO, path))


def _in_folder(top: str) -> Iterator[tuple[PurePosixPath, File]]:
    def fail(error: OSError) -> None:
        raise error

    for folder, folders, names in os.walk(top, onerror=fail):
        folders[:] = [name for name in folders if not name.startswith(_OF_SYSTEMS)]
        for path in filter(os.path.isfile, (os.path.join(folder, name) for name in names)):
            inner = Path(path).relative_to(top).as_posix().encode(errors="replace").decode()
            yield PurePosixPath(inner), _on_disk(path)


def _archive(name: str, path: str, archives: ExitStack) -> zipfile.ZipFile | None:
    """Open a zip archive. A workbook is one too, but is read as a single file."""
    if not os.path.isfile(path):
        return None
    with open(path, "rb") as file:
        if file.read(4) not in (b"PK\x03\x04", b"PK\x05\x06"):
            return None
    try:
        archive = archives.enter_context(zipfile.ZipFile(path))
    except zipfile.BadZipFile, ValueError, NotImplementedError:
        raise InputError(
            f"{name} is a damaged zip archive or xlsx workbook; save it again"
        ) from None
    if _OF_WORKBOOKS.isdisjoint(archive.namelist()):
        return archive
    archive.close()
    return None


def _in_archive(name: str, archive: zipfile.ZipFile) -> Iterator[tuple[PurePosixPath, File]]:
    members = [member for member in archive.infolist() if member.filename[-1:] not in "/"]
    if sum(member.file_size for member in members) > MAX_ARCHIVE_BYTES:
        raise InputError(f"{name} unpacks to over 4 GiB; unpack it and name the folder")
    if any(member.flag_bits & 1 for member in members):
        raise InputError(f"{name} is protected by a password; unpack it and name the folder")
    for member in members:
        inner = PurePosixPath(member.filename.replace("\\", "/"))
        opener = functools.partial(_unpacked, archive, member)
        yield inner, File(f"{name}/{inner}", member.file_size, opener)


@contextmanager
def _unpacked(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Iterator[IO[bytes]]:
    try:
        packed = archive.open(member)
    except NotImplementedError, ValueError:
        raise zipfile.BadZipFile from None
    with packed:
        if not member.filename.lower().endswith(_BINARY):
            yield packed
            return
        # These are read from their end, and each step back in an archive unpacks it all again.
        with tempfile.TemporaryFile() as copy:
            shutil.copyfileobj(packed, copy)
            copy.seek(0)
            yield copy


def _gather(name: str, files: Iterable[tuple[PurePosixPath, File]]) -> list[Source]:
    """Take the files that can be read, in the order of their names, with the mail last."""
    found = list(islice(files, MAX_FILES + 1))
    if len(found) > MAX_FILES:
        raise InputError(f"{name} holds over {MAX_FILES:,} files; name its parts one at a time")
    sources, mail, others = [], [], []
    for inner, file in sorted(found, key=lambda pair: _natural_order(str(pair[0]))):
        lower = inner.name.lower()
        if any(part.startswith(_OF_SYSTEMS) and part != ".." for part in inner.parts):
            continue
        if lower.endswith(_READ):
            sources.append(Source(file.name, [file]))
        elif (folder := _mail_folder(inner)) is not None:
            mail.append(file._replace(folder=folder.removesuffix(".mbox").strip(".")))
        else:
            others.append(str(inner))
    if not (sources or mail):
        raise InputError(
            f"{name} holds no file that ends in {', '.join(_TEXT + _BINARY)}, .eml or .mbox"
        )
    if others:
        _log.warning(
            "%s: files of other kinds, not read: %d, such as %r", name, len(others), others[0]
        )
    return sources + [Source(name, mail, is_mail=True)] * bool(mail)


def _mail_folder(inner: PurePosixPath) -> str | None:
    if inner.suffix.lower() == ".mbox":
        return str(inner.with_suffix(""))
    if inner.parent.name in _MAILDIR:
        return str(inner.parent.parent)
    # Apple Mail exports a folder `NAME.mbox` with a file `mbox` in it.
    return str(inner.parent) if inner.suffix.lower() == ".eml" or inner.name == "mbox" else None


def _natural_order(name: str) -> list[str]:
    """So that page 10 comes after page 9."""
    return [part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", name)]
