"""Scenarios as they are saved in a report."""

from typing import Any

from batching_conformance._async.scenario import (
    MOST_LAG_TURNS,
    ORDER_OF_EVENTS,
    Request,
    Scenario,
    is_well_formed,
)
from batching_conformance._engine.validation import finite, require, whole, word


def to_json(scenario: Scenario) -> dict[str, Any]:
    return {
        "max_batch_size": scenario.size,
        "max_wait_ms": scenario.wait,
        "requests": [request._asdict() for request in scenario.requests],
        "handler_ms": list(scenario.handler_ms),
        "leave_at": scenario.leave_at,
        "lag_turns": scenario.lag_turns,
    }


def from_json(saved: Any) -> Scenario:
    def optional(value: Any) -> float | None:
        return None if value is None else finite(value, 0)

    scenario = Scenario(
        whole(saved["max_batch_size"], 1),
        finite(saved["max_wait_ms"], 0),
        tuple(
            Request(finite(one["at"], 0), word(one["id"]), optional(one["cancel_at"]))
            for one in saved["requests"]
        ),
        tuple(finite(ms, 0) for ms in saved["handler_ms"]),
        optional(saved["leave_at"]),
        whole(saved["lag_turns"], 0, MOST_LAG_TURNS),
    )
    require(is_well_formed(scenario), ORDER_OF_EVENTS)
    return scenario
