"""Results as JSON lines, and rows with their predictions as a sheet."""

import csv
import json
import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, Final

import msgspec

from stream_nb.errors import InputError, StreamNBError
from stream_nb.results import Result
from stream_nb_connectors.files.opening import MAX_COLUMNS

if TYPE_CHECKING:
    from stream_nb.engine.predictions import Predicted

_FORMULA = re.compile(r"\s*+[=+\-@＝＋－＠]|[\t\r]")
# A spreadsheet that expects semicolons starts a new cell after one, even inside quotes.
_INNER_FORMULA = re.compile(r';(?="*+[=+\-@])')
# They would act on a terminal that shows the file, and a NUL ends it for many readers.
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")
_NUMBER = re.compile(r"-\d+(?:[.,]\d+)?")
_RESULT_COLUMNS: Final = ("predicted_label", "confidence", "decision", "runner_up")
_encoder = msgspec.json.Encoder()


class JsonLines:
    """A sink. Results are flushed before their effects are committed, so none is lost."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream

    def __call__(self, results: Sequence[Result | Predicted]) -> None:
        try:
            lines = _encoder.encode_lines(results)
        except UnicodeError:
            lines = "".join(json.dumps(r) + "\n" for r in msgspec.to_builtins(results)).encode()
        try:
            # With PYTHONUNBUFFERED, a signal can cut a write short.
            unwritten = memoryview(lines)
            while unwritten:
                unwritten = unwritten[self._stream.write(unwritten) :]
            self._stream.flush()
        except BrokenPipeError:
            raise
        except OSError as error:
            raise StreamNBError(f"cannot write the results: {error.strerror}") from None


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a draft that takes the file's place only once it is complete."""
    draft = path.with_name(f".{path.name}.{os.getpid()}.part")
    try:
        try:
            draft.touch()
            yield draft
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise StreamNBError(f"cannot write {path}: {error.strerror}") from None


def write_sheet(path: Path, rows: Iterable[tuple[Mapping[str, Any], Result]]) -> None:
    """Write each row with its prediction, or with the reason why it has none."""
    columns: dict[str, None] = {}
    added = dict.fromkeys(_RESULT_COLUMNS)
    # JSON records need not share their keys, so the header is known only after the last one.
    with tempfile.TemporaryFile("w+", dir=path.parent) as spool:
        for row, result in rows:
            cells, outcome = {key: _cell(value) for key, value in row.items()}, _outcome(result)
            columns.update(dict.fromkeys(cells))
            added.update(dict.fromkeys(outcome))
            if len(columns) > MAX_COLUMNS:
                raise InputError(
                    f"the records have over {MAX_COLUMNS:,} different keys, too many for a sheet; "
                    "give --output a name that ends in .jsonl"
                )
            spool.write(json.dumps([cells, outcome]) + "\n")
        spool.seek(0)
        # The byte-order mark is how Excel knows that the file is UTF-8.
        with path.open("w", encoding="utf-8-sig", errors="replace", newline="") as sheet:
            writer = csv.writer(sheet, quoting=csv.QUOTE_ALL)
            names = [f"{name} (stream-nb)" if name in columns else name for name in added]
            writer.writerow(map(_cell, [*columns, *names]))
            for cells, outcome in map(json.loads, spool):
                writer.writerow([*map(cells.get, columns), *map(outcome.get, added)])


def _outcome(result: Result) -> dict[str, str]:
    if result["type"] == "rejected":
        return {
            "decision": "rejected",
            "rejection": _cell(f"{result['source']}: {result['reason']}"),
        }
    assert result["type"] == "prediction"
    runner_up = result["top"][1]["label"] if len(result["top"]) > 1 else None
    values = (result["label"], round(result["confidence"], 4), result["decision"], runner_up)
    outcome: dict[str, Any] = dict(zip(_RESULT_COLUMNS, values, strict=True))
    if "reasons" in result:
        outcome["reasons"] = [reason["term"] for reason in result["reasons"]]
    return {name: _cell(value) for name, value in outcome.items()}


def _cell(value: Any) -> str:
    """Spell a value so that it is text to a terminal, and no formula to a spreadsheet.

    >>> _cell("=1+1"), _cell(-2), _cell(["a", "b"]), _cell(101.0)
    ("'=1+1", '-2', 'a, b', '101')
    """
    text = _CONTROL.sub("\ufffd", value if type(value) is str else _spelled(value))
    if _FORMULA.match(text) and not _NUMBER.fullmatch(text):
        text = f"'{text}"
    return _INNER_FORMULA.sub(";'", text) if ";" in text else text


def _spelled(value: Any) -> str:
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return ", ".join(value)
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None else str(value)
