"""The user's own traffic, scaled down to requests that take a few steps."""

import math
from collections.abc import Iterator, Sequence

from batching_conformance._contracts.engine.case import Workload
from batching_conformance._contracts.engine.cases.sweeps import unrelated
from batching_conformance._contracts.engine.limits import smallest_cache
from batching_conformance._core.sampling import Arrival, Sampler

_WINDOW, _BATCH_SIZE, _BUDGET = 40, 6, 24
_LONGEST_PROMPT, _LONGEST_ANSWER = 40, 16


def from_traffic(sampler: Sampler) -> Iterator[Workload]:
    """In parts that are quick to shrink, each with and without a limit on the cache."""
    traffic = _used(sampler)
    prompts = _scaled([arrival.prompt_tokens for arrival in traffic], _LONGEST_PROMPT)
    answers = _scaled([arrival.output_tokens for arrival in traffic], _LONGEST_ANSWER)
    for first in range(0, len(traffic), _WINDOW):
        part = slice(first, first + _WINDOW)
        # The part lasts as long as full batches would need for it, so there are queues and lulls.
        steps = _steps(traffic[part], duration=sum(answers[part]) / _BATCH_SIZE)
        at_once = unrelated(zip(prompts[part], answers[part], strict=True))
        requests = tuple(one.delayed(step) for one, step in zip(at_once, steps, strict=True))
        yield Workload(requests, _BATCH_SIZE, _BUDGET)
        yield Workload(requests, _BATCH_SIZE, _BUDGET, smallest_cache(requests), leak_check=True)


def traffic_claim(sampler: Sampler) -> str:
    return f"{sampler.traffic_claim(len(_used(sampler)))}, scaled to fit"


def _used(sampler: Sampler) -> Sequence[Arrival]:
    return sampler.traffic[: sampler.by_effort(80, 1000, 20_000)]


def _scaled(lengths: list[int], longest: int) -> list[int]:
    """In proportion. The longest twentieth is cut off, or one outlier would flatten the rest."""
    typical = sorted(lengths)[(len(lengths) - 1) * 19 // 20]
    divisor = max(typical, longest)
    return [min(max(-(-length * longest // divisor), 1), longest) for length in lengths]


def _steps(traffic: Sequence[Arrival], duration: float) -> list[int]:
    start = traffic[0].seconds
    span = traffic[-1].seconds - start
    if not 0 < span < math.inf:
        return [0] * len(traffic)
    return [round((arrival.seconds - start) / span * duration) for arrival in traffic]
