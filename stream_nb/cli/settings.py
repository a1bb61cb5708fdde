"""`stream-nb settings`: list or change the settings that are stored with the state."""

import logging

import click
from rich.console import Console

from stream_nb.changes import SettingsChange
from stream_nb.cli.changing import make_change
from stream_nb.cli.options import origin_of, with_settings
from stream_nb.cli.reading import read_router
from stream_nb.cli.tables import plain_table
from stream_nb.settings import STORED, Settings
from stream_nb.settings.drift import DriftSettings
from stream_nb.settings.engine import EngineSettings
from stream_nb.settings.kafka import KafkaSettings
from stream_nb.settings.notices import spelled, tell_of_changes
from stream_nb.settings.sources import stored_values, without_stored

_log = logging.getLogger(__name__)


@click.command("settings")
@click.option(
    "--reset",
    multiple=True,
    metavar="NAME",
    help="Put this setting back to its default. Repeatable.",
)
@with_settings(EngineSettings, DriftSettings, KafkaSettings)
def command(reset: tuple[str, ...], settings: Settings) -> None:
    """Store the given settings with the state; with none, list those that it has.

    On Kafka every worker follows, with no restart.
    """
    names = [name.replace("-", "_") for name in reset]
    if unknown := [name for name in names if name not in STORED]:
        raise click.UsageError(f"--reset expects one of {', '.join(STORED)}; got {unknown[0]!r}")
    if origin_of("reasons") == "flag":
        raise click.UsageError("--reasons is not stored; give it to the command that predicts")
    values = stored_values(settings)
    values |= Settings().model_dump(mode="json", include=set(names))
    settings = without_stored(settings)
    views = read_router(settings).engine.setting_views()
    if not values:
        rows = [(view["name"], spelled(view["value"]), view["origin"]) for view in views]
        Console().print(plain_table(("Setting", "Value", "From"), rows))
        return
    make_change(SettingsChange(values, settings.confirm), settings)
    stored = {view["name"]: view["value"] for view in views}
    changed = {name: (stored[name], new) for name, new in values.items() if new != stored[name]}
    tell_of_changes(changed)
    if not changed:
        _log.info("The stored settings have these values already.")
    for unknown_queue in read_router(settings).engine.views.unknown_queues():
        _log.warning(unknown_queue)
