"""Where reading resumes. An offset is always kept with the id of the topic that it counts in."""

import logging
from collections.abc import Mapping

import msgspec

from stream_nb.results import Rejected, rejected
from stream_nb_connectors.kafka.clients import Admin, Committed, Offsets, Partition, Topic
from stream_nb_connectors.kafka.topics import Layout

log = logging.getLogger(__name__)


class Bookmark(msgspec.Struct, frozen=True):
    """For each topic, its id and the next offset in each partition."""

    topics: dict[str, tuple[str, dict[int, int]]] = {}

    @classmethod
    def at(cls, offsets: Offsets, layout: Layout) -> "Bookmark":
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


def group_note(topic: Topic, skipped: int) -> str:
    """What routers commit beside an offset: the topic's id, and `backlog_partitions`."""
    return f"{topic.id} {skipped}"


def group_positions(committed: Mapping[Partition, Committed], layout: Layout) -> Offsets:
    """An offset without a note was set by an operator, and is taken as it is."""
    return {
        partition: at.offset
        for partition, at in committed.items()
        if partition[0] in layout and (not at.note or at.note.startswith(layout[partition[0]].id))
    }


def backlog_partitions(committed: Mapping[Partition, Committed], topic: Topic) -> int:
    """How many partitions `--route-from latest` may skip: those that the first router found."""
    notes = (at.note.partition(" ") for at in committed.values())
    counts = (int(count) for topic_id, _, count in notes if topic_id == topic.id)
    return min(counts, default=topic.partitions)


def has_reached(offsets: Offsets, targets: Offsets) -> bool:
    return all(offsets.get(partition, 0) >= target for partition, target in targets.items())


def distance(offsets: Offsets, targets: Offsets) -> int:
    return sum(max(target - offsets.get(partition, 0), 0) for partition, target in targets.items())


def origin(partition: Partition) -> str:
    return f"{partition[0]} partition {partition[1]} offset"


def resume(
    admin: Admin, partitions: list[Partition], saved: Offsets
) -> tuple[Offsets, dict[Partition, Rejected]]:
    """Return offsets that exist, and a report for each partition where unread records are gone."""
    first, last = admin.offsets(partitions, "first"), admin.offsets(partitions, "last")
    offsets, gaps = {}, {}
    for partition in partitions:
        wanted = saved.get(partition, first[partition])
        offsets[partition] = offset = min(max(wanted, first[partition]), last[partition])
        place = f"{origin(partition)} {wanted}"
        if offset > wanted:
            reason = (
                f"offsets {wanted} to {offset - 1} were deleted before they were read; "
                "give the topic a longer retention"
            )
            gaps[partition] = rejected(reason, place)
            log.warning("%s: %s", place, reason)
        elif offset < wanted:
            log.warning("%s is past the partition's end; reading on from %d", place, offset)
    return offsets, gaps
