"""From a table's columns to a :class:`Trace`: units, the origin, and failed requests."""

import math
from array import array
from collections.abc import Iterable, Sequence
from itertools import compress, count, repeat
from operator import not_, sub, truediv
from typing import Any, Literal

from batching_reference._sim.traces.cells import NO_VALUE
from batching_reference._sim.traces.columns import ColumnReader
from batching_reference._sim.traces.errors import Problem, quote
from batching_reference._sim.traces.model import (
    Chunk,
    Layout,
    Options,
    Role,
    Table,
    TimeUnit,
    Trace,
)

_Unit = TimeUnit | Literal["date"]
_Columns = dict[Role, "array[Any]"]

_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9, "date": 1e6}
# The attribute of a trace that each column feeds, of those that a trace can do without.
_DETAILS: dict[Role, str] = {
    "prompt": "prompt_tokens",
    "first_token": "ttfts",
    "ttft": "ttfts",
    "last_token": "latencies",
    "latency": "latencies",
}


def assemble(table: Table, options: Options, name: str) -> Trace:
    """Read the rows of ``table``. ``name`` goes into the reasons why a column is unreadable."""
    layout = table.layout
    reader = _read_rows(table, options)
    unit: _Unit = "date" if reader.has_dates else layout.units["time"] or "s"
    columns: _Columns = {}
    warnings = list(table.warnings)
    if layout.unit_is_open and unit != "date":
        layout, unit = _settle_unit(layout, reader.values_of("time"), warnings)
    unreadable = {}
    for role, column in layout.columns.items():
        try:
            if role in ("ttft", "latency") and unit != "s" and not layout.units[role]:
                raise Problem(f"{quote(column)} has no unit; end its name in _s or _ms")
            if role != "error":
                columns[role] = reader.values_of(role)
        except Problem as problem:
            if role not in _DETAILS or (role == "prompt" and options.prompt_column):
                raise
            unreadable[_DETAILS[role]] = str(problem.in_file(name))
    failed_rows = _remove_failed(columns, table)

    origin = "first" if unit == "date" else layout.origin
    arrivals = columns["time"]
    if "client_wait" in columns:
        waits = [0 if math.isnan(wait) else wait for wait in columns["client_wait"]]
        arrivals = array("d", map(sub, arrivals, waits))
    return Trace(
        arrival_times=_from_origin(arrivals, min(arrivals) if origin == "first" else 0, unit),
        num_tokens=columns["tokens"],
        prompt_tokens=columns.get("prompt"),
        ttfts=_recorded(columns, layout, arrivals, unit, "first_token", "ttft"),
        latencies=_recorded(columns, layout, arrivals, unit, "last_token", "latency"),
        failed_rows=failed_rows,
        format=layout.format,
        time_column=layout.columns["time"],
        tokens_column=layout.columns["tokens"],
        prompt_column=layout.columns.get("prompt"),
        client_wait_column=layout.columns.get("client_wait"),
        time_unit=unit,
        origin=origin,
        warnings=tuple(warnings),
        unreadable=unreadable,
    )


def _read_rows(table: Table, options: Options) -> ColumnReader:
    chunks = map(_without_results_of_errors, table.chunks)
    first = next(chunks, None)
    if first is None:
        raise Problem("there are no requests")
    first_time = first.cells["time"][0].strip()
    reader = ColumnReader(table, options, first_time)
    reader.add(first)
    if not reader.has_dates and table.layout.units["time"] is None:
        raise Problem(
            f"the unit of {quote(first_time)} in {quote(table.layout.columns['time'])} is "
            "ambiguous; say which it is with --time-unit s, ms, us or ns",
            first.line_of("time", 0),
        )
    for chunk in chunks:
        reader.add(chunk)
    return reader


def _without_results_of_errors(chunk: Chunk) -> Chunk:
    """Give a request with an error 0 tokens, which is how other formats mark a failure."""
    if errors := chunk.cells.pop("error", None):
        for role in chunk.cells.keys() - {"time"}:
            pairs = zip(errors, chunk.cells[role], strict=True)
            chunk.cells[role] = [cell if error in NO_VALUE else "0" for error, cell in pairs]
    return chunk


def _remove_failed(columns: _Columns, table: Table) -> "array[int]":
    tokens, failed_rows = columns["tokens"], array("q")
    if table.layout.zero_is_failure:
        failed_rows.extend(compress(count(1), map(not_, tokens)))
        if len(failed_rows) == len(tokens):
            raise Problem(f"there are no requests but {len(failed_rows):,} failed ones")
        for role, values in columns.items():
            columns[role] = array(values.typecode, compress(values, tokens))
    failed_rows.extend(range(len(tokens) + 1, len(tokens) + 1 + table.failed_apart))
    return failed_rows


def _settle_unit(
    layout: Layout, times: Sequence[float], warnings: list[str]
) -> tuple[Layout, TimeUnit]:
    """Mooncake's files have whole milliseconds and hash_ids. Replay tools read seconds there."""
    column = quote(layout.columns["time"])
    if all(map(float.is_integer, times)):
        if not layout.has_hash_ids:
            warnings.append(
                f"{column} was read as Mooncake's milliseconds; if it holds seconds, as for "
                "GuideLLM and vLLM, add --time-unit s"
            )
        return layout, "ms"
    if layout.has_hash_ids:
        warnings.append(
            f"{column} has fractions, so it was read as seconds; if it holds Mooncake's "
            "milliseconds, add --time-unit ms"
        )
    if layout.format != "custom":
        layout = layout._replace(format="timed trace")
    return layout, "s"


def _recorded(
    columns: _Columns,
    layout: Layout,
    arrivals: Sequence[float],
    unit: _Unit,
    moment: Role,
    duration: Role,
) -> "array[float] | None":
    """Return the seconds from each arrival, given a column of moments or one of durations."""
    if moment in columns:
        scale = 1.0
        if unit != "date":
            scale = _PER_SECOND[unit] / _PER_SECOND[layout.units[moment] or unit]
        ends: Iterable[float] = (value * scale for value in columns[moment])
        return _seconds(map(sub, ends, arrivals), unit)
    if duration in columns:
        waits = _seconds(map(sub, columns["time"], arrivals), unit)
        durations = _seconds(columns[duration], layout.units[duration] or "s")
        return array("d", map(sum, zip(waits, durations, strict=True)))
    return None


def _from_origin(times: "array[float]", origin: float, unit: _Unit) -> "array[float]":
    if not origin and unit == "s":
        return times
    if not math.isfinite(max(times) - origin):
        raise Problem("the times are further apart than a float can hold")
    # Subtracting first is exact for whole numbers, which leaves a single rounding.
    return _seconds(map(sub, times, repeat(origin)), unit)


def _seconds(times: Iterable[float], unit: _Unit) -> "array[float]":
    return array("d", map(truediv, times, repeat(_PER_SECOND[unit])))
