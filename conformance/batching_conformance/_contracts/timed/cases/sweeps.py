"""Scenarios that are listed: all the small ones, and those aimed at one kind of fault."""

from collections.abc import Iterable, Iterator
from itertools import accumulate, permutations, product

from batching_conformance._contracts.timed.case import (
    ERRORS,
    Failure,
    Scenario,
    arriving,
    with_design,
    with_tolerance,
)
from batching_conformance._contracts.timed.cases.generate import LAGS, ODD_WAITS, compose, design_of
from batching_conformance._contracts.timed.run import Run
from batching_conformance._core.sampling import Sampler

_SMALL_GAPS = (0, 3, 7, 10, 12)
# So little later that it is in the same instant, and yet second.
_JUST_AFTER_MS = 0.001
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
    played = _as_played(Scenario(1, 10, arriving(_SMALL_GAPS)), sampler)
    *gaps, longest = (str(request.at) for request in played.requests)
    return (
        f"every trace of up to {_exhaustive_count(sampler)} arrivals {', '.join(gaps)} or "
        f"{longest} ms apart, with a wait of {played.wait} ms, at sizes up to 4"
    )


def _as_played(scenario: Scenario, sampler: Sampler) -> Scenario:
    """A tolerance slows a scenario down."""
    scenario = with_tolerance(scenario, sampler.tolerance_ms or 0)
    return with_design(scenario, design_of(sampler))


def _at_each_lag(scenarios: Iterable[Scenario], sampler: Sampler) -> Iterator[Scenario]:
    for scenario, turns in product(scenarios, sampler.by_effort(LAGS[:3], LAGS, range(1, 25))):
        yield scenario._replace(lag_turns=turns)


def racing_arrivals(sampler: Sampler) -> Iterator[Scenario]:
    """Arrivals at the instant when a batch fills, falls due or has been handled."""
    arrivals = ((0, 0, 0), (0, 0, 0, 0, 0), (0, 10), (0, 10, 10, 10), (0, 0, 4), (0, 14))
    scenarios = [
        Scenario(2, 10, arriving(times), handler)
        for times, handler in product(arrivals, ((), (4,)))
    ]
    # These do not fill the batch that is leaving, so only its deadline sends it off.
    scenarios += [Scenario(4, 10, arriving(times)) for times in ((0, 10), (0, 10, 10))]
    return _at_each_lag(scenarios, sampler)


def racing_cancellations(sampler: Sampler) -> Iterator[Scenario]:
    """The first caller gives up at the instant when something happens to its batch."""
    first, *others = arriving((0, 2, 60))
    scenarios = (
        Scenario(3, 10, (first._replace(cancel_at=at), *others), handler)
        for at, handler in ((10, ()), (10, (4,)), (14, (4,)))
    )
    yield from _at_each_lag(scenarios, sampler)
    # Right after its own arrival, after the arrival that fills its batch, and before closing.
    close_calls = [
        Scenario(2, 10, (first._replace(cancel_at=at + _JUST_AFTER_MS), *others)) for at in (0, 2)
    ]
    leaving = first._replace(cancel_at=5 - _JUST_AFTER_MS), others[0]
    close_calls.append(Scenario(3, 10, leaving, leave_at=5))
    yield from close_calls
    yield from _at_each_lag(close_calls, sampler)


def each_cancellation(sampler: Sampler) -> Iterator[Scenario]:
    """Each of three callers gives up at each stage: waiting, at the deadline, and being handled."""
    sizes, handlers = sampler.by_effort(((3,), ((),)), *[((2, 3, 4), ((), (8,)))] * 2)
    for size, handler, place, patience in product(sizes, handlers, range(3), (1, 3, 10, 13)):
        requests = list(arriving((0, 2, 4, 6, 60)))
        requests[place] = requests[place]._replace(cancel_at=requests[place].at + patience)
        yield Scenario(size, 10, tuple(requests), handler)
        if patience == 1:
            yield Scenario(size, 10, tuple(r._replace(id="x") for r in requests), handler)
    yield from _several_cancellations(sampler)
    yield from _cancellations_under_way()


def _several_cancellations(sampler: Sampler) -> Iterator[Scenario]:
    """Two or all of a batch give up, in each order; and whole batches do, time after time."""
    for order in (*permutations(range(3), 2), (0, 1, 2), (2, 1, 0)):
        requests = list(arriving((0, 0, 0, 7, 60)))
        for at, place in enumerate(order, start=1):
            requests[place] = requests[place]._replace(cancel_at=at)
        yield Scenario(5, 10, tuple(requests))
    *abandoned, last = arriving(range(0, 20 * sampler.by_effort(20, 140, 1100), 20))
    yield Scenario(2, 10, (*(r._replace(cancel_at=r.at + 1) for r in abandoned), last))


def _cancellations_under_way() -> Iterator[Scenario]:
    """A caller gives up while it is pending at closing, or is queued behind a slow handler."""
    for place in range(2):
        requests = list(arriving((0, 1)))
        requests[place] = requests[place]._replace(cancel_at=3)
        yield Scenario(3, 10, tuple(requests), leave_at=5)
    for size in (1, 2):
        # The whole second batch gives up, and a third waits behind it.
        requests = list(arriving(range(3 * size)))
        for place in range(size, 2 * size):
            requests[place] = requests[place]._replace(cancel_at=8)
        yield Scenario(size, 10, tuple(requests), (25,))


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
    yield Scenario(8, 10, arriving([0] * backlog), handler_ms=(5,))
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
    silent = _as_played(Scenario(3, 10, arriving([0, _LONG_SILENCE_MS])), sampler)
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
    yield from _at_each_lag(meetings, sampler)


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
    yield Scenario(2, 10, arriving(23 * n + at for n in range(rounds) for at in (0, 0, 1, 12)))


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
        requests = list(arriving([0, 1, 2, 90]))
        requests[place] = requests[place]._replace(cancel_at=at)
        yield Scenario(4, 10, tuple(requests), (5,), failures=(Failure(0, how),))


def _failing_again_and_again(size: int, count: int, how: str) -> Scenario:
    failures = tuple(Failure(call, how) for call in range(count))
    return Scenario(size, 10, arriving(range(0, 20 * (count + 2), 20)), failures=failures)


def slow_handlers(sampler: Sampler) -> Iterator[Scenario]:
    """Batches that leave by time or by size, with more to come while their handlers run."""
    traffic = ([0], [0, 1], [0, 12], [0, 12, 13], [0, 1, 2, 3], [0, 1, 5, 30])
    for arrivals, handler in product(traffic, (5, 25, 99)):
        # The rule's 100 ms do not grow with a tolerance, as the rest of the scenario does.
        yield _as_played(Scenario(2, 10, arriving(arrivals)), sampler)._replace(
            handler_ms=(handler,)
        )
    first, second = arriving([0, 1])
    for size, at in product((2, 3), (3, 12)):
        yield Scenario(size, 10, (first._replace(cancel_at=at), second), (25,))
        yield Scenario(size, 10, (first, second._replace(cancel_at=at)), (25,))


def late_requests(sampler: Sampler) -> Iterator[Scenario]:
    """Requests in the instant of closing, while closing waits for a handler, and long after."""
    for earlier, late, handler in product(
        ([], [0], [0, 0]), ([1], [1, 1], [3], [6, 7], [60]), ((), (5,), (25,))
    ):
        scenario = Scenario(2, 10, arriving([*earlier, *late]), handler, leave_at=1)
        yield scenario
        if late == [1] and sampler.effort != "quick":
            yield from _at_each_lag([scenario], sampler)
