"""CSV and its relatives: find the header and the separator, then cut out the columns."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import chain, islice, pairwise
from operator import itemgetter
from typing import NamedTuple

from batching_reference._sim.traces import formats
from batching_reference._sim.traces.errors import Problem, quote
from batching_reference._sim.traces.model import CHUNK_ROWS, Chunk, Layout, Options, Table
from batching_reference._sim.traces.source import MAX_LINE, MEBI, split_lines

MAX_HEADER_LINE = 100
_MAX_HEADER_LENGTH = 2**16

_JSON = re.compile(r"""\s*(\[\s*)?\{\s*("|$)""")
_TOTAL = re.compile(r"\s*((grand |sub)?totals?|sum|summe|gesamt|average|mean):?\s*", re.IGNORECASE)

_Row = list[str]


class _Header(NamedTuple):
    line: int
    separator: str
    names: _Row


def read_delimited(text: Iterable[str], options: Options) -> Table:
    """Return the table under the first line that names both columns."""
    lines = split_lines(text)
    head = list(islice(lines, MAX_HEADER_LINE))
    for header in _possible_headers(head):
        if layout := formats.recognise(header.names, options, header.line):
            body = _Body(header, layout).chunks(chain(head[header.line :], lines))
            return Table(layout, body, header.separator)
    raise _no_header(head, options)


def _possible_headers(head: Sequence[str]) -> Iterator[_Header]:
    # Spaces come last, or a title that mentions both columns would pass for the header.
    for separators in (",;\t|", " "):
        for number, line in enumerate(head, start=1):
            if line.strip() and len(line) <= _MAX_HEADER_LENGTH and not _JSON.match(line):
                yield from (_Header(number, each, _names(line, each)) for each in separators)


def _names(line: str, separator: str) -> _Row:
    rows = csv.reader([line.lstrip("#")], delimiter=separator, skipinitialspace=True)
    return [name.strip() for name in next(rows, [])]


def _no_header(head: Sequence[str], options: Options) -> Problem:
    for number, line in enumerate(head, start=1):
        if _JSON.match(line):
            return Problem("JSON starts here, under text that is not JSON; remove that", number)
    if nearest := max(_possible_headers(head), key=partial(_resemblance, options), default=None):
        return formats.unrecognised(nearest.names, options, nearest.line)
    if len(head) < MAX_HEADER_LINE and not any(map(str.strip, head)):
        return Problem("the file is empty")
    return Problem(f"there is no header in the first {MAX_HEADER_LINE} lines", 1)


def _resemblance(options: Options, header: _Header) -> tuple[bool, int, bool]:
    """Rank the lines that were tried, so that the message quotes the likeliest one."""
    familiar = formats.count_familiar(header.names, options)
    is_split = len(header.names) > 1
    return is_split and header.separator != " ", familiar, is_split


class _Body:
    """The rows under one header."""

    def __init__(self, header: _Header, layout: Layout) -> None:
        self._header = header
        self._cell_of = {
            role: itemgetter(header.names.index(name)) for role, name in layout.columns.items()
        }
        named = max(index for index, name in enumerate(header.names, start=1) if name)
        self._widths = range(named, len(header.names) + 1)

    def chunks(self, lines: Iterable[str]) -> Iterator[Chunk]:
        batches = chain(self._batches(lines), [(0, [])])
        for (first_line, rows), (_, next_rows) in pairwise(batches):
            kept: Sequence[int] = range(len(rows))
            if not self._is_regular(rows):
                kept = self._check_each(rows, first_line)
            if not next_rows:
                _refuse_totals(rows, first_line)
            if kept:
                yield self._cut(rows, kept, first_line)

    def _batches(self, lines: Iterable[str]) -> Iterator[tuple[int, list[_Row]]]:
        """Yield some rows at a time, never all empty, with the line of the first."""
        # Strict, because a quote that is never closed would silently swallow the rows after it.
        reader = csv.reader(
            lines, delimiter=self._header.separator, skipinitialspace=True, strict=True
        )
        first_line = self._header.line + 1
        while rows := _next_rows(reader, first_line):
            if any(map(any, rows)):
                yield first_line, rows
            first_line = self._header.line + reader.line_num + 1

    def _is_regular(self, rows: list[_Row]) -> bool:
        if not all(width in self._widths for width in set(map(len, rows))):
            return False
        time_of = self._cell_of["time"]
        times = list(map(str.strip, map(time_of, rows)))
        return all(times) and time_of(self._header.names) not in times

    def _check_each(self, rows: list[_Row], first_line: int) -> list[int]:
        """Leave out empty rows and repeats of the header, and refuse a row of the wrong width."""
        kept = []
        for index, row in enumerate(rows):
            if not "".join(row).strip():
                continue
            # A cell too many or too few means that the others may be in the wrong columns.
            if len(row) < self._widths[0] or "".join(row[self._widths[-1] :]).strip():
                cause = f"expected {self._widths[0]} cells as in the header, but found {len(row)}"
                raise Problem(cause, _line_of(rows, first_line, index))
            getters = self._cell_of["time"], self._cell_of["tokens"]
            if any(get(row).strip() != get(self._header.names) for get in getters):
                kept.append(index)
        return kept

    def _cut(self, rows: list[_Row], kept: Sequence[int], first_line: int) -> Chunk:
        data = rows if len(kept) == len(rows) else [rows[index] for index in kept]
        return Chunk(
            {role: list(map(get, data)) for role, get in self._cell_of.items()},
            lambda _, position: _line_of(rows, first_line, kept[position]),
        )


def _refuse_totals(rows: Sequence[_Row], first_line: int) -> None:
    """A spreadsheet's last row may be a sum, which would pass for one more, very long request."""
    last = max(index for index, row in enumerate(rows) if any(row))
    if _TOTAL.fullmatch(label := rows[last][0]):
        cause = f"the row {quote(label)} sums up the others and is no request; remove it"
        raise Problem(cause, _line_of(rows, first_line, last))


def _next_rows(reader: Iterator[_Row], first_line: int) -> list[_Row]:
    rows: list[_Row] = []
    try:
        with _long_cells():
            rows.extend(islice(reader, CHUNK_ROWS))  # On an error, the good rows stay.
    except csv.Error as error:
        cause = f"a quote is not closed, or not at the end of its cell ({error})"
        if "field limit" in str(error):
            cause = f"a quoted cell is not closed within the limit of {MAX_LINE // MEBI} MiB"
        raise Problem(cause, _line_of(rows, first_line, len(rows))) from None
    return rows


@contextmanager
def _long_cells() -> Iterator[None]:
    """Make room for a column of prompts. The limit is global, so it is put back."""
    previous = csv.field_size_limit(MAX_LINE)
    try:
        yield
    finally:
        csv.field_size_limit(previous)


def _line_of(rows: Sequence[_Row], first_line: int, index: int) -> int:
    """A row takes one line, and one more for each line end inside its quotes."""
    return first_line + index + sum(cell.count("\n") for row in rows[:index] for cell in row)
