"""Traces under --batching-tolerance, where a poll near a deadline is not judged."""

import math
from collections.abc import Callable, Iterable, Iterator

from batching_conformance._contracts.scheduler.case import Call, Loop, Trace
from batching_conformance._contracts.scheduler.events import Event, drop_events
from batching_conformance._core.sampling import Sampler

Generator = Callable[[Sampler], Iterable[Trace]]


def with_tolerance(trace: Trace, tolerance_ms: float) -> Trace | None:
    """Leave out the polls that are too near a deadline to be judged."""

    def is_near(event: Event) -> bool:
        if not event.is_poll:
            return False
        margin = tolerance_ms + _slack(event.arrivals[0], event.deadline)
        return abs(event.at - event.deadline) <= margin or event.is_left_free

    return drop_events(trace, is_near)


def _slack(*readings: float) -> float:
    """A few units in the last place, which a tolerance allows on top of itself."""
    return 4 * math.ulp(max(map(abs, readings)))


def just_beyond(tolerance_ms: float | None, tick: float, *readings: float) -> float:
    """The least distance from a deadline at which a poll is judged."""
    if tolerance_ms is None:
        return tick
    if type(tick) is int:
        return math.floor(tolerance_ms) + tick
    return max(tick, 1.01 * tolerance_ms + 2 * _slack(*readings))


def stretched(generator: Generator) -> Generator:
    """For traces in whole milliseconds that poll at a deadline, or 1 ms before it.

    Under a tolerance those polls would be left out. So time is stretched and the wait cut a little,
    which puts each of them just outside the tolerance, on the side where it was.
    """

    def generate(sampler: Sampler) -> Iterator[Trace]:
        margin = int(just_beyond(sampler.tolerance_ms, 1))
        for trace in generator(sampler):
            yield trace if sampler.tolerance_ms is None else _stretch(trace, margin)

    return generate


def _stretch(trace: Trace, margin: int) -> Trace:
    factor = 2 * margin

    def later(call: Call) -> Call:
        return call[0] * factor, *call[1:]

    calls = tuple(
        Loop(part.rounds, part.period * factor, tuple(map(later, part.calls)))
        if isinstance(part, Loop)
        else later(part)
        for part in trace.calls
    )
    limits = tuple((size, wait * factor - margin) for size, wait in trace.limits)
    return trace._replace(limits=limits, calls=calls, start_ms=trace.start_ms * factor)
