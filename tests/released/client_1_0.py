"""A user's tests, written against every public name of 1.0.0. Never edit it to make it pass."""

import asyncio
import time
from contextlib import asynccontextmanager

import pytest
from hypothesis import HealthCheck, given, settings

from batching_conformance import (
    BatcherRun,
    Scheduler,
    SchedulerImplementation,
    Unsupported,
    leaping_clocks,
    run_batcher,
)
from batching_conformance.strategies import (
    SchedulerCall,
    SchedulerTrace,
    batcher_traces,
    scheduler_traces,
    simulator_workloads,
)
from batching_reference import (
    AsyncBatcher,
    BatchScheduler,
    FakeClock,
    RequestResult,
    SimulationResult,
    Trace,
    TraceError,
    continuous_batching_sim,
    read_trace,
    simulate_requests,
)

FEW = settings(
    max_examples=5, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
REQUESTS = [{"id": "a", "arrival_time": 0, "num_tokens": 2}]


@asynccontextmanager
async def adapter(max_batch_size, max_wait_ms, emit):
    if max_batch_size == 99:
        raise Unsupported("too large")
    async with AsyncBatcher(emit, max_batch_size, max_wait_ms) as batcher:
        yield batcher.submit


def test_fixtures(scheduler_factory, fake_clock):
    scheduler = scheduler_factory(max_batch_size=2, max_wait_ms=10)
    scheduler.add("a")
    fake_clock.advance(4)
    fake_clock.move_to(10)
    assert scheduler.flush_due() == ["a"]


def test_reference_scheduler():
    build: SchedulerImplementation = BatchScheduler
    scheduler = build(max_batch_size=2, max_wait_ms=10, now_ms=FakeClock(5))
    assert isinstance(scheduler, Scheduler)
    assert (scheduler.add("a"), scheduler.deadline_ms, scheduler.flush_all()) == (None, 15, ["a"])


def test_reference_batcher():
    async def double(items):
        return [2 * item for item in items]

    async def main():
        # A plain function that returns an awaitable is a handler too.
        batcher = AsyncBatcher(handler=lambda items: double(items), max_batch_size=2, max_wait_ms=1)
        results = await asyncio.gather(*map(batcher.submit, (1, 2, 3)))
        await batcher.aclose()
        return results

    assert asyncio.run(main()) == [2, 4, 6]


def test_simulator():
    result: SimulationResult = continuous_batching_sim(REQUESTS, 1, time_per_token=0.5)
    assert result["throughput_tps"] == 2
    assert simulate_requests(REQUESTS, 1, 0.5) == [RequestResult("a", 0, 2, 0, 1, 0, 0.5, 1)]


def test_trace_files(tmp_path):
    (file := tmp_path / "trace.csv").write_text("arrival_time,num_tokens\n0.5,3\n")
    trace = read_trace(file)
    assert isinstance(trace, Trace)
    assert (list(trace.arrival_times), list(trace.num_tokens)) == ([0.5], [3])
    with pytest.raises(TraceError):
        read_trace(tmp_path / "missing.csv")


def test_run_batcher():
    run = run_batcher(
        adapter,
        max_batch_size=2,
        max_wait_ms=10,
        arrivals=[0, 1, 2, 3],
        ids=["x", "y", "z", "w"],
        cancel={0: 2},
        handler_ms=[5],
        leave_at=20,
        lag_turns=1,
        real_time=False,
    )
    assert (run.batches, run.violations) == ([(1, ["x", "y"]), (3, ["z", "w"])], [])
    assert repr(BatcherRun(run.batches, run.violations, run.timeline)) == run.timeline
    with pytest.raises(Unsupported):
        run_batcher(adapter, 99, 10, [0])


def test_leaping_clocks():
    with leaping_clocks() as leap:
        before = time.monotonic(), time.time()
        leap(1000)
        assert min(time.monotonic() - before[0], time.time() - before[1]) > 999


@FEW
@given(scheduler_traces())
def test_scheduler_traces(trace: SchedulerTrace):
    size, wait, start, calls = trace
    scheduler = BatchScheduler(size, wait, clock := FakeClock(start))
    for call in calls:
        at, method, args, expected = SchedulerCall(*call)
        clock.move_to(at)
        assert getattr(scheduler, method)(*args) == expected


@FEW
@given(simulator_workloads())
def test_simulator_workloads(arguments):
    assert continuous_batching_sim(*arguments)["completed"] == len(arguments[0])


@FEW
@given(batcher_traces())
def test_batcher_traces(trace):
    assert run_batcher(adapter, **trace).violations == []
