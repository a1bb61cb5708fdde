"""All that is remembered of one ticket id, and its stored form."""

from typing import Final

import msgspec

from stream_nb.errors import StateError
from stream_nb.models.plan import BLANK_CARD

FORMAT: Final = 1

NO_QUEUE: Final = -1
SHELVED: Final = b""  # In place of content that lies on disk only. Real content is never empty.

# What is known of the ticket's prediction.
UNROUTED: Final = 0
AWAITED: Final = 1  # Another worker emits it. Until it arrives, the card holds our own.
EMITTED: Final = 2

# Which part of the stored state holds the entry.
UNSAVED: Final = 0
IN_WAITING: Final = 1
IN_EXAMPLES: Final = 2


class Entry(msgspec.Struct, gc=False, array_like=True, omit_defaults=True):
    """A waiting ticket, a waiting label, an example, or the marker of a deleted ticket.

    Fields are stored by position, so a new one goes last.
    """

    format: int
    id: str
    number: int
    """Unique, and the same for as long as the entry exists."""
    order: int
    """When it joined its present line. The lowest leaves first."""
    content: bytes | None = None
    card: bytes = BLANK_CARD
    routed: int = UNROUTED
    home: int = UNSAVED
    created_at: float | None = None
    since: float | None = None
    """The event time from which its wait is measured."""
    queue: int = NO_QUEUE
    slot: int = -1
    """An example's place among those that re-weighing draws from."""
    outcome: int = -1
    """The number of its prediction's outcome, once that is recorded."""
    labeled_at: float | None = None
    rank: tuple[int, int] | None = None
    intake: str | None = None
    label: str | None = None
    """A label that waits for its ticket, and (`place`) where it came from."""
    place: str | None = None
    deleted: bool = False
    pending: int = -1
    """Its index in the plan that has not run yet, which then holds its real card. Never stored."""


encode_entry = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(Entry).decode


def decode_entry(data: bytes) -> Entry:
    try:
        entry = _decode(data)
    except (msgspec.DecodeError, UnicodeDecodeError):
        raise StateError("a stored ticket is damaged, or from a newer version") from None
    if entry.format != FORMAT:
        raise StateError(
            f"a stored ticket has format {entry.format}, expected {FORMAT}; upgrade stream-nb"
        )
    return entry
