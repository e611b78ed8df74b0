"""The shapes that a trace has in JSON: one request a line, a list of them, or two arrays."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

from batching_reference._traces import formats
from batching_reference._traces.errors import Problem, quote, quote_all
from batching_reference._traces.json_text import Document, parse_line
from batching_reference._traces.model import CHUNK_ROWS, Chunk, Layout, Options, Table
from batching_reference._traces.source import split_lines

# Comments, then a bracket; but not the bracket of a title like "[draft] Monday".
_START = re.compile(r"((?:\s*+(?:#|//).*\n)*+)\s*+(?:\{|\[\s*+(?:[\[\]{]|\Z|[-\d\"].*,))")


class _Records(NamedTuple):
    values: Sequence[Any]
    line_of: Callable[[int], int]


def is_json(head: str) -> bool:
    """Return whether a text that starts with ``head`` is meant as JSON or JSON Lines."""
    return bool(_START.match(head))


def read_json(head: str, rest: Iterable[str], options: Options) -> Table:
    """Return the table in a text for which :func:`is_json` holds."""
    head = _START.sub(lambda start: "\n" * start[1].count("\n") + start[0][start.end(1) :], head, 1)
    text = chain([head], rest)
    if _has_a_value_per_line(head):
        return _from_records(_parse_lines(split_lines(text)), options)
    document = Document(text)
    if len(document.values) > 1:
        return _from_list(document, [], document.values, options)
    if isinstance(document.values[0], list):
        return _from_list(document, [0], document.values[0], options)
    return _from_object(document, options)


def _has_a_value_per_line(head: str) -> bool:
    first, _, others = head.strip().partition("\n")
    if not others or not first.startswith("{") or first.rstrip().endswith(("[", ",", ":")):
        return False
    # If the first line is broken, the second can still show what was meant.
    return others.startswith("{") or _is_whole(first)


def _is_whole(line: str) -> bool:
    try:
        parse_line(line, 1)
    except Problem:
        return False
    return True


def _parse_lines(lines: Iterable[str]) -> Iterator[_Records]:
    filled = ((number, line) for number, line in enumerate(lines, start=1) if line.strip())
    while chunk := list(islice(filled, CHUNK_ROWS)):
        numbers = [number for number, _ in chunk]
        yield _Records([parse_line(line, number) for number, line in chunk], numbers.__getitem__)


def _from_object(document: Document, options: Options) -> Table:
    """Read parallel arrays, a lone request, or the list of requests that the object wraps."""
    members, line = document.values[0], document.line_of([0])
    if layout := formats.recognise(list(members), options, line):
        if isinstance(members[layout.time_column], list):
            return Table(layout, _cut_arrays(document, layout))
        return _from_list(document, [], document.values, options)
    lists = [
        key
        for key, value in members.items()
        if isinstance(value, list) and value and isinstance(value[0], dict)
    ]
    traces = [key for key in lists if formats.recognise(list(members[key][0]), options, line)]
    if len(traces) > 1:
        raise Problem(f"there is more than one list of requests: {quote_all(traces)}", line)
    if key := next(iter(traces or lists), None):
        return _from_list(document, [0, key], members[key], options)
    raise formats.unrecognised(list(members), options, line)


def _from_list(
    document: Document, path: Sequence[int | str], values: Sequence[Any], options: Options
) -> Table:
    def records_from(start: int) -> _Records:
        chunk = values[start : start + CHUNK_ROWS]
        return _Records(chunk, lambda index: document.line_of([*path, start + index]))

    return _from_records(map(records_from, range(0, len(values), CHUNK_ROWS)), options)


def _from_records(chunks: Iterator[_Records], options: Options) -> Table:
    first = next(chunks, None)
    if first is None:
        raise Problem("there are no requests")
    record, line = _require_object(first, 0), first.line_of(0)
    layout = formats.recognise(list(record), options, line)
    if layout is None:
        raise formats.unrecognised(list(record), options, line)
    if isinstance(record[layout.time_column], list):
        raise Problem("this looks like a list of whole runs; save one run to a file", line)
    return Table(layout, (_cut_records(records, layout) for records in chain([first], chunks)))


def _cut_records(records: _Records, layout: Layout) -> Chunk:
    times, tokens = [], []
    try:
        for record in records.values:
            times.append(_as_cell(record[layout.time_column]))
            tokens.append(_as_cell(record[layout.tokens_column]))
    except (KeyError, TypeError):
        record = _require_object(records, len(tokens))
        missing = layout.tokens_column if layout.time_column in record else layout.time_column
        raise Problem(f"a request has no {quote(missing)}", records.line_of(len(tokens))) from None
    return Chunk(times, tokens, records.line_of)


def _cut_arrays(document: Document, layout: Layout) -> Iterator[Chunk]:
    times, tokens = (document.values[0][key] for key in (layout.time_column, layout.tokens_column))
    if not isinstance(tokens, list) or len(tokens) != len(times):
        names = f"{quote(layout.time_column)} and {quote(layout.tokens_column)}"
        cause = f"{names} must be arrays of the same length"
        raise Problem(cause, document.line_of([0, layout.tokens_column]))
    if times:
        yield Chunk(
            list(map(_as_cell, times)),
            list(map(_as_cell, tokens)),
            lambda index: document.line_of([0, layout.time_column, index]),
            lambda index: document.line_of([0, layout.tokens_column, index]),
        )


def _require_object(records: _Records, index: int) -> dict[str, Any]:
    record = records.values[index]
    if not isinstance(record, dict):
        cause = f"a request must be an object, not {quote(_as_cell(record))}"
        raise Problem(cause, records.line_of(index))
    return record


def _as_cell(value: object) -> str:
    """Write a value as in a CSV file, so that both are judged by the same rules."""
    if type(value) in (float, int, str):
        return str(value).strip()
    if isinstance(value, list | dict):
        return "[...]" if isinstance(value, list) else "{...}"
    return json.dumps(value)
