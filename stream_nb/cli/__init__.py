"""The `stream-nb` command. A subcommand's module is imported only when it is called."""

import atexit
import gc
from importlib import import_module
from typing import Any

import click

from stream_nb.errors import StreamNBError

# Imports and batches make many objects and few cycles; the default of 700 mostly scans live ones.
_OBJECTS_BETWEEN_COLLECTIONS = 200_000

_COMMANDS = {
    "demo": "See routing, a correction and a drift alert on a synthetic sample.",
    "run": "Route and learn a stream of events, from files, stdin or Kafka.",
    "train": "Learn a labelled export.",
    "predict": "Predict only; nothing is stored.",
    "evaluate": "Replay a labelled export, and report how well routing would work.",
    "serve": "Serve the HTTP API and the dashboard, with no broker.",
    "inspect": "Show what the model knows.",
    "queues": "List, rename, merge and retire queues.",
    "export": "Write the examples as JSON lines that `train` reads.",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = import_module(f"{__name__}.{cmd_name}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(_COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        atexit.register(gc.freeze)  # Spares a last sweep of objects that the exit frees anyway.
        try:
            return super().invoke(ctx)
        except StreamNBError as error:
            raise click.ClickException(str(error)) from None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="stream-nb")
def main() -> None:
    """Route support tickets live, learn from corrections, and hear of new terms."""
