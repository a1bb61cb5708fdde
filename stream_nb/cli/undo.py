"""`stream-nb undo`: take back the labels that one actor gave in a span of time."""

import json
import logging
import re
import sys
import time
from contextlib import suppress
from datetime import timedelta

import click
from pydantic import TypeAdapter
from rich.console import Console

from stream_nb.changes import Undo
from stream_nb.cli.changing import make_change
from stream_nb.cli.messages import counted
from stream_nb.cli.options import with_settings
from stream_nb.cli.reading import looking_at
from stream_nb.cli.tables import plain_table
from stream_nb.inputs.times import read_time
from stream_nb.results import UndoPreview
from stream_nb.settings import Settings
from stream_nb.settings.kafka import KafkaSettings
from stream_nb.settings.section import Duration

_log = logging.getLogger(__name__)


def _time(_context: click.Context, flag: click.Parameter, given: str | None) -> float | None:
    if given is None:
        return None
    with suppress(ValueError, OverflowError):
        if re.fullmatch(r"[\d.]+ ?[smhdw]", given):
            age: timedelta = TypeAdapter(Duration).validate_python(given)
            return time.time() - age.total_seconds()
        if (seconds := read_time(given, flag.opts[0])) is not None:
            return seconds
    raise click.BadParameter("expected a time such as 2027-01-02T09:30Z, or an age such as 2h")


@click.command("undo")
@click.option("--actor", required=True, help="Who gave the labels.")
@click.option(
    "--since",
    metavar="TIME",
    callback=_time,
    help="From this time (UTC, unless it has a zone), or from this long ago, as 2h.",
)
@click.option("--until", metavar="TIME", callback=_time, help="Up to this time.")
@click.option("--ticket", metavar="ID", help="Only on this ticket.")
@click.option("--json", "as_json", is_flag=True, help="Write the preview as one JSON object.")
@with_settings(KafkaSettings)
def command(
    actor: str,
    since: float | None,
    until: float | None,
    ticket: str | None,
    as_json: bool,
    settings: Settings,
) -> None:
    """Take back the labels that an actor gave, so that each ticket has the one it had before.

    It first shows what would change. Then it asks, or outside a terminal needs --confirm.
    """
    if since is not None and until is not None and since > until:
        raise click.UsageError("--since is later than --until")
    undo = Undo(actor, since, until, ticket)
    with looking_at(settings) as router:
        preview = router.engine.views.preview_undo(undo)
        actors = [] if preview["count"] else router.engine.views.actors()
    tickets = counted(preview["count"], "ticket")
    if as_json:
        click.echo(json.dumps(preview))
    elif preview["count"]:
        _show(preview)
    if not preview["count"]:
        names = ", ".join(repr(known["actor"]) for known in actors[:10])
        _log.warning("No such label is stored. Actors with labels: %s.", names or "none")
    elif settings.confirm or _asks(f"Take back the labels by {actor!r} on {tickets}?"):
        make_change(undo, settings)
        _log.info("Took back the labels by %r on %s.", actor, tickets)
    else:
        _log.warning("Nothing was changed. Add --confirm to take back the labels on %s.", tickets)


def _asks(question: str) -> bool:
    return sys.stdin.isatty() and click.confirm(question, err=True)


def _show(preview: UndoPreview) -> None:
    rows = [
        (one["id"], one["label"] or "no label", one["back_to"] or "no label")
        for one in preview["tickets"]
    ]
    console = Console(highlight=False, markup=False)
    console.print(plain_table(("Ticket", "Label now", "Afterwards"), rows))
    if more := preview["count"] - len(rows):
        console.print(f"and {more:,} more")
