"""Where each part of a ticket lies in a record: a preset's paths, under the user's own."""

import functools
import tomllib
from collections.abc import Mapping
from pathlib import Path as FilePath
from typing import Any, Final, get_args

import msgspec

from stream_nb.inputs.paths import Path, column, compile_expression, compile_path
from stream_nb.settings.inputs import MappingSettings

FORMATS: Final[tuple[str, ...]] = get_args(MappingSettings.model_fields["format"].annotation)

COLUMN_SETTINGS: Final = {
    "id": "id_column",
    "subject": "subject_column",
    "text": "text_column",
    "label": "label_column",
    "created_at": "time_column",
    "labeled_at": "label_time_column",
    "actor": "actor_column",
}
"""The setting that says where each key of the contract comes from."""

_CONDITION_SETTINGS: Final = {
    "update": "update_when",
    "closed": "closed_when",
    "deleted": "deleted_when",
}


class Shape(msgspec.Struct, frozen=True):
    """One form of record. `presets/events.toml` explains the conditions."""

    values: Mapping[str, Path]
    fields: Mapping[str, Path]
    conditions: Mapping[str, Path]
    is_utc: bool = False
    """Its times name no zone, but the vendor says that they are in UTC."""

    def holds(self, condition: str, record: Mapping[str, Any]) -> Any:
        return condition in self.conditions and self.conditions[condition](record)


@functools.cache
def load_preset(name: str) -> dict[str, Any]:
    return tomllib.loads((FilePath(__file__).parent / f"presets/{name}.toml").read_text("utf-8"))


def named_columns(settings: MappingSettings) -> dict[str, str]:
    """Return the columns or paths that the user has named. An empty one turns its key off."""
    return _given(settings, COLUMN_SETTINGS)


def named_fields(settings: MappingSettings) -> dict[str, str]:
    """Return each field's column or path.

    >>> named_fields(MappingSettings(field_column=["Channel", "plan=org.plan", "a[?b=='c']"]))
    {'Channel': 'Channel', 'plan': 'org.plan', "a[?b=='c']": "a[?b=='c']"}
    """
    fields = {}
    for entry in settings.field_column:
        name, _, source = entry.partition("=")
        if not source or source.startswith("=") or name.endswith(("!", "<", ">")):
            name = source = entry
        fields[name] = source
    return fields


def shapes_of(settings: MappingSettings) -> list[Shape]:
    """Return the shapes of JSON record to try, in order. The last one takes any record."""
    return [_with_settings(shape, settings) for shape in _preset_shapes(settings.format)]


def sheet_shape(settings: MappingSettings, columns: Mapping[str, str]) -> Shape:
    """Return the shape of a sheet's rows, given the columns found for the preset's own keys."""
    values = {key: column(name) for key, name in columns.items()}
    conditions = {
        name: _has_cell(found)
        for name, cells in cell_conditions(settings).items()
        if (found := {columns[key]: cells[key] for key in cells.keys() & columns.keys()})
    }
    return _with_settings(Shape(values, {}, conditions), settings)


def cell_conditions(settings: MappingSettings) -> dict[str, dict[str, list[str]]]:
    """Return, for each condition, the keys of a sheet's columns and the values that meet it."""
    if settings.format == "events":
        return {}
    return {**load_preset("events")["cells"], **load_preset(settings.format).get("cells", {})}


def vendor_of(record: Mapping[str, Any]) -> str | None:
    """Return the helpdesk whose webhook or API record this is; None for a plain event.

    >>> vendor_of({"webhookEvent": "jira:issue_created"}), vendor_of({"id": 1, "text": "Hello"})
    ('jira', None)
    """
    if "text" in record or ("id" in record and "label" in record):
        return None
    # Gitea's records are nearly GitHub's, so the later and narrower signature goes first.
    return next((name for name in reversed(FORMATS[1:]) if _signature(name)(record)), None)


@functools.cache
def _signature(name: str) -> Path:
    return compile_expression(load_preset(name)["signature"])


@functools.cache
def _preset_shapes(name: str) -> list[Shape]:
    return [
        Shape(
            _compile(shape["values"]),
            _compile(shape.get("fields", {})),
            _compile(shape.get("conditions", {})),
            shape.get("utc", False),
        )
        for shape in load_preset(name)["shapes"]
    ]


def _with_settings(shape: Shape, settings: MappingSettings) -> Shape:
    named = {key: compile_path(path) for key, path in named_columns(settings).items()}
    # The time of the last update only stands in for the label's.
    values = {
        k: v for k, v in shape.values.items() if k != "updated_at" or "labeled_at" not in named
    }
    fields = {name: compile_path(path) for name, path in named_fields(settings).items()}
    return Shape(
        values | named,
        {**shape.fields, **fields},
        {**shape.conditions, **_compile(_given(settings, _CONDITION_SETTINGS))},
        shape.is_utc,
    )


def _has_cell(wanted: Mapping[str, list[str]]) -> Path:
    """Whether a column has one of its values. `*` before and after one finds it within a cell."""
    sought = [
        (name, frozenset(values), [value[1:-1] for value in values if value[0] == "*"])
        for name, values in wanted.items()
    ]

    def has_cell(row: Mapping[str, Any]) -> bool:
        for name, wholes, parts in sought:
            cell = str(row.get(name, "")).strip().casefold()
            if cell in wholes or (parts and any(map(cell.__contains__, parts))):
                return True
        return False

    return has_cell


def _given(settings: MappingSettings, names: Mapping[str, str]) -> dict[str, str]:
    values = {key: getattr(settings, name) for key, name in names.items()}
    return {key: value for key, value in values.items() if value is not None}


def _compile(sources: Mapping[str, str]) -> dict[str, Path]:
    return {name: compile_expression(source) for name, source in sources.items()}
