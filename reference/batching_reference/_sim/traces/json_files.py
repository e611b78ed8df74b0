"""The shapes that a trace has in JSON: one request a line, a list of them, or parallel arrays."""

import json
import re
from array import array
from collections.abc import Iterable, Iterator
from itertools import chain, islice, repeat
from typing import Any

from batching_reference._sim.traces import benchmarks, formats
from batching_reference._sim.traces.benchmarks import Run, value_at
from batching_reference._sim.traces.errors import Problem, quote, quote_all
from batching_reference._sim.traces.model import Options
from batching_reference._sim.traces.source import MAX_DOCUMENT, MEBI
from batching_reference._sim.traces.table import BATCH_ROWS, Column, Table

# Numbers stay text, so that the rules of CSV judge them.
_DECODER = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str)
_MAX_KEY_DEPTH = 8

# A value, and its line if it is at the top of the file.
_Placed = tuple[Any, int | None]


def read_json(blocks: Iterator[str], options: Options) -> Table:
    """Return the table in JSON or JSON Lines."""
    values = _top_values(blocks)
    head = list(islice(values, 2))
    runs = _runs_in(head[0][0], options)
    if not runs:
        lists = _wrapped_lists(head[0][0])
        if len(head) == 1 and lists and not _layout_of(head[0][0], options):
            # The names of its requests explain the failure better than those of the wrapper.
            raise formats.unrecognised(list(_keys_of(lists[0].requests[0])), options)
        return _from_objects(chain(head, values), options)
    for value, _ in chain(head[1:], values):
        runs += _runs_in(value, options) or [Run([value])]
    # There is no point in asking which run, if none has arrival times.
    if all(
        isinstance(run.requests, dict) and not _layout_of(run.requests, options) for run in runs
    ):
        runs = runs[:1]
    if len(runs) > 1 and options.run is None:
        labels = quote_all([run.label for run in runs if run.label])
        which = f" ({labels})" if labels else ""
        raise Problem(f"this holds {len(runs)} runs{which}; pick one with --run 1 to {len(runs)}")
    run = runs[min(options.run or 1, len(runs)) - 1]  # The caller refuses a number that is higher.
    if isinstance(run.requests, dict):
        table = _from_arrays(run.requests, options)
    else:
        table = _from_objects(zip(run.requests, repeat(None)), options)
    table.runs, table.failed_apart, table.warnings = len(runs), run.failed_apart, run.warnings
    return table


def _top_values(blocks: Iterator[str]) -> Iterator[_Placed]:
    """Stream the lines if the first is a whole value, and else parse the text as one document."""
    first_block = next(blocks)
    blocks = chain([first_block], blocks)
    lines = chain.from_iterable(block.removesuffix("\n").split("\n") for block in blocks)
    values = (_whole_line(text, line) for line, text in enumerate(lines, 1) if text.strip())
    try:
        first = next(values)
    except Problem:
        return _document(chain([first_block], blocks))
    return chain([first], values)


def _whole_line(text: str, line: int) -> _Placed:
    text = text.strip()
    value, end = _parse_at(text, 0, line)
    if end < len(text):
        raise Problem("not valid JSON Lines: there is more after the first value", line)
    return value, line


def _document(blocks: Iterable[str]) -> Iterator[_Placed]:
    kept, size = [], 0
    for block in blocks:
        kept.append(block)
        if (size := size + len(block)) > MAX_DOCUMENT:
            raise Problem(
                f"the JSON document is longer than the limit of {MAX_DOCUMENT // MEBI} MiB; "
                "JSON Lines and CSV can have any length"
            )
    text, position, not_space = "".join(kept), 0, re.compile(r"\S")
    while start := not_space.search(text, position):
        value, position = _parse_at(text, start.start(), 1)
        yield value, None


def _parse_at(text: str, position: int, first_line: int) -> tuple[Any, int]:
    try:
        return _DECODER.raw_decode(text, position)
    except json.JSONDecodeError as error:
        cause = f"not valid JSON: {error.msg.removesuffix(' at')} at column {error.colno}"
        raise Problem(cause, first_line + error.lineno - 1) from None
    except RecursionError:
        cause = "the JSON is nested too deeply; the limit is about 1,000 levels"
        raise Problem(cause, first_line) from None


