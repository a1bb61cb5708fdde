"""What all groups of settings share."""

import re
from datetime import timedelta
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


def _read_duration(value: Any) -> Any:
    if isinstance(value, str) and (match := re.fullmatch(r"([\d.]+) ?([smhdw]?)", value.strip())):
        return timedelta(**{_UNITS[match[2] or "s"]: float(match[1])})
    return value


Duration = Annotated[timedelta, BeforeValidator(_read_duration), Field(gt=timedelta(0))]
"""Seconds, `90m`, `36h`, `7d`, `2w`, or ISO 8601."""


class Section(BaseModel):
    """A group of settings. Each field's description is its flag's help."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        defer_build=True,
        hide_input_in_errors=True,
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
    )
