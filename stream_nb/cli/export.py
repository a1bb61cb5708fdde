"""`stream-nb export`: the examples, as labelled tickets."""

import sys
from itertools import islice
from typing import Final

import click
import msgspec

from stream_nb.cli.options import with_settings
from stream_nb.cli.reading import read_router
from stream_nb.settings import Settings
from stream_nb.settings.kafka import KafkaSettings

_LINES_AT_ONCE: Final = 1024


@click.command("export")
@click.option("--queue", help="Only this queue's examples.")
@with_settings(KafkaSettings)
def command(queue: str | None, settings: Settings) -> None:
    """Write the examples to stdout, oldest first, as JSON lines that `train` reads."""
    examples = read_router(settings, ledger=True).examples(queue)
    while some := list(islice(examples, _LINES_AT_ONCE)):
        sys.stdout.buffer.write(msgspec.json.Encoder().encode_lines(some))
