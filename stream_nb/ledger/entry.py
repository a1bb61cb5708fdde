"""All that is remembered of one ticket id, and its stored form."""

import re
import struct
from typing import Final

import msgspec

from stream_nb.errors import StateError
from stream_nb.identity import made_id
from stream_nb.results import WHY_BY_DECISION, Decision, Why

FORMAT: Final = 2

DESCRIPTION: Final = " description of "
"""How the id of a queue's description starts. No ticket's id starts with a space."""

NO_QUEUE: Final = -1

# What is known of the ticket's prediction.
UNROUTED: Final = 0
AWAITED: Final = 1  # Another worker emits it. Until it arrives, the entry holds our own.
EMITTED: Final = 2

# Which part of the stored state holds the entry.
UNSAVED: Final = 0
IN_WAITING: Final = 1
IN_EXAMPLES: Final = 2


class Label(msgspec.Struct, gc=False, frozen=True, array_like=True, omit_defaults=True):
    """One label in a ticket's history."""

    name: str
    actor: str | None = None
    labeled_at: float | None = None
    received_at: float | None = None
    undone: bool = False

    @property
    def time(self) -> float | None:
        return self.received_at if self.labeled_at is None else self.labeled_at


class StoredPrediction(msgspec.Struct, gc=False, array_like=True, omit_defaults=True):
    queue: int
    confidence: float
    decision: Decision
    why: Why
    queues: int
    """How many queues there were. One that is numbered higher could not have been predicted."""
    segments: bytes = b""
    rule: str | None = None

    @property
    def is_sure(self) -> bool:
        """Whether it was automatic, or would have been but for a spot check."""
        return self.decision == "auto" or self.why == "spot_check"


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
    shares: bytes = b""
    """How the model counted the example. The ledger only keeps it."""
    routed: int = UNROUTED
    home: int = UNSAVED
    created_at: float | None = None
    since: float | None = None
    """When a label began to wait, on `Clock.elapsed`."""
    queue: int = NO_QUEUE
    slot: int = -1
    """An example's place in the list that random ones are drawn from."""
    outcome: int = -1
    """The number under which its prediction is tracked, if it is."""
    labeled_at: float | None = None
    """On a marker: when the ticket went to the trash, if it can come back."""
    rank: tuple[int, int] | None = None
    intake: str | None = None
    label: str | None = None
    """A label that waits for its ticket, and (`place`) where it came from."""
    place: str | None = None
    deleted: bool = False
    prediction: StoredPrediction | None = None
    history: tuple[Label, ...] = ()
    """Oldest first. The last one that is not undone is in force."""
    from_export: bool = False
    """Of the label in force, like `local_time`: see `Event`."""
    local_time: bool = False
    aliases: tuple[str, ...] = ()
    placed: str | None = None
    """The queue that the router's account or a template has put it in since its last label."""
    contested: bool = False
    """The latest content under its id was another ticket's, and so may its labels be."""
    restored_at: float | None = None
    dated_on_arrival: bool = False
    vector: bytes = b""
    """From the sentence encoder. It is erased with the content."""


def is_waiting_ticket(entry: Entry) -> bool:
    return entry.queue == NO_QUEUE and entry.content is not None


encode_entry = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(Entry).decode

# In format 1, `shares` began with the prediction: its confidence, queue and decision.
_FIRST_PREDICTION: Final = struct.Struct("<fhh")
_FIRST_DECISIONS: Final[tuple[Decision, ...]] = ("unknown", "review", "auto")
_FIRST_FIELDS: Final = Entry.__struct_fields__.index("prediction")
_FIRST_START: Final = b"\xdc\x00\x14\x01"  # In MessagePack: a list of 20, and the number 1.
_FIRST_MADE_ID = re.compile(r"row\d+-[0-9a-f]{16}")  # It depended on the row's place in its file.
_EVERY_QUEUE: Final = 2**15


def _upgraded(data: bytes) -> Entry:
    entry = msgspec.convert(msgspec.msgpack.decode(data)[:_FIRST_FIELDS], Entry)
    if entry.shares and (entry.routed or entry.outcome >= 0):
        confidence, queue, number = _FIRST_PREDICTION.unpack_from(entry.shares)
        decision = _FIRST_DECISIONS[number]
        why = WHY_BY_DECISION[decision]
        entry.prediction = StoredPrediction(
            queue, round(confidence, 6), decision, why, _EVERY_QUEUE
        )
    entry.shares = b"" if entry.queue == NO_QUEUE else entry.shares[_FIRST_PREDICTION.size :]
    if entry.content and _FIRST_MADE_ID.fullmatch(entry.id):
        entry.aliases = (made_id(entry.content, entry.created_at),)
    entry.format = FORMAT
    return entry


def pack_entry(entry: Entry) -> bytes:
    """Encode it to be kept: the encoder's own result holds on to spare room."""
    return bytes(memoryview(encode_entry(entry)))


def decode_entry(data: bytes) -> Entry:
    try:
        entry = _upgraded(data) if data.startswith(_FIRST_START) else _decode(data)
    except msgspec.DecodeError, UnicodeDecodeError, struct.error, IndexError:
        raise StateError("a stored ticket is damaged, or from a newer version") from None
    if entry.format != FORMAT:
        raise StateError(
            f"a stored ticket has format {entry.format}, expected {FORMAT}; upgrade stream-nb"
        )
    return entry
