"""`python -m stream_nb.sample` prints the sample."""

import json
from typing import Any

import click

from stream_nb.sample import TICKETS, events


def _kind(event: dict[str, Any]) -> str:
    return "labels" if "label" in event else "tickets"


@click.command()
@click.option("--tickets", default=TICKETS, show_default=True, help="How many tickets to make.")
@click.option("--seed", default=0, show_default=True, help="Another seed gives other tickets.")
@click.option(
    "--only", type=click.Choice(["tickets", "labels"]), help="Print one topic's events alone."
)
def main(tickets: int, seed: int, only: str | None) -> None:
    """Print synthetic tickets and their labels as JSON lines."""
    for event in events(tickets, seed):
        if only in (None, _kind(event)):
            click.echo(json.dumps(event))


if __name__ == "__main__":
    main()
