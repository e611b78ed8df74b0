"""Hypothesis strategies for the cases that the gate's differential checks draw."""

from typing import Any, Literal, NamedTuple

from hypothesis import strategies as st

from batching_conformance._async import generate as scenarios
from batching_conformance._engine.sampling import RECIPE_BYTES, Dice
from batching_conformance._scheduler.compose import compose
from batching_conformance._scheduler.model import right_results
from batching_conformance._scheduler.trace import spell_out
from batching_conformance._simulator import generate as workloads
from batching_conformance._simulator.workload import requests_of

__all__ = [
    "SchedulerCall",
    "SchedulerTrace",
    "batcher_traces",
    "scheduler_traces",
    "simulator_workloads",
]


class SchedulerCall(NamedTuple):
    """With the clock at ``at``, ``getattr(scheduler, method)(*args)`` must give ``expected``."""

    at: float
    method: Literal["add", "flush_due", "flush_all"]
    args: tuple[str, ...]
    expected: list[str] | None


class SchedulerTrace(NamedTuple):
    max_batch_size: int
    max_wait_ms: float
    start_ms: float
    calls: list[SchedulerCall]


def scheduler_traces() -> st.SearchStrategy[SchedulerTrace]:
    """Calls to one scheduler, aimed at its deadlines. Each has one right answer."""
    return _dice().map(_scheduler_trace)


def simulator_workloads() -> st.SearchStrategy[tuple[list[dict[str, Any]], int, float]]:
    """The three arguments of a simulator, with times whose sums are exact."""
    return _dice().map(_simulator_arguments)


def batcher_traces() -> st.SearchStrategy[dict[str, Any]]:
    """Keyword arguments for `run_batcher`: all but the adapter."""
    return _dice().map(_batcher_arguments)


def _dice() -> st.SearchStrategy[Dice]:
    return st.binary(min_size=RECIPE_BYTES, max_size=RECIPE_BYTES).map(Dice)


def _scheduler_trace(dice: Dice) -> SchedulerTrace:
    features = ("unsorted-ids", "equal-ids", "odd-times", "zero-wait")
    trace = compose(dice, [feature for feature in features if dice.one_in(4)])
    steps: Any = zip(spell_out(trace), right_results(trace), strict=True)
    calls = [
        SchedulerCall(at, method, () if name is None else (name,), expected)
        for (at, method, name, _), expected in steps
    ]
    return SchedulerTrace(*trace.limits[0], trace.start_ms, calls)


def _simulator_arguments(dice: Dice) -> tuple[list[dict[str, Any]], int, float]:
    workload = workloads.compose(dice)
    return requests_of(workload), workload.size, workload.step


def _batcher_arguments(dice: Dice) -> dict[str, Any]:
    size, wait, requests, handler_ms, leave_at, lag_turns = scenarios.compose(dice)
    return {
        "max_batch_size": size,
        "max_wait_ms": wait,
        "arrivals": [request.at for request in requests],
        "ids": [request.id for request in requests],
        "cancel": {n: r.cancel_at for n, r in enumerate(requests) if r.cancel_at is not None},
        "handler_ms": handler_ms,
        "leave_at": leave_at,
        "lag_turns": lag_turns,
    }
