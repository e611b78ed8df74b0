"""Turn a table's cells into numbers, without guessing how the file writes them.

``1,250`` and ``01/02/2024`` each have two meanings. So the file is read in every style that it
might have, and a style drops out at the first cell that it cannot explain. If the styles that are
left at the end disagree, the file is ambiguous.
"""

from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cache
from itertools import combinations, product
from operator import eq
from typing import NamedTuple

from batching_reference._traces import cells
from batching_reference._traces.errors import Problem, quote
from batching_reference._traces.model import Chunk, DateOrder, DecimalMark, Options, Table

_AMBIGUOUS_NUMBER = (
    "is ambiguous: its mark may set off decimals or thousands; "
    "say which with --decimal point or --decimal comma"
)
_AMBIGUOUS_DATE = (
    "is ambiguous: the day or the month may come first; "
    "say which with --date-order dmy or --date-order mdy"
)


class _Style(NamedTuple):
    decimal: DecimalMark
    date_order: DateOrder | None


@dataclass(slots=True)
class Columns:
    """Times, in the file's unit or as the microseconds of dates, and token counts."""

    times: "array[float]" = field(default_factory=lambda: array("d"))
    tokens: "array[int]" = field(default_factory=lambda: array("q"))

    def extend(self, other: "Columns") -> None:
        self.times += other.times
        self.tokens += other.tokens


class ColumnReader:
    """Collects the chunks of one table. The first time cell tells dates from numbers."""

    def __init__(self, table: Table, options: Options, first_time: str) -> None:
        self._layout = table.layout
        self._is_delimited = table.separator is not None
        self.has_dates = cells.is_date(first_time)
        self._zoned = self.has_dates and cells.has_zone(first_time)
        self._styles = _possible_styles(options, first_time)
        # Without a sign of decimal commas, 1.250 is just what it seems.
        self._comma_is_plausible = table.separator == ";" or options.decimal == "comma"
        self._rows_read = 0
        self._agreed = Columns()
        self._disputed: defaultdict[_Style, Columns] = defaultdict(Columns)
        self._disputes: dict[tuple[_Style, _Style], Problem] = {}
        self._failures: dict[_Style, Problem] = {}

    def add(self, chunk: Chunk) -> None:
        """Parse ``chunk`` in each style that still fits."""
        if not self._comma_is_plausible and len(self._styles) > 1:
            numbers = chunk.tokens if self.has_dates else [*chunk.times, *chunk.tokens]
            self._comma_is_plausible = "," in "".join(numbers)
        readings = self._read_in_each_style(chunk)
        for pair in combinations(readings, 2):
            if pair not in self._disputes and readings[pair[0]] != readings[pair[1]]:
                self._disputes[pair] = self._dispute(chunk, *(readings[style] for style in pair))
        if self._disputes:
            for style, reading in readings.items():
                self._disputed[style].extend(reading)
        else:
            self._agreed.extend(readings[self._styles[0]])
        self._rows_read += len(chunk.times)

    def finish(self) -> Columns:
        """Return the only meaning that the table can have."""
        styles = list(filter(self._is_plausible, self._styles))
        if not styles:
            raise self._latest_failure()
        for pair in combinations(styles, 2):
            if pair in self._disputes:
                raise self._disputes[pair]
        self._agreed.extend(self._disputed[styles[0]])
        return self._agreed

    def _read_in_each_style(self, chunk: Chunk) -> dict[_Style, Columns]:
        dates = cache(lambda order: cells.parse_dates(chunk.times, order, self._zoned))
        readings = {}
        for style in self._styles:
            try:
                readings[style] = self._read(chunk, style, dates)
            except Problem as problem:
                self._failures[style] = problem
        self._styles = list(readings)
        if not readings:
            raise self._latest_failure()
        return readings

    def _read(
        self, chunk: Chunk, style: _Style, dates: Callable[[DateOrder | None], "array[float]"]
    ) -> Columns:
        reading, faults = Columns(), []
        try:
            if self.has_dates:
                reading.times = dates(style.date_order)
            else:
                reading.times = cells.parse_numbers(chunk.times, style.decimal)
        except cells.BadCell as bad:
            faults.append(self._blame_time(chunk, bad.index, str(bad)))
        try:
            reading.tokens = cells.parse_tokens(chunk.tokens, style.decimal)
        except cells.BadCell as bad:
            faults.append(self._blame_tokens(chunk, bad.index, str(bad)))
        if faults:
            raise min(faults, key=_place)
        return reading

    def _is_plausible(self, style: _Style) -> bool:
        return style.decimal == "point" or self._comma_is_plausible

    def _latest_failure(self) -> Problem:
        """The style that explained the most lines is the one that the file was meant to have."""
        failures = (self._failures[style] for style in self._failures if self._is_plausible(style))
        return max(failures, key=_place)

    def _dispute(self, chunk: Chunk, one: Columns, other: Columns) -> Problem:
        if one.times == other.times:
            index = _first_difference(one.tokens, other.tokens)
            return self._blame_tokens(chunk, index, _AMBIGUOUS_NUMBER)
        cause = _AMBIGUOUS_DATE if self.has_dates else _AMBIGUOUS_NUMBER
        return self._blame_time(chunk, _first_difference(one.times, other.times), cause)

    def _blame_time(self, chunk: Chunk, index: int, cause: str) -> Problem:
        cell = _describe(chunk.times[index], self._layout.time_column)
        return Problem(f"{cell} {cause}", chunk.line_of(index), self._request_number(index))

    def _blame_tokens(self, chunk: Chunk, index: int, cause: str) -> Problem:
        cell = _describe(chunk.tokens[index], self._layout.tokens_column)
        line_of = chunk.line_of_tokens or chunk.line_of
        return Problem(f"{cell} {cause}", line_of(index), self._request_number(index))

    def _request_number(self, index: int) -> int | None:
        return None if self._is_delimited else self._rows_read + index + 1


def _describe(cell: str, column: str) -> str:
    return f"{quote(cell)} in {quote(column)}" if cell.strip() else quote(column)


def _place(problem: Problem) -> int:
    return problem.request or problem.line or 0


def _first_difference(one: Iterable[float], other: Iterable[float]) -> int:
    return list(map(eq, one, other)).index(False)


def _possible_styles(options: Options, first_time: str) -> list[_Style]:
    decimals: list[DecimalMark] = [options.decimal] if options.decimal else ["point", "comma"]
    orders: list[DateOrder | None] = [options.date_order]
    if not options.date_order and cells.has_open_order(first_time):
        orders = ["dmy", "mdy"]
    return [_Style(*choice) for choice in product(decimals, orders)]
