"""Scenarios as they are saved in a report. A key that was added later may be missing."""

from typing import Any

from batching_conformance._contracts.timed.arguments import as_scenario
from batching_conformance._contracts.timed.case import TOLERANCE_MS, Scenario
from batching_conformance._core.validation import word
from batching_conformance._virtual.holds import Hold


def to_json(scenario: Scenario) -> dict[str, Any]:
    saved: dict[str, Any] = {
        "max_batch_size": scenario.size,
        "max_wait_ms": scenario.wait,
        "requests": [request._asdict() for request in scenario.requests],
        "handler_ms": list(scenario.handler_ms),
        "leave_at": scenario.leave_at,
        "lag_turns": scenario.lag_turns,
    }
    if scenario.failures:
        saved["failures"] = [{"call": call, "how": how} for call, how in scenario.failures]
    if scenario.holds:
        saved["holds"] = [hold._asdict() for hold in scenario.holds]
    if scenario.tolerance_ms != TOLERANCE_MS:
        saved["tolerance_ms"] = scenario.tolerance_ms
    return saved


def from_json(saved: Any) -> Scenario:
    requests = saved["requests"]
    return as_scenario(
        saved["max_batch_size"],
        saved["max_wait_ms"],
        arrivals=[one["at"] for one in requests],
        ids=[word(one["id"]) for one in requests],
        cancel={
            n: one["cancel_at"] for n, one in enumerate(requests) if one["cancel_at"] is not None
        },
        handler_ms=saved["handler_ms"],
        leave_at=saved["leave_at"],
        lag_turns=saved["lag_turns"],
        fail={one["call"]: one["how"] for one in saved.get("failures", ())},
        holds=[[one[field] for field in Hold._fields] for one in saved.get("holds", ())],
        tolerance_ms=saved.get("tolerance_ms", TOLERANCE_MS),
    )
