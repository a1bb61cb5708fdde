"""Change the model for good: in a state folder, or through a cluster's learner."""

import time
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from stream_nb.changes import Change
from stream_nb.results import Result
from stream_nb.settings import Settings

if TYPE_CHECKING:
    from stream_nb.runner import Runner


def _runner(settings: Settings) -> Runner:
    from stream_nb.runner import Runner
    from stream_nb.store.files import require_model

    require_model(settings.state)
    return Runner(settings)


def make_change(change: Change, settings: Settings) -> None:
    if settings.kafka:
        from stream_nb.cli import cluster

        cluster.change(settings, change)
        return
    with _runner(settings) as runner:
        runner.change(change)


def submit_records(records: Sequence[Mapping[str, Any]], settings: Settings) -> list[Result]:
    """Store a few labels or deletes. On Kafka only what cannot be read is rejected at once."""
    if not settings.kafka:
        with _runner(settings) as runner:
            return runner.submit(records)
    from stream_nb.events import Event, Mode
    from stream_nb.inputs import Decoder
    from stream_nb_connectors.kafka.requests import backfill

    decode = Decoder.of_plain_events(settings).decode_mapping
    found = [one for n, r in enumerate(records, 1) for one in decode(r, Mode.LEARN, "record", n)]
    events = [one for one in found if isinstance(one, Event)]
    for event in events:
        if event.label is not None and event.labeled_at is None:
            event.labeled_at = time.time()  # An undated one would yield to every earlier label.
    backfill(settings, events)
    return [one for one in found if not isinstance(one, Event)]
