"""Simpler scenarios to try in place of a failing one."""

import math
from collections.abc import Callable, Iterator
from typing import Any

from batching_conformance._async.scenario import (
    Request,
    Scenario,
    cancellations,
    has_equal_ids,
    is_well_formed,
)
from batching_conformance._engine.contract import Counterexample
from batching_conformance._engine.moves import deletions, reductions, replaced
from batching_conformance._text import plain_ids

_MOST_TO_POLISH = 8


def with_plain_ids(scenario: Scenario) -> Scenario:
    """Distinct IDs are kept, since their order may matter."""
    return _renamed(scenario) if has_equal_ids(scenario) else scenario


def without_cancels(scenario: Scenario) -> Scenario:
    return scenario._replace(requests=tuple(Request(r.at, r.id) for r in scenario.requests))


def complexity(scenario: Scenario) -> tuple[Any, ...]:
    requests = scenario.requests
    times = [r.at for r in requests] + [r.cancel_at or 0 for r in requests]
    times += [*scenario.handler_ms, scenario.leave_at or 0]
    return (
        cancellations(scenario),
        has_equal_ids(scenario),
        scenario.leave_at is not None,
        bool(scenario.lag_turns),
        len(scenario.handler_ms),
        len(requests),
        (scenario.wait != 10, scenario.wait),
        (scenario.size == 1, scenario.size),
        sum(time != int(time) for time in times),
        sum(times),
        scenario.lag_turns,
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
    yield from (without_cancels(scenario), _renamed(scenario), scenario._replace(leave_at=None))
    yield from (scenario._replace(lag_turns=turns) for turns in range(scenario.lag_turns))
    yield from (scenario._replace(handler_ms=some) for some in ((), *zip(scenario.handler_ms)))
    for fewer in deletions(requests):
        yield scenario._replace(requests=fewer)
        # A smaller batch fills with fewer requests.
        yield scenario._replace(requests=fewer, size=max(size - len(requests) + len(fewer), 1))
    yield from (scenario._replace(size=smaller) for smaller in (*reductions(size, 2), 2))
    yield from _at_usual_wait(scenario)
    if len(requests) <= _MOST_TO_POLISH:
        yield from _polished(scenario)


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
