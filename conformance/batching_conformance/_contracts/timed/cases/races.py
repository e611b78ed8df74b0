"""Scenarios in which threads meet in one instant, each with every way to pre-empt them."""

import heapq
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice, product
from typing import Any

from batching_conformance._contracts.timed.case import Request, Scenario, arriving
from batching_conformance._contracts.timed.cases.budgets import keyed, weighing
from batching_conformance._contracts.timed.cases.generate import design_of
from batching_conformance._contracts.timed.cases.sweeps import meeting_idle_timers
from batching_conformance._contracts.timed.run import Run
from batching_conformance._core.sampling import Sampler


def _meeting(
    size: int, arrivals: list[float], handler_ms: float = 0, leave_at: float | None = None
) -> Scenario:
    return Scenario(size, 10, arriving(arrivals), (handler_ms,) if handler_ms else (), leave_at)


def _in_both_orders(*meetings: Scenario) -> list[Scenario]:
    """A timer and a caller wake in one instant, and either may run first."""
    return [meeting._replace(lag_turns=lag) for meeting, lag in product(meetings, (0, 1))]


def _caller_by_caller(*meetings: Scenario) -> list[Scenario]:
    """The batcher's threads run between two callers, where they can be held for the second."""
    return [meeting._replace(lag_turns=1) for meeting in meetings]


# The wait is 10 ms.
_QUICK_MEETINGS = [
    *_in_both_orders(
        _meeting(3, [0, 10]),  # an arrival and the deadline
        _meeting(2, [0, 10, 10]),  # a size flush, the deadline and the next batch
        _meeting(2, [0, 0, 5]),  # two callers that fill a batch
        _meeting(3, [0], leave_at=10),  # closing and the deadline
    ),
    *_caller_by_caller(_meeting(2, [0, 0, 0])),  # one caller more than fits
]
_MEETINGS = [
    *_QUICK_MEETINGS,
    *_in_both_orders(
        _meeting(2, [0, 10]),  # a size flush and the deadline
        _meeting(2, [0, 10, 13]),  # the same, and a request that a stale timer would catch
        _meeting(1, [0, 0]),  # two batches at once
        _meeting(2, [0, 5, 10], handler_ms=5),  # an arrival and the end of a handler
        _meeting(2, [0, 11, 15], handler_ms=5),  # a size flush and the end of a handler
        _meeting(2, [0, 1, 2], handler_ms=5, leave_at=6),  # closing and the end of a handler
        # The deadline and a caller that gives up.
        Scenario(3, 10, (Request(0, "a", cancel_at=10), Request(1, "b"), Request(30, "c"))),
    ),
    *_caller_by_caller(
        _meeting(3, [0, 0]),  # two callers that start a batch
        _meeting(2, [0, 1, 1]),  # one caller more than fits, with the batcher waiting
    ),
    _meeting(3, [0], leave_at=5),  # closing and a batcher that waits
    _meeting(3, [0], leave_at=20),  # closing and a batcher that is idle
]
_LATE_MEETINGS = _in_both_orders(
    _meeting(3, [5], leave_at=5),
    _meeting(3, [0, 5], leave_at=5),
    _meeting(2, [0, 10], leave_at=10),
)
# The budget is 4.
_WEIGHED_MEETINGS = [
    *_in_both_orders(weighing(3, [0, 10], (3, 2))),  # the deadline and a request that does not fit
    *_caller_by_caller(weighing(4, [0, 1, 1], (1, 2, 2))),  # two callers that each would fit
]
_KEYED_MEETINGS = [
    *_caller_by_caller(keyed(2, [0, 0], (1, 2))),  # two keys that start a batch
    *_in_both_orders(keyed(3, [0, 10], (1, 2))),  # one key's deadline and another's arrival
]
_USUAL_POINTS = 600
_MOST_PAIRS = 4000
_MOST_STAND_INS = 10_000


def schedules(sampler: Sampler) -> Iterator[Scenario]:
    meetings = list(sampler.by_effort(_QUICK_MEETINGS, _MEETINGS, _MEETINGS))
    meetings += _in_both_orders(*meeting_idle_timers(sampler))
    if design_of(sampler).weights:
        meetings += _WEIGHED_MEETINGS
    if design_of(sampler).keys:
        meetings += _KEYED_MEETINGS
    return map(_with_lone_request, _with_each_hold(meetings, sampler))


