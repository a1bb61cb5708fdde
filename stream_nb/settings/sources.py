"""Where settings come from: flags, then STREAM_NB_* variables, then a TOML file."""

import json
import tomllib
from pathlib import Path
from typing import Any, get_origin

from pydantic.fields import FieldInfo
from pydantic_settings import BaseSettings, EnvSettingsSource

from stream_nb.errors import SettingsError
from stream_nb.settings import Settings, validate_settings


class _Variables(EnvSettingsSource):
    def decode_complex_value(self, field_name: str, field: FieldInfo, value: Any) -> Any:
        """Lists are JSON or comma-separated; tables are JSON."""
        if get_origin(field.annotation) is list and not value.lstrip().startswith("["):
            return [item.strip() for item in value.split(",")]
        return json.loads(value)


def _from_variables() -> dict[str, Any]:
    schema = type("Schema", (Settings, BaseSettings), {"__module__": __name__})
    try:
        return _Variables(schema, env_prefix="STREAM_NB_", env_ignore_empty=True)()
    except ValueError as error:
        raise SettingsError(f"bad STREAM_NB_* variable: {error}; expected JSON") from None


def read_settings_file(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise SettingsError(f"cannot read the settings file {path}: {error.strerror}") from None
    except ValueError as error:
        raise SettingsError(f"{path} is not valid TOML: {error}") from None


def load_settings(flags: dict[str, Any], config: Path | None = None) -> Settings:
    return validate_settings(
        (read_settings_file(config) if config else {}) | _from_variables() | flags
    )
