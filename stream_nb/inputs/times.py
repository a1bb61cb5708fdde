"""Times as people and exports spell them. Neither the day's place nor a zone is guessed."""

import functools
import math
import re
import unicodedata
from datetime import UTC, date, datetime, time, tzinfo
from typing import Any, Final, Literal, NamedTuple

from stream_nb.errors import BadRecord
from stream_nb.inputs.date_words import in_english

DateOrder = Literal["dmy", "mdy"]

# Larger epoch numbers are milli-, micro- or nanoseconds: as seconds they lie after the year 5000.
_MOST_SECONDS: Final = 1e11
_LAST_TIME: Final = datetime(9999, 1, 1, tzinfo=UTC).timestamp()
_LONGEST: Final = 64
_MONTHS: Final = 12
_CLOCK = re.compile(
    r"(?P<hour>\d{1,2})(?P<rest>:\d\d(?::\d\d(?:[.,]\d+)?)?)\s*(?:(?P<half>[AP])\.? ?M\b\.?)?"
    r"\s*(?P<utc>UTC|GMT|Z\b)?(?:(?P<sign>[+-])(?P<hours>\d\d?)(?::?(?P<minutes>\d\d))?\b)?"
)
_NUMERIC_DAY = re.compile(r"\s*(\d{1,2})([/.-]) ?(\d{1,2})\2 ?(?:\d{4}|\d{2})\b")


class Calendar(NamedTuple):
    """How a source writes its times."""

    order: DateOrder | None = None
    zone: tzinfo | None = UTC
    """Of the times that name none. If it is not known they are read as UTC, but called local."""


IN_UTC: Final = Calendar()


def read_time(value: Any, key: str, calendar: Calendar = IN_UTC) -> float | None:
    """Read a time in any usual spelling, as seconds since 1970.

    >>> read_time("02/janv./1970 1:00 AM", "created_at"), read_time(1.8e12, "created_at")
    (90000.0, 1800000000.0)
    """
    return read_local_time(value, key, calendar)[0]


def read_local_time(value: Any, key: str, calendar: Calendar) -> tuple[float | None, bool]:
    """Read a time, and tell whether it is a local one whose zone is not known."""
    if value is None or value == "" or value != value:
        return None, False
    is_local = False
    try:
        moment = _from_text(value, key, calendar.order) if isinstance(value, str) else value
        if type(moment) is date:
            moment = datetime.combine(moment, time())
        if isinstance(moment, datetime):
            if moment.tzinfo is None:
                # This is several times as fast as `replace`.
                moment = datetime.combine(moment, moment.time(), calendar.zone or UTC)
                is_local = not calendar.zone
            seconds = moment.timestamp()
        else:
            seconds = math.nan if isinstance(moment, bool) else float(moment)
            for _ in ("milli", "micro", "nano"):
                seconds /= 1000 if seconds > _MOST_SECONDS else 1
    except BadRecord:
        raise
    except TypeError, ValueError, ArithmeticError:
        seconds = math.nan
    if not -_MOST_SECONDS / 2 < seconds < _LAST_TIME:
        raise BadRecord(
            f"`{key}` is not a time; expected ISO 8601, such as 2027-01-02T09:00:00Z, "
            "or seconds or milliseconds since 1970"
        )
    return seconds, is_local


def shown_order(text: str) -> DateOrder | None:
    """Return the order of day and month, if this time can be read in only one."""
    if not (match := _NUMERIC_DAY.match(text)):
        return None
    if int(match[3]) > _MONTHS:
        return "mdy"
    return "dmy" if match[2] == "." or int(match[1]) > _MONTHS else None


def is_ambiguous(text: str) -> bool:
    match = _NUMERIC_DAY.match(text)
    return match is not None and int(match[1]) != int(match[3]) and shown_order(text) is None


def _from_text(text: str, key: str, order: DateOrder | None) -> datetime | int:
    if len(text) > len("YYYYMMDD") and text.isdigit():
        return int(text)
    text = text.strip().upper()
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        if len(text) > _LONGEST:
            raise
    text = unicodedata.normalize("NFKC", text)
    order = order or shown_order(text)
    if order is None and is_ambiguous(text):
        raise BadRecord(
            f"`{key}` could start with the day or the month; say which with "
            "--date-order dmy or --date-order mdy"
        )
    try:
        return _spelled_time(text, order)
    except ValueError:
        return _spelled_time(in_english(text), order)


def _spelled_time(text: str, order: DateOrder | None) -> datetime:
    # The day is parsed apart from the clock: it is the slow part, and it repeats.
    clock = _CLOCK.search(text)
    day = _day(text.replace(clock[0], " ") if clock else text, order)
    if day is None:
        raise ValueError
    if clock is None:
        return datetime.combine(day, time())
    hour, zone = int(clock["hour"]), "Z" if clock["utc"] else ""
    if clock["half"]:
        hour = hour % 12 + (12 if clock["half"] == "P" else 0)
    if clock["sign"]:
        zone = f"{clock['sign']}{int(clock['hours']):02}:{clock['minutes'] or '00'}"
    return datetime.fromisoformat(f"{day}T{hour:02}{clock['rest']}{zone}")


@functools.lru_cache(maxsize=4096)
def _day(text: str, order: DateOrder | None) -> date | None:
    from dateutil.parser import parse

    numeric = _NUMERIC_DAY.match(text)
    is_day_first = numeric is not None and order == "dmy"
    if numeric and order and int(numeric[3 if order == "dmy" else 1]) > _MONTHS:
        return None
    text = re.sub(r"(?<=\d)\. ?(?=\d)", "/", text)
    try:
        # The parser fills in missing parts from a default, so two defaults expose them.
        readings = {
            parse(text, default=default, dayfirst=is_day_first, ignoretz=True)
            for default in (datetime(2000, 1, 1), datetime(2004, 3, 2))
        }
    except ValueError, ArithmeticError:
        return None
    return readings.pop().date() if len(readings) == 1 else None
