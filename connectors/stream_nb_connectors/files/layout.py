"""Fit the mapping to one file, from its columns and its first records, and say what was chosen."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, Final

from stream_nb.content import pack
from stream_nb.errors import BadRecord, InputError
from stream_nb.events import Mode
from stream_nb.identity import is_same_ticket
from stream_nb.inputs import Decoder, vendor_of
from stream_nb.inputs.columns import (
    choose_columns,
    choose_fields,
    flag_of,
    is_doubtful_id,
    list_columns,
    wanted_names,
)
from stream_nb.inputs.envelopes import open_envelope
from stream_nb.inputs.json_values import parse_json
from stream_nb.inputs.parts import Context
from stream_nb.inputs.paths import compile_path
from stream_nb.inputs.records import Record
from stream_nb.inputs.shapes import COLUMN_SETTINGS, named_columns, shapes_of
from stream_nb.inputs.times import is_ambiguous, shown_order
from stream_nb.settings import Settings
from stream_nb_connectors.files.opening import OpenFile

_log = logging.getLogger(__name__)

_SAMPLED_JSON: Final = 200
_STRAY: Final = 0.01  # This share of repeated ids is a few bad rows, and not a wrong column.
_CONTENT: Final = frozenset({"subject", "text", "fields"})

Rows = Sequence[Mapping[str, Any]]


def fit_decoder(
    file: OpenFile,
    first: Sequence[Any],
    settings: Settings,
    mode: Mode,
    context: Context,
    needs_labels: bool,
) -> Decoder:
    is_table = file.contents.columns is not None
    rows = [r for r in first if isinstance(r, dict)] if is_table else _sample(first)
    if file.contents.is_utc:
        settings = settings.model_copy(update={"time_zone": "UTC"})
    if settings.format != "events" and (not is_table or _has_preset_ids(rows, settings)):
        return Decoder(settings, context)
    if not is_table:
        _refuse_webhooks(file.name, rows, settings)

    columns = file.contents.columns or list(dict.fromkeys(key for row in rows for key in row))
    paths = _choose_paths(file, rows, columns, settings, mode, context.is_export)
    fields = choose_fields(columns, settings)
    for path in fields.values():
        _check_named(file, rows, columns, "--field-column", path)
    used = {key: key for key in Record.__struct_fields__ if key in columns} | paths
    used = {key: path for key, path in used.items() if path}
    if context.is_export and not _holds_ids(file.name, rows, used, settings):
        paths["id"] = ""
        del used["id"]
    own = _preset_columns(file.name, columns, settings)

    has_content = bool(fields or _CONTENT & used.keys())
    if is_table and not has_content:
        _check_labels_alone(file.name, columns, used)
    if needs_labels and used.keys().isdisjoint(("label", "deleted")):
        _report_no_labels(file, columns, settings)
    # The contract asks every record of a live stream for its id.
    needs_ids = has_content and "id" not in used and (context.is_export or not file.is_live)
    if is_table or needs_ids or paths or fields:
        _announce(file.name, columns, used, fields, own)
    changes = {COLUMN_SETTINGS[key]: path for key, path in paths.items()}
    if is_table:
        own |= {key: column for key, column in used.items() if key not in paths}
    fitted = settings.model_copy(
        update=changes
        | {
            "field_column": [n if n == path else f"{n}={path}" for n, path in fields.items()],
            "date_order": settings.date_order or _date_order(file, rows, used | own),
        }
    )
    makes_ids = needs_ids or file.contents.is_mail
    return Decoder(fitted, context._replace(columns=own if is_table else None, makes_ids=makes_ids))


def _preset_columns(source: str, columns: Sequence[str], settings: Settings) -> dict[str, str]:
    """Return the columns that a helpdesk's sheet has besides the contract's: status and so on."""
    keys = wanted_names(settings).keys() - COLUMN_SETTINGS.keys()
    if settings.label_time_column is not None:
        keys.discard("updated_at")
    return choose_columns(source, columns, settings, sorted(keys))


def _holds_ids(source: str, rows: Rows, used: Mapping[str, str], settings: Settings) -> bool:
    """Whether the column that was taken for the id will do. Says so if it repeats."""
    if settings.id_column is not None or (column := used.get("id")) is None:
        return True
    firsts: dict[str, Mapping[str, Any]] = {}
    clashes, subject, text = 0, used.get("subject", ""), used.get("text", "")
    for row in rows:
        if (ticket_id := row.get(column)) and (row.get(subject) or row.get(text)):
            first = firsts.setdefault(str(ticket_id), row)
            if first is not row:
                one, other = (
                    pack(str(r.get(subject) or ""), str(r.get(text) or "")) for r in (first, row)
                )
                clashes += not is_same_ticket(one, None, other, None)
    if not clashes:
        return True
    is_doubtful = (
        settings.format == "events" and is_doubtful_id(column) and clashes > _STRAY * len(rows)
    )
    _log.warning(
        "%s: different texts have the same value in the id column %r, so %s",
        source,
        column,
        "it is not used; name the right one with --id-column"
        if is_doubtful
        else "only the first of each is learned; name another with --id-column, or none with "
        "--id-column ''",
    )
    return not is_doubtful


def _report_no_labels(file: OpenFile, columns: Sequence[str], settings: Settings) -> None:
    may_be_preset = settings.format == "events" and not file.contents.is_mail
    fault = (
        f"{file.name}: no column holds the label; name it with --label-column "
        f"({list_columns(columns)}){', or name the helpdesk with --format' * may_be_preset}"
    )
    if file.contents.columns is not None:
        raise InputError(fault)
    if "id" not in columns or not _CONTENT.issuperset(set(columns) - {"id", "created_at"}):
        # JSON has no header, and plain events' labels may well come later.
        _log.warning(fault)


def _choose_paths(
    file: OpenFile,
    rows: Rows,
    columns: Sequence[str],
    settings: Settings,
    mode: Mode,
    is_export: bool,
) -> dict[str, str]:
    """Return the column or path of each key that the user has named, or that has a usual name."""
    named = named_columns(settings)
    open_keys = COLUMN_SETTINGS.keys() - named.keys()
    if file.contents.columns is None:
        # JSON may be the contract itself, in which unknown keys mean nothing.
        is_contract = not is_export and "id" in columns and {"text", "fields"} & set(columns)
        open_keys = set() if is_contract else open_keys - set(columns)
    sought = [key for key in COLUMN_SETTINGS if key in open_keys or named.get(key)]
    if mode is Mode.PREDICT and "label" in sought:
        sought.remove("label")
        named.pop("label", None)
    chosen = choose_columns(file.name, columns, settings, sought)
    for key, path in named.items():
        if path and key not in chosen:
            _check_named(file, rows, columns, flag_of(key), path)
    return named | chosen


def _sample(first: Sequence[bytes]) -> Rows:
    rows = []
    for value in first[:_SAMPLED_JSON]:
        with suppress(BadRecord):
            if isinstance(record := parse_json(value), dict) and (row := open_envelope(record).row):
                rows.append(row)
    return rows


def _has_preset_ids(rows: Rows, settings: Settings) -> bool:
    """Parquet may hold an API's nested records rather than a sheet's columns."""
    is_nested = any(isinstance(value, dict) for row in rows[:1] for value in row.values())
    return is_nested and any(shape.values["id"](rows[0]) for shape in shapes_of(settings))


def _refuse_webhooks(source: str, rows: Rows, settings: Settings) -> None:
    """A webhook's own `id` and `subject` could pass for a ticket's."""
    if not rows or settings.id_column or {"text", "label", "deleted"} & rows[0].keys():
        return
    if (name := vendor_of(rows[0])) and any(
        shape.holds("shape", rows[0])
        for shape in shapes_of(settings.model_copy(update={"format": name}))[:-1]
    ):
        raise InputError(f"{source} holds {name} webhooks; add --format {name}")


def _check_named(file: OpenFile, rows: Rows, columns: Sequence[str], flag: str, path: str) -> None:
    with suppress(BadRecord):
        if path in columns or any(value is not None for value in map(compile_path(path), rows)):
            return
        fault = f"{file.name}: {flag} names {path!r}, but {list_columns(columns)}"
        if file.contents.columns is not None:
            raise InputError(fault)
        # JSON has no header: a later record may still have it.
        _log.warning(fault)


def _check_labels_alone(source: str, columns: Sequence[str], used: Mapping[str, str]) -> None:
    is_complete = "id" in used and ("label" in used or "deleted" in used)
    if not is_complete or set(columns) - {"", *used.values()}:
        raise InputError(
            f"{source}: no column holds the text; name it with --text-column "
            f"({list_columns(columns)})"
        )


def _announce(
    source: str,
    columns: Iterable[str],
    used: Mapping[str, str],
    fields: Mapping[str, str],
    own: Mapping[str, str],
) -> None:
    parts = [f"{key} from {used[key]!r}" for key in Record.__struct_fields__ if key in used]
    parts += [f"{key} from {column!r}" for key, column in own.items()]
    parts += [f"field {name} from {column!r}" for name, column in fields.items()]
    parts += ["ids made from the rows"] * ("id" not in used)
    unused = set(columns) - {"", *used.values(), *fields.values(), *own.values()}
    note = f"; other columns not used: {len(unused)}" if unused else ""
    _log.info("%s: %s%s", source, ", ".join(parts), note)


def _date_order(file: OpenFile, rows: Rows, used: Mapping[str, str]) -> str | None:
    times = [
        (column, value)
        for key, column in used.items()
        if key in ("created_at", "labeled_at", "updated_at")
        for row in rows
        if isinstance(value := row.get(column), str)
    ]
    orders = {shown_order(value) for _, value in times} - {None}
    if len(orders) == 1:
        return orders.pop()
    # In JSON such a time is one record's fault. In a table it is the column's.
    for column, value in times if file.contents.columns else ():
        if is_ambiguous(value):
            raise InputError(
                f"{file.name}: the date {value.split()[0][:10]} in column {column!r} could start "
                "with the day or the month; say which with --date-order dmy or --date-order mdy"
            )
    return None
