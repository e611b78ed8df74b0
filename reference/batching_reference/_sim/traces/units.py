"""The unit of a file's times, and their conversion to seconds."""

import math
from array import array
from collections.abc import Sequence
from itertools import groupby, islice, repeat
from operator import mod, mul, sub, truediv
from typing import Literal

from batching_reference._sim.traces.errors import Problem, quote
from batching_reference._sim.traces.formats import MOONCAKE
from batching_reference._sim.traces.model import TimeUnit
from batching_reference._sim.traces.table import Table

Unit = TimeUnit | Literal["date"]

PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9, "date": 10**6}

_ASK = "say which it is with --time-unit s, ms, us or ns"
# From 2001 to 2096, and then the year 5138.
_UNIX_SECONDS = 1e9, 4e9
_NO_CLOCK_READS = 1e11
# The usual gap between two arrivals, as a bare number. More than 10 seconds is hardly traffic, and
# less than 20 milliseconds is more than one recording is likely to hold.
_MAX_GAP_IN_SECONDS = 10
_MIN_GAP_IN_MILLISECONDS = 20
_GAPS_SAMPLED = 10_000
# Below this, a difference of two floats is off by less than a half.
_EXACT = 2**51


def infer_unit(table: Table, times: Sequence[float]) -> TimeUnit:
    """Return the unit of ``times``, if all the signs of it agree."""
    layout, column = table.layout, quote(table.layout.names["time"])
    unit = layout.units["time"] or layout.format.unit
    if unit is None:
        raise Problem(
            f"the unit of {quote(table.columns['time'][0])} in {column} is ambiguous; {_ASK}"
        )
    if layout.format.unit == MOONCAKE.unit and not layout.units["time"]:
        signs = _signs(times, layout.has_hash_ids)
        if len(set(signs.values())) > 1:
            found = ", ".join(f"{sign} ({each or 'either'})" for sign, each in signs.items())
            raise Problem(f"the signs of the unit of {column} disagree: {found}; {_ASK}")
        unit = "ms" if layout.has_hash_ids else "s"
    if times[0] > _NO_CLOCK_READS * PER_SECOND[unit]:
        raise Problem(f"{column} is too large for a time in {unit}, as its format has it; {_ASK}")
    return unit


def _signs(times: Sequence[float], has_hash_ids: bool) -> dict[str, TimeUnit | None]:
    """Mooncake has whole milliseconds and hash_ids. Replay tools read seconds under its names."""
    distinct = [time for time, _ in islice(groupby(sorted(times)), _GAPS_SAMPLED)]
    if len(distinct) == 1:
        return {}  # All at once, in any unit.
    signs: dict[str, TimeUnit | None] = {}
    signs |= {"fractions": "s"} if any(map(mod, times, repeat(1))) else {"whole numbers": "ms"}
    signs |= {"hash_ids": "ms"} if has_hash_ids else {"no hash_ids": "s"}
    gap = sorted(map(sub, islice(distinct, 1, None), distinct))[(len(distinct) - 2) // 2]
    if gap <= _MAX_GAP_IN_SECONDS:
        signs[f"arrivals {gap:.4g} apart"] = "s"
    else:
        signs[f"arrivals {gap:.4g} apart"] = "ms" if gap >= _MIN_GAP_IN_MILLISECONDS else None
    if _UNIX_SECONDS[0] <= distinct[0] <= _UNIX_SECONDS[1]:
        signs["Unix time"] = "s"
    return signs


def seconds_since(origin: float, times: "array[float]", unit: Unit) -> "array[float]":
    """Return the floats that the same times would be, had the file given seconds from 0."""
    if not origin and unit == "s":
        return array("d", times)
    elapsed, per_second = map(sub, times, repeat(origin)), PER_SECOND[unit]
    if times.typecode == "d":
        largest = max(max(times), -min(times), 1e-9)
        if not math.isfinite(max(times) - origin):
            raise Problem("the times are further apart than a float can hold")
        # 100.3 - 100.1 is not 0.2. Counted in the last decimal place that a float holds, it is.
        ticks = 10 ** max(int(math.log10(_EXACT / largest)), 0)
        elapsed, per_second = map(round, map(mul, elapsed, repeat(ticks))), per_second * ticks
    return array("d", map(truediv, elapsed, repeat(per_second)))
