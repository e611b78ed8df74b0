"""Workloads as they are saved in a report."""

from typing import Any

from batching_conformance._contracts.simulator.case import Group, Workload, is_exact, work_in
from batching_conformance._core.validation import finite, one_of, require, whole

_MOST_TOKENS = 200_000_000


def to_json(workload: Workload) -> dict[str, Any]:
    return {
        "max_batch_size": workload.size,
        "time_per_token": workload.step,
        "again": workload.again,
        "keys_reversed": workload.keys_reversed,
        "requests": [
            {"id": g.id, "arrival_time": g.arrival, "num_tokens": g.tokens}
            | ({"copies": g.copies, "gap": g.gap} if g.copies > 1 else {})
            for g in workload.groups
        ],
    }


def from_json(saved: Any) -> Workload:
    groups = tuple(
        Group(
            finite(one["arrival_time"], 0),
            whole(one["num_tokens"]),
            None if one["id"] is None else whole(one["id"], -(2**53)),
            whole(one.get("copies", 1), 1, 1_000_000),
            finite(one.get("gap", 0), 0),
        )
        for one in saved["requests"]
    )
    size, step = whole(saved["max_batch_size"], 1), finite(saved["time_per_token"], 5e-324)
    flags = (one_of(saved[flag], (False, True)) for flag in ("again", "keys_reversed"))
    workload = Workload(groups, size, step, *flags)
    require(
        work_in(workload) <= _MOST_TOKENS, f"a workload may have {_MOST_TOKENS:,} tokens at most"
    )
    require(is_exact(workload), "its times are not binary fractions whose sums are exact")
    return workload
