"""Open a source, and tell its format from its first bytes and its name."""

import codecs
import functools
import gzip
import io
import json
import lzma
import re
import sys
import zipfile
import zlib
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import PurePath
from typing import IO, Any, Final, NamedTuple

from stream_nb.errors import InputError
from stream_nb.inputs.columns import header_names
from stream_nb.inputs.shapes import named_columns, named_fields
from stream_nb.settings.inputs import FileSettings
from stream_nb_connectors.files.chunks import CHUNK_BYTES, Contents
from stream_nb_connectors.files.delimited import find_layout, read_delimited
from stream_nb_connectors.files.json_records import read_json
from stream_nb_connectors.files.sources import File, Source

MAX_COLUMNS: Final = 16_384

_HEAD_BYTES: Final = 2**16
_GZIP, _PARQUET, _ZIP = b"\x1f\x8b", b"PAR1", b"PK\x03\x04"
_MAIL_HEADERS = re.compile(rb"(?:From [^\n]*\n)?((?:[\w-]+:[^\n]*\n(?:[ \t][^\n]*\n)*){2,})")
_SENDER = re.compile(rb"^(?:From|Received|Return-Path|Message-ID):", re.IGNORECASE | re.MULTILINE)
_UNREAD_FORMATS: Final = {
    b"\xd0\xcf\x11\xe0": "an old or protected Office file; save it as xlsx, CSV or .eml",
    b"%PDF": "a PDF; export the tickets as CSV",
    b"\x28\xb5\x2f\xfd": "compressed with zstd; unpack it first",
    b"\xfd7zXZ": "compressed with xz; unpack it first",
    b"BZh9": "compressed with bzip2; unpack it first",
}


class OpenFile(NamedTuple):
    name: str
    contents: Contents
    is_live: bool
    """It is stdin or a pipe, which cannot be read twice."""
    bytes_read: Callable[[], int]


@contextmanager
def open_source(source: Source, settings: FileSettings) -> Iterator[OpenFile]:
    """Open a source. A fault in its bytes, now or while it is read, is an InputError."""
    name = source.name
    try:
        with ExitStack() as stack:
            if source.is_mail:
                yield _open_mail(source, settings, stack)
                return
            [found] = source.files
            raw = stack.enter_context(found.open())
            is_live = raw is getattr(sys.stdin, "buffer", None) or not raw.seekable()
            # An archive's member or a temporary file has a buffer already, but a small one.
            file = io.BufferedReader(_Unbuffered(raw) if is_live else raw, _HEAD_BYTES)  # type: ignore[type-var]
            contents = _contents(found, file, is_live, settings, stack)
            if len(contents.columns or ()) > MAX_COLUMNS:
                raise InputError(f"{name} has over {MAX_COLUMNS:,} columns; export fewer")
            yield OpenFile(name, contents, is_live, int if is_live else file.tell)
    except UnicodeError as error:
        expected = getattr(error, "encoding", "Unicode").upper()
        raise InputError(
            f"{name} is not {expected} text; name its encoding with --encoding "
            "(Excel on Windows writes Western languages as cp1252), or save it as UTF-8"
        ) from None
    except gzip.BadGzipFile, zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError:
        raise InputError(f"{name} is compressed, but damaged or cut short") from None
    except OSError as error:
        fault = error.strerror or "it is damaged"
        raise InputError(f"cannot read {error.filename or name}: {fault}") from None


def _open_mail(source: Source, settings: FileSettings, stack: ExitStack) -> OpenFile:
    done = 0

    def boxes() -> Generator[tuple[str, IO[bytes]]]:
        nonlocal done
        for file in source.files:
            with file.open() as raw:
                yield file.folder, io.BufferedReader(raw)  # type: ignore[type-var]
            done += file.size

    contents = _mail(stack.enter_context(closing(boxes())), settings)
    return OpenFile(source.name, contents, False, lambda: done)


def _mail(boxes: Iterable[tuple[str, IO[bytes]]], settings: FileSettings) -> Contents:
    from stream_nb_connectors.files.messages import read_mail

    return read_mail(boxes, [*named_columns(settings).values(), *named_fields(settings).values()])


class _Unbuffered(io.RawIOBase):
    """Lends stdin to a reader that may close it, and hands on whatever has arrived."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return int(getattr(self._stream, "readinto1", self._stream.readinto)(buffer))


def _contents(
    found: File, file: Any, is_live: bool, settings: FileSettings, stack: ExitStack
) -> Contents:
    name, head = found.name, file.peek()
    if head.startswith((_PARQUET, _ZIP)) and is_live:
        raise InputError(f"{name}: Parquet, xlsx and zip cannot come through a pipe; name the file")
    if head.startswith(_PARQUET):
        from stream_nb_connectors.files.parquet import read_parquet

        return read_parquet(name, file)
    if head.startswith(_ZIP):
        from stream_nb_connectors.files.workbooks import read_workbook

        return read_workbook(name, file, settings.sheet, header_names(settings))
    for magic, what in _UNREAD_FORMATS.items():
        if head.startswith(magic):
            raise InputError(f"{name} is {what}")
    if head.startswith(_GZIP):
        file = io.BufferedReader(gzip.GzipFile(fileobj=file), _HEAD_BYTES)
    if _is_mail(name, file.peek()):
        return _mail([(found.folder, file)], settings)
    return _text_contents(name, file, is_live, settings, stack)


def _text_contents(
    name: str, file: Any, is_live: bool, settings: FileSettings, stack: ExitStack
) -> Contents:
    head, limit = file.peek(), settings.max_record_bytes
    encoding = settings.encoding or json.detect_encoding(head.lstrip(b"\0"))
    start = head.decode(encoding, "ignore").removeprefix("\ufeff")
    if _is_table(name, start, is_live, settings):
        text = stack.enter_context(io.TextIOWrapper(file, encoding, newline=""))
        return read_delimited(text, start, header_names(settings), limit)

    read = file.read1 if is_live else file.read
    blocks: Iterator[bytes] = iter(functools.partial(read, CHUNK_BYTES), b"")
    if codecs.lookup(encoding).name in ("utf-8", "utf-8-sig"):
        file.read(len(codecs.BOM_UTF8) * head.startswith(codecs.BOM_UTF8))
    else:
        blocks = map(str.encode, codecs.iterdecode(blocks, encoding))
    return read_json(start.encode(errors="replace"), blocks, settings)


def _suffix(name: str) -> str:
    return PurePath(name.lower().removesuffix(".gz")).suffix


def _is_mail(name: str, head: bytes) -> bool:
    if (suffix := _suffix(name)) in (".eml", ".mbox", ".csv", ".tsv"):
        return suffix in (".eml", ".mbox")
    headers = _MAIL_HEADERS.match(head)
    return bool(headers and _SENDER.search(headers[1]))


def _is_table(name: str, start: str, is_live: bool, settings: FileSettings) -> bool:
    suffix = _suffix(name)
    if start.lstrip()[:1] in ("", "{") or suffix in (".json", ".jsonl", ".ndjson"):
        return False
    if suffix in (".csv", ".tsv"):
        return True
    if start.lstrip().startswith("[") or "\n{" in start[:200]:
        return False
    # On stdin, a bad first line must not be taken for a header.
    return not is_live or find_layout(start, header_names(settings))[0].known > 1
