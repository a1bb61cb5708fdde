"""Cut JSON text into records without parsing it, so that one bad record spoils no other.

Of a record that is over the limit, only enough is kept to show that it is.
"""

import functools
import json
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Final

from stream_nb.inputs.shapes import load_preset, named_columns
from stream_nb.settings.inputs import FileSettings
from stream_nb_connectors.files.chunks import CHUNK_RECORDS, Chunk, Contents

_STRING_BODY: Final = rb'(?:[^"\\]++|\\.)*+'
_FLAT: Final = rb'[^"\[\]{}]++|"%s"' % _STRING_BODY
_NESTED: Final = functools.reduce(
    lambda inner, _: rb"[\[{](?:%s|%s)*+[\]}]" % (_FLAT, inner), range(5), rb"(?!)"
)
# An API's page keeps its tickets under one key, after counts, links and lists of other things.
_PAGE: Final = (
    rb'\{(?:\s*+"(?!(?:id|subject|text)")[^"]*+"\s*+:\s*+(?:"%s"|[\w.+-]++|%s)\s*+,)*?'
    rb'\s*+"(?:%%s)"\s*+:\s*+\[\s*+(?=[{\]]|\Z)' % (_STRING_BODY, _NESTED)
)
_TICKET_KEYS: Final = frozenset({"id", "subject", "text", "description", "body"})
_ARRAY: Final = rb"\[\s*+(?:\{|\]\s*+\Z)"
_ARRAYS: Final = rb"\[\s*+\[\s*+\{"
_INDENTED: Final = rb'\{[ \t]*+[\r\n]\s*+"'
# A bad first line that starts like an array.
_LINES_FOLLOW = re.compile(rb"\s*+\[\s*+[^\r\n]*[\]}][ \t]*+[\r\n]++\{")
_REST_OF_STRING = re.compile(_STRING_BODY, re.DOTALL)
_UP_TO_BRACKET = re.compile(rb'(?:[^"\[\]{}]++|"%s")*+' % _STRING_BODY, re.DOTALL)
_SEPARATORS: Final = b", \t\r\n"
_LONGEST_LIST_START: Final = 256


def read_json(head: bytes, blocks: Iterable[bytes], settings: FileSettings) -> Contents:
    """Read lines, arrays, an API's pages or indented objects. Arrays and pages are exports."""
    keys = [*load_preset("events")["pages"], *load_preset(settings.format).get("pages", ())]
    limit = settings.max_record_bytes
    page = re.compile(_PAGE % "|".join(keys).encode(), re.DOTALL)
    start = head.lstrip()
    inner = start.removeprefix(b"[").lstrip()
    if _LINES_FOLLOW.match(start):
        floor, is_paged = None, False
    elif is_paged := bool(page.match(inner)) and not _is_ticket(inner, settings):
        floor = 2 if inner == start else 3
    else:
        forms = ((_ARRAYS, 2), (_ARRAY, 1), (_INDENTED, 0))
        floor = next((depth for form, depth in forms if re.match(form, start)), None)
    if floor is None:
        return Contents("line", _chunks(_lines(blocks, limit)), is_export=False)
    ends = tuple(f'"{key}":['.encode() for key in keys)

    def starts_list(text: bytearray) -> bool:
        # Matching the whole text at every bracket would take the square of its length.
        tail = text[-_LONGEST_LIST_START:].translate(None, _SEPARATORS)
        return tail.endswith(ends) and bool(page.fullmatch(text))

    elements = _elements(_pieces(blocks), floor, starts_list if is_paged else None, limit)
    return Contents("record", _chunks(elements), is_export=floor > 0)


def _is_ticket(start: bytes, settings: FileSettings) -> bool:
    """A ticket too may have a list of `items`, before its own keys."""
    try:
        first, _ = json.JSONDecoder().raw_decode(start.decode(errors="replace"))
    except ValueError, RecursionError:
        return False
    named = {re.split(r"[.\[]", path.lower())[0] for path in named_columns(settings).values()}
    return not (_TICKET_KEYS | named).isdisjoint(map(str.lower, first))


