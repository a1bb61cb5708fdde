"""Cut JSON text into records without parsing it, so that one bad record spoils no other.

Of a record that is over the limit, only enough is kept to show that it is.
"""

import re
from collections.abc import Iterable, Iterator
from typing import Final

from stream_nb_connectors.files.chunks import CHUNK_RECORDS, Chunk, Contents

# An API's page keeps its tickets under one key, after nothing but counts and links.
_PAGE: Final = (
    rb'\{(?:\s*+"(?!(?:id|subject|text)")[^"]*+"\s*+:\s*+(?:"[^"]*+"|[\w.-]++)\s*+,)*?'
    rb'\s*+"(?:tickets|issues|results?|records)"\s*+:\s*+\['
)
_ARRAY: Final = rb"\[\s*+(?:\{|\]\s*+\Z)"
_INDENTED: Final = rb'\{[ \t]*+[\r\n]\s*+"'
_DOCUMENT = re.compile(rb"\s*+(?:(?P<page>%s)|(?P<array>%s)|%s)" % (_PAGE, _ARRAY, _INDENTED))
_PAGE_START = re.compile(_PAGE)
# A bad first line that starts like an array.
_LINES_FOLLOW = re.compile(rb"\s*+\[\s*+[^\r\n]*[\]}][ \t]*+[\r\n]++\{")
_STRING_BODY: Final = rb'(?:[^"\\]++|\\.)*+'
_REST_OF_STRING = re.compile(_STRING_BODY, re.DOTALL)
_UP_TO_BRACKET = re.compile(rb'(?:[^"\[\]{}]++|"%s")*+' % _STRING_BODY, re.DOTALL)
_SEPARATORS: Final = b", \t\r\n"


def read_json(head: bytes, blocks: Iterable[bytes], limit: int) -> Contents:
    """Read lines, arrays, an API's pages or indented objects. Arrays and pages are exports."""
    start = _DOCUMENT.match(head)
    if start is None or _LINES_FOLLOW.match(head):
        return Contents("line", _chunks(_lines(blocks, limit)), is_export=False)
    elements = _elements(_pieces(blocks), start.lastgroup, limit)
    return Contents("record", _chunks(elements), is_export=start.lastgroup is not None)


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
    pieces: Iterable[tuple[bytes, bytes]], form: str | None, limit: int
) -> Iterator[list[bytes]]:
    """Yield the elements that each block completes. They open at the depth `floor`."""
    floor = {"page": 2, "array": 1, None: 0}[form]
    depth, is_listing, text = 0, form != "page", bytearray()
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
            is_listing = depth == floor and _PAGE_START.fullmatch(text) is not None
            if depth == 0 and text.startswith(b"{"):
                # No list was found in it: an error message, perhaps, in place of a page.
                complete.append(bytes(text))
            if is_listing or depth == 0:
                text.clear()
        elif depth == floor and not opens:
            complete.append(bytes(text))
            text.clear()
        elif depth <= floor and bracket != b"{":
            # A list begins or ends.
            is_listing = form != "page"
            text.clear()
        elif depth <= floor:
            # An object outside any array: take it whole, and the ones after it.
            floor = depth - 1
    if is_listing and (text or depth):
        yield [bytes(text) or b"["]
