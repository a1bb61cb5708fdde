"""`stream-nb inspect`: what the model knows."""

import json

import click
from rich.console import Console
from rich.table import Table

from stream_nb.cli.options import with_settings
from stream_nb.cli.queue_table import describe_precision, describe_threshold, queue_table
from stream_nb.cli.reading import read_router
from stream_nb.results import RouterStatus
from stream_nb.settings import Settings
from stream_nb.settings.engine import EngineSettings
from stream_nb.settings.kafka import KafkaSettings


@click.command("inspect")
@click.option("--json", "as_json", is_flag=True, help="Write one JSON object.")
@with_settings(EngineSettings, KafkaSettings)
def command(as_json: bool, settings: Settings) -> None:
    """Show the queues, their telling terms, the live precision and the thresholds."""
    router = read_router(settings, ledger=True)
    status, queues, digest = router.status(), router.queues(), router.digest()
    terms = {queue["name"]: router.telling_terms(queue["name"]) for queue in queues}
    if as_json:
        described = [{**queue, "terms": terms[queue["name"]]} for queue in queues]
        click.echo(json.dumps({**status, "digest": digest, "queues": described}))
        return
    console = Console(highlight=False, markup=False)
    console.print(_summary(status, digest), "", queue_table(queues, terms), *status["advice"])


def _summary(status: RouterStatus, digest: str) -> Table:
    rows = {
        "Examples": f"{status['examples']:,} in {status['queues']:,} queues",
        "Vocabulary": f"{status['features']:,} words and pairs",
        "Waiting": f"{status['waiting_tickets']:,} tickets, {status['waiting_labels']:,} labels",
        "Recent accuracy": "not measured"
        if status["accuracy"] is None
        else f"{status['accuracy']:.1%}",
        "Target precision": f"{status['target_precision'] * 100:g}%",
        "Auto from confidence": describe_threshold(status["threshold"]),
        "Live precision": describe_precision(status["precision"], status["measured"]),
        "Model version": str(status["model_version"]),
        "Digest": digest,
    }
    table = Table.grid(padding=(0, 2))
    table.add_column(style="bold")
    for row in rows.items():
        table.add_row(*row)
    return table