def _chunks(runs: Iterable[list[bytes]]) -> Iterator[Chunk]:
    """Number the records and drop blank ones. No run waits for the next, nor does a lone line."""
    first = 1
    for run in runs:
        for start in range(0, len(run), CHUNK_RECORDS):
            records = run[start : start + CHUNK_RECORDS]
            if all(map(bytes.strip, records)):
                yield Chunk(range(first, first + len(records)), records)
            elif numbers := [n for n, record in enumerate(records, first) if record.strip()]:
                yield Chunk(numbers, [records[number - first] for number in numbers])
            first += len(records)


def _lines(blocks: Iterable[bytes], limit: int) -> Iterator[list[bytes]]:
    """Yield the lines that each block completes."""
    unfinished, after_return = b"", False
    for block in blocks:
        if after_return:
            block = block.removeprefix(b"\n")
        after_return = block.endswith(b"\r")
        if not block:
            continue
        # `split` is several times as fast, where it is enough.
        lines = block.splitlines() if b"\r" in block else block.removesuffix(b"\n").split(b"\n")
        lines[0] = unfinished + lines[0] if len(unfinished) <= limit else unfinished
        unfinished = b"" if block.endswith((b"\n", b"\r")) else lines.pop()
        yield lines
    yield [unfinished]


def _pieces(blocks: Iterable[bytes]) -> Iterator[tuple[bytes, bytes]]:
    """Yield each run of text with the bracket that ends it; a block's last run has none."""
    in_string, escape = False, b""
    for block in blocks:
        block, escape, start, at = escape + block, b"", 0, 0
        while at < len(block):
            run = (_REST_OF_STRING if in_string else _UP_TO_BRACKET).match(block, at)
            assert run is not None
            mark, at = block[run.end() : run.end() + 1], run.end() + 1
            if mark == b'"':
                in_string = not in_string
            elif mark == b"\\":
                block, escape = block[:-1], mark
            elif mark:
                yield block[start : at - 1], mark
                start = at
        yield block[start:], b""
    yield escape, b""


def _elements(
    pieces: Iterable[tuple[bytes, bytes]],
    floor: int,
    starts_list: Callable[[bytearray], bool] | None,
    limit: int,
) -> Iterator[list[bytes]]:
    """Yield the elements that each block completes. They open at the depth `floor`.

    In pages, `starts_list` tells from the text so far whether the list of tickets has begun.
    """
    depth, is_listing, text = 0, starts_list is None, bytearray()
    complete: list[bytes] = []
    for run, bracket in pieces:
        if len(text) <= limit:
            text += run if text else run.lstrip(_SEPARATORS)
        if not bracket:
            yield complete
            complete = []
            continue
        opens = bracket in b"[{"
        if is_listing and depth <= floor and text:
            # What lies between elements is no object, and is rejected like any other record.
            complete.append(bytes(text.rstrip(_SEPARATORS)))
            text.clear()
        if len(text) <= limit:
            text += bracket
        depth = depth + 1 if opens else max(depth - 1, 0)
        if not is_listing:
            is_listing = depth == floor and bool(starts_list and starts_list(text))
            if depth <= floor - 2 and text.startswith(b"{"):
                # No list was found in it: an error message, perhaps, in place of a page.
                complete.append(bytes(text))
            if is_listing or depth <= floor - 2:
                text.clear()
        elif depth == floor and not opens:
            complete.append(bytes(text))
            text.clear()
        elif depth <= floor and bracket != b"{":
            # A list begins or ends.
            is_listing = starts_list is None
            text.clear()
        elif depth <= floor:
            # An object outside any array: take it whole, and the ones after it.
            floor = depth - 1
    if is_listing and (text or depth):
        yield [bytes(text) or b"["]
