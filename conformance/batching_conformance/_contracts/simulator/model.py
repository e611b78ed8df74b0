"""The judge's own simulator. It goes one step at a time, with no shortcut to get wrong."""

from collections import deque
from collections.abc import Mapping, Sequence
from math import fsum
from typing import Any

Requests = Sequence[Mapping[str, Any]]


def serve(requests: Requests, size: int, step: float) -> tuple[list[float], list[float]]:
    """When each request starts, and when it ends."""
    arrivals = [request["arrival_time"] for request in requests]
    starts, ends = [0.0] * len(requests), [0.0] * len(requests)
    waiting = deque(sorted(range(len(requests)), key=arrivals.__getitem__))
    tokens_left: dict[int, int] = {}
    now = 0.0
    while waiting or tokens_left:
        if not tokens_left:
            now = max(now, arrivals[waiting[0]])
        while waiting and len(tokens_left) < size and arrivals[waiting[0]] <= now:
            joining = waiting.popleft()
            starts[joining], tokens_left[joining] = now, requests[joining]["num_tokens"]
        now += step
        for running in list(tokens_left):
            tokens_left[running] -= 1
            if tokens_left[running] <= 0:
                ends[running] = now
                del tokens_left[running]
    return starts, ends


def exact_values(requests: Requests, size: int, step: float) -> dict[str, float]:
    """The six values, before rounding."""
    starts, ends = serve(requests, size, step)
    tokens = sum(request["num_tokens"] for request in requests)
    total_time = max(ends, default=0) or 1

    def mean_since_arrival(times: list[float]) -> float:
        spans = [time - r["arrival_time"] for time, r in zip(times, requests, strict=True)]
        return fsum(spans) / len(spans) if spans else 0

    return {
        "completed": len(requests),
        "total_tokens_generated": tokens,
        "total_time": total_time,
        "throughput_tps": tokens / total_time,
        "avg_latency": mean_since_arrival(ends),
        "avg_queue_time": mean_since_arrival(starts),
    }


def simulate(requests: Requests, max_batch_size: int, time_per_token: float) -> dict[str, float]:
    values = exact_values(requests, max_batch_size, time_per_token)
    return {key: round(value, 4) for key, value in values.items()}
