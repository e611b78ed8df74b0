"""Numbers and dates, as people and spreadsheets write them.

Each function parses a column at C speed if all its cells are in the usual form, and otherwise
cell by cell, which also finds the cell at fault.
"""

import math
import re
from array import array
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import repeat
from operator import sub, truediv
from typing import Any, TypeVar

from batching_reference._sim.traces.model import DateOrder, DecimalMark

MAX_TOKENS = 10**15
NO_VALUE = frozenset(["", "null", "NULL", "None", "nan", "NaN", "NaT", "NA", "N/A", "#N/A"])

_Value = TypeVar("_Value")
_MICROSECOND = timedelta(microseconds=1)

_SPACES_AND_APOSTROPHES = " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\u2009\u2019"
_DECIMAL_MARK = {"point": ".", "comma": ","}
_GROUP_MARKS = {"point": "," + _SPACES_AND_APOSTROPHES, "comma": "." + _SPACES_AND_APOSTROPHES}
_GROUPED_DIGITS = {
    decimal: re.compile(rf"[-+]?[1-9]\d{{0,2}}([{marks}])\d{{3}}(?:\1\d{{3}})*(?!\d)")
    for decimal, marks in _GROUP_MARKS.items()
}

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBER = {
    name[:length]: number
    for number, name in enumerate(_MONTHS.split(), start=1)
    for length in (3, 4, len(name))
}
_DATE_FORMS = [
    re.compile(form, re.IGNORECASE)
    for form in (
        r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
        r"(?P<day>\d\d?)[ -](?P<month>[a-z]{3,9})\.?[ -](?P<year>\d{4})",
        r"(?P<month>[a-z]{3,9})\.? (?P<day>\d\d?),? (?P<year>\d{4})",
    )
]
_DOTTED = re.compile(r"(?P<day>\d\d?)\.(?P<month>\d\d?)\.(?P<year>\d{4})")
_EITHER_ORDER = re.compile(r"(?P<day>\d\d?)[-/](?P<month>\d\d?)[-/](?P<year>\d{4})")
_TIME_OF_DAY = re.compile(
    r"(?:[T,\s]+(?P<hour>\d\d?)(?P<rest>:\d\d(?::\d\d(?:[.,]\d+)?)?)\s*(?P<half>[AP]M)?"
    r"\s*(?P<utc>Z|UTC|GMT)?\s*(?P<offset>[-+]\d\d(?::?\d\d)?)?)?",
    re.IGNORECASE,
)


class BadCell(Exception):
    """The cell at ``index`` has no value. The message finishes a sentence about the cell."""

    def __init__(self, index: int, cause: str) -> None:
        super().__init__(cause)
        self.index = index


def parse_numbers(cells: Sequence[str], decimal: DecimalMark) -> "array[float]":
    """Return finite numbers."""
    with suppress(ValueError):
        # Swapping the marks makes float() read a decimal comma, and refuse a point.
        usual = (
            cells if decimal == "point" else (c.replace(".", "?").replace(",", ".") for c in cells)
        )
        values = list(map(float, usual))
        if math.isfinite(sum(values)):
            return array("d", values)
    return array("d", _each(cells, lambda cell: _number(cell, decimal)))


def parse_tokens(cells: Sequence[str], decimal: DecimalMark) -> "array[int]":
    """Return whole numbers from 0 to ``MAX_TOKENS``."""
    with suppress(ValueError):
        values = list(map(int, cells))
        if values and min(values) >= 0 and max(values) <= MAX_TOKENS:
            return array("q", values)
    return array("q", _each(cells, lambda cell: _tokens(cell, decimal)))


def parse_dates(cells: Sequence[str], order: DateOrder | None, zoned: bool) -> "array[float]":
    """Return microseconds since 1970: unlike seconds, a float holds those exactly."""
    epoch = datetime(1970, 1, 1, tzinfo=UTC if zoned else None)
    try:
        elapsed = list(map(sub, map(datetime.fromisoformat, cells), repeat(epoch)))
    except (ValueError, TypeError):
        elapsed = _each(cells, lambda cell: _since(epoch, _date(cell, order)))
    return array("d", list(map(truediv, elapsed, repeat(_MICROSECOND))))


