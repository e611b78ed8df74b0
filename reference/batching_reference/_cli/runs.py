"""Simulate a trace on one configuration, and sum up what happened."""

import math
from array import array
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from batching_reference._cli.errors import CommandError
from batching_reference._cli.percentiles import percentile
from batching_reference._simulator import RequestResult, request_result, run_continuous
from batching_reference._static import run_static
from batching_reference._timeline import (
    DECIMALS,
    SimulationResult,
    Timeline,
    arrival_order,
    positions_in,
)
from batching_reference._traces.model import Trace, row_numbers

# Beyond this, a last digit is not worth the time and memory of sorting all requests again.
_MAX_REQUESTS_TO_SETTLE = 200_000


class Configuration(NamedTuple):
    """One server to try. Only a static one has a ``max_wait_ms``."""

    max_batch_size: int
    time_per_token: float
    max_wait_ms: float | None = None

    @property
    def batching(self) -> str:
        return "continuous" if self.max_wait_ms is None else "static"


class Spread(NamedTuple):
    """How one kind of wait is spread over the requests, in seconds."""

    mean: float
    median: float
    p99: float


class Run(NamedTuple):
    """The figures of one configuration."""

    configuration: Configuration
    result: SimulationResult
    waits: dict[str, Spread]
    slot_utilisation: float


class Traffic:
    """A trace, put in order of arrival once for all configurations."""

    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self._order = arrival_order(trace.arrival_times)
        self._arrivals, self._tokens = trace.arrival_times, trace.num_tokens
        if not isinstance(self._order, range):
            self._arrivals = array("d", map(trace.arrival_times.__getitem__, self._order))
            self._tokens = array("q", map(trace.num_tokens.__getitem__, self._order))

    def simulate(self, configuration: Configuration) -> Timeline:
        # Arrays take a quarter of the memory of lists.
        timeline = Timeline(self._arrivals, self._tokens, new_column=lambda: array("d"))
        size, step, wait_ms = configuration
        if wait_ms is None:
            run_continuous(timeline, size, step)
        else:
            run_static(timeline, size, step, wait_ms / 1000)
        return timeline

    def request_results(self, timeline: Timeline, time_per_token: float) -> Iterator[RequestResult]:
        """Yield each request's times in the file's order, with the number of its row as ID."""
        for row, position in zip(row_numbers(self._trace), positions_in(self._order), strict=True):
            yield request_result(row, timeline, position, time_per_token)


def summarise(timeline: Timeline, configuration: Configuration) -> Run:
    """Return the figures of a finished timeline."""
    result = timeline.result(settle_ties=len(timeline.tokens) <= _MAX_REQUESTS_TO_SETTLE)
    if not math.isfinite(result["throughput_tps"] + result["avg_latency"]):
        raise CommandError("the results overflow a float: check the times and --time-per-token")
    queue_time = _spread(timeline.waits_until(timeline.starts))
    latency = _spread(timeline.waits_until(timeline.finishes))
    # Every first token comes one step after the start, so the spread only shifts.
    ttft = Spread(*(value + configuration.time_per_token for value in queue_time))
    waits = {
        # These two means are the result's own, so that a rounding tie cannot set them apart.
        "queue_time": _rounded(queue_time)._replace(mean=result["avg_queue_time"]),
        "ttft": _rounded(ttft),
        "latency": _rounded(latency)._replace(mean=result["avg_latency"]),
    }
    return Run(configuration, result, waits, _slot_utilisation(timeline, configuration))


def _slot_utilisation(timeline: Timeline, configuration: Configuration) -> float:
    busy_time = (sum(timeline.tokens) + timeline.tokens.count(0)) * configuration.time_per_token
    slot_time = configuration.max_batch_size * max(timeline.finishes)
    return round(min(busy_time / slot_time, 1.0), DECIMALS) if slot_time else 0.0


def _spread(waits: Iterable[float]) -> Spread:
    values = list(waits)
    return Spread(sum(values) / len(values), percentile(values, 50), percentile(values, 99))


def _rounded(spread: Spread) -> Spread:
    return Spread(*(round(value, DECIMALS) for value in spread))
