"""The usual ways to write dates and times, and what a column of them means."""

import math
import re
from functools import cache, lru_cache
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from decisor.engine.parallel import run_blocks
from decisor.errors import excerpt
from decisor.features.spellings import MANY, Digits, Readings, digits_in, read_column, refuse_rows
from decisor.table import Cell, Floats, Table

Order: TypeAlias = Literal["day_first", "month_first"]

DAY = 86_400  # seconds
_SERIAL_DATES = 10_000, 73_051  # a spreadsheet's numbers for 18 May 1927 and 1 January 2100
_SERIAL_OF_1970 = 25_569
ORDERS: tuple[Order, Order] = ("day_first", "month_first")
MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")

# The patterns match shapes, in which every digit is 0.
_YEAR, _SHORT_YEAR = "(?P<year>0000)", "'?(?P<year>0000|00)"
_MONTH, _NAME = "(?P<month>00?)", r"(?P<name>[a-z]{3,9})\.?"
_DAY = r"(?P<day>00?)(?:st|nd|rd|th)?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_TIME = (
    r"(?P<hour>00?)(?:[:.h](?P<minute>00)(?:[:.](?P<second>00)(?:[.,]0+)?)?)?"
    r"(?: ?(?P<half>[ap])\.?m\.?(?![a-z]))?"
)
# A zone's name gives no offset, since the same letters stand for several zones.
_ZONE = (
    r" ?(?P<utc>z|utc|gmt)?(?:(?P<sign>[-+−])(?P<hours>00?)(?::?(?P<minutes>00))?)?"
    r"(?: [a-z]{2,3}t| ?\[[\w/+-]+\]| \([a-z ]+\))?"
)
# In a date such as 03/04/2025, the group `either` is the month, or else the day if the month is
# first.
_DATES = (
    rf"{_YEAR}(?P<mark>[-/.]) ?{_MONTH}(?P=mark) ?{_DAY}\.?",
    rf"(?P<day>00?)(?P<mark>[-/.]) ?(?P<either>00?)(?P=mark) ?{_SHORT_YEAR}\.?",
    rf"{_DAY}\.?(?: of)?[-/ ]?{_NAME},?[-/ ]?{_SHORT_YEAR}",
    rf"{_NAME}[-/ ]{_DAY},?[-/ ]{_SHORT_YEAR}",
    rf"{_YEAR}[-/ ]{_NAME}[-/ ]{_DAY}",
    rf"{_YEAR}(?P<month>00)(?P<day>00)",
    rf"{_YEAR}[年년] ?{_MONTH}[月월] ?(?P<day>00?)[日일]",
)
_PATTERNS = (
    *(rf"{_WEEKDAY}{date}(?:(?:t|:|,? |,? at ){_TIME}{_ZONE})?" for date in _DATES),
    rf"{_YEAR}(?P<month>00)(?P<day>00)(?:[t_ ]|(?=0{{6}}$))"
    rf"(?P<hour>00)(?P<minute>00)(?P<second>00)?{_ZONE}",
    rf"{_WEEKDAY}{_NAME} {_DAY} {_TIME}{_ZONE} {_YEAR}",
    rf"{_YEAR}[-/](?P<month>00)",
    rf"(?P<month>00)/{_YEAR}",
    rf"{_NAME},?[-/ ]{_YEAR}",
    rf"{_NAME}-(?P<year>00)",  # a spreadsheet shows a month as Apr-25, and a day as 25-Apr
    rf"(?!0+[.h]0+(?![0 ]*[ap]\.?m)){_TIME}{_ZONE}",  # 14.30 is a time only after a date
)


class DateSpelling(NamedTuple):
    spans: dict[str, slice]  # which digits are the year, the month and so on
    month: int | None  # if it is written as a name
    half: str | None  # "a" for a.m., or "p" for p.m.
    offset_sign: float  # NaN if there is no offset from UTC
    is_dotted: bool  # as in 31.03.2025

    @property
    def has_date(self) -> bool:
        return "year" in self.spans

    def read(self, digits: Digits) -> tuple[Any, Any, Any]:
        """Seconds since 1970 on the local clock, day first and month first, and the offset."""
        get = {name: digits(span) for name, span in self.spans.items()}.get
        hour, minute, second = get("hour", 0), get("minute", 0), get("second", 0)
        is_time = (hour < (13 if self.half else 24)) & (minute < 60) & (second < 61)
        hour = hour % 12 + 12 * (self.half == "p") if self.half else hour
        time = np.where(is_time, hour * 3600 + minute * 60 + second, math.inf)
        offset = self.offset_sign * (get("hours", 0) * 3600 + get("minutes", 0) * 60)
        if not self.has_date:
            return time, time, offset
        year, day = get("year", 0), get("day", 1)
        if self.spans["year"].stop - self.spans["year"].start == 2:
            year = year + 1900 + 100 * (year < 69)  # as POSIX has it
        if "either" not in self.spans:
            moment = _midnight(year, self.month or get("month"), day) + time
            return moment, moment, offset
        month = get("either")
        return _midnight(year, month, day) + time, _midnight(year, day, month) + time, offset


@lru_cache(1024)
def parse_shape(shape: str) -> DateSpelling | None:
    for pattern in _PATTERNS:
        if not (match := re.fullmatch(pattern, shape)):
            continue
        parts = match.groupdict()
        name, is_dotted = parts.get("name"), parts.get("mark") == "."
        month = next(
            (n for n, full in enumerate(MONTHS, 1) if name and full.startswith(name)), None
        )
        spans = {group: span for group in parts if (span := digits_in(match, group))}
        # 1.2.10 is a version number, and 01.02.10 is a date.
        is_version = is_dotted and len(parts["year"]) == 2 and not shape.startswith("00.00.")
        is_bare_hour = parts.get("hour") and not (parts["minute"] or parts.get("half"))
        is_iso = shape.startswith("0000-00-00")  # which may end with the hour
        if (name and not month) or is_version or (is_bare_hour and not is_iso):
            continue
        sign = {"+": 1, "-": -1, "−": -1}.get(parts.get("sign") or "")
        sign = sign or (1 if parts.get("utc") else None)
        return DateSpelling(spans, month, parts.get("half"), sign or math.nan, is_dotted)
    return None


