"""Numbers and dates, as people and spreadsheets write them.

A column is parsed at C speed if all its cells are in the usual form, and otherwise cell by cell,
which also finds the cell at fault. Whole numbers stay integers: a float cannot hold the 19 digits
of a time in nanoseconds.
"""

import math
import re
from array import array
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from itertools import repeat
from operator import floordiv, sub
from typing import Any

from batching_reference._sim.traces.table import Column

MAX_TOKENS = 10**15
NO_VALUE = frozenset(["", "null", "NULL", "None", "nan", "NaN", "NaT", "NA", "N/A", "#N/A"])

_MICROSECOND = timedelta(microseconds=1)
_SPACES_AND_APOSTROPHES = " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\u2009\u2019"
_GROUP_MARKS = {"point": "," + _SPACES_AND_APOSTROPHES, "comma": "." + _SPACES_AND_APOSTROPHES}

# For strptime, once a day's three parts are joined by hyphens.
_CLEAR_DAYS = ("%Y-%m-%d", "%d-%b-%Y", "%d-%B-%Y", "%b-%d-%Y", "%B-%d-%Y")
_DAY_IN_ORDER = {"dmy": "%d-%m-%Y", "mdy": "%m-%d-%Y"}
_DATE = (
    r"(?i)(?P<day>\w+[-/. ]+\w+[-/., ]+\d+)"
    r"(?:[T,\s]+(?P<hour>\d\d?)(?P<rest>:\d\d(?::\d\d(?:[.,]\d+)?)?)\s*(?P<half>[AP]M)?"
    r"\s*(?P<utc>Z|UTC|GMT)?\s*(?P<offset>[-+]\d\d(?::?\d\d)?)?)?"
)


class BadCell(Exception):
    """The cell at ``index`` has no value. The message finishes a sentence about the cell."""

    def __init__(self, index: int, cause: str) -> None:
        super().__init__(cause)
        self.index = index


def parse_numbers(column: Column, decimal: str, *, gaps: bool = False) -> "array[Any]":
    """Return finite numbers. With ``gaps``, a cell that says that it has no value is NaN."""
    with suppress(ValueError, OverflowError):
        return column.converted("q", int)
    with suppress(ValueError):
        values = column.converted("d", float if decimal == "point" else _with_decimal_comma)
        if math.isfinite(sum(values)):
            return values
    return _each(column, lambda cell: _number(cell, decimal), gaps)


def parse_tokens(column: Column, decimal: str) -> "array[int]":
    """Return whole numbers from 0 to ``MAX_TOKENS``."""
    with suppress(ValueError, OverflowError):
        values = column.converted("Q", int)  # Unsigned, so a negative one overflows.
        if max(values) <= MAX_TOKENS:
            return array("q", values.tobytes())
    return array("q", map(int, _each(column, lambda cell: _tokens(cell, decimal))))


def parse_dates(column: Column, order: str, *, zoned: bool, gaps: bool = False) -> "array[Any]":
    """Return microseconds since 1970."""
    epoch = datetime(1970, 1, 1, tzinfo=UTC if zoned else None)
    with suppress(ValueError, TypeError):
        elapsed = map(sub, map(datetime.fromisoformat, column), repeat(epoch))
        return array("q", map(floordiv, elapsed, repeat(_MICROSECOND)))
    return _each(column, lambda cell: _since(epoch, _date(cell, order)), gaps)


def is_date(cell: str) -> bool:
    """Return whether ``cell`` is meant as a date or a time of day, be it a valid one or not."""
    forms = r".*\d:\d|\d{8}T|\d+[-/]\d+[-/]|\d{4}\.\d\d?\.|\d\d?\.\d\d?\.\d{4}|.*[a-z]{3}.*\d{4}$"
    return bool(re.match(forms, cell, re.IGNORECASE))


def possible_orders(cell: str) -> list[str]:
    """Return the orders that a date of this form may have. With dots, the day comes first."""
    return ["dmy", "mdy"] if re.match(r"\d\d?[-/]\d\d?[-/]\d{4}", cell) else ["dmy"]


def has_zone(cell: str) -> bool:
    """Return whether a date names its time zone."""
    for order in _DAY_IN_ORDER:
        with suppress(ValueError):
            return _date(cell, order).tzinfo is not None
    return False


def _with_decimal_comma(cell: str) -> float:
    return float(cell.replace(".", "?").replace(",", "."))  # A point must not pass.


def _each(column: Column, parse: Callable[[str], float], gaps: bool = False) -> "array[float]":
    values = array("d")
    try:
        for cell in map(str.strip, column):
            values.append(math.nan if gaps and cell in NO_VALUE else parse(cell))
    except ValueError as error:
        raise BadCell(len(values), str(error)) from None
    return values


def _number(cell: str, decimal: str) -> float:
    text = cell.replace("\N{MINUS SIGN}", "-").replace("\N{FULLWIDTH FULL STOP}", ".")
    marks = _GROUP_MARKS[decimal]
    if grouped := re.match(rf"[-+]?[1-9]\d{{0,2}}([{marks}])\d{{3}}(?:\1\d{{3}})*(?!\d)", text):
        text = grouped[0].replace(grouped[1], "") + text[grouped.end() :]
    if marks[0] in text:
        raise ValueError(f"is not a number with a decimal {decimal}")
    try:
        value = float(text.replace(",", "."))
    except ValueError:
        raise ValueError("is not a number") from None
    if not math.isfinite(value):
        raise ValueError("is not a finite number")
    return value


def _tokens(cell: str, decimal: str) -> float:
    value = _number(cell, decimal)
    if value < 0:
        raise ValueError("is negative")
    if not value.is_integer():
        raise ValueError("is not a whole number")
    if value > MAX_TOKENS:
        raise ValueError(f"is over the limit of {MAX_TOKENS:.0e}")
    return value


def _since(epoch: datetime, moment: datetime) -> int:
    if moment.tzinfo and not epoch.tzinfo:
        raise ValueError("has a time zone, but the first date has none")
    if epoch.tzinfo and not moment.tzinfo:
        raise ValueError("has no time zone, but the first date has one")
    return (moment - epoch) // _MICROSECOND


def _date(cell: str, order: str) -> datetime:
    with suppress(ValueError):
        return datetime.fromisoformat(cell)
    with suppress(ValueError):
        if date := re.fullmatch(_DATE, cell):
            hour = int(date["hour"] or 0)
            if date["half"] and hour <= 12:
                hour = hour % 12 + (12 if date["half"].upper() == "PM" else 0)
            zone = date["offset"] or ("Z" if date["utc"] else "")
            day = _iso_day(date["day"], order)
            return datetime.fromisoformat(f"{day}T{hour:02}{date['rest'] or ''}{zone}")
    raise ValueError("is not a date and time that exists, like 2024-01-31 18:17:03.5")


@lru_cache(maxsize=64)
def _iso_day(text: str, order: str) -> str:
    joined = re.sub(r"\W+", "-", text).lower().replace("sept-", "sep-")
    for form in _CLEAR_DAYS:
        with suppress(ValueError):
            return datetime.strptime(joined, form).date().isoformat()
    return datetime.strptime(joined, _DAY_IN_ORDER[order]).date().isoformat()
