"""Parse a table's columns without guessing how the file writes numbers and dates.

A *style* is a decimal mark, or an order of day and month. A column is parsed in each style that it
might have, and a style drops out at a cell that it cannot explain. If two are left and disagree,
the file is ambiguous.
"""

from array import array
from typing import Any

from batching_reference._sim.traces import cells
from batching_reference._sim.traces.formats import Role
from batching_reference._sim.traces.model import Options
from batching_reference._sim.traces.table import Table

_REQUIRED: tuple[Role, ...] = ("time", "tokens")
_AMBIGUOUS_NUMBER = (
    "is ambiguous: its mark may set off decimals or thousands; "
    "say which with --decimal point or --decimal comma"
)
_AMBIGUOUS_DATE = (
    "is ambiguous: the day or the month may come first; "
    "say which with --date-order dmy or --date-order mdy"
)


class Parser:
    """The first time tells dates from numbers, and the required columns rule styles out."""

    def __init__(self, table: Table, options: Options) -> None:
        self._table, self._options = table, options
        self._first_time = table.columns["time"][0].strip()
        self.has_dates = cells.is_date(self._first_time)
        self._ruled_out: set[str] = set()
        self._readings: dict[Role, dict[str, array[Any]]] = {}
        for role in _REQUIRED:
            self._readings[role] = self._read(role)
            self._ruled_out |= {*self._styles(role)} - {*self._readings[role]}

    def values_of(self, role: Role) -> "array[Any]":
        """Return the only meaning that a column can have, or raise :class:`Problem`."""
        readings = self._readings.get(role) or self._read(role)
        one, *others = (
            values for style, values in readings.items() if style not in self._ruled_out
        )
        # Compared as bytes and as text, because NaN differs from itself.
        if others and one.tobytes() != others[0].tobytes():
            cause = _AMBIGUOUS_DATE if self._holds_dates(role) else _AMBIGUOUS_NUMBER
            for index, (value, other) in enumerate(zip(one, others[0], strict=True)):
                if repr(value) != repr(other):
                    raise self._table.blame(role, index, cause)
        return one

    def _holds_dates(self, role: Role) -> bool:
        return self.has_dates and role in ("time", "first_token", "last_token")

    def _styles(self, role: Role) -> list[str]:
        if self._holds_dates(role):
            order = self._options.date_order
            return [order] if order else cells.possible_orders(self._first_time)
        if self._options.decimal:
            return [self._options.decimal]
        numbers = (each for each in (*_REQUIRED, role) if not self._holds_dates(each))
        has_comma = any(self._table.columns[each].has_comma() for each in numbers)
        # Without a sign of decimal commas, 1.250 is just what it seems.
        return ["point", "comma"] if has_comma or self._table.has_semicolons else ["point"]

    def _read(self, role: Role) -> "dict[str, array[Any]]":
        readings, failures = {}, []
        for style in self._styles(role):
            if style not in self._ruled_out:
                try:
                    readings[style] = self._parse(role, style)
                except cells.BadCell as failure:
                    failures.append(failure)
        if not readings:
            # The style that explained the most rows is the one that the file was meant to have.
            last = max(failures, key=lambda failure: failure.index)
            raise self._table.blame(role, last.index, str(last))
        return readings

    def _parse(self, role: Role, style: str) -> "array[Any]":
        column, gaps = self._table.columns[role], role != "time"
        if role in ("tokens", "prompt"):
            return cells.parse_tokens(column, style)
        if self._holds_dates(role):
            zoned = cells.has_zone(self._first_time)
            return cells.parse_dates(column, style, zoned=zoned, gaps=gaps)
        return cells.parse_numbers(column, style, gaps=gaps)
