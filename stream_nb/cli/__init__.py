"""The `stream-nb` command. A subcommand's module is imported only when it is called."""

import atexit
import errno
import gc
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import Any

import click

from stream_nb.errors import StreamNBError

# Imports and batches make many objects and few cycles; the default of 700 mostly scans live ones.
_OBJECTS_BETWEEN_COLLECTIONS = 200_000

_COMMANDS = {
    "demo": "See routing, a correction and an alert on a synthetic sample.",
    "run": "Route and learn a stream of events, from files, stdin or Kafka.",
    "train": "Learn a labelled export.",
    "predict": "Predict only; nothing is stored.",
    "evaluate": "Replay a labelled export, and report how well routing would work.",
    "serve": "Serve the HTTP API and the dashboard, with no broker.",
    "helpdesk": "Test the connection to a helpdesk, or pull its history.",
    "notify": "Send a test message to where alerts go.",
    "inspect": "Show what the model knows.",
    "alerts": "List alerts, label their tickets, and mute terms.",
    "queues": "List, rename, merge, retire and alias queues.",
    "settings": "List or change the settings that are stored with the state.",
    "ticket": "Show one ticket's prediction, the reasons, and its labels.",
    "undo": "Take back the labels that one actor gave in a span of time.",
    "export": "Write the examples as JSON lines that `train` reads.",
    "backup": "Copy the whole state to a new folder, also while it is in use.",
    "restore": "Put a state folder's whole state on Kafka, or into a new folder.",
}


def _refuse_repeated_flags(command: click.Command, parent: click.Context, args: list[str]) -> None:
    """Click would keep the last value of a flag, and drop the others in silence."""
    context = click.Context(command, parent, command.name, resilient_parsing=True)
    _, rest, given = command.make_parser(context).parse_args(list(args))
    for flag, count in Counter(given).items():
        if count > 1 and isinstance(flag, click.Option) and not (flag.multiple or flag.is_flag):
            raise click.UsageError(
                f"{flag.opts[0]} takes one value, but was given {count} times", context
            )
    if isinstance(command, click.Group) and rest:
        inner = command.get_command(context, rest[0])
        if inner:
            _refuse_repeated_flags(inner, context, rest[1:])


@contextmanager
def _writing_out() -> Iterator[None]:
    """Report a full device in one message, wherever a command meets it."""
    try:
        try:
            yield
        finally:
            sys.stdout.flush()
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        # Python flushes stdout once more as it exits, and would report the same failure again.
        with suppress(OSError):
            sys.stdout.close()
        raise StreamNBError(f"cannot write the output: {error.strerror}") from None


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = import_module(f"{__name__}.{cmd_name}").command
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, rest = super().resolve_command(ctx, args)
        if command:
            _refuse_repeated_flags(command, ctx, rest)
        return name, command, rest

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(_COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        atexit.register(gc.freeze)  # Spares a last sweep of objects that the exit frees anyway.
        try:
            with _writing_out():
                return super().invoke(ctx)
        except StreamNBError as error:
            raise click.ClickException(str(error)) from None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="stream-nb")
def main() -> None:
    """Route support tickets live, learn from corrections, and hear of new terms."""