class _UnixTime(DateSpelling):
    """Seconds or milliseconds since 1970. Only a column's name or type makes them dates."""

    has_date = True

    def read(self, digits: Digits) -> tuple[Any, Any, Any]:
        seconds = digits(slice(0, 10))
        return seconds, seconds, 0


_UNIX_TIME = _UnixTime({}, None, None, 1, False)


class _SerialDate(DateSpelling):
    """A spreadsheet's count of days, with the time of day as its fraction."""

    has_date = True

    def read(self, digits: Digits) -> tuple[Any, Any, Any]:
        days, fraction = digits(slice(0, 5)), self.spans["fraction"]
        time = np.round(digits(fraction) * (DAY / 10 ** (fraction.stop - fraction.start)))
        is_usual = (days >= _SERIAL_DATES[0]) & (days < _SERIAL_DATES[1])
        seconds = np.where(is_usual, (days - _SERIAL_OF_1970) * float(DAY) + time, math.inf)
        return seconds, seconds, math.nan


@lru_cache(1024)
def _any_time(shape: str) -> DateSpelling | None:
    """As `parse_shape`, but also for serial dates and Unix times, in a column known to be dates."""
    if serial := re.fullmatch(r"0{5}(?:[.,](0+))?", shape):
        fraction = slice(5, 5 + min(len(serial[1] or ""), 9))
        return _SerialDate({"fraction": fraction}, None, None, math.nan, False)
    return _UNIX_TIME if re.fullmatch(r"0{10}(000|\.0+)?", shape) else parse_shape(shape)


def _with_date(shape: str) -> DateSpelling | None:
    found = _any_time(shape)
    return found if found and found.has_date else None


def read_dates(table: Table, column: int, needs_date: bool = True) -> Readings[DateSpelling]:
    typed = table.dates(column)
    if typed is None and table.is_text and table.rows >= MANY:
        typed = _iso_dates(table.strings(column))
    if typed is None:
        return read_column(table, column, _with_date if needs_date else _any_time)
    whole = np.asarray(typed, "M8[s]").view(np.int64)
    seconds = whole.astype(float)
    if (beyond := (whole < _month_starts()[0]) | (whole >= _month_starts()[-1])).any():
        seconds[beyond] = np.where(np.isnat(typed[beyond]), math.nan, math.inf)
    return Readings((seconds, seconds, np.broadcast_to(math.nan, len(seconds))), [])


def _iso_dates(strings: Any) -> Any:
    """A column of ISO dates, which Arrow reads several times faster. None if any cell is not."""
    import pyarrow as pa

    dates = np.empty(len(strings), "M8[s]")

    def read(rows: slice) -> None:
        dates[rows] = strings[rows].cast(pa.timestamp("s")).to_numpy()

    try:
        strings[:200].cast(pa.timestamp("s"))  # Arrow is slow to fail on a whole column
        run_blocks(read, len(strings), 2**16)
    except pa.ArrowInvalid:
        return None
    return dates


def moments(
    table: Table, column: int, found: Readings[DateSpelling], order: Order | None, checked: bool
) -> Floats:
    """Seconds since 1970 on the local clock. A bad cell is refused if `checked`, or else inf."""
    day_first, month_first, _ = found.values
    if order:
        seconds: Floats = found.values[ORDERS.index(order)]
    else:
        seconds = day_first if day_first is month_first else np.minimum(day_first, month_first)
        if any("either" in each.spans for each in found.spellings):
            ambiguous = found.ambiguous
            dotted = read_column(table, column, _dotted).values[0] if ambiguous.any() else seconds
            seconds = np.where(ambiguous, dotted, seconds)

    def problem(row: int, cell: Cell) -> str:
        if math.isinf(min(day_first[row], month_first[row])):
            return (
                f"{excerpt(cell)} is not a date or time. Write it as 2025-03-31 or "
                "2025-03-31 14:30, or leave the cell empty."
            )
        if order:
            return (
                f"{excerpt(cell)} cannot be read {order.replace('_', ' ')}, as this column's dates "
                "are. Write them all one way, or as 2025-03-31."
            )
        return (
            f"{excerpt(cell)} may be day first or month first, and the fit did not settle it. "
            "Write it as 2025-03-31, or set the column to date_day_first or date_month_first in "
            "the fit's `types`."
        )

    if checked and (bad := np.isinf(seconds)).any():
        raise refuse_rows(table, column, bad, problem)
    return seconds


def _dotted(shape: str) -> DateSpelling | None:
    """Countries that write 03.04.2025 put the day first."""
    found = parse_shape(shape)
    return found if found and found.is_dotted else None


@cache
def _month_starts() -> Any:
    """In seconds since 1970, for each month from January of the year 0 to that of 10000."""
    return np.arange("0000-01", "10000-02", dtype="M8[M]").astype("M8[s]").astype(np.int64)


def _midnight(year: Any, month: Any, day: Any) -> Any:
    """The start of a day in seconds since 1970, or inf if there is no such day."""
    starts, index = _month_starts(), year * 12 + (month - 1) % 12
    start = starts[index] + (day - 1) * DAY
    exists = (month >= 1) & (month <= 12) & (day >= 1) & (start < starts[index + 1])
    return np.where(exists, start, math.inf)
