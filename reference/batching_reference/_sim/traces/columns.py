"""Turn a table's cells into numbers, without guessing how the file writes them.

``1,250`` and ``01/02/2024`` each have two meanings. So a column is read in every style that it
might have, and a style drops out at the first cell that it cannot explain. If the styles that are
left at the end disagree, the file is ambiguous.
"""

from array import array
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from batching_reference._sim.traces import cells
from batching_reference._sim.traces.errors import Problem, quote
from batching_reference._sim.traces.model import Chunk, Options, Role, Table

_AMBIGUOUS_NUMBER = (
    "is ambiguous: its mark may set off decimals or thousands; "
    "say which with --decimal point or --decimal comma"
)
_AMBIGUOUS_DATE = (
    "is ambiguous: the day or the month may come first; "
    "say which with --date-order dmy or --date-order mdy"
)

# A decimal mark, or the order of a date, or None for dates that show their order.
_Style = str | None
_Parser = Callable[[Sequence[str], Any], "array[Any]"]


class _Column:
    """The values of one column, in each of its one or two possible styles."""

    def __init__(self, role: Role, table: Table, parse: _Parser, styles: Sequence[_Style]) -> None:
        self._role, self._table, self._parse = role, table, parse
        # The styles share one array for as long as they agree.
        self.values: dict[_Style, array[Any]] = dict.fromkeys(styles, parse([], styles[0]))
        self.failures: dict[_Style, Problem] = {}
        self.dispute: Problem | None = None
        self.has_comma = False
        self._rows_read = 0

    def add(self, chunk: Chunk) -> None:
        readings = self._read(chunk)
        self.values = {style: self.values[style] for style in readings}
        if len(readings) == 2 and not self.dispute:
            self._look_for_dispute(chunk, *readings.values())
        for style, reading in readings.items():
            self.values[style] += reading
            if not self.dispute:
                break
        self._rows_read += len(chunk.cells[self._role])

    def _read(self, chunk: Chunk) -> dict[_Style, "array[Any]"]:
        texts, readings = chunk.cells[self._role], {}
        joined = "".join(texts) if len(self.values) > 1 else ""
        self.has_comma |= "," in joined
        for style in self.values:
            try:
                readings[style] = self._parse(texts, style)
            except cells.BadCell as bad:
                self.failures[style] = self._blame(chunk, bad.index, str(bad))
            else:
                if joined.isdigit():  # Both styles read digits alike, so once is enough.
                    return dict.fromkeys(self.values, readings[style])
        return readings

    def _look_for_dispute(self, chunk: Chunk, one: "array[Any]", other: "array[Any]") -> None:
        # Compared as bytes, because NaN differs from itself.
        if one.tobytes() != other.tobytes():
            index = next(i for i, value in enumerate(one) if repr(value) != repr(other[i]))
            cause = _AMBIGUOUS_NUMBER if "point" in self.values else _AMBIGUOUS_DATE
            self.dispute = self._blame(chunk, index, cause)
            self.values = {style: values[:] for style, values in self.values.items()}

    def _blame(self, chunk: Chunk, index: int, cause: str) -> Problem:
        cell, name = chunk.cells[self._role][index], quote(self._table.layout.columns[self._role])
        line = chunk.line_of(self._role, index)
        if cell.strip():
            cause = f"{quote(cell)} in {name} {cause}"
        else:
            cause = f"{name} {cause}" if self._table.separator else f"a request has no {name}"
        return Problem(cause, line, None if self._table.separator else self._rows_read + index + 1)


class ColumnReader:
    """Collects the chunks of one table. The first time cell tells dates from numbers.

    The times and the tokens settle the style, and a bad cell in them is raised at once. Any other
    column keeps its problem until :meth:`values_of` asks for it.
    """

    def __init__(self, table: Table, options: Options, first_time: str) -> None:
        self.has_dates = cells.is_date(first_time)
        self._expects_commas = table.separator == ";" or options.decimal == "comma"
        decimals = [options.decimal] if options.decimal else ["point", "comma"]
        orders: list[_Style] = [options.date_order]
        if not options.date_order and cells.has_open_order(first_time):
            orders = ["dmy", "mdy"]
        self._columns: dict[Role, _Column] = {}
        for role in table.layout.columns.keys() - {"error"}:
            parse: _Parser = cells.parse_numbers
            styles: Sequence[_Style] = decimals
            if role in ("tokens", "prompt"):
                parse = cells.parse_tokens
            elif self.has_dates and role in ("time", "first_token", "last_token"):
                parse, styles = partial(cells.parse_dates, zoned=cells.has_zone(first_time)), orders
            if role not in ("time", "tokens", "prompt"):
                parse = partial(cells.parse_with_gaps, parse)
            self._columns[role] = _Column(role, table, parse, styles)
        self._required = [self._columns["time"], self._columns["tokens"]]

    def add(self, chunk: Chunk) -> None:
        """Parse ``chunk`` in each style that still fits."""
        for column in self._columns.values():
            column.add(chunk)
        failures = [
            self._failure(column) for column in self._required if not self._styles_left(column)
        ]
        if failures:
            raise min(failures, key=_place)

    def values_of(self, role: Role) -> "array[Any]":
        """Return the only meaning that a column can have."""
        column = self._columns[role]
        styles = [style for style in self._styles_left(column) if self._is_plausible(style, column)]
        if not styles:
            raise self._failure(column)
        if len(styles) > 1 and column.dispute:
            raise column.dispute
        return column.values[styles[0]]

    def _styles_left(self, column: _Column) -> list[_Style]:
        return [style for style in column.values if not self._failures_of(style, column)]

    def _failures_of(self, style: _Style, column: _Column) -> list[Problem]:
        return [
            each.failures[style] for each in (*self._required, column) if style in each.failures
        ]

    def _is_plausible(self, style: _Style, column: _Column) -> bool:
        """Without a sign of decimal commas, 1.250 is just what it seems."""
        has_comma = any(each.has_comma for each in (*self._required, column))
        return style != "comma" or self._expects_commas or has_comma

    def _failure(self, column: _Column) -> Problem:
        """The style that explained the most lines is the one that the file was meant to have."""
        styles = [*column.failures, *column.values]
        plausible = [style for style in styles if self._is_plausible(style, column)]
        firsts = [min(self._failures_of(style, column), key=_place) for style in plausible]
        return max(firsts, key=_place)


def _place(problem: Problem) -> int:
    return problem.request or problem.line or 0