def _with_lone_request(scenario: Scenario) -> Scenario:
    """Some races show only later, as by a timer that they leave running or stop for good."""
    if scenario.leave_at is not None:
        return scenario
    last = scenario.requests[-1]
    lone = Request(last.at + 3 * scenario.wait // 2, chr(ord(last.id) + 1), key=last.key)
    return scenario._replace(requests=(*scenario.requests, lone))


def with_closing(sampler: Sampler) -> Iterator[Scenario]:
    """For after-close. A batcher with no threads has no points to hold at."""
    return _with_each_hold(_LATE_MEETINGS[: sampler.by_effort(2, 4, 6)], sampler)


def stand_ins(scenario: Scenario, play: Callable[[Scenario], Any]) -> Iterator[Scenario]:
    """The scenario with any other holds, so that an edit which moves a line hides no race."""
    schedules = [scenario._replace(holds=())]
    for _ in range(min(len(scenario.holds), 2)):
        longer = (
            schedule._replace(holds=(*schedule.holds, point))
            for schedule in schedules
            if isinstance(run := play(schedule._replace(lists_points=True)), Run)
            for point in run.clock.points
        )
        schedules = list(islice(longer, _MOST_STAND_INS))
        yield from schedules


def claim(sampler: Sampler) -> str:
    counts = sampler.counts
    where = f"in {counts['scenarios']} scenarios where callers, a deadline and closing meet"
    claims = []
    for depth, one, several in (
        (1, "single pre-emption", "single pre-emptions"),
        (2, "pair", "pairs"),
    ):
        tried, found = counts[f"tried {depth}"], counts[f"found {depth}"]
        if depth == 1 or found:
            sample = f"all the {several} that were tried (a sample of {tried:,} from {found:,})"
            claims.append(f"every {one} ({found:,})" if tried == found else sample)
    return f"{' and '.join(claims)} {where}"


def _with_each_hold(starts: Iterable[Scenario], sampler: Sampler) -> Iterator[Scenario]:
    to_pair = []
    for start in starts:
        yield start
        if (run := _with_points(start, sampler)) is not None:
            sampler.counts["scenarios"] += 1
            # A thread that spins has hundreds of points that are all alike, and is slow to trace.
            share = 10 if run.clock.was_nudged else 1
            # The budget is of work, and a run that passes thousands of points is that much dearer.
            share = max(share, len(run.clock.points) // _USUAL_POINTS)
            most = sampler.by_effort(120, 600, 3000) // share
            singles = _at_most(most, _one_more_hold(start, run, sampler), sampler)
            to_pair.append((singles, _MOST_PAIRS // share))
            yield from singles
    for singles, most in to_pair if sampler.effort == "thorough" else ():
        pairs = (_one_more_hold(one, _with_points(one, sampler), sampler) for one in singles)
        yield from _at_most(most, chain.from_iterable(pairs), sampler)


def _one_more_hold(scenario: Scenario, run: Run | None, sampler: Sampler) -> list[Scenario]:
    """The last point first: of the holds that show a race, that one is just before the harm."""
    points = run.clock.points if run else ()
    sampler.counts[f"found {len(scenario.holds) + 1}"] += len(points)
    return [scenario._replace(holds=(*scenario.holds, point)) for point in reversed(points)]


def _with_points(scenario: Scenario, sampler: Sampler) -> Run | None:
    run = sampler.observe(scenario._replace(lists_points=True))
    return run if isinstance(run, Run) and not run.traits.refuses_limits else None


def _at_most(most: int, schedules: Iterable[Scenario], sampler: Sampler) -> list[Scenario]:
    """If there are too many, prefer early visits: the later ones are mostly rounds of a loop."""
    (choices,) = sampler.choices(1)

    def priority(numbered: tuple[int, Scenario]) -> tuple[int, int]:
        return max(hold.visit for hold in numbered[1].holds) // 4, choices.below(2**30)

    chosen = [one for _, one in sorted(heapq.nsmallest(most, enumerate(schedules), key=priority))]
    sampler.counts.update(f"tried {len(one.holds)}" for one in chosen)
    return chosen
