"""The router's state as it travels: to SQLite, to Kafka's topics, and to replicas."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from stream_nb.ledger.entry import Entry


class Changes(NamedTuple):
    """Whole values by key, never deltas. None removes a key.

    A router needs `examples` and `model`. A learner needs all four.
    """

    examples: Mapping[str, Entry | None] = {}
    """By ticket id. Markers of deleted tickets are here too, so that replicas know to erase."""
    waiting: Mapping[str, Entry | None] = {}
    """By ticket id: tickets that wait for a label, and labels that wait for a ticket."""
    model: Mapping[str, bytes | None] = {}
    """Queues, fusion weights, and the outcomes behind the thresholds."""
    learner: Mapping[str, bytes | None] = {}
    """Counters, drift statistics and alerts."""
    dropped: Sequence[Entry] = ()
    """Entries as they were stored, if they are gone or have joined or left the waiting tickets."""
