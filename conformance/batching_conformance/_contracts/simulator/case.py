"""A case for a simulator, and what can come back."""

from fractions import Fraction
from typing import Any, NamedTuple

KEYS = (
    "completed",
    "total_tokens_generated",
    "total_time",
    "throughput_tps",
    "avg_latency",
    "avg_queue_time",
)


class Group(NamedTuple):
    """``copies`` like requests, ``gap`` apart. With no ``id``, each has its index."""

    arrival: float
    tokens: int
    id: int | None = None
    copies: int = 1
    gap: float = 0


class Workload(NamedTuple):
    """With ``again``, more calls follow, to see whether the first left anything behind."""

    groups: tuple[Group, ...]
    size: int
    step: float
    again: bool = False
    keys_reversed: bool = False


class Answer(NamedTuple):
    """The six values; or why there are none; and what else the call did that it should not."""

    values: dict[str, float]
    malformed: str = ""
    impure: str = ""


def requests_of(workload: Workload) -> list[dict[str, Any]]:
    requests: list[dict[str, Any]] = []
    for arrival, tokens, request_id, copies, gap in workload.groups:
        for n in range(copies):
            name = len(requests) if request_id is None else request_id
            request = {"id": name, "arrival_time": arrival + n * gap, "num_tokens": tokens}
            requests.append(dict(reversed(request.items())) if workload.keys_reversed else request)
    return requests


def work_in(workload: Workload) -> int:
    return sum(max(group.tokens, 1) * group.copies for group in workload.groups)


def is_exact(workload: Workload) -> bool:
    """Whether no sum of its times can round, so that every honest simulator agrees."""
    groups = workload.groups
    times = {workload.step, *(group.arrival for group in groups), *(group.gap for group in groups)}
    ratios = [time.as_integer_ratio() for time in times if time]
    quantum = min(Fraction(top & -top, bottom) for top, bottom in ratios)
    last = max((group.arrival + group.copies * group.gap for group in groups), default=0)
    latest_end = last + work_in(workload) * workload.step
    return latest_end * sum(group.copies for group in groups) < quantum * 2**52
