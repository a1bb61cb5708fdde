"""One validated model holds every setting. `sources` fills it from flags, variables and TOML."""

from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Final, Literal

from pydantic import Field, ValidationError

from stream_nb.errors import SettingsError
from stream_nb.settings.drift import DriftSettings
from stream_nb.settings.engine import EngineSettings
from stream_nb.settings.helpdesk import HelpdeskSettings
from stream_nb.settings.http import HttpSettings
from stream_nb.settings.inputs import InputSettings
from stream_nb.settings.kafka import KafkaSettings
from stream_nb.settings.notifications import NotificationSettings
from stream_nb.settings.section import Section


class ProcessSettings(Section):
    state: Path = Field(default=Path(".stream-nb"), description="The state folder.")
    log_format: Literal["text", "json"] = Field(
        default="text", description="The form of messages on stderr."
    )
    confirm: bool = Field(
        default=False, description="Go ahead with a change that cannot be undone."
    )


class Settings(
    NotificationSettings,
    HelpdeskSettings,
    HttpSettings,
    KafkaSettings,
    InputSettings,
    DriftSettings,
    EngineSettings,
    ProcessSettings,
):
    """Every setting, each with a working default.

    >>> Settings(target_precision=0.95, label_wait="3d").label_wait
    datetime.timedelta(days=3)
    """


STORED: Final = tuple(
    name
    for name in (*EngineSettings.model_fields, *DriftSettings.model_fields)
    if name != "reasons"
)
"""The settings that shape decisions or limits. They are part of the state."""


def validate_settings(values: dict[str, Any]) -> Settings:
    """Build the settings, or raise one error that names each wrong one."""
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        raise SettingsError(f"bad setting {'; '.join(map(_describe, error.errors()))}") from None


def _describe(fault: Mapping[str, Any]) -> str:
    name = ".".join(map(str, fault["loc"])) or "settings"
    if fault["type"] != "extra_forbidden":
        return f"{name}: {fault['msg'].removeprefix('Value error, ')}"
    nearest = get_close_matches(name, Settings.model_fields, n=1, cutoff=0.8)
    return f"{name}: no such setting" + "".join(f" (did you mean {one}?)" for one in nearest)
