"""A scenario as the arguments of `run_batcher`, and back."""

from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any

from batching_conformance._contracts.timed.case import (
    FAILURES,
    MOST_LAG_TURNS,
    ORDER_OF_EVENTS,
    TOLERANCE_MS,
    Request,
    Scenario,
    is_well_formed,
)
from batching_conformance._core.validation import finite, line_of_text, one_of, require, whole
from batching_conformance._text import plain_ids
from batching_conformance._virtual.holds import Hold


def as_scenario(
    max_batch_size: int,
    max_wait_ms: float,
    arrivals: Sequence[float],
    ids: Sequence[str] | None = None,
    cancel: Mapping[int, float] | None = None,
    handler_ms: Sequence[float] = (),
    leave_at: float | None = None,
    lag_turns: int = 0,
    fail: Mapping[int, str] | None = None,
    holds: Sequence[Sequence[Any]] = (),
    tolerance_ms: float = TOLERANCE_MS,
) -> Scenario:
    """Raises ValueError with the cause."""
    names = list(islice(plain_ids(), len(arrivals)) if ids is None else ids)
    cancels = {whole(n, 0, len(arrivals) - 1): finite(at) for n, at in (cancel or {}).items()}
    require(len(names) == len(arrivals), "ids and arrivals must be equally long")
    require(all(type(name) is str for name in names), "ids must be strings")
    is_usable = not fail or (
        isinstance(fail, Mapping) and all(v in FAILURES for v in fail.values())
    )
    require(is_usable, f"fail maps a call's index to one of {FAILURES}")
    failures = [(whole(call), one_of(how, FAILURES)) for call, how in (fail or {}).items()]
    scenario = Scenario(
        whole(max_batch_size, 1),
        finite(max_wait_ms, 0),
        tuple(Request(finite(at), names[n], cancels.get(n)) for n, at in enumerate(arrivals)),
        tuple(finite(ms, 0) for ms in handler_ms),
        None if leave_at is None else finite(leave_at),
        whole(lag_turns, 0, MOST_LAG_TURNS),
        tuple(sorted(failures)),
        tuple(map(_hold, holds)),
        max(finite(tolerance_ms, 0), TOLERANCE_MS),
    )
    require(is_well_formed(scenario), ORDER_OF_EVENTS)
    return scenario


def _hold(fields: Sequence[Any]) -> Hold:
    require(3 <= len(fields) <= 5, "a hold is a thread, a file, a line, a visit and a lock")
    thread, file, *numbers = fields
    return Hold(line_of_text(thread), line_of_text(file), *map(whole, numbers))


def as_arguments(scenario: Scenario) -> dict[str, Any]:
    requests = scenario.requests
    arguments: dict[str, Any] = {
        "max_batch_size": scenario.size,
        "max_wait_ms": scenario.wait,
        "arrivals": [request.at for request in requests],
        "ids": [request.id for request in requests],
        "cancel": {n: r.cancel_at for n, r in enumerate(requests) if r.cancel_at is not None},
        "handler_ms": scenario.handler_ms,
        "leave_at": scenario.leave_at,
        "lag_turns": scenario.lag_turns,
    }
    if scenario.failures:
        arguments["fail"] = dict(scenario.failures)
    if scenario.holds:
        arguments["holds"] = list(map(tuple, scenario.holds))
    if scenario.tolerance_ms != TOLERANCE_MS:
        arguments["tolerance_ms"] = scenario.tolerance_ms
    return arguments
