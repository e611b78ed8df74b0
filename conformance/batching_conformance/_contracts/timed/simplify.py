"""The shrinker's moves that take a knowledge of scenarios: those that change several things."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

from batching_conformance._contracts.timed.case import PLAIN_KEY, Scenario, retimed, scaled
from batching_conformance._contracts.timed.plainer import WITHOUT
from batching_conformance._core.contract import Counterexample
from batching_conformance._core.moves import deletions, reductions, replaced
from batching_conformance._text import plain_ids

_MOST_TO_POLISH = 8
_USUAL_WAIT = 10


def complexity(scenario: Scenario) -> tuple[Any, ...]:
    """Scenarios that are easier to read sort first."""
    requests = scenario.requests
    times = [r.at for r in requests] + [r.cancel_at or 0 for r in requests]
    times += [*scenario.handler_ms, scenario.leave_at or 0]
    return (
        len(scenario.holds),
        sum(request.cancel_at is not None for request in requests),
        scenario.leave_at is not None,
        len(scenario.failures),
        bool(scenario.lag_turns),
        len(scenario.handler_ms),
        len(requests),
        (scenario.wait != _USUAL_WAIT, scenario.wait),
        (scenario.size == 1, scenario.size),
        (scenario.budget or 0, sum(request.weight for request in requests)),
        sum(time != int(time) for time in times),
        sum(times),
        scenario.lag_turns,
        [(one.call, len(one.how)) for one in scenario.failures],
        [(len(request.id), request.id) for request in requests],
        [(len(request.key), request.key) for request in requests],
        abs(scenario.clock_step[1]) if scenario.clock_step else 0,
    )


def simplify(found: Counterexample[Scenario]) -> Iterator[Scenario]:
    scenario, size, requests = found.case, found.case.size, found.case.requests
    if found.mismatch.request is not None:
        # A long history affords only a few trials, and this one takes away the most.
        yield scenario._replace(requests=requests[: found.mismatch.request + 1])
    for without in reversed(WITHOUT.values()):
        yield without(scenario)
    yield from _fewer_failures(scenario)
    for fewer in deletions(requests):
        yield scenario._replace(requests=fewer)
        # A smaller batch fills with fewer requests.
        yield scenario._replace(requests=fewer, size=max(size - len(requests) + len(fewer), 1))
    yield scaled(
        scenario, lambda ms: round(ms * _USUAL_WAIT / (scenario.wait or _USUAL_WAIT))
    )._replace(wait=_USUAL_WAIT)
    yield from _lighter(scenario)
    if len(requests) <= _MOST_TO_POLISH:
        yield from _renamed(scenario)
        yield from _closer_together(scenario)


def _fewer_failures(scenario: Scenario) -> Iterator[Scenario]:
    failures, requests = scenario.failures, scenario.requests
    if not failures:
        return
    yield scenario._replace(failures=tuple(one._replace(how="raises") for one in failures))
    for count in reductions(len(failures), 1):
        # Each failure needs a request, so they go together.
        spare = len(failures) - count
        yield scenario._replace(failures=failures[:count], requests=requests[:-spare])
    sooner = scenario._replace(failures=tuple(one._replace(call=one.call - 1) for one in failures))
    for dropped in range(min(scenario.size, _MOST_TO_POLISH) + 1):
        yield sooner._replace(requests=requests[dropped:])


def _lighter(scenario: Scenario) -> Iterator[Scenario]:
    """A smaller budget, with weights that stand to it as they did."""
    budget, requests = scenario.budget, scenario.requests
    if budget is None:
        return
    for smaller in reductions(budget, 1):
        for rounded in (math.floor, math.ceil):
            lighter = (r._replace(weight=rounded(r.weight * smaller / budget)) for r in requests)
            yield scenario._replace(budget=smaller, requests=tuple(lighter))
    for index, request in enumerate(requests[:_MOST_TO_POLISH]):
        one_less = replaced(requests, index, request._replace(weight=request.weight - 1))
        yield scenario._replace(budget=budget - 1, requests=one_less)


def _renamed(scenario: Scenario) -> Iterator[Scenario]:
    """IDs in the same order, and keys in the order in which they first come."""
    requests = scenario.requests
    in_order = sorted({request.id for request in requests if request.id})
    letters = {"": ""} | dict(zip(in_order, plain_ids(), strict=False))
    yield scenario._replace(requests=tuple(r._replace(id=letters[r.id]) for r in requests))
    keys = list(dict.fromkeys(request.key for request in requests))
    if keys != [PLAIN_KEY]:
        numbered = (r._replace(key=f"k{keys.index(r.key) + 1}") for r in requests)
        yield scenario._replace(requests=tuple(numbered))


def _closer_together(scenario: Scenario) -> Iterator[Scenario]:
    """With one gap shortened: for the instant after it alone, or for all that follows."""
    instants = {r.at for r in scenario.requests} | {r.cancel_at or 0 for r in scenario.requests}
    previous: float = 0
    for instant in sorted(instants | {scenario.leave_at or 0}):
        for gap in reductions(math.ceil(instant - previous), 0):
            saved = instant - previous - gap
            yield retimed(scenario, partial(_moved, first=instant, last=math.inf, by=-saved))
            yield retimed(scenario, partial(_moved, first=instant, last=instant, by=-saved))
        previous = instant


def _moved(at: float, first: float, last: float, by: float) -> float:
    return round(at + by, 6) if first <= at <= last else at
