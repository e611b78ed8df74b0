"""The figures of one simulated run."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from batching_reference._sim.planning import caveats
from batching_reference._sim.planning.configuration import BLOCK_TOKENS, Configuration
from batching_reference._sim.planning.traffic import Outcome, PlanningError, Traffic
from batching_reference._sim.traces.model import Trace
from batching_reference._simulator import RequestResult
from batching_reference._timeline import DECIMALS, SimulationResult

Targets = Mapping[str, float]

TIMES = ("queue_time", "ttft", "latency", "tpot")
PERCENTS = {"median": 50, "p99": 99}

# Beyond this, a last digit is not worth the time and memory of sorting all requests again.
_MAX_REQUESTS_TO_SETTLE = 200_000
_SAMPLE_STRIDE = 101


class Spread(NamedTuple):
    """How one kind of time is spread over the requests, in seconds."""

    mean: float
    median: float
    p99: float


@dataclass(frozen=True, slots=True, kw_only=True)
class Forecast:
    """What a trace does on one configuration: the figures of ``batching-sim --json``."""

    configuration: Configuration
    result: SimulationResult
    queue_time: Spread
    ttft: Spread
    latency: Spread
    tpot: Spread
    """Time per output token after the first, over the requests that have more than one."""
    slot_utilisation: float
    mean_batch_size: float | None
    """How many requests got a token in a step, on average. None if prompts were left out."""
    preemptions: int
    peak_kv_tokens: int | None
    """The most that one replica's cache held, in whole blocks. None if memory was left out."""
    never_fit: int
    """How many requests are larger than the cache. No other figure counts them."""
    notes: Sequence[str] = field(compare=False)
    """What the figures leave out, though the input is in order."""
    warnings: Sequence[str] = field(compare=False)
    """What is amiss with the input, and may make the figures wrong."""
    _traffic: Traffic = field(repr=False, compare=False)

    def figure(self, name: str) -> float:
        """Return a figure by the name that a target gives it, such as ``ttft.p99``."""
        time, statistic = split_figure(name)
        return float(getattr(getattr(self, time), statistic))

    def meets(self, targets: Targets) -> bool:
        """Return whether every request is served, and no figure, as printed, is over its limit."""
        within = all(self.figure(name) <= limit for name, limit in targets.items())
        return within and not self.never_fit

    def requests(self) -> list[RequestResult]:
        """Simulate again, and return each served request's times, with its row as the ID."""
        return list(self._traffic.request_results(self._traffic.play(self.configuration)))


def simulate_trace(trace: Trace, configuration: Configuration) -> Forecast:
    """Return what ``trace`` would do on ``configuration``."""
    traffic = Traffic(trace, configuration)
    return summarise(traffic, traffic.play(configuration))


def split_figure(name: str) -> tuple[str, str]:
    """Return the two halves of a name like ``ttft.p99``."""
    time, _, statistic = name.partition(".")
    if time not in TIMES or statistic not in Spread._fields:
        raise ValueError(
            f"{name!r} is no figure: join queue_time, ttft, latency or tpot to mean, median or "
            "p99, as in ttft.p99"
        )
    return time, statistic


def summarise(traffic: Traffic, outcome: Outcome) -> Forecast:
    """Return the figures of a finished run."""
    configuration, timeline = outcome.configuration, outcome.timeline
    is_plain = configuration.replicas == 1 and not configuration.models_engine
    result = timeline.result(settle_ties=is_plain and len(traffic) <= _MAX_REQUESTS_TO_SETTLE)
    queue_time, latency = spread(outcome.times("queue_time")), spread(outcome.times("latency"))
    if not math.isfinite(result["throughput_tps"] + sum(latency)):
        raise PlanningError("the results overflow a float: check the times and the step's cost")
    if configuration.models_engine:
        ttft, tpot = spread(outcome.times("ttft")), spread(outcome.times("tpot"))
    else:
        # Every first token comes one step after the start, so the spread only shifts.
        step = configuration.time_per_token
        ttft, tpot = Spread(*(value + step for value in queue_time)), Spread(step, step, step)
    slot_seconds = configuration.replicas * configuration.max_batch_size * max(timeline.finishes)
    utilisation = min(outcome.slot_seconds / slot_seconds, 1.0) if slot_seconds else 0.0
    return Forecast(
        configuration=configuration,
        result=result,
        # Two of the means are the result's own, so that a rounding tie cannot set them apart.
        queue_time=_rounded(queue_time)._replace(mean=result["avg_queue_time"]),
        ttft=_rounded(ttft),
        latency=_rounded(latency)._replace(mean=result["avg_latency"]),
        tpot=_rounded(tpot),
        slot_utilisation=round(utilisation, DECIMALS),
        mean_batch_size=outcome.mean_batch_size and round(outcome.mean_batch_size, DECIMALS),
        preemptions=outcome.preemptions,
        peak_kv_tokens=outcome.peak_blocks * BLOCK_TOKENS if configuration.models_engine else None,
        never_fit=traffic.never_fit,
        notes=tuple(caveats.notes_on(traffic, outcome)),
        warnings=tuple(caveats.warnings_on(traffic, outcome)),
        _traffic=traffic,
    )


def spread(times: Iterable[float]) -> Spread:
    """Percentiles interpolate between the two nearest ranks, as in vLLM and NumPy."""
    values, cuts = list(times) or [0.0], []
    for percent in PERCENTS.values():
        rank, beyond = divmod(percent * (len(values) - 1), 100)
        pair = _from_rank(values, rank)
        cuts.append((pair[0] * (100 - beyond) + pair[-1] * beyond) / 100)
    return Spread(sum(values) / len(values), *cuts)


def _from_rank(values: list[float], rank: int) -> list[float]:
    """Return ``sorted(values)[rank : rank + 2]``. A sample shows which few need sorting."""
    sample = sorted(values[::_SAMPLE_STRIDE])
    middle, margin = rank // _SAMPLE_STRIDE, 2 * math.isqrt(len(sample))  # 4 standard deviations.
    low, high = sample[max(middle - margin, 0)], sample[min(middle + margin, len(sample) - 1)]
    upper = [value for value in values if value >= low]
    near, skipped = sorted([value for value in upper if value <= high]), len(values) - len(upper)
    if not skipped <= rank < skipped + len(near) - 1:
        near, skipped = sorted(values), 0
    return near[rank - skipped : rank - skipped + 2]


def _rounded(times: Spread) -> Spread:
    return Spread(*(round(value, DECIMALS) for value in times))
