"""From a table to a :class:`Trace`: which rows are traffic, and when each arrived."""

import math
from array import array
from collections.abc import Sequence
from itertools import compress, count, repeat
from operator import sub
from typing import Any

from batching_reference._sim.traces.cells import NO_VALUE
from batching_reference._sim.traces.errors import Problem, quote
from batching_reference._sim.traces.formats import AIPERF, MOONCAKE, PLAIN, Layout, Role
from batching_reference._sim.traces.model import Options, Origin, Trace
from batching_reference._sim.traces.styles import Parser
from batching_reference._sim.traces.table import Column, Table
from batching_reference._sim.traces.units import PER_SECOND, Unit, infer_unit, seconds_since

_Values = dict[Role, "array[Any]"]

# The attribute of a trace that each column feeds, of those that a trace can do without.
_DETAILS: dict[Role, str] = {
    "prompt": "prompt_tokens",
    "first_token": "ttfts",
    "ttft": "ttfts",
    "last_token": "latencies",
    "latency": "latencies",
}
_MOMENTS: dict[Role, Role] = {"ttft": "first_token", "latency": "last_token"}
# A plain trace that starts later than this, and later than it lasts, was read off some clock.
_MAX_IDLE_START = 3600
# A recording with more seconds than this between tokens is likelier to be in milliseconds.
_MAX_SECONDS_PER_TOKEN = 2


def interpret(table: Table, options: Options, name: str) -> Trace:
    """Return the trace in ``table``. ``name`` goes into the reasons why a column is unreadable."""
    layout = table.layout
    if not table.columns["time"]:
        raise Problem("there are no requests")
    warmup, failed = _blank_marked_rows(table)
    parser = Parser(table, options)
    values: _Values = {}
    unreadable = {}
    for role in table.columns:
        try:
            values[role] = parser.values_of(role)
        except Problem as problem:
            if role not in _DETAILS or (role == "prompt" and options.prompt_column):
                raise
            unreadable[_DETAILS[role]] = str(problem.in_file(name))
    rows = len(values["tokens"])
    if layout.format.zero_is_failure:
        failed |= {row for row, tokens in enumerate(values["tokens"], 1) if not tokens} - warmup
    _remove_rows(values, warmup, failed)

    unit: Unit = "date"
    if not parser.has_dates:
        unit = options.time_unit or infer_unit(table, values["time"])
    arrivals = values["time"]
    if "client_wait" in values:
        waits = (0 if math.isnan(wait) else wait for wait in values["client_wait"])
        arrivals = array("d", map(sub, arrivals, waits))
    origin = _origin(arrivals, unit, layout, options)
    recorded = {}
    for duration, moment in _MOMENTS.items():
        try:
            recorded[duration] = _recorded(values, layout, arrivals, unit, moment, duration)
        except Problem as problem:
            unreadable[_DETAILS[duration]] = str(problem.in_file(name))
    if not options.time_unit and (too_slow := _too_slow(recorded, values["tokens"])):
        recorded, unreadable["latencies"] = {}, str(too_slow.in_file(name))
    is_replay = layout.format == MOONCAKE and unit == "s" and not options.time_unit
    return Trace(
        arrival_times=seconds_since(min(arrivals) if origin == "first" else 0, arrivals, unit),
        num_tokens=values["tokens"],
        prompt_tokens=values.get("prompt"),
        ttfts=recorded.get("ttft"),
        latencies=recorded.get("latency"),
        failed_rows=[*sorted(failed), *range(rows + 1, rows + 1 + table.failed_apart)],
        warmup_rows=sorted(warmup),
        format="timed trace" if is_replay else layout.format.name,
        time_column=layout.names["time"],
        tokens_column=layout.names["tokens"],
        prompt_column=layout.names.get("prompt"),
        client_wait_column=layout.names.get("client_wait"),
        time_unit=unit,
        origin=origin,
        warnings=tuple(table.warnings),
        unreadable=unreadable,
    )


def _blank_marked_rows(table: Table) -> tuple[set[int], set[int]]:
    """Return the rows that are marked as warm-up and as failed. Their cells need not be valid."""
    phases = table.columns.pop("phase", ())
    warmup = {row for row, phase in enumerate(phases, 1) if phase.strip().lower() == "warmup"}
    failed, errors = set(), table.columns.pop("error", None)
    if errors or table.layout.format == AIPERF:
        for row, error, tokens in zip(count(1), errors or repeat(""), table.columns["tokens"]):
            if row not in warmup and (error not in NO_VALUE or tokens in NO_VALUE or tokens == "0"):
                failed.add(row)
    if marked := warmup | failed:
        for role in table.columns.keys() - {"time"}:
            cells = enumerate(table.columns[role], 1)
            table.columns[role] = Column("0" if row in marked else cell for row, cell in cells)
    return warmup, failed


def _remove_rows(values: _Values, warmup: set[int], failed: set[int]) -> None:
    if left_out := warmup | failed:
        kept = [row not in left_out for row in range(1, len(values["time"]) + 1)]
        if not any(kept):
            raise Problem(
                f"there are no requests but {len(failed):,} failed and {len(warmup):,} of warm-up"
            )
        for role, column in values.items():
            values[role] = array(column.typecode, compress(column, kept))


def _origin(arrivals: Sequence[float], unit: Unit, layout: Layout, options: Options) -> Origin:
    if unit == "date":
        return "first"
    if options.origin:
        return options.origin
    if layout.format.time != PLAIN.time:
        return "first"
    first = min(arrivals)
    is_off_a_clock = first > _MAX_IDLE_START * PER_SECOND[unit] and first > max(arrivals) - first
    return "first" if is_off_a_clock else "zero"


def _recorded(
    values: _Values,
    layout: Layout,
    arrivals: Sequence[float],
    unit: Unit,
    moment: Role,
    duration: Role,
) -> "array[float] | None":
    """Return the seconds from each arrival, given a column of moments or one of durations."""
    per_second = PER_SECOND[unit]
    if moment in values:
        ends = values[moment]
        if unit != "date" and (own := layout.units[moment]) and own != unit:
            ends = array("d", (end * per_second / PER_SECOND[own] for end in ends))
        return array("d", (elapsed / per_second for elapsed in map(sub, ends, arrivals)))
    if duration in values:
        if unit != "s" and not layout.units[duration]:
            raise Problem(f"{quote(layout.names[duration])} has no unit; end its name in _s or _ms")
        own_per_second = PER_SECOND[layout.units[duration] or "s"]
        pairs = zip(map(sub, values["time"], arrivals), values[duration], strict=True)
        return array("d", (wait / per_second + time / own_per_second for wait, time in pairs))
    return None


def _too_slow(recorded: dict[Role, Any], tokens: Sequence[int]) -> Problem | None:
    """Return a problem if most requests got their tokens at a pace that no server has."""
    rows = zip(recorded.get("ttft") or (), recorded.get("latency") or (), tokens, strict=False)
    steps = [(last - first) / (n - 1) for first, last, n in rows if n > 1 and last >= first]
    if not steps or (step := sorted(steps)[len(steps) // 2]) <= _MAX_SECONDS_PER_TOKEN:
        return None
    return Problem(
        f"the recorded tokens come {step:.3g} s apart, so the unit is in doubt; give it with "
        "--time-unit, or for a duration in its name, as in latency_ms"
    )
