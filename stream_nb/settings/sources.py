"""Where settings come from: flags, then STREAM_NB_* variables, then a TOML file."""

import os
import tomllib
from pathlib import Path
from typing import Any

from stream_nb.errors import SettingsError
from stream_nb.settings import Settings, validate_settings

_PREFIX = "STREAM_NB_"


def read_settings_file(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise SettingsError(f"cannot read the settings file {path}: {error.strerror}") from None
    except ValueError as error:
        raise SettingsError(f"{path} is not valid TOML: {error}") from None


def _from_variables() -> dict[str, Any]:
    if not any(name.upper().startswith(_PREFIX) for name in os.environ):
        return {}
    from stream_nb.settings.variables import read_variables  # It is slow to import.

    return read_variables(_PREFIX)


def load_settings(flags: dict[str, Any], config: Path | None = None) -> Settings:
    return validate_settings(
        (read_settings_file(config) if config else {}) | _from_variables() | flags
    )
