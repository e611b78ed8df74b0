"""Which rule a shrunk workload breaks. What shrinking left in it is taken for the cause."""

from itertools import permutations

from batching_conformance._engine.contract import Counterexample, Lab
from batching_conformance._simulator import traits
from batching_conformance._simulator.judge import right_values
from batching_conformance._simulator.workload import Group, Workload

Found = Counterexample[Workload]

# Faults of the first rules here show in the most disguises.
PRECEDENCE = (
    *("result-shape", "pure", "decode-step", "capacity", "arrival-order", "slot-refill"),
    *("idle-skip", "admission", "metrics", "rounding", "zero-tokens", "empty-input"),
    "no-hidden-limits",
)


def blame(found: Found, lab: Lab[Workload]) -> tuple[str, Found]:
    return _rule_of_input(found) or _rule_of_values(found) or _rule_of_situation(found), found


def _rule_of_input(found: Found) -> str | None:
    workload, aspect = found.case, found.mismatch.aspect
    if aspect == "impure" or workload.again:
        return "pure"
    if not workload.groups:
        return "empty-input"
    if traits.is_large(workload) or traits.has_odd_scale(workload):
        return "no-hidden-limits"
    if traits.has_zero_tokens(workload):
        return "zero-tokens"
    if traits.has_odd_order(workload):
        return "arrival-order"
    if aspect == "malformed" or (aspect == "aborted" and workload.groups == (Group(0.0, 1),)):
        return "result-shape"
    return None


def _rule_of_values(found: Found) -> str | None:
    """The rule whose breach alone would give these very numbers."""
    if found.mismatch.aspect != "values":
        return None
    if _is_rounded_badly(found):
        return "rounding"
    if "completed" in found.mismatch.keys and len(found.case.groups) > 1:
        return None
    if _is_served_out_of_order(found):
        return "arrival-order"
    got, exact = found.observed.values, right_values(found.case)
    service = got["avg_latency"] - got["avg_queue_time"]
    serves_rightly = abs(service - (exact["avg_latency"] - exact["avg_queue_time"])) < 0.0002
    keys = set(found.mismatch.keys)
    if not serves_rightly and "total_time" in keys and "idle" not in traits.situations(found.case):
        return "decode-step"
    if not keys.issuperset({"avg_latency", "avg_queue_time"}):
        is_off_grid = "total_time" in keys and "avg_latency" in keys
        return None if is_off_grid or _lost_idle_time(found) else "metrics"
    return "capacity" if traits.suits_another_size(found) and not _has_late_arrival(found) else None


def _is_rounded_badly(found: Found) -> bool:
    got, exact = found.observed.values, right_values(found.case)
    coarse = all(
        any(got[key] == round(exact[key], digits) != 0 for digits in (1, 2, 3))
        for key in found.mismatch.keys
    )
    return coarse or traits.is_only_rounded_badly(found, within=0.001)


def _is_served_out_of_order(found: Found) -> bool:
    """Whether the same slots, given out in another order, would explain the answer."""
    groups = found.case.groups
    if len(groups) > 4 or "waits" not in traits.situations(found.case):
        return False
    reordered = (
        tuple(group._replace(tokens=tokens) for group, tokens in zip(groups, order, strict=True))
        for order in permutations(group.tokens for group in groups)
    )
    return any(traits.is_right_for(found, found.case._replace(groups=other)) for other in reordered)


def _lost_idle_time(found: Found) -> bool:
    groups = found.case.groups
    return (
        "total_time" in found.mismatch.keys
        and len(groups) > 1
        and "idle" in traits.situations(found.case)
    )


def _waits_too_long(found: Found) -> bool:
    if found.mismatch.aspect != "values":
        return True
    return bool(
        found.observed.values["avg_queue_time"] > right_values(found.case)["avg_queue_time"]
    )


def _has_late_arrival(found: Found) -> bool:
    return any(group.arrival for group in found.case.groups)


def _rule_of_situation(found: Found) -> str:
    situations = traits.situations(found.case)
    if "idle" in situations:
        return "idle-skip"
    if "waits" in situations:
        return "slot-refill" if _waits_too_long(found) else "capacity"
    if "joins" in situations:
        return "admission"
    return "capacity" if len(found.case.groups) > 1 else "decode-step"