def parse_with_gaps(
    parse: Callable[[Sequence[str], Any], "array[float]"], cells: Sequence[str], style: Any
) -> "array[float]":
    """Return what ``parse`` does, but NaN for a cell that says that it has no value."""
    filled = [index for index, cell in enumerate(cells) if cell.strip() not in NO_VALUE]
    try:
        values = parse([cells[index] for index in filled], style)
    except BadCell as bad:
        raise BadCell(filled[bad.index], str(bad)) from None
    column = array("d", [math.nan]) * len(cells)
    for index, value in zip(filled, values, strict=True):
        column[index] = value
    return column


def is_date(cell: str) -> bool:
    """Return whether ``cell`` is meant as a date or a time of day, be it a valid one or not."""
    return bool(re.match(r".*\d:\d|\d{8}T|\d+[-/]\d+[-/]", cell) or _match_date(cell, "dmy"))


def has_open_order(cell: str) -> bool:
    """Return whether the form of a date leaves open if the day or the month comes first."""
    return bool(_EITHER_ORDER.match(cell))


def has_zone(cell: str) -> bool:
    """Return whether a date names its time zone."""
    for order in ("dmy", "mdy"):
        with suppress(ValueError):
            return _date(cell, order).tzinfo is not None
    return False


def _each(cells: Sequence[str], parse: Callable[[str], _Value]) -> list[_Value]:
    values: list[_Value] = []
    try:
        for cell in cells:
            if not cell.strip():
                raise ValueError("is empty")
            values.append(parse(cell.strip()))
    except ValueError as error:
        raise BadCell(len(values), str(error)) from None
    return values


def _number(cell: str, decimal: DecimalMark) -> float:
    text = cell.replace("\N{MINUS SIGN}", "-").replace("\N{FULLWIDTH FULL STOP}", ".")
    if grouped := _GROUPED_DIGITS[decimal].match(text):
        text = grouped[0].replace(grouped[1], "") + text[grouped.end() :]
    if _GROUP_MARKS[decimal][0] in text:
        raise ValueError(f"is not a number with a decimal {decimal}")
    try:
        value = float(text.replace(_DECIMAL_MARK[decimal], "."))
    except ValueError:
        raise ValueError("is not a number") from None
    if not math.isfinite(value):
        raise ValueError("is not a finite number")
    return value


def _tokens(cell: str, decimal: DecimalMark) -> int:
    value = _number(cell, decimal)
    if value < 0:
        raise ValueError("is negative")
    if not value.is_integer():
        raise ValueError("is not a whole number")
    if value > MAX_TOKENS:
        raise ValueError(f"is over the limit of {MAX_TOKENS:.0e}")
    return int(value)


def _since(epoch: datetime, moment: datetime) -> timedelta:
    if moment.tzinfo and not epoch.tzinfo:
        raise ValueError("has a time zone, but the first date has none")
    if epoch.tzinfo and not moment.tzinfo:
        raise ValueError("has no time zone, but the first date has one")
    return moment - epoch


def _date(cell: str, order: DateOrder | None) -> datetime:
    with suppress(ValueError):
        return datetime.fromisoformat(cell)
    date = _match_date(cell, order)
    time = date and _TIME_OF_DAY.fullmatch(cell, date.end())
    if not date or not time:
        raise ValueError("is not a date and time like 2024-01-31 18:17:03.5")
    day, month = date["day"], date["month"]
    if order == "mdy" and date.re in (_DOTTED, _EITHER_ORDER):
        day, month = month, day
    month_number = _MONTH_NUMBER.get(month.lower(), month)
    try:
        return datetime.fromisoformat(f"{date['year']}-{month_number:0>2}-{day:0>2}T{_iso(time)}")
    except ValueError:
        raise ValueError("is not a date and time that exists") from None


def _match_date(cell: str, order: DateOrder | None) -> re.Match[str] | None:
    forms = [*_DATE_FORMS, _DOTTED, _EITHER_ORDER] if order else [*_DATE_FORMS, _DOTTED]
    return next(filter(None, (form.match(cell) for form in forms)), None)


def _iso(time: re.Match[str]) -> str:
    hour = int(time["hour"] or 0)
    if time["half"] and hour <= 12:
        hour = hour % 12 + (12 if time["half"].upper() == "PM" else 0)
    zone = time["offset"] or ("Z" if time["utc"] else "")
    return f"{hour:02}{time['rest'] or ''}{zone}"
