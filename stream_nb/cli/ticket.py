"""`stream-nb ticket`: one ticket's prediction, the reasons, and its labels."""

import json
from typing import Final

import click
from rich.console import Console
from rich.table import Table

from stream_nb.cli.options import with_settings
from stream_nb.cli.reading import looking_at
from stream_nb.cli.tables import plain_table
from stream_nb.errors import SettingsError
from stream_nb.results import WHY, Explanation, TicketView
from stream_nb.settings import Settings
from stream_nb.settings.kafka import KafkaSettings

_REASONS: Final = 8


@click.command("ticket")
@click.argument("ticket_id", metavar="ID")
@click.option("--json", "as_json", is_flag=True, help="Write one JSON object.")
@with_settings(KafkaSettings)
def command(ticket_id: str, as_json: bool, settings: Settings) -> None:
    """Show a ticket, what was predicted and why, and who labelled it when.

    The words behind a choice are those of today's model, which may since have learned the ticket.
    """
    with looking_at(settings) as router:
        ticket = router.ticket(ticket_id)
        if ticket is None:
            raise SettingsError(
                f"no ticket with the id {ticket_id!r} is stored: it never came, was deleted, or "
                "made room for newer ones"
            )
        [block] = router.engine.predict_stored([ticket["id"]], explain=True)
    [explanation] = block.explanations
    if as_json:
        click.echo(json.dumps({**ticket, "explanation": explanation}))
        return
    console = Console(highlight=False, markup=False)
    console.print(_summary(ticket))
    if ticket["history"]:
        console.print("", _history(ticket))
    if explanation["reasons"]:
        console.print("", _reasons(explanation))


def _summary(ticket: TicketView) -> Table:
    rows = {
        "Ticket": ticket["id"],
        "Created": ticket["created_at"],
        "Subject": ticket["subject"],
        "Text": " ".join(ticket["text"].split()),
        "Fields": ticket["fields"] and json.dumps(ticket["fields"], ensure_ascii=False),
        "Predicted": "never: it was only learned",
        "Decision": ticket["why"] and f"{ticket['decision']}. {WHY[ticket['why']]}",
        "Rule": ticket["rule"],
        "Label": ticket["label"] or "none yet",
    }
    if ticket["predicted"]:
        rows["Predicted"] = f"{ticket['predicted']}, at {ticket['confidence']:.0%}"
    elif ticket["decision"]:
        rows["Predicted"] = "nothing"
    return plain_table((), ((name, str(value)) for name, value in rows.items() if value))


def _history(ticket: TicketView) -> Table:
    rows = [
        (one["time"] or "", one["actor"] or "", one["label"], "undone" if one["undone"] else "")
        for one in ticket["history"]
    ]
    return plain_table(("Time", "Actor", "Label", ""), rows)


def _reasons(explanation: Explanation) -> Table:
    heading = f"Today, for {explanation['label']} over {explanation['runner_up']}"
    rows = [
        (reason["term"], reason["kind"], f"{reason['contribution']:+.2f}")
        for reason in explanation["reasons"][:_REASONS]
    ]
    return plain_table((heading, "Kind", "Weight"), rows)
