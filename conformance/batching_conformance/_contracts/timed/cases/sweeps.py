"""Scenarios that are listed: all the small ones, and those aimed at one kind of fault."""

from collections.abc import Iterator
from itertools import accumulate, product

from batching_conformance._contracts.timed.case import (
    Scenario,
    arriving,
    giving_up,
)
from batching_conformance._contracts.timed.cases.generate import (
    ODD_WAITS,
    as_played,
    at_each_lag,
    compose,
)
from batching_conformance._contracts.timed.run import Run
from batching_conformance._core.sampling import Sampler

_SMALL_GAPS = (0, 3, 7, 10, 12)
# Longer than the usual limits on how long a worker or a key may be idle.
_LONG_SILENCE_MS = 700_000
# A batcher with more timers than this in a silence has a tick that never stops.
_MOST_IDLE_TIMERS = 100
FALSY_RESULTS = ("''", "0", "None", "False", "[]")


def _exhaustive_count(sampler: Sampler) -> int:
    return sampler.by_effort(3, 4, 6)


def exhaustive(sampler: Sampler) -> Iterator[Scenario]:
    most = _exhaustive_count(sampler)
    for count in range(1, most + 1):
        # The shorter traces also begin after a pause, for a timer that runs from the start.
        for gaps in product((0, 3) if count < most else (0,), *[_SMALL_GAPS] * (count - 1)):
            for size in range(1, min(count + 1, 4) + 1):
                yield Scenario(size, 10, arriving(accumulate(gaps)))


def exhaustive_claim(sampler: Sampler) -> str:
    played = as_played(Scenario(1, 10, arriving(_SMALL_GAPS)), sampler)
    *gaps, longest = (str(request.at) for request in played.requests)
    return (
        f"every trace of up to {_exhaustive_count(sampler)} arrivals {', '.join(gaps)} or "
        f"{longest} ms apart, with a wait of {played.wait} ms, at sizes up to 4"
    )


def racing_arrivals(sampler: Sampler) -> Iterator[Scenario]:
    """Arrivals at the instant when a batch fills, falls due or has been handled."""
    arrivals = ((0, 0, 0), (0, 0, 0, 0, 0), (0, 10), (0, 10, 10, 10), (0, 0, 4), (0, 14))
    scenarios = [
        Scenario(2, 10, arriving(times), handler)
        for times, handler in product(arrivals, ((), (4,)))
    ]
    # These do not fill the batch that is leaving, so only its deadline sends it off.
    scenarios += [Scenario(4, 10, arriving(times)) for times in ((0, 10), (0, 10, 10))]
    return at_each_lag(scenarios, sampler)


