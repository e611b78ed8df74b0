"""The shapes that a trace has in JSON: one request a line, a list of them, or parallel arrays."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

from batching_reference._sim.traces import benchmarks, formats
from batching_reference._sim.traces.benchmarks import Run, value_at
from batching_reference._sim.traces.errors import Problem, quote, quote_all
from batching_reference._sim.traces.json_text import Document, Path, parse_line, within_limit
from batching_reference._sim.traces.model import CHUNK_ROWS, Chunk, Layout, Options, Role, Table
from batching_reference._sim.traces.source import split_lines

# Comments, then a bracket; but not the bracket of a title like "[draft] Monday".
_START = re.compile(r"((?:\s*+(?:#|//).*\n)*+)\s*+(?:\{|\[\s*+(?:[\[\]{]|\Z|[-\d\"].*,))")
_MAX_KEY_DEPTH = 8

# From the name of a column, such as "a.b", to its keys in an object.
_Keys = dict[str, tuple[str, ...]]


class _Records(NamedTuple):
    values: Sequence[Any]
    line_of: Callable[[int], int]


def is_json(head: str) -> bool:
    """Return whether a text that starts with ``head`` is meant as JSON or JSON Lines."""
    return bool(_START.match(head))


def read_json(head: str, rest: Iterator[str], options: Options) -> Table:
    """Return the table in a text for which :func:`is_json` holds."""
    head = _START.sub(lambda start: "\n" * start[1].count("\n") + start[0][start.end(1) :], head, 1)
    start = _into_second_line(chain([head], rest))
    if _has_a_request_per_line("".join(start), options):
        return _from_records(_parse_lines(split_lines(chain(start, rest))), options)
    document = Document(chain(start, rest))
    runs = _find_runs(document, options)
    if len(runs) > 1 and options.run is None:
        labels = [run.label for run in runs if run.label]
        which = f" ({quote_all(labels)})" if labels else ""
        raise Problem(f"this holds {len(runs)} runs{which}; pick one with --run 1 to {len(runs)}")
    # The caller refuses a number that is too high.
    run = runs[min(options.run or 1, len(runs)) - 1]
    if isinstance(run.value, dict):
        table = _from_arrays(document, run, options)
    else:
        table = _from_records(_records_of(document, run), options, run.marks)
    return table._replace(runs=len(runs), failed_apart=run.failed_apart, warnings=run.warnings)


def _into_second_line(pieces: Iterator[str]) -> list[str]:
    """Read on until the first line is whole, however long it is."""
    kept: list[str] = []
    for piece in within_limit(pieces):
        kept.append(piece)
        if "\n" in "".join(kept[-2:]).strip():
            break
    return kept


def _has_a_request_per_line(head: str, options: Options) -> bool:
    first, _, others = head.strip().partition("\n")
    if not others or not first.startswith("{") or first.rstrip().endswith(("[", ",", ":")):
        return False
    try:
        return not _is_run(parse_line(first, 1), options)
    except Problem:
        return others.startswith("{")  # The second line can still show what was meant.


def _parse_lines(lines: Iterable[str]) -> Iterator[_Records]:
    filled = ((number, line) for number, line in enumerate(lines, start=1) if line.strip())
    while chunk := list(islice(filled, CHUNK_ROWS)):
        numbers = [number for number, _ in chunk]
        yield _Records([parse_line(line, number) for number, line in chunk], numbers.__getitem__)


def _is_run(value: Any, options: Options) -> bool:
    """Return whether ``value`` holds all the requests of a run as arrays, or should."""
    if not isinstance(value, dict):
        return False
    layout, keys = _recognise(value, options, None)
    if layout is None:
        return benchmarks.is_serving_result(value)
    return isinstance(value_at(value, *keys[layout.columns["time"]]), list)


def _find_runs(document: Document, options: Options) -> list[Run]:
    """Return the runs of a document, of which there is at least one."""
    top = document.values[0]
    lists = [Run((), document.values)]
    if len(document.values) == 1 and isinstance(top, list):
        lists = [Run((0,), top)]
    elif len(document.values) == 1 and not _recognise(top, options, None)[0]:
        lists = benchmarks.guidellm_runs((0,), top) or _wrapped_lists(top, options) or lists
    runs = []
    for each in lists:
        if each.value and _is_run(each.value[0], options):
            results = [Run((*each.path, i), _as_object(v)) for i, v in enumerate(each.value)]
            # There is no point in asking which run, if none has arrival times.
            is_usable = any(_recognise(run.value, options, None)[0] for run in results)
            runs += results if is_usable else results[:1]
        else:
            runs.append(each)
    return runs


def _wrapped_lists(members: dict[str, Any], options: Options) -> list[Run]:
    """Return the lists of requests in an object, or else the list to explain the failure by."""
    lists = []
    for name, keys in _nested_keys(members).items():
        value = value_at(members, *keys)
        if isinstance(value, list) and value and isinstance(value[0], dict):
            lists.append(Run((0, *keys), value, label=name))
    known = [run for run in lists if _recognise(run.value[0], options, None)[0]]
    return known if known or benchmarks.is_serving_result(members) else lists[:1]


def _recognise(
    members: dict[str, Any], options: Options, line: int | None, marks: Sequence[str] = ()
) -> tuple[Layout | None, _Keys]:
    """Look for the columns among an object's own keys, and then among the nested ones too."""
    keys: _Keys = {key: (key,) for key in members}
    if layout := formats.recognise([*keys, *marks], options, line):
        return layout, keys
    keys = _nested_keys(members)
    keys |= {name: tuple(name.split(".")) for name in benchmarks.implied_columns(list(keys))}
    return formats.recognise([*keys, *marks], options, line), keys


