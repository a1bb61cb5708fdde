"""Files to batches of events."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from typing import Any, Final

from stream_nb.errors import BadRecord, InputError
from stream_nb.events import Event, Mode
from stream_nb.inputs.json_values import parse_json
from stream_nb.inputs.mapping import DISMISSED
from stream_nb.inputs.parts import Context
from stream_nb.ports import Batch
from stream_nb.results import Rejected
from stream_nb.settings import Settings
from stream_nb_connectors.files.layout import fit_decoder
from stream_nb_connectors.files.once import Decoded, Once, Outcome
from stream_nb_connectors.files.opening import OpenFile, open_source
from stream_nb_connectors.files.sources import find_sources

_log = logging.getLogger(__name__)

# With this share rejected, the format or the mapping is wrong rather than the records.
_NEARLY_ALL: Final = 0.95
_ENOUGH_TO_JUDGE: Final = 5000
_ENOUGH_CHUNKS: Final = 32  # Huge records come one to a chunk.

Progress = Callable[[int, int], None]
"""Hears how many bytes are read, and how many there are."""


def read_files(
    paths: Sequence[str],
    settings: Settings,
    mode: Mode,
    positions: Mapping[str, bytes] = {},
    progress: Progress | None = None,
) -> Iterator[Batch]:
    """Read files, folders and zip archives in order; `-` is stdin.

    Records that `positions` shows as applied are not applied again: their tickets are only
    predicted, or with Mode.LEARN left out. Those that an interrupted run answered give nothing.
    """
    once = Once(positions, settings, mode)
    with find_sources(paths) as sources:
        done, total = 0, sum(source.size for source in sources)
        for source in sources:
            with open_source(source, settings) as file:
                needs_labels = mode is Mode.LEARN and len(sources) == 1
                context = Context(_is_export(file, settings, mode))
                decoded = _decode(file, settings, mode, context, needs_labels)
                batches: Iterator[Batch]
                if file.is_live or mode is Mode.PREDICT:
                    batches = (Batch(list(filter(None, outcomes))) for _, outcomes in decoded)
                else:
                    batches = once.batches(
                        file.name, decoded, partial(open_source, source, settings)
                    )
                for batch in batches:
                    yield batch
                    if progress and not file.is_live:
                        progress(done + file.bytes_read(), total)
            done += source.size
            if progress and total:
                progress(done, total)
    yield from once.finish()


def read_rows(
    path: str, settings: Settings, mode: Mode = Mode.ROUTE, progress: Progress | None = None
) -> Iterator[tuple[Mapping[str, Any], list[Event | Rejected]]]:
    """Read an export: each row as it stands, beside its events. An unreadable row is empty.

    A label has a time only if the export says when it was set.
    """
    context = Context(is_export=True, dates_updates=False)
    with find_sources([path]) as sources:
        done, total = 0, sum(source.size for source in sources)
        needs_labels = mode is not Mode.PREDICT and len(sources) == 1
        for source in sources:
            with open_source(source, settings) as file:
                for chunk, outcomes in _decode(file, settings, mode, context, needs_labels):
                    for row, outcome in zip(chunk.records, outcomes, strict=True):
                        yield _as_written(row, settings), [outcome] if outcome else []
                    if progress and not file.is_live:
                        progress(done + file.bytes_read(), total)
            done += source.size


def _as_written(row: object, settings: Settings) -> Mapping[str, Any]:
    if isinstance(row, bytes) and len(row) <= settings.max_record_bytes:
        with suppress(BadRecord):
            row = parse_json(row)
    return row if isinstance(row, dict) else {}


def _is_export(file: OpenFile, settings: Settings, mode: Mode) -> bool:
    """A page of a helpdesk's API is as live as its single records, unless it is trained on."""
    is_page = file.contents.columns is None and settings.format != "events"
    return mode is not Mode.ROUTE or (file.contents.is_export and not is_page)


def _decode(
    file: OpenFile, settings: Settings, mode: Mode, context: Context, needs_labels: bool
) -> Decoded:
    unit, chunks, columns = file.contents[:3]
    # A file's first chunk may be a single line. A live stream must not wait for a second.
    first = list(islice(chunks, 1 if file.is_live else 2))
    if not first:
        _log.warning("%s holds no records", file.name)
        return
    sample = [record for chunk in first for record in chunk.records]
    decoder = fit_decoder(file, sample, settings, mode, context, needs_labels)
    decode = decoder.from_lines if columns is None else decoder.from_rows
    origin, tally = f"{file.name} {unit}", _Tally(file.name)
    for count, chunk in enumerate(chain(first, chunks)):
        outcomes = decode(chunk.records, mode, origin, chunk.numbers)
        yield chunk, outcomes
        tally.add(outcomes)
        tally.check(at_least=_ENOUGH_TO_JUDGE if file.is_live or count < _ENOUGH_CHUNKS else 1)
    tally.check(at_least=1)
    if skipped := decoder.skipped - decoder.notes[DISMISSED]:
        _log.info("%s: irrelevant records skipped: %d", file.name, skipped)
    for note, count in decoder.notes.items():
        _log.info("%s: %s: %d", file.name, note, count)


class _Tally:
    def __init__(self, source: str) -> None:
        self._source = source
        self._records = self._rejected = 0
        self._latest: Rejected | None = None

    def add(self, outcomes: Sequence[Outcome]) -> None:
        rejections = [outcome for outcome in outcomes if type(outcome) is dict]
        self._records += len(outcomes)
        self._rejected += len(rejections)
        if rejections:
            # The middle one is typical; the first and the last may be a title and a total.
            self._latest = rejections[len(rejections) // 2]

    def check(self, at_least: int) -> None:
        is_hopeless = self._rejected > _NEARLY_ALL * self._records
        if self._latest and is_hopeless and self._records >= at_least:
            raise InputError(
                f"{self._rejected} of {self._records} records of {self._source} were rejected, "
                f"such as {self._latest['source']}: {self._latest['reason']}. "
                "Check --format and the --*-column flags"
            )
