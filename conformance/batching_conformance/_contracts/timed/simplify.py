"""Simpler scenarios to try in place of a failing one."""

import math
from collections.abc import Callable, Iterator
from typing import Any

from batching_conformance._contracts.timed.case import (
    Request,
    Scenario,
    is_well_formed,
)
from batching_conformance._core.contract import Counterexample
from batching_conformance._core.moves import deletions, reductions, replaced
from batching_conformance._text import plain_ids

_MOST_TO_POLISH = 8


def _without_cancels(scenario: Scenario) -> Scenario:
    return scenario._replace(requests=tuple(Request(r.at, r.id) for r in scenario.requests))


def complexity(scenario: Scenario) -> tuple[Any, ...]:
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
        (scenario.wait != 10, scenario.wait),
        (scenario.size == 1, scenario.size),
        sum(time != int(time) for time in times),
        sum(times),
        scenario.lag_turns,
        sum(call for call, _ in scenario.failures),
        tuple((len(request.id), request.id) for request in requests),
    )


def simplify(found: Counterexample[Scenario]) -> Iterator[Scenario]:
    return filter(is_well_formed, _candidates(found.case))


def _renamed(scenario: Scenario) -> Scenario:
    pairs = zip(scenario.requests, plain_ids(), strict=False)
    return scenario._replace(requests=tuple(request._replace(id=name) for request, name in pairs))


def _retimed(scenario: Scenario, convert: Callable[[float], float]) -> Scenario:
    requests = tuple(
        Request(convert(r.at), r.id, r.cancel_at and convert(r.cancel_at))
        for r in scenario.requests
    )
    return scenario._replace(
        requests=requests, leave_at=scenario.leave_at and convert(scenario.leave_at)
    )


def _candidates(scenario: Scenario) -> Iterator[Scenario]:
    size, requests = scenario.size, scenario.requests
    yield from (_without_cancels(scenario), _renamed(scenario), scenario._replace(leave_at=None))
    yield from (scenario._replace(lag_turns=turns) for turns in range(scenario.lag_turns))
    yield from (scenario._replace(handler_ms=some) for some in ((), *zip(scenario.handler_ms)))
    yield scenario._replace(holds=())
    yield from (scenario._replace(holds=fewer) for fewer in deletions(scenario.holds))
    yield from _fewer_failures(scenario)
    for fewer in deletions(requests):
        yield scenario._replace(requests=fewer)
        # A smaller batch fills with fewer requests.
        yield scenario._replace(requests=fewer, size=max(size - len(requests) + len(fewer), 1))
    yield from (scenario._replace(size=smaller) for smaller in (*reductions(size, 2), 2))
    yield from _at_usual_wait(scenario)
    if len(requests) <= _MOST_TO_POLISH:
        yield from _polished(scenario)


def _fewer_failures(scenario: Scenario) -> Iterator[Scenario]:
    failures, requests = scenario.failures, scenario.requests
    yield scenario._replace(failures=())
    for count in reductions(len(failures), 1):
        # Each failure needs a request, so they go together.
        spare = len(failures) - count
        yield scenario._replace(failures=failures[:count], requests=requests[:-spare])
    yield from (scenario._replace(failures=fewer) for fewer in deletions(failures))
    if failures and failures[0][0]:
        sooner = scenario._replace(failures=tuple((call - 1, how) for call, how in failures))
        yield from (sooner._replace(requests=requests[n:]) for n in range(scenario.size + 1))


def _at_usual_wait(scenario: Scenario) -> Iterator[Scenario]:
    def scaled(time: float) -> float:
        return round(time * 10 / (scenario.wait or 10))

    handler_ms = tuple(map(scaled, scenario.handler_ms))
    yield _retimed(scenario, scaled)._replace(wait=10, handler_ms=handler_ms)


def _polished(scenario: Scenario) -> Iterator[Scenario]:
    requests = scenario.requests
    letters = dict(zip(sorted({request.id for request in requests}), plain_ids(), strict=False))
    yield scenario._replace(requests=tuple(r._replace(id=letters[r.id]) for r in requests))
    for index, request in enumerate(requests):
        yield scenario._replace(requests=replaced(requests, index, Request(request.at, request.id)))
    instants = {r.at for r in requests} | {r.cancel_at or 0 for r in requests}
    previous: float = 0
    for instant in sorted(instants | {scenario.leave_at or 0}):
        for gap in reductions(math.ceil(instant - previous), 0):
            saved = instant - previous - gap
            yield _retimed(scenario, lambda t: t - saved if t >= instant else t)  # noqa: B023
            yield _retimed(scenario, lambda t: t - saved if t == instant else t)  # noqa: B023
        previous = instant
