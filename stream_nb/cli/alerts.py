"""`stream-nb alerts`: list alerts, label their tickets, and mute terms."""

import json
import logging
from typing import Final, Literal

import click
from rich.console import Console

from stream_nb.alert_actions import tickets_of, with_terms
from stream_nb.changes import SettingsChange
from stream_nb.cli.changing import make_change, submit_records
from stream_nb.cli.messages import counted
from stream_nb.cli.options import with_settings
from stream_nb.cli.reading import looking_at, read_router
from stream_nb.cli.tables import plain_table
from stream_nb.errors import SettingsError
from stream_nb.settings import Settings
from stream_nb.settings.kafka import KafkaSettings

_log = logging.getLogger(__name__)

_NAMES: Final = {
    "list": (),
    "tickets": ("ALERT_ID",),
    "label": ("ALERT_ID", "QUEUE"),
    "mute": ("TERM...",),
    "unmute": ("TERM...",),
}
_EXCERPT: Final = 100  # Characters of a ticket.


@click.command("alerts")
@click.argument("action", type=click.Choice(list(_NAMES)), default="list")
@click.argument("names", nargs=-1)
@click.option("--limit", type=click.IntRange(1), default=20, help="Alerts to list. [default: 20]")
@click.option("--json", "as_json", is_flag=True, help="Write alerts or tickets as JSON lines.")
@click.option("--actor", help="Who gives the labels, for `undo`. By default alert:ALERT_ID.")
@with_settings(KafkaSettings)
def command(
    action: Literal["list", "tickets", "label", "mute", "unmute"],
    names: tuple[str, ...],
    limit: int,
    as_json: bool,
    actor: str | None,
    settings: Settings,
) -> None:
    """List the latest alerts, or act on one. A muted term is stored with the state.

    \b
      stream-nb alerts tickets ALERT_ID
      stream-nb alerts label ALERT_ID QUEUE
      stream-nb alerts mute TERM...
      stream-nb alerts unmute TERM...
    """
    is_muting = action in ("mute", "unmute")
    if not names if is_muting else len(names) != len(_NAMES[action]):
        raise click.UsageError(f"expected: stream-nb alerts {' '.join((action, *_NAMES[action]))}")
    if is_muting:
        _mute(names, action == "mute", settings)
    elif action == "label":
        _label(names[0], names[1], actor or f"alert:{names[0]}", settings)
    elif action == "tickets":
        _show_tickets(names[0], as_json, settings)
    else:
        _list(limit, as_json, settings)


def _list(limit: int, as_json: bool, settings: Settings) -> None:
    alerts = read_router(settings).alerts(limit)
    if as_json:
        for alert in alerts:
            click.echo(json.dumps(alert))
    elif alerts:
        rows = [
            (
                alert["alert_id"],
                (alert.get("time") or "")[:10],
                "(muted) " * alert.get("muted", False) + alert["message"],
            )
            for alert in alerts
        ]
        table = plain_table(("Alert", "Date", "Message"), rows)
        table.columns[0].no_wrap = table.columns[1].no_wrap = True
        Console().print(table)
    else:
        _log.info("There has been no alert.")


def _show_tickets(alert_id: str, as_json: bool, settings: Settings) -> None:
    with looking_at(settings) as router:
        tickets = list(filter(None, map(router.ticket, tickets_of(router, alert_id))))
    if as_json:
        for ticket in tickets:
            click.echo(json.dumps(ticket))
        return
    rows = [
        (
            ticket["id"],
            ticket["predicted"] or "",
            ticket["label"] or "",
            " ".join(f"{ticket['subject']} {ticket['text']}".split())[:_EXCERPT],
        )
        for ticket in tickets
    ]
    Console().print(plain_table(("Ticket", "Predicted", "Label", "Text"), rows))


def _label(alert_id: str, queue: str, actor: str, settings: Settings) -> None:
    with looking_at(settings) as router:
        ids = tickets_of(router, alert_id)
    if not ids:
        raise SettingsError("none of this alert's tickets is stored, so there is nothing to label")
    records = [{"id": ticket_id, "label": queue, "actor": actor} for ticket_id in ids]
    refused = [r["reason"] for r in submit_records(records, settings) if r["type"] == "rejected"]
    if refused:
        raise SettingsError(f"{len(refused)} of {counted(len(ids), 'label')} refused: {refused[0]}")
    _log.info(
        "Labelled %s as %r. To take that back: stream-nb undo --actor %r",
        counted(len(ids), "ticket"),
        queue,
        actor,
    )


def _mute(terms: tuple[str, ...], mute: bool, settings: Settings) -> None:
    before = read_router(settings).settings.mute
    muted = with_terms(before, terms, mute)
    if muted != before:
        make_change(SettingsChange({"mute": muted}), settings)
    now = ", ".join(map(repr, muted)) or "nothing"
    _log.info("%s %s.", "Muted now:" if muted != before else "No change. Still muted:", now)
