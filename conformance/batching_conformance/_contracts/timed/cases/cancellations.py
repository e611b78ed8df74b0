"""Listed scenarios in which callers give up."""

from collections.abc import Iterator
from itertools import permutations, product

from batching_conformance._contracts.timed.case import (
    Scenario,
    arriving,
    giving_up,
)
from batching_conformance._contracts.timed.cases.generate import (
    at_each_lag,
    with_each,
)
from batching_conformance._core.sampling import Sampler

# So little later that it is in the same instant, and yet second.
_JUST_AFTER_MS = 0.001


def at_each_stage(sampler: Sampler) -> Iterator[Scenario]:
    """Each of three callers gives up at each stage: waiting, at the deadline, and being handled."""
    sizes, handlers = sampler.by_effort(((3,), ((),)), *[((2, 3, 4), ((), (8,)))] * 2)
    for size, handler, place, patience in product(sizes, handlers, range(3), (1, 3, 10, 13)):
        plain = Scenario(size, 10, arriving((0, 2, 4, 6, 60)), handler)
        scenario = giving_up(plain, {place: plain.requests[place].at + patience})
        yield scenario
        if patience == 1:
            yield with_each(scenario, "id", ["x"])
    yield from _several(sampler)
    yield from _under_way()


def _several(sampler: Sampler) -> Iterator[Scenario]:
    """Two or all of a batch give up, in each order; and whole batches do, time after time."""
    for order in (*permutations(range(3), 2), (0, 1, 2), (2, 1, 0)):
        times = {place: at for at, place in enumerate(order, start=1)}
        yield giving_up(Scenario(5, 10, arriving((0, 0, 0, 7, 60))), times)
    count = sampler.by_effort(20, 140, 1100)
    lone_requests = Scenario(2, 10, arriving(range(0, 20 * count, 20)))
    yield giving_up(lone_requests, {place: 20 * place + 1 for place in range(count - 1)})


def _under_way() -> Iterator[Scenario]:
    """A caller gives up while it is pending at closing, or is queued behind a slow handler."""
    for place in range(2):
        yield giving_up(Scenario(3, 10, arriving((0, 1)), leave_at=5), {place: 3})
    for size in (1, 2):
        # The whole second batch gives up, and a third waits behind it.
        three_batches = Scenario(size, 10, arriving(range(3 * size)), (25,))
        yield giving_up(three_batches, dict.fromkeys(range(size, 2 * size), 8))


def racing(sampler: Sampler) -> Iterator[Scenario]:
    """The first caller gives up at the instant when something happens to its batch."""
    partial = Scenario(3, 10, arriving((0, 2, 60)))
    slow = partial._replace(handler_ms=(4,))
    due_or_handled = [
        giving_up(one, {0: at}) for one, at in ((partial, 10), (slow, 10), (slow, 14))
    ]
    # Right after its own arrival, after the arrival that fills its batch, and before closing.
    close_calls = [giving_up(partial._replace(size=2), {0: at + _JUST_AFTER_MS}) for at in (0, 2)]
    closing = Scenario(3, 10, arriving((0, 2)), leave_at=5)
    close_calls.append(giving_up(closing, {0: 5 - _JUST_AFTER_MS}))
    yield from close_calls
    yield from at_each_lag([*due_or_handled, *close_calls], sampler)