def _nested_keys(members: dict[str, Any], above: tuple[str, ...] = ()) -> _Keys:
    found: _Keys = {}
    for key, value in members.items():
        keys = (*above, key)
        if value and isinstance(value, dict) and len(keys) < _MAX_KEY_DEPTH:
            found |= _nested_keys(value, keys)
        else:
            found[".".join(keys)] = keys
    return found


def _records_of(document: Document, run: Run) -> Iterator[_Records]:
    def records_from(start: int) -> _Records:
        values = run.value[start : start + CHUNK_ROWS]
        return _Records(values, lambda index: document.line_of((*run.path, start + index)))

    return map(records_from, range(0, len(run.value), CHUNK_ROWS))


def _from_records(chunks: Iterator[_Records], options: Options, marks: Sequence[str] = ()) -> Table:
    first = next(chunks, None)
    if first is None:
        raise Problem("there are no requests")
    _require_objects(first)
    layout, keys = _recognise(first.values[0], options, first.line_of(0), marks)
    if layout is None:
        raise formats.unrecognised(list(keys), options, first.line_of(0))

    def cut(records: _Records) -> Chunk:
        _require_objects(records)
        cells: dict[Role, Sequence[str]] = {}
        for role, name in layout.columns.items():
            *above, key = keys[name]
            holders = records.values
            if above:
                holders = [_as_object(value_at(record, *above)) for record in holders]
            cells[role] = [_as_cell(holder.get(key, "")) for holder in holders]
        return Chunk(cells, lambda _, index: records.line_of(index))

    return Table(layout, map(cut, chain([first], chunks)))


def _from_arrays(document: Document, run: Run, options: Options) -> Table:
    benchmarks.add_latencies(run.value)
    line = document.line_of(run.path)
    layout, keys = _recognise(run.value, options, line)
    if layout is None:
        if benchmarks.lacks_arrivals(run.value) and not options.time_column:
            raise benchmarks.explain_lack(run.value, line)
        raise formats.unrecognised(list(keys), options, line)
    times = value_at(run.value, *keys[layout.columns["time"]])
    cells: dict[Role, Sequence[str]] = {}
    paths: dict[Role, Path] = {}
    for role, name in list(layout.columns.items()):
        values = value_at(run.value, *keys[name])
        if isinstance(values, list) and len(values) == len(times):
            cells[role], paths[role] = list(map(_as_cell, values)), (*run.path, *keys[name])
        elif role in ("time", "tokens", "client_wait") or (
            role == "prompt" and options.prompt_column
        ):
            names = f"{quote(layout.columns['time'])} and {quote(name)}"
            line = document.line_of((*run.path, *keys[name]))
            raise Problem(f"{names} must be arrays of the same length", line)
        else:
            del layout.columns[role]
    chunk = Chunk(cells, lambda role, index: document.line_of((*paths[role], index)))
    return Table(layout, iter([chunk] if times else []))


def _require_objects(records: _Records) -> None:
    for index, record in enumerate(records.values):
        if type(record) is not dict:
            cause = f"a request must be an object, not {quote(_as_cell(record))}"
            raise Problem(cause, records.line_of(index))


def _as_object(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _as_cell(value: object) -> str:
    """Write a value as in a CSV file, so that both are judged by the same rules."""
    if type(value) in (float, int, str):
        return str(value)
    if isinstance(value, list | dict):
        return "[...]" if isinstance(value, list) else "{...}"
    return json.dumps(value)
