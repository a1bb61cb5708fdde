"""Flags made from the settings model, so that each setting is declared once."""

import functools
import json
from collections.abc import Callable, Iterable
from datetime import timedelta
from pathlib import Path
from typing import Any, Final, Literal, get_args, get_origin

import click
from pydantic import SecretStr
from pydantic.fields import FieldInfo

from stream_nb.cli.messages import set_up_logging
from stream_nb.errors import SettingsError
from stream_nb.settings import ProcessSettings, validate_settings
from stream_nb.settings.drift import DriftSettings
from stream_nb.settings.engine import EngineSettings
from stream_nb.settings.helpdesk import HelpdeskSettings
from stream_nb.settings.http import HttpSettings
from stream_nb.settings.inputs import InputSettings
from stream_nb.settings.kafka import KafkaSettings
from stream_nb.settings.notifications import NotificationSettings
from stream_nb.settings.section import Section, spell_duration
from stream_nb.settings.sources import Origin, read_sources

Command = Callable[..., Any]

_ORIGINS: Final = f"{__name__}.origins"
_HEADINGS: Final[dict[type[Section], str]] = {
    InputSettings: "Inputs",
    EngineSettings: "Routing",
    DriftSettings: "Alerts",
    HelpdeskSettings: "Helpdesk",
    NotificationSettings: "Notifications",
    HttpSettings: "HTTP",
    KafkaSettings: "Kafka",
    ProcessSettings: "General",
}


class _Heading(click.Option):
    """A heading among the flags in `--help`, for which click has nothing. It takes no input."""

    def add_to_parser(self, parser: Any, ctx: click.Context) -> None:
        pass

    def get_help_record(self, ctx: click.Context) -> tuple[str, str]:
        return f"\n{self.help}:", ""


def _heading(text: str) -> Callable[[Command], Command]:
    return click.option(f"--{text}-flags", cls=_Heading, help=text, hidden=True, expose_value=False)


def origin_of(name: str) -> Origin | None:
    """Where the running command got a setting from; None if it was not given."""
    origins: dict[str, Origin] = click.get_current_context().meta[_ORIGINS]
    return origins.get(name)


def _option(name: str, field: FieldInfo) -> Callable[[Command], Command]:
    flag, kind = "--" + name.replace("_", "-"), get_origin(field.annotation)
    text = field.description or ""
    if field.annotation is bool:
        return click.option(f"{flag}/--no-{flag[2:]}", name, default=None, help=text)
    if kind in (list, dict):
        metavar = "KEY=VALUE" if kind is dict else "VALUE"
        return click.option(flag, name, multiple=True, metavar=metavar, help=f"{text} Repeatable.")
    kinds = (field.annotation, *get_args(field.annotation))
    choices = [choice for one in kinds if get_origin(one) is Literal for choice in get_args(one)]
    metavar = "|".join(choices) or "VALUE"
    default = field.default
    if isinstance(default, timedelta):
        metavar, default = "DURATION", spell_duration(default)
    if default not in (None, ""):
        text += f" [default: {default}]"
    return click.option(flag, name, metavar=metavar, help=text)


def _table(name: str, pairs: Iterable[str]) -> dict[str, Any]:
    table = {}
    for pair in pairs:
        key, equals, value = pair.partition("=")
        if not equals:
            raise SettingsError(f"--{name.replace('_', '-')} expects KEY=VALUE")
        try:
            table[key] = json.loads(value) if value.startswith("[") else value
        except ValueError:
            table[key] = value
    return table


def _value(name: str, field: FieldInfo, given: Any) -> Any:
    """An empty value adds nothing to a list or a table, so alone it stands for an empty one."""
    kind = get_origin(field.annotation)
    if kind is dict:
        return _table(name, filter(None, given))
    return list(filter(None, given)) if kind is list else given


def with_settings(*sections: type[Section]) -> Callable[[Command], Command]:
    """Give a command the sections' flags and `--config`, and pass it `settings`.

    Secrets get no flag, since other users of a machine can read a command line.
    """
    sections = (ProcessSettings, *sections)
    fields = {
        name: field
        for section in sections
        for name, field in section.model_fields.items()
        if SecretStr not in (field.annotation, *get_args(field.annotation))
    }

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def call(config: Path | None, **arguments: Any) -> Any:
            flags = {}
            for name, field in fields.items():
                if (value := arguments.pop(name)) not in (None, ()):
                    flags[name] = _value(name, field, value)
            given = read_sources(flags, config)
            settings = validate_settings({name: value for name, (value, _) in given.items()})
            origins = {name: origin for name, (_, origin) in given.items()}
            click.get_current_context().meta[_ORIGINS] = origins
            set_up_logging(settings.log_format)
            return command(settings=settings, **arguments)

        # Click lists the option that is added last first.
        decorated: Command = click.option(
            "--config",
            type=click.Path(path_type=Path),
            envvar="STREAM_NB_CONFIG",
            help="A TOML file of settings. Flags and STREAM_NB_* variables override it.",
        )(call)
        for section, heading in reversed(_HEADINGS.items()):
            names = [name for name in section.model_fields if name in fields]
            for name in reversed(names):
                decorated = _option(name, fields[name])(decorated)
            if names:
                decorated = _heading(heading)(decorated)
        return decorated

    return decorate
