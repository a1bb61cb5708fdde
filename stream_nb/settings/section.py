"""What all groups of settings share."""

import re
from collections.abc import Callable
from datetime import timedelta
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, WrapValidator

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


def _read_duration(value: Any, read_usual: Callable[[Any], timedelta]) -> timedelta:
    match = isinstance(value, str) and re.fullmatch(r"([\d.]+) ?([smhdw]?)", value.strip())
    try:
        if match:
            return timedelta(**{_UNITS[match[2] or "s"]: float(match[1])})
        return read_usual(value)
    except ValueError, OverflowError:
        raise ValueError("expected a length of time, such as 30s, 90m, 36h or 7d") from None


def spell_duration(duration: timedelta) -> str:
    """Write it as a flag takes it.

    >>> [spell_duration(timedelta(seconds=seconds)) for seconds in (10, 60, 30 * 86400)]
    ['10s', '1m', '30d']
    """
    units = {letter: timedelta(**{unit: 1}) for letter, unit in _UNITS.items()}
    letter = next((letter for letter in "wdhm" if not duration % units[letter]), "s")
    return f"{duration / units[letter]:g}{letter}"


Duration = Annotated[timedelta, WrapValidator(_read_duration), Field(gt=timedelta(0))]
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
