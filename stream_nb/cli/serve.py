"""`stream-nb serve`: the HTTP API and the dashboard on a state folder."""

import logging
import time

import click
from pydantic import create_model

from stream_nb.cli.options import with_settings
from stream_nb.cli.stopping import stopping
from stream_nb.errors import SettingsError
from stream_nb.settings import Settings
from stream_nb.settings.drift import DriftSettings
from stream_nb.settings.engine import EngineSettings
from stream_nb.settings.http import HttpSettings
from stream_nb.settings.inputs import FileSettings

_log = logging.getLogger(__name__)

# Requests are in the contract's form, so of the input settings only this limit applies.
_ServeSettings = create_model(
    "ServeSettings",
    __base__=HttpSettings,
    max_record_bytes=(int, FileSettings.model_fields["max_record_bytes"]),
)


@click.command("serve")
@with_settings(_ServeSettings, EngineSettings, DriftSettings)
def command(settings: Settings) -> None:
    """Serve the HTTP API and the dashboard, with no broker.

    Tickets, labels and deletes that arrive are stored in the state folder.
    """
    if settings.kafka:
        raise SettingsError("`serve` uses no broker, but `kafka` is set; use `run --http` instead")

    from stream_nb.runner import Runner
    from stream_nb.web.server import serving_runner

    with (
        Runner(settings) as runner,
        serving_runner(runner, settings),
        stopping() as stop,
    ):
        while not stop.signal:
            time.sleep(0.1)
    _log.info("Stopped. Everything that was acknowledged is saved.")
