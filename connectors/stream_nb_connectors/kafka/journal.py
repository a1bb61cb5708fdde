"""The router's changes as records in the two compacted topics.

A key is a ticket id, or starts with a byte that no UTF-8 text has. A value is whole, never a
delta, so that compaction may drop any record but a key's last.

    examples    examples; the model's own keys; the learner's checkpoint
    state       waiting tickets and labels; the learner's own keys; the examples topic's id
"""

from collections.abc import Mapping, Sequence
from typing import Final

import msgspec

from stream_nb.errors import ServiceError, StateError
from stream_nb.ledger.changes import Changes
from stream_nb.ledger.entry import Entry, decode_entry, encode_entry
from stream_nb_connectors.kafka.clients import Message, Outgoing, Partition
from stream_nb_connectors.kafka.positions import Checkpoint, origin
from stream_nb_connectors.kafka.session import Session
from stream_nb_connectors.kafka.topics import Topics

_RESERVED: Final = b"\xff"
_NAMED: Final = _RESERVED + b"engine/"
_BOOKMARK: Final = _RESERVED + b"bookmark/1"
_BELONGS_TO: Final = _RESERVED + b"examples-topic/1"
_TAIL: Final = 100
_EDGES: Final = ("first", "stable")


def write(session: Session, changes: Changes, checkpoint: Checkpoint) -> dict[str, list[Outgoing]]:
    """Each topic gets at least one record, as only a write lets a broker roll and compact it."""
    topics = session.topics
    return {
        topics.examples: [
            *_records(changes.examples, changes.model),
            (_BOOKMARK, msgspec.json.encode(checkpoint), None),
        ],
        topics.state: [
            *_records(changes.waiting, changes.learner),
            (_BELONGS_TO, session.layout[topics.examples].id.encode(), None),
        ],
    }


def _records(
    entries: Mapping[str, Entry | None], named: Mapping[str, bytes | None]
) -> list[Outgoing]:
    records: list[Outgoing] = [
        (ticket_id.encode(), None if entry is None else encode_entry(entry), None)
        for ticket_id, entry in entries.items()
    ]
    return records + [(_NAMED + name.encode(), value, None) for name, value in named.items()]


def read(
    session: Session, polled: Mapping[Partition, Sequence[Message]]
) -> tuple[Changes, Checkpoint | None]:
    topics, checkpoint = session.topics, None
    entries: dict[str, dict[str, Entry | None]] = {topics.examples: {}, topics.state: {}}
    named: dict[str, dict[str, bytes | None]] = {topics.examples: {}, topics.state: {}}
    for partition, messages in polled.items():
        topic = partition[0]
        for key, message in {message.key or b"": message for message in messages}.items():
            value = message.value
            try:
                if not key.startswith(_RESERVED):
                    entries[topic][key.decode()] = None if value is None else decode_entry(value)
                elif key.startswith(_NAMED):
                    named[topic][key.removeprefix(_NAMED).decode()] = value
                elif key == _BOOKMARK and value:
                    checkpoint = msgspec.json.decode(value, type=Checkpoint)
                elif key == _BELONGS_TO and value != session.layout[topics.examples].id.encode():
                    raise ledger_lost(topics)
            except StateError, ValueError:
                raise ServiceError(
                    f"{origin(partition)} {message.offset} is not a record that this version "
                    "wrote; upgrade stream-nb, and let nothing else write to that topic"
                ) from None
    changes = Changes(
        examples=entries[topics.examples],
        waiting=entries[topics.state],
        model=named[topics.examples],
        learner=named[topics.state],
    )
    return changes, checkpoint


def last_checkpoint(session: Session) -> Checkpoint:
    """From the topic's tail alone, where each commit leaves one. Empty if there is none."""
    partition, consumer, found = (session.topics.examples, 0), session.consumer(), Checkpoint()
    first, end = (session.admin.offsets([partition], edge)[partition] for edge in _EDGES)
    consumer.seek({partition: max(first, end - _TAIL)})
    while consumer.positions()[partition] < end:
        found = read(session, consumer.poll(_TAIL, 0.05))[1] or found
        session.check()
    return found


def ledger_lost(topics: Topics) -> ServiceError:
    return ServiceError(
        f"the topic {topics.examples} was recreated, so the model is no longer in Kafka. Save a "
        "worker's copy with `stream-nb backup DIR --state FOLDER`, stop the workers, delete the "
        f"topics {topics.examples} and {topics.state}, and run `stream-nb restore DIR --kafka ...`"
    )