def large(sampler: Sampler) -> Iterator[Scenario]:
    for size in sampler.by_effort((17, 130), (17, 65, 257, 1100), (17, 65, 257, 1100, 4200)):
        yield Scenario(size, 10, arriving([0] * (size + 2)))
    for batches in sampler.by_effort((16,), (16, 256), (16, 256, 1024)):
        yield Scenario(2, 10, arriving([*[0] * 2 * batches, 5]))
    for silence in (1500, 4_000_000):
        yield Scenario(3, 10, arriving([0, silence, silence + 3]))
    # Load starts every worker that a batcher may have, and a long silence may retire them all.
    yield Scenario(2, 10, arriving([*[0] * 40, *[1_000_000] * 3]), handler_ms=(5,))
    backlog = sampler.by_effort(130, 1100, 11_000)
    yield Scenario(7, 10, arriving([0] * backlog), handler_ms=(5,))
    yield Scenario(2, 10, arriving(7 * n + n % 3 * 3 for n in range(backlog // 2)))


def odd_waits(sampler: Sampler) -> Iterator[Scenario]:
    """A batcher may round a wait, drop its whole seconds, or take 0 for "not set"."""
    for wait in dict.fromkeys(ODD_WAITS):
        yield compose(3, wait, [(0, "a", None), (3, "b", None)])


def odd_phases(sampler: Sampler) -> Iterator[Scenario]:
    """Lone requests off any grid. A poller is latest when a deadline follows a poll."""
    count = sampler.by_effort(12, 40, 400)
    yield Scenario(2, 10, arriving(round(23.618 * n + 0.05, 3) for n in range(count)))


def bursts(sampler: Sampler) -> Iterator[Scenario]:
    for size, count, handler_ms in ((32, 128, 5), (8, 100, 1))[: sampler.by_effort(1, 1, 2)]:
        yield Scenario(size, 10, arriving([0] * count), (handler_ms,))


def silences(sampler: Sampler) -> Iterator[Scenario]:
    """Requests that nothing follows for a long time: at first, and after each kind of batch."""
    traffic = ([0], [0, 0, 0], [0, 1, 5], [0, 12], [0, 35], [0, 1, 2, 3, 4], [1500], [0, 25_000])
    for arrivals, handler_ms in product(traffic, ((), (25,))):
        yield Scenario(2, 10, arriving(arrivals), handler_ms)
    for size, wait, count in ((1, 10, 2), (2, 0, 1), (8, 1, 3), (64, 1500, 65)):
        yield Scenario(size, wait, arriving([0] * count))


def meeting_idle_timers(sampler: Sampler) -> list[Scenario]:
    """An arrival just as an idle batcher wakes by itself, as to retire a worker or drop a key."""
    silent = as_played(Scenario(3, 10, arriving([0, _LONG_SILENCE_MS])), sampler)
    run = sampler.observe(silent)
    if not isinstance(run, Run) or not run.emissions:
        return []
    start, end = run.emissions[0].at, silent.requests[-1].at
    times = [round(at, 6) for at in run.clock.idle_timers if start < at < end]
    chosen = times[:1] if len(times) > _MOST_IDLE_TIMERS else [*times[:2], *times[-1:]]
    return [silent._replace(requests=arriving([0, at])) for at in dict.fromkeys(chosen)]


def racing_idle_timers(sampler: Sampler) -> Iterator[Scenario]:
    meetings = meeting_idle_timers(sampler)
    yield from meetings
    yield from at_each_lag(meetings, sampler)


def falsy_results(sampler: Sampler) -> Iterator[Scenario]:
    for result in FALSY_RESULTS:
        yield Scenario(2, 10, arriving([0, 1, 20]), result=result)


def falsy_ids(sampler: Sampler) -> Iterator[Scenario]:
    """Alone, and in each place of a batch that leaves by size or by time."""
    traffic = (
        (2, [0, 40]),
        (2, [0, 1, 2, 40]),
        (4, [0, 1, 2, 40]),
        (2, [0, 0, 0, 40]),
        (1, [0, 1]),
    )
    for (size, arrivals), handler_ms in product(traffic, ((), (25,))):
        for place in range(len(arrivals) - 1):
            requests = list(arriving(arrivals))
            requests[place] = requests[place]._replace(id="")
            yield Scenario(size, 10, tuple(requests), handler_ms)


def long_history(sampler: Sampler) -> Iterator[Scenario]:
    """Each round has a batch that leaves by size, and two that leave by time."""
    rounds = sampler.by_effort(350, 1050, 5600)
    arrivals = [23 * n + at for n in range(rounds) for at in (0, 0, 1, 12)]
    # One less at the start, so that a full batch straddles each round number, where a ring wraps.
    yield Scenario(2, 10, arriving(arrivals[1:]))


def clock_steps(sampler: Sampler) -> Iterator[Scenario]:
    """While a request is pending, with and without an arrival that has the batcher look again."""
    for arrivals, step in product(([0], [0, 6], [0, 1, 2, 6, 30]), (-50, 50, -3_600_000)):
        yield Scenario(3, 10, arriving(arrivals), clock_step=(5, step))


def backlogs(sampler: Sampler) -> Iterator[Scenario]:
    """Requests that pile up behind a slow handler, to a partial batch, a full one or several."""
    piles = ([5], [5, 20], [2, 3], [2, 3, 4], [12, 24, 36], [2, 3, 4, 5, 6, 7, 8], [23], [2, 3, 24])
    limits = [(2, 10), (4, 0), (3, 10), (4, 10), (1, 10)][: sampler.by_effort(2, 5, 5)]
    handlers: list[tuple[float, ...]] = [(25,), (60, 5)]
    for (size, wait), pile, handler in product(
        limits, piles, handlers[: sampler.by_effort(1, 2, 2)]
    ):
        yield Scenario(size, wait, arriving([0, 1, *pile]), handler)


def slow_handlers(sampler: Sampler) -> Iterator[Scenario]:
    """Batches that leave by time or by size, with more to come while their handlers run."""
    traffic = ([0], [0, 1], [0, 12], [0, 12, 13], [0, 1, 2, 3], [0, 1, 5, 30])
    for arrivals, handler in product(traffic, (5, 25, 99)):
        # The rule's 100 ms do not grow with a tolerance, as the rest of the scenario does.
        yield as_played(Scenario(2, 10, arriving(arrivals)), sampler)._replace(
            handler_ms=(handler,)
        )
    for size, at, place in product((2, 3), (3, 12), range(2)):
        yield giving_up(Scenario(size, 10, arriving([0, 1]), (25,)), {place: at})


def late_requests(sampler: Sampler) -> Iterator[Scenario]:
    """Requests in the instant of closing, while closing waits for a handler, and long after."""
    for earlier, late, handler in product(
        ([], [0], [0, 0]), ([1], [1, 1], [3], [6, 7], [60]), ((), (5,), (25,))
    ):
        scenario = Scenario(2, 10, arriving([*earlier, *late]), handler, leave_at=1)
        yield scenario
        if late == [1] and sampler.effort != "quick":
            yield from at_each_lag([scenario], sampler)
