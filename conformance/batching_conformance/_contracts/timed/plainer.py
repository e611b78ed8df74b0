"""For each rule about something unusual in a scenario, the same scenario without that."""

from collections.abc import Callable

from batching_conformance._contracts.timed.case import PLAIN_KEY, Scenario
from batching_conformance._text import plain_ids

_SHORT_HISTORY = 100


def _with_plain_ids(scenario: Scenario) -> Scenario:
    pairs = zip(scenario.requests, plain_ids(), strict=False)
    return scenario._replace(requests=tuple(request._replace(id=name) for request, name in pairs))


def _with_all(scenario: Scenario, **fields: object) -> Scenario:
    requests = tuple(request._replace(**fields) for request in scenario.requests)  # type: ignore[arg-type]
    return scenario._replace(requests=requests)


def _without_failures(scenario: Scenario, prefix: str) -> Scenario:
    failures = tuple(one for one in scenario.failures if not one.how.startswith(prefix))
    return scenario._replace(failures=failures)


def _without_oversized(scenario: Scenario) -> Scenario:
    requests = (
        r._replace(weight=min(r.weight, scenario.budget or r.weight)) for r in scenario.requests
    )
    return scenario._replace(requests=tuple(requests))


def _without_empty_ids(scenario: Scenario) -> Scenario:
    requests = (request._replace(id=request.id or "empty") for request in scenario.requests)
    return scenario._replace(requests=tuple(requests))


def _without_late_requests(scenario: Scenario) -> Scenario:
    in_time = tuple(r for r in scenario.requests if r.at < scenario.closing_time)
    if in_time:
        return scenario._replace(requests=in_time)
    return scenario._replace(leave_at=None)


WITHOUT: dict[str, Callable[[Scenario], Scenario]] = {
    "own-result": lambda scenario: scenario._replace(result=None),
    "no-dedupe": _with_plain_ids,
    "opaque-ids": _without_empty_ids,
    "no-hidden-limits": lambda s: s._replace(requests=s.requests[:_SHORT_HISTORY]),
    "cancellation": lambda scenario: _with_all(scenario, cancel_at=None),
    "handler-error": lambda scenario: _without_failures(scenario, "raises"),
    "result-count": lambda scenario: _without_failures(scenario, "too "),
    "after-close": _without_late_requests,
    "weight-limit": lambda scenario: _with_all(scenario._replace(budget=None), weight=1),
    "oversized": _without_oversized,
    "one-key": lambda scenario: _with_all(scenario, key=PLAIN_KEY),
    "steady-clock": lambda scenario: scenario._replace(clock_step=None),
}
