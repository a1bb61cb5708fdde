"""Mail, as .eml files and mailboxes, to rows. A message is a ticket, without its attachments."""

import email.policy
import email.utils
import io
import re
from collections.abc import Iterable, Iterator
from datetime import UTC
from email.headerregistry import HeaderRegistry, UnstructuredHeader
from email.message import EmailMessage
from typing import IO, Any, Final

from stream_nb.errors import BadRecord
from stream_nb.inputs.columns import plain_name
from stream_nb.inputs.plain_text import plain_text
from stream_nb_connectors.files.chunks import Contents, in_chunks

COLUMNS: Final = ("Message-ID", "Subject", "Text", "Created", "From", "To", "Folder")
# What follows is attachments: a message's text comes first.
MESSAGE_BYTES: Final = 2**23

_NEXT_MESSAGE = re.compile(rb"From \S+ .*\d\d:\d\d")
_ESCAPED = re.compile(rb">+From ")
_LONGEST_HEADER: Final = 2000
_MOST_FORWARDS: Final = 5
_FORWARD: Final = "---------- Forwarded message ----------"
# Mail programs name the narrower character set, and write the wider one.
_WIDER: Final = {"us-ascii": "utf-8", "iso-8859-1": "cp1252", "gb2312": "gb18030"}

Box = tuple[str, IO[bytes]]
"""A mailbox or a single message, after the name of its folder."""


def read_mail(boxes: Iterable[Box], headers: Iterable[str]) -> Contents:
    """Read messages as rows of `COLUMNS`, and of the other `headers` that the user has named."""
    usual = set(map(plain_name, COLUMNS))
    named = [name for name in dict.fromkeys(headers) if name and plain_name(name) not in usual]
    messages = ((folder, raw) for folder, file in boxes for raw in _messages(file))
    rows = (
        (number, _row(raw, folder, named), len(raw))
        for number, (folder, raw) in enumerate(messages, 1)
    )
    return Contents("message", in_chunks(rows), [*COLUMNS, *named], is_mail=True)


def _messages(file: IO[bytes]) -> Iterator[bytes]:
    """Split a mailbox as it streams. The `mailbox` module needs a path, and reads a file twice."""
    # Latin-1 keeps every byte, and the wrapper makes every kind of line end one.
    text = io.TextIOWrapper(file, "latin-1")
    try:
        first = text.readline(MESSAGE_BYTES).removeprefix("\xef\xbb\xbf")
        if not first.startswith("From "):
            yield (first + text.read(MESSAGE_BYTES)).encode("latin-1")
            return
        message = bytearray()
        while line := text.readline(MESSAGE_BYTES).encode("latin-1"):
            if _NEXT_MESSAGE.match(line[:200]):
                yield bytes(message)
                message.clear()
            elif len(message) < MESSAGE_BYTES:
                message += line[1:] if _ESCAPED.match(line) else line
        yield bytes(message)
    finally:
        # Its owner may still ask the file how far it has been read.
        if not file.closed:
            text.detach()


def _row(raw: bytes, folder: str, named: list[str]) -> dict[str, Any] | BadRecord:
    try:
        message = email.message_from_bytes(raw, policy=_POLICY)
        if not message.keys():
            return BadRecord("expected a mail message, but it has no headers")
        row = {name: _header(message, name) for name in ("Subject", "From", "To", *named)}
        return row | {
            "Message-ID": _header(message, "Message-ID").strip("<>"),
            "Text": _text(message, _MOST_FORWARDS),
            "Created": _date(_header(message, "Date")),
            "Folder": folder,
        }
    except ValueError, LookupError, AttributeError, RecursionError:
        return BadRecord("the message's MIME structure is damaged")


def _policy() -> email.policy.EmailPolicy[EmailMessage]:
    """Addresses, dates and ids are wanted as they are written, and their parsers are fragile."""
    types = HeaderRegistry()
    for name in ("From", "To", "Cc", "Bcc", "Sender", "Reply-To", "Date", "Message-ID"):
        types.map_to_type(name, UnstructuredHeader)  # type: ignore[arg-type]
    # Parsing a header takes time that grows with the square of its length.
    return email.policy.default.clone(
        header_factory=lambda name, value: types(name, value[:_LONGEST_HEADER])
    )


_POLICY: Final = _policy()


def _header(message: EmailMessage, name: str) -> str:
    return str(message.get(name, "")).strip()


def _date(text: str) -> str:
    """The sender's program wrote it, so a bad one is no reason to lose the ticket."""
    try:
        moment = email.utils.parsedate_to_datetime(text)
    except ValueError, OverflowError:
        return ""
    is_usual = 1970 < moment.year < 9000
    return moment.replace(tzinfo=moment.tzinfo or UTC).isoformat() if is_usual else ""


def _text(message: EmailMessage, forwards: int) -> str:
    """The plain body or else the HTML one, and then the messages that are attached."""
    bodies = (message.get_body((kind,)) for kind in ("plain", "html"))
    text = next((text for body in bodies if body and (text := _decoded(body)).strip()), "")
    for part in message.iter_attachments() if forwards else ():
        if part.get_content_type() == "message/rfc822":
            inner = part.get_content()
            lines = [f"{name}: {_header(inner, name)}" for name in ("From", "Date", "Subject")]
            text = "\n".join([text, "", _FORWARD, *lines, "", _text(inner, forwards - 1)])
    return text


def _decoded(body: Any) -> str:
    data, charset = body.get_payload(decode=True), body.get_content_charset("utf-8")
    try:
        text: str = data.decode(_WIDER.get(charset, charset), "replace")
    except LookupError, ValueError:
        text = data.decode(errors="replace")
    text = "\n".join(map(str.rstrip, text.splitlines())).strip()
    return plain_text(text) if body.get_content_subtype() == "html" else text
