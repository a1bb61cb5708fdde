"""Settings from environment variables."""

import json
from typing import Any, get_origin

from pydantic.fields import FieldInfo
from pydantic_settings import BaseSettings, EnvSettingsSource

from stream_nb.errors import SettingsError
from stream_nb.settings import Settings


class _Variables(EnvSettingsSource):
    def decode_complex_value(self, field_name: str, field: FieldInfo, value: Any) -> Any:
        """Lists are JSON or comma-separated; tables are JSON."""
        if get_origin(field.annotation) is list and not value.lstrip().startswith("["):
            return [item.strip() for item in value.split(",")]
        return json.loads(value)


def read_variables(prefix: str) -> dict[str, Any]:
    schema = type("Schema", (Settings, BaseSettings), {"__module__": __name__})
    try:
        return _Variables(schema, env_prefix=prefix, env_ignore_empty=True)()
    except ValueError as error:
        raise SettingsError(f"bad {prefix}* variable: {error}; expected JSON") from None
