"""What happens in a workload, and what is unusual about it."""

from batching_conformance._engine.contract import Counterexample
from batching_conformance._simulator.judge import right_values, wrong_keys
from batching_conformance._simulator.model import serve
from batching_conformance._simulator.workload import Workload, requests_of

MOST_ORDINARY_REQUESTS = 8
MOST_ORDINARY_TOKENS = 16


def arrivals_of(workload: Workload) -> list[float]:
    return [request["arrival_time"] for request in requests_of(workload)]


def is_large(workload: Workload) -> bool:
    requests = sum(group.copies for group in workload.groups)
    longest = max((group.tokens for group in workload.groups), default=0)
    return max(requests, workload.size) > MOST_ORDINARY_REQUESTS or longest > MOST_ORDINARY_TOKENS


def has_odd_scale(workload: Workload) -> bool:
    times = [workload.step, *(group.arrival for group in workload.groups)]
    return any(time > 256 or time * 256 % 1 for time in times)


def has_zero_tokens(workload: Workload) -> bool:
    return any(group.tokens == 0 for group in workload.groups)


def has_odd_order(workload: Workload) -> bool:
    """Unsorted, with IDs that are not the indexes, or with its keys in another order."""
    arrivals = [group.arrival for group in workload.groups]
    has_ids = any(group.id is not None for group in workload.groups)
    return arrivals != sorted(arrivals) or has_ids or workload.keys_reversed


def has_unlike_ties(workload: Workload) -> bool:
    pairs = {(group.arrival, group.tokens) for group in workload.groups}
    return len(pairs) > len({arrival for arrival, _ in pairs})


def spans_of(workload: Workload) -> list[tuple[float, float, float]]:
    """Each request's arrival, start and end, in the order served."""
    starts, ends = serve(requests_of(workload), workload.size, workload.step)
    return sorted(zip(arrivals_of(workload), starts, ends, strict=True), key=lambda span: span[:2])


def situations(workload: Workload) -> set[str]:
    """Which of "idle", "joins" (a batch that is running) and "waits" (for a slot) occur."""
    found, busy_from, busy_until = set(), 0.0, 0.0
    for arrival, start, end in spans_of(workload):
        if arrival > busy_until:
            found.add("idle")
            busy_from = arrival
        if arrival > busy_from:
            found.add("joins")
        if start - arrival >= workload.step:
            found.add("waits")
        busy_until = max(busy_until, end)
    return found


def refills_a_slot(workload: Workload) -> bool:
    """Whether a request waits for a slot, or starts just as another one ends."""
    spans = spans_of(workload)
    ends = {end for _, _, end in spans}
    return any(start in ends or start - arrival >= workload.step for arrival, start, _ in spans)


def is_right_for(found: Counterexample[Workload], other: Workload) -> bool:
    """Whether the wrong answer is the right one for another workload."""
    return found.mismatch.aspect == "values" and not wrong_keys(
        found.observed.values, right_values(other)
    )


def suits_another_size(found: Counterexample[Workload]) -> bool:
    size = found.case.size
    sizes = {size + 1, max(size - 1, 1), 2 * size, 2**30} - {size}
    return any(is_right_for(found, found.case._replace(size=other)) for other in sizes)


def is_only_rounded_badly(found: Counterexample[Workload], within: float) -> bool:
    if found.mismatch.aspect != "values":
        return False
    got, exact = found.observed.values, right_values(found.case)
    # Throughput is a quotient, so it magnifies an error in the total time.
    magnified = max(1, exact["throughput_tps"] / exact["total_time"])
    return all(
        abs(got[key] - exact[key]) <= within * (magnified if key == "throughput_tps" else 1)
        for key in found.mismatch.keys
    )
