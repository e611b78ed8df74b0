"""Traces as they are saved in a report."""

from typing import Any

from batching_conformance._contracts.scheduler.case import (
    ADD,
    BUILDS,
    DROP,
    METHODS,
    SLEEP,
    TAMPERINGS,
    WALL_MOVES,
    Call,
    Loop,
    Trace,
    spell_out,
    work_in,
)
from batching_conformance._contracts.scheduler.ids import SOURCES, Odd
from batching_conformance._core.validation import finite, one_of, require, whole, word

_MOST_CALLS = 10_000_000


def to_json(trace: Trace) -> dict[str, Any]:
    return {
        "schedulers": [
            {"max_batch_size": size, "max_wait_ms": wait} for size, wait in trace.limits
        ],
        "start_ms": trace.start_ms,
        "build": trace.build,
        "tamper": trace.tamper,
        "shared_clock": trace.shared_clock,
        "skew_ms": trace.skew_ms,
        "abandoned": trace.abandoned,
        "in_event_loop": trace.in_event_loop,
        "calls": list(map(_part_to_json, trace.calls)),
    }


def _part_to_json(part: Call | Loop) -> dict[str, Any]:
    if isinstance(part, Loop):
        calls = list(map(_part_to_json, part.calls))
        return {"rounds": part.rounds, "period_ms": part.period, "calls": calls}
    at, method, argument, on = part
    saved: dict[str, Any] = {"at": at, "call": method}
    if method == ADD:
        saved["id"] = argument._asdict() if isinstance(argument, Odd) else argument
    elif method in WALL_MOVES:
        saved["seconds"] = argument
    return saved | {"scheduler": on} if on else saved


def from_json(saved: Any) -> Trace:
    limits = tuple(
        (whole(one["max_batch_size"], 1), finite(one["max_wait_ms"], 0))
        for one in saved["schedulers"]
    )
    require(bool(limits), "a trace needs a scheduler")
    trace = Trace(
        limits,
        tuple(_part_from_json(part, len(limits)) for part in saved["calls"]),
        finite(saved["start_ms"]),
        one_of(saved["build"], BUILDS),
        one_of(saved["tamper"], TAMPERINGS),
        one_of(saved["shared_clock"], (False, True)),
        one_of(saved["abandoned"], (False, True)),
        whole(saved["skew_ms"], -(2**40), 2**40),
        one_of(saved.get("in_event_loop", False), (False, True)),
    )
    require(0 < work_in(trace) <= _MOST_CALLS, f"a trace needs 1 to {_MOST_CALLS:,} calls")
    readings = [trace.start_ms, *(call[0] for call in spell_out(trace))]
    is_whole = all(type(at) is int for at in readings)
    require(is_whole or not trace.skew_ms, "clocks that differ need whole readings")
    require(readings == sorted(readings), "the clock runs backwards")
    return trace


def _part_from_json(saved: Any, schedulers: int) -> Call | Loop:
    if "rounds" not in saved:
        return _call_from_json(saved, schedulers)
    calls = tuple(_call_from_json(call, 1) for call in saved["calls"])
    is_plain = all(call[1] in METHODS and not isinstance(call[2], Odd) for call in calls)
    require(is_plain and bool(calls), "a loop holds only calls with plain IDs")
    return Loop(whole(saved["rounds"], 1), whole(saved["period_ms"]), calls)


def _call_from_json(saved: Any, schedulers: int) -> Call:
    method, argument = one_of(saved["call"], (*METHODS, *WALL_MOVES, DROP)), None
    if method == ADD:
        argument = _id_from_json(saved["id"])
    elif method in WALL_MOVES:
        argument = finite(saved["seconds"], 0 if method == SLEEP else -1e9)
    return (
        finite(saved["at"]),
        method,
        argument,
        whole(saved.get("scheduler", 0), 0, schedulers - 1),
    )


def _id_from_json(saved: Any) -> Any:
    if isinstance(saved, dict):
        return Odd(one_of(saved["source"], SOURCES), whole(saved["copy"]))
    return word(saved)
