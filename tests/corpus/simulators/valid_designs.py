"""Conforming simulators, written as oddly as the contract allows."""

import heapq
import math
from collections.abc import Mapping
from fractions import Fraction
from types import MappingProxyType

from corpus import conforms
from corpus.simulators.base import Simulation, simulator


def _by_arrival(requests, convert):
    pairs = [(convert(request["arrival_time"]), request["num_tokens"]) for request in requests]
    return sorted(pairs, key=lambda pair: pair[0])


def _summary(requests, spans, unit=1):
    """The result for `spans` of (arrival, start, end), counted in `unit` seconds."""
    tokens = sum(request["num_tokens"] for request in requests)
    seconds = float(max((end for _, _, end in spans), default=0) * unit) or 1.0
    latency = float(sum(end - arrival for arrival, _, end in spans) * unit)
    queued = float(sum(start - arrival for arrival, start, _ in spans) * unit)
    return {
        "avg_latency": round(latency / (len(spans) or 1), 4),
        "avg_queue_time": round(queued / (len(spans) or 1), 4),
        "completed": len(spans),
        "throughput_tps": round(tokens / seconds, 4),
        "total_time": round(seconds, 4),
        "total_tokens_generated": tokens,
    }


def _place(jobs, slots, step):
    """Give each job in turn the slot that frees first. Needs exact numbers."""
    free_at = [0] * min(slots, len(jobs))
    busy_until = 0
    spans = []
    for arrival, tokens in jobs:
        if arrival >= busy_until:
            start = arrival
        else:
            next_boundary = arrival + (busy_until - arrival) % step
            start = max(next_boundary, free_at[0])
        end = start + max(tokens, 1) * step
        heapq.heapreplace(free_at, end)
        busy_until = max(busy_until, end)
        spans.append((arrival, start, end))
    return spans


@conforms
@simulator
class StepByStep(Simulation):
    pass


@conforms
def slot_heap_in_fractions(requests, max_batch_size, time_per_token):
    jobs = _by_arrival(requests, Fraction)
    return _summary(requests, _place(jobs, max_batch_size, Fraction(time_per_token)))


@conforms
def integer_ticks(requests, max_batch_size, time_per_token):
    times = [time_per_token, *(request["arrival_time"] for request in requests)]
    rate = math.lcm(*(Fraction(time).denominator for time in times))
    jobs = _by_arrival(requests, lambda time: int(Fraction(time) * rate))
    spans = _place(jobs, max_batch_size, int(Fraction(time_per_token) * rate))
    return _summary(requests, spans, Fraction(1, rate))


@conforms
def event_driven(requests, max_batch_size, time_per_token):
    """Leaps to the next completion or admission."""
    step, now = Fraction(time_per_token), 0
    stack = _by_arrival(requests, Fraction)[::-1]
    ends, spans = [], []
    while stack:
        if not ends:
            now = max(now, stack[-1][0])
        elif len(ends) == max_batch_size:
            now = ends[0]
        else:
            now = min(ends[0], now + math.ceil((stack[-1][0] - now) / step) * step)
        while ends and ends[0] <= now:
            heapq.heappop(ends)
        while stack and stack[-1][0] <= now and len(ends) < max_batch_size:
            arrival, tokens = stack.pop()
            end = now + (tokens or 1) * step
            heapq.heappush(ends, end)
            spans.append((arrival, now, end))
    return _summary(requests, spans)


@conforms
@simulator
class MultipliesInsteadOfAdding(Simulation):
    def wake(self):
        super().wake()
        self.origin, self.steps = self.clock, 0

    def tick(self):
        self.clock = self.origin + (self.steps + 1) * self.step_time


@conforms
@simulator
class ExtraKeys(Simulation):
    def report(self):
        extras = {"engine": "steps", "steps": self.steps, "p99": math.nan, "trace": None}
        return extras | super().report()


@conforms
@simulator
class ReadOnlyResult(Simulation):
    def report(self):
        return MappingProxyType(super().report())


class _Result(Mapping):
    def __init__(self, values):
        self._values = values

    def __getitem__(self, key):
        return self._values[key]

    def __iter__(self):
        return reversed(self._values)

    def __len__(self):
        return len(self._values)

    def __eq__(self, other):
        return False


@conforms
@simulator
class MappingThatEqualsNothing(Simulation):
    def report(self):
        return _Result(super().report())


@conforms
@simulator
class TiesRoundUp(Simulation):
    def rounded(self, value):
        return math.floor(Fraction(value) * 10_000 + Fraction(1, 2)) / 10_000


@conforms
@simulator
class ExactTiesRoundDown(Simulation):
    """Also divides exactly, so it sees ties that a float quotient misses."""

    def mean(self, values):
        return sum(map(Fraction, values)) / len(values) if values else 0

    def throughput(self):
        return self.tokens() / Fraction(self.duration())

    def rounded(self, value):
        return math.ceil(Fraction(value) * 10_000 - Fraction(1, 2)) / 10_000


@conforms
@simulator
class IntsForWholeValues(Simulation):
    def rounded(self, value):
        value = super().rounded(value)
        return int(value) if value == int(value) else value


@conforms
@simulator
class FloatsForCounts(Simulation):
    def report(self):
        return {key: float(value) for key, value in super().report().items()}
