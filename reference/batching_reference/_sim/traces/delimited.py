"""CSV and its relatives: find the header, then cut out the columns."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, chain, islice
from typing import NamedTuple

from batching_reference._sim.traces import formats
from batching_reference._sim.traces.errors import Problem, quote
from batching_reference._sim.traces.formats import Role
from batching_reference._sim.traces.model import Options
from batching_reference._sim.traces.source import MAX_LINE, MEBI
from batching_reference._sim.traces.table import BATCH_ROWS, Table

_MAX_HEADER_LINE = 100
_MAX_HEADER_LENGTH = 2**16

_JSON = r"""\s*(\[\s*)?\{\s*("|$)"""
_TOTAL = r"(?i)\s*((grand |sub)?totals?|sum|summe|gesamt|average|mean):?\s*"


class _Header(NamedTuple):
    line: int
    separator: str
    names: list[str]


def read_delimited(blocks: Iterable[str], options: Options) -> Table:
    """Return the table under the first line that names both required columns."""
    lines = chain.from_iterable(map(io.StringIO, blocks))
    head = list(islice(lines, _MAX_HEADER_LINE))
    for header in _possible_headers(head):
        if layout := formats.recognise(header.names, options, header.line):
            break
    else:
        raise _no_header(head, options)
    table = Table(layout)
    table.has_semicolons = header.separator == ";"
    limit = csv.field_size_limit(MAX_LINE)  # Room for a column of prompts. The limit is global.
    try:
        _read_rows(chain(head[header.line :], lines), header, table)
    finally:
        csv.field_size_limit(limit)
    return table


def _possible_headers(head: Sequence[str]) -> Iterator[_Header]:
    # The separator is the one that gives known names. csv.Sniffer can pick a decimal comma.
    # Spaces come last, or a title that mentions both columns would pass for the header.
    for separators in (",;\t|", " "):
        for number, line in enumerate(head, start=1):
            if line.strip() and len(line) <= _MAX_HEADER_LENGTH and not re.match(_JSON, line):
                for each in separators:
                    rows = csv.reader([line.lstrip("#")], delimiter=each, skipinitialspace=True)
                    yield _Header(number, each, [name.strip() for name in next(rows, [])])


def _no_header(head: Sequence[str], options: Options) -> Problem:
    for number, line in enumerate(head, start=1):
        if "\0" in line:
            return Problem("this is not text; unpack an archive, or save a spreadsheet as CSV")
        if re.match(_JSON, line):
            return Problem("JSON starts here, under text that is not JSON; remove that", number)
    # Of the lines with the most cells, the first is likeliest to be meant as the header.
    if tried := [each for each in _possible_headers(head) if each.separator != " "]:
        widest = max(tried, key=lambda each: len(each.names))
        return formats.unrecognised(widest.names, options, widest.line)
    if len(head) < _MAX_HEADER_LINE and not any(map(str.strip, head)):
        return Problem("the file is empty")
    return Problem(f"there is no header in the first {_MAX_HEADER_LINE} lines", 1)


def _read_rows(lines: Iterable[str], header: _Header, table: Table) -> None:
    # Strict, because a quote that is never closed would silently swallow the rows after it.
    reader = csv.reader(lines, delimiter=header.separator, skipinitialspace=True, strict=True)
    places = {role: header.names.index(name) for role, name in table.layout.names.items()}
    time_at, line, label = places["time"], header.line + 1, ""
    while rows := _next_rows(reader, line):
        row_lines: Sequence[int] = range(line, header.line + reader.line_num + 1)
        if len(row_lines) != len(rows) or not _are_all_requests(rows, header, time_at):
            numbered = zip(_lines_of(rows, line), rows, strict=False)
            kept = {at: row for at, row in numbered if _is_request(row, header, places, at)}
            row_lines, rows = list(kept), list(kept.values())
        for role, place in places.items():
            table.columns[role].extend([row[place] for row in rows])
        table.lines.append(row_lines)
        line, label = header.line + reader.line_num + 1, rows[-1][0] if rows else label
    # A spreadsheet's last row may be a sum, which would pass for one more, very long request.
    if re.fullmatch(_TOTAL, label):
        cause = f"the row {quote(label)} sums up the others and is no request; remove it"
        raise Problem(cause, max(chain(*table.lines)))


def _next_rows(reader: Iterator[list[str]], first_line: int) -> list[list[str]]:
    rows: list[list[str]] = []
    try:
        rows.extend(islice(reader, BATCH_ROWS))  # On an error, the good rows stay.
    except csv.Error as error:
        cause = f"a quote is not closed, or not at the end of its cell ({error})"
        if "field limit" in str(error):
            cause = f"a quoted cell is not closed within the limit of {MAX_LINE // MEBI} MiB"
        raise Problem(cause, max(_lines_of(rows, first_line))) from None
    return rows


def _lines_of(rows: list[list[str]], first_line: int) -> Iterator[int]:
    """Return the line of each row, and of the next. Quotes may hold line ends."""
    return accumulate((1 + "".join(row).count("\n") for row in rows), initial=first_line)


def _are_all_requests(rows: list[list[str]], header: _Header, time_at: int) -> bool:
    """Most batches pass this, at C speed."""
    if set(map(len, rows)) != {len(header.names)}:
        return False
    times = [row[time_at].strip() for row in rows]
    return all(times) and header.names[time_at] not in times


def _is_request(row: list[str], header: _Header, places: dict[Role, int], line: int) -> bool:
    """An empty row or the header again is none. A row of the wrong width is an error."""
    if not "".join(row).strip():
        return False
    named = max(place for place, name in enumerate(header.names, start=1) if name)
    # A cell too many or too few means that the others may be in the wrong columns.
    if len(row) < named or "".join(row[len(header.names) :]).strip():
        raise Problem(f"expected {named} cells as in the header, but found {len(row)}", line)
    return any(row[place].strip() != header.names[place] for place in places.values())
