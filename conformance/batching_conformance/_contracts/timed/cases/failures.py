"""Listed scenarios in which the handler raises, or returns the wrong number of results."""

from collections.abc import Iterator
from itertools import product

from batching_conformance._contracts.timed.case import (
    ERRORS,
    Failure,
    Scenario,
    arriving,
    giving_up,
)
from batching_conformance._core.sampling import Sampler


def handler_errors(sampler: Sampler) -> Iterator[Scenario]:
    yield from _failing(sampler, "raises")
    for error in ERRORS:
        # In a batch that leaves by size, and in one that leaves by time.
        failures = Failure(0, f"raises {error}"), Failure(1, f"raises {error}")
        yield Scenario(2, 10, arriving([0, 1, 20, 60]), failures=failures)
        # A permit may leak with one kind of error alone, and most likely with a timeout.
        count = sampler.by_effort(12, 70, 300) if error == "TimeoutError" else 4
        yield _failing_again_and_again(1, count, f"raises {error}")
    for error in ERRORS[:3]:
        yield Scenario(
            2, 10, arriving([0, 1, 2, 60]), (5,), failures=(Failure(0, f"raises {error}"),)
        )


def miscounts(sampler: Sampler) -> Iterator[Scenario]:
    yield from _failing(sampler, "too few")
    yield from _failing(sampler, "too many")


def _failing(sampler: Sampler, how: str) -> Iterator[Scenario]:
    """At once or after a while, with requests queued behind; then many times over."""
    traffic = ([0, 40], [0, 1, 2, 3, 40], [0, 12, 13, 60], [0, 0, 0, 0, 0])
    for size, arrivals, handler, call in product((1, 2, 3), traffic, ((), (5,), (25,)), (0, 1)):
        if sampler.by_effort((size, call) == (2, 0), size == 2 or call == 0, True):
            yield Scenario(size, 10, arriving(arrivals), handler, failures=(Failure(call, how),))
    # Closing must cope with a failure too: in the batch that it flushes, and amid a backlog.
    for count, handler_ms, call in (
        (1, 0, 0),
        (1, 5, 0),
        (3, 0, 0),
        (7, 5, 0),
        (7, 5, 1),
        (7, 5, 2),
    ):
        failures = (Failure(call, how),)
        yield Scenario(2, 10, arriving([0] * count), (handler_ms,), leave_at=1, failures=failures)
    # So that a permit which leaks with each failure runs out. A batcher may retry each many times.
    most = sampler.by_effort(20, 140, 1100)
    for count, size in ((3, 1), (3, 2), (12, 1), (most, 2)):
        yield _failing_again_and_again(size, count, how)
    # A caller gives up before the call that fails, during it, or while a retry is put off.
    for place, at in product(range(sampler.by_effort(1, 3, 3)), (3, 12, 16)):
        failing = Scenario(4, 10, arriving([0, 1, 2, 90]), (5,), failures=(Failure(0, how),))
        yield giving_up(failing, {place: at})


def _failing_again_and_again(size: int, count: int, how: str) -> Scenario:
    failures = tuple(Failure(call, how) for call in range(count))
    return Scenario(size, 10, arriving(range(0, 20 * (count + 2), 20)), failures=failures)
