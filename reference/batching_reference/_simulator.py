"""The reference simulator of continuous batching."""

from collections.abc import Iterable, Sequence
from heapq import heapreplace
from typing import NamedTuple

from batching_reference._arguments import require_count
from batching_reference._drift import DriftingClock
from batching_reference._timeline import SimulationResult, Timeline, arrival_order, positions_in
from batching_reference._workload import Request, require_time, split_requests


class RequestResult(NamedTuple):
    """What became of one request. Times are not rounded."""

    id: object
    arrival_time: float
    num_tokens: int
    start_time: float
    finish_time: float
    queue_time: float
    ttft: float
    latency: float


def continuous_batching_sim(
    requests: Iterable[Request], max_batch_size: int, time_per_token: float
) -> SimulationResult:
    """Serve ``requests`` from ``max_batch_size`` slots, refilled between any two steps.

    A request is a dict with ``id``, ``arrival_time`` and ``num_tokens``. The values are those of
    a loop that adds ``time_per_token`` to a clock once a step, float drift included, but the
    cost depends on the number of requests alone.
    """
    _, arrivals, tokens = split_requests(requests)
    order = arrival_order(arrivals)
    return _simulate(arrivals, tokens, order, max_batch_size, time_per_token).result()


def simulate_requests(
    requests: Iterable[Request], max_batch_size: int, time_per_token: float
) -> list[RequestResult]:
    """Like :func:`continuous_batching_sim`, but return each request's times, in input order."""
    ids, arrivals, tokens = split_requests(requests)
    order = arrival_order(arrivals)
    timeline = _simulate(arrivals, tokens, order, max_batch_size, time_per_token)
    return [
        request_result(ids[index], timeline, position, timeline.starts[position] + time_per_token)
        for index, position in enumerate(positions_in(order))
    ]


def request_result(
    request_id: object, timeline: Timeline, position: int, first_token: float
) -> RequestResult:
    """Describe the request that arrived ``position``-th."""
    arrival, tokens = timeline.arrivals[position], timeline.tokens[position]
    start, finish = timeline.starts[position], timeline.finishes[position]
    queue_time, ttft = start - arrival, first_token - arrival
    return RequestResult(
        request_id, arrival, tokens, start, finish, queue_time, ttft, finish - arrival
    )


def _simulate(
    arrivals: list[float],
    tokens: list[int],
    order: Sequence[int],
    max_batch_size: int,
    time_per_token: float,
) -> Timeline:
    max_batch_size = require_count("max_batch_size", max_batch_size, minimum=1)
    time_per_token = require_time("time_per_token", time_per_token, minimum=0)
    if not isinstance(order, range):
        arrivals, tokens = [arrivals[i] for i in order], [tokens[i] for i in order]
    timeline = Timeline(arrivals, tokens)
    run_continuous(timeline, max_batch_size, time_per_token)
    return timeline


def run_continuous(timeline: Timeline, max_batch_size: int, time_per_token: float) -> None:
    """Fill ``timeline``. Each request in turn takes the slot that comes free first."""
    starts, finishes, finish_steps = timeline.starts, timeline.finishes, timeline.finish_steps
    clock = DriftingClock(time_per_token)
    free_at = [0] * min(max_batch_size, len(timeline.arrivals))  # A heap of step numbers.
    step = drained_step = 0
    drained_time = 0.0
    for arrival, tokens in zip(timeline.arrivals, timeline.tokens, strict=True):
        if free_at[0] > step:
            clock.run(free_at[0] - step)
            step = free_at[0]
        if arrival > clock.now:
            if arrival > drained_time:
                clock.jump_to(arrival)
                step = drained_step
            else:
                step += clock.run_until(arrival, drained_step - step)
        length = tokens or 1  # Even a request for no tokens holds its slot for a step.
        finish_step, finish = step + length, clock.reading_after(length)
        heapreplace(free_at, finish_step)
        if finish_step > drained_step:
            drained_step, drained_time = finish_step, finish
        starts.append(clock.now)
        finishes.append(finish)
        finish_steps.append(finish_step)