def _runs_in(value: Any, options: Options) -> list[Run]:
    """Return the runs that a value at the top of a file holds. A single request holds none."""
    if _has_arrays(value, options):
        return [Run(value)]
    if isinstance(value, list):
        lists = [Run(value)]
    elif isinstance(value, dict) and not _layout_of(value, options):
        wrapped = [run for run in _wrapped_lists(value) if _layout_of(run.requests[0], options)]
        lists = benchmarks.guidellm_runs(value) or wrapped
    else:
        return []
    runs = []
    for each in lists:
        if each.requests and _has_arrays(each.requests[0], options):
            runs += [Run(result) for result in each.requests if isinstance(result, dict)]
        else:
            runs.append(each)
    return runs


def _has_arrays(value: Any, options: Options) -> bool:
    """Return whether ``value`` holds all the requests of a run as arrays, or should."""
    if layout := _layout_of(value, options):
        return isinstance(value_at(value, *_keys_of(value)[layout.names["time"]]), list)
    if not isinstance(value, dict) or not benchmarks.is_serving_result(value):
        return False
    return not any(_layout_of(run.requests[0], options) for run in _wrapped_lists(value))


def _wrapped_lists(value: Any) -> list[Run]:
    members = {name: value_at(value, *keys) for name, keys in _keys_of(value).items()}
    return [
        Run(member, name)
        for name, member in members.items()
        if isinstance(member, list) and member and isinstance(member[0], dict)
    ]


def _layout_of(value: Any, options: Options, line: int | None = None) -> formats.Layout | None:
    return formats.recognise(list(_keys_of(value)), options, line)


def _keys_of(value: Any, above: tuple[str, ...] = ()) -> dict[str, tuple[str, ...]]:
    """Return the name of each column, such as ``a.b``, and the keys that lead to it."""
    found: dict[str, tuple[str, ...]] = {}
    for key, member in value.items() if isinstance(value, dict) else ():
        keys = (*above, key)
        if member and isinstance(member, dict) and len(keys) < _MAX_KEY_DEPTH:
            found |= _keys_of(member, keys)
        else:
            found[".".join(keys)] = keys
    if not above and formats.AIPERF.time in found:
        return {name: tuple(name.split(".")) for name in formats.AIPERF_COLUMNS} | found
    return found


def _from_objects(requests: Iterator[_Placed], options: Options) -> Table:
    table = None
    while batch := list(islice(requests, BATCH_ROWS)):
        for request, line in batch:
            if type(request) is not dict:
                raise Problem(f"a request must be an object, not {quote(_as_cell(request))}", line)
        if table is None:
            first, line = batch[0]
            keys, layout = _keys_of(first), _layout_of(first, options, line)
            if layout is None:
                raise formats.unrecognised(list(keys), options, line)
            table = Table(layout)
        table.lines.append(array("q", [line for _, line in batch if line]))
        for role, name in table.layout.names.items():
            path = keys[name]
            if len(path) == 1:  # Three times as fast as value_at.
                values = [request.get(name, "") for request, _ in batch]
            else:
                values = [value_at(request, *path, default="") for request, _ in batch]
            is_text = set(map(type, values)) == {str}
            table.columns[role].extend(values if is_text else list(map(_as_cell, values)))
    if table is None:
        raise Problem("there are no requests")
    return table


def _from_arrays(result: dict[str, Any], options: Options) -> Table:
    benchmarks.add_latencies(result)
    keys, layout = _keys_of(result), _layout_of(result, options)
    if layout is None:
        if formats.VLLM.time in result or options.time_column:
            raise formats.unrecognised(list(keys), options)
        raise benchmarks.explain_lack_of_arrivals(result)
    table = Table(layout)
    times = value_at(result, *keys[layout.names["time"]])
    required = ["time", "tokens", "client_wait", *(["prompt"] if options.prompt_column else [])]
    for role, name in list(layout.names.items()):
        values = value_at(result, *keys[name])
        if isinstance(values, list) and len(values) == len(times):
            table.columns[role] = Column(map(_as_cell, values))
        elif role in required:
            names = f"{quote(layout.names['time'])} and {quote(name)}"
            raise Problem(f"{names} must be arrays of the same length")
        else:
            del layout.names[role], table.columns[role]
    return table


def _as_cell(value: object) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, list | dict):
        return "[...]" if isinstance(value, list) else "{...}"
    return json.dumps(value)
