"""Where reading resumes. An offset is always kept with the id of the topic that it counts in."""

import logging
import re
from collections.abc import Mapping
from typing import Final, NamedTuple

import msgspec

from stream_nb.results import Rejected, rejected
from stream_nb_connectors.kafka.clients import Admin, Committed, Offsets, Partition
from stream_nb_connectors.kafka.topics import Layout

log = logging.getLogger(__name__)

_NOTE: Final = re.compile(r"([0-9a-f]{32})(?::(\d+)-(\d+))? (\d+)", re.ASCII)


class Bookmark(msgspec.Struct, frozen=True):
    """For each topic, its id and the next offset in each partition."""

    topics: dict[str, tuple[str, dict[int, int]]] = {}

    @classmethod
    def at(cls, offsets: Offsets, layout: Layout) -> Bookmark:
        topics: dict[str, tuple[str, dict[int, int]]] = {}
        for (name, index), offset in offsets.items():
            topics.setdefault(name, (layout[name].id, {}))[1][index] = offset
        return cls(topics)

    def offsets(self, layout: Layout) -> Offsets:
        """Those that still mean something."""
        return {
            (name, index): offset
            for name, (topic_id, offsets) in self.topics.items()
            if name in layout and layout[name].id == topic_id
            for index, offset in offsets.items()
        }


class Checkpoint(Bookmark, frozen=True):
    """What the learner writes with each commit. Its own offsets are the `topics`."""

    routed: Bookmark = Bookmark()
    """The routers' offsets as it last saw them, since brokers forget those in time."""
    names: dict[str, str] | None = None
    """The deployment's topics, by what each is for. Version 0.1 gave none."""
    next_within: float = 600.0
    """Seconds until it writes again, even if it has nothing to say."""


class Note(NamedTuple):
    """What routers commit beside an offset."""

    topic_id: str
    skipped: int
    """How many partitions `--route-from latest` may skip: those that the first router found."""
    gap: range = range(0)
    """The last offsets that were gone before the routers came to them."""

    def __str__(self) -> str:
        gap = f":{self.gap.start}-{self.gap.stop}" if self.gap else ""
        return f"{self.topic_id}{gap} {self.skipped}"


def group_notes(committed: Mapping[Partition, Committed]) -> dict[Partition, Note]:
    """An offset that an operator's tool has set has none, whatever else it carries."""
    matches = {partition: _NOTE.fullmatch(at.note) for partition, at in committed.items()}
    return {
        partition: Note(match[1], int(match[4]), range(int(match[2] or 0), int(match[3] or 0)))
        for partition, match in matches.items()
        if match
    }


def group_positions(committed: Mapping[Partition, Committed], layout: Layout) -> Offsets:
    """Without those that count in an earlier topic of the same name."""
    notes = group_notes(committed)
    return {
        partition: at.offset
        for partition, at in committed.items()
        if partition not in notes or notes[partition].topic_id == layout[partition[0]].id
    }


def has_reached(offsets: Offsets, targets: Offsets) -> bool:
    return all(offsets.get(partition, 0) >= target for partition, target in targets.items())


def distance(offsets: Offsets, targets: Offsets) -> int:
    return sum(max(target - offsets.get(partition, 0), 0) for partition, target in targets.items())


def origin(partition: Partition) -> str:
    return f"{partition[0]} partition {partition[1]} offset"


def resume(
    admin: Admin, partitions: list[Partition], saved: Offsets
) -> tuple[Offsets, dict[Partition, range]]:
    """Return offsets that exist, and for each partition those that went before they were read."""
    first, last = admin.offsets(partitions, "first"), admin.offsets(partitions, "last")
    offsets, gaps = {}, {}
    for partition in partitions:
        wanted = saved.get(partition, first[partition])
        offsets[partition] = offset = min(max(wanted, first[partition]), last[partition])
        place = f"{origin(partition)} {wanted}"
        if offset > wanted:
            gaps[partition] = range(wanted, offset)
            log.warning("%s was deleted before it was read; reading on from %d", place, offset)
        elif offset < wanted:
            log.warning("%s is past the partition's end; reading on from %d", place, offset)
    return offsets, gaps


def lost(partition: Partition, gap: range, before: str = "they were read") -> Rejected:
    reason = (
        f"offsets {gap.start} to {gap.stop - 1} were deleted before {before}; "
        "give the topic a longer retention"
    )
    return rejected(reason, f"{origin(partition)} {gap.start}")
