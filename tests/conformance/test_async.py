import asyncio
import datetime
import time
from contextlib import asynccontextmanager
from time import monotonic, perf_counter

import pytest

from batching_conformance import Unsupported, run_batcher
from corpus import faulty_batchers_field as field
from corpus import stuck_batchers
from corpus.faulty_batchers_subtle import ClearsListAfterYielding
from corpus.reference_batcher import adapter
from gates import broken_rules, open_gate, verdict_of

# The faulty batcher, its rule, the size limit, the trace, and the batch that shows the fault.
FIELD_FAULTS = [
    ("ChargesElapsedTimeAgain", "never-early", 4, [0, 3, 6], (7, ["a", "b", "c"])),
    ("WaitsFromPreviousBatch", "deadline-reset", 2, [0, 12], (20, ["b"])),
    ("ClearsWakeUpTooSoon", "full-batch", 1, [0, 0], (10, ["b"])),
    ("EachReadWaitsTheWholeLimit", "never-late", 3, [0, 3], (13, ["a", "b"])),
    ("AdmitsOneTooMany", "size-limit", 2, [0, 1, 2], (2, ["a", "b", "c"])),
    ("FullBatchWaitsForTimer", "full-batch", 2, [0, 1], (10, ["a", "b"])),
    ("SizeFlushLeavesTimerArmed", "deadline-reset", 2, [0, 1, 5], (10, ["c"])),
    ("EachArrivalRestartsTimer", "never-late", 4, [0, 6, 12], (22, ["a", "b", "c"])),
]


@pytest.mark.parametrize(("name", "rule", "size", "arrivals", "wrong"), FIELD_FAULTS)
def test_a_timing_fault_from_the_field(name, rule, size, arrivals, wrong):
    run = run_batcher(getattr(field, name), size, 10, arrivals)
    assert wrong in run.batches
    assert run.violations
    assert broken_rules(verdict_of("async", f"{field.__name__}:{name}"))[0] == rule


@pytest.mark.parametrize(
    ("name", "rule", "trace"),
    [
        (
            "CancelledCallerStrandsOthers",
            "cancellation",
            {"arrivals": [0, 2, 30], "cancel": {0: 5}},
        ),
        ("StoppingDropsPartialBatch", "shutdown", {"arrivals": [0], "leave_at": 1}),
    ],
)
def test_a_stranded_caller_from_the_field(name, rule, trace):
    assert "hangs" in run_batcher(getattr(field, name), 3, 10, **trace).violations[0]
    assert broken_rules(verdict_of("async", f"{field.__name__}:{name}")) == [rule]


def test_lag_lets_an_arrival_fall_inside_a_flush():
    assert run_batcher(ClearsListAfterYielding, 3, 10, [0, 10]).violations == []
    raced = run_batcher(ClearsListAfterYielding, 3, 10, [0, 10], lag_turns=2)
    assert raced.violations == ["exactly-once: b arrived at 10, but was never emitted"]
    assert "Each event lags 2 turns" in raced.timeline


def test_every_clock_moves_together_and_an_hour_costs_nothing():
    class Reader:
        clock = time.monotonic
        static = staticmethod(time.monotonic)

    def by_default(clock=time.perf_counter):
        return clock()

    def read():
        loop_time, calendar = asyncio.get_running_loop().time(), datetime.datetime.now()
        named = (
            time.time(),
            time.monotonic(),
            monotonic(),
            perf_counter(),
            time.monotonic_ns() / 1e9,
        )
        return (
            loop_time,
            calendar.timestamp(),
            Reader().clock(),
            Reader.static(),
            by_default(),
            *named,
        )

    elapsed = []

    @asynccontextmanager
    async def reads_clocks(size, wait, emit):
        async def submit(item):
            before = read()
            await asyncio.sleep(wait / 1000)
            elapsed.extend(after - start for after, start in zip(read(), before, strict=True))
            return (await emit([item]))[0]

        yield submit

    run = run_batcher(reads_clocks, 2, 3_600_000, [0])
    assert run.batches == [(3_600_000, ["a"])]
    assert elapsed == pytest.approx([3600] * 10, abs=1e-5)
    assert type(time.monotonic) is type(monotonic) is type(Reader.clock) is type(len)


def test_a_finding_repeats_on_the_real_clock():
    late = run_batcher(field.EachReadWaitsTheWholeLimit, 3, 10, [0, 3], real_time=True)
    assert late.batches[0][0] > 12.9
    assert late.violations


@pytest.mark.parametrize("name", ["UsesThreadingTimer", "UsesLongLivedThread", "SleepsInExecutor"])
def test_a_batcher_that_keeps_time_on_a_thread_is_not_judged(name):
    with open_gate("async", f"corpus.stuck_batchers:{name}") as gate:
        assert gate.load_error.startswith("not supported")
        assert all(gate.run(check).failed for check in gate.check_ids)


def test_run_batcher_refuses_a_thread_too():
    with pytest.raises(Unsupported, match="thread"):
        run_batcher(stuck_batchers.SleepsInExecutor, 2, 10, [0])


@pytest.mark.parametrize("name", ["SpinsWithoutAwaiting", "DeadlocksInSubmit", "DeadlocksOnExit"])
def test_a_batcher_that_spins_or_deadlocks_is_a_finding(name):
    assert verdict_of("async", f"corpus.stuck_batchers:{name}", timeout=1).findings


@pytest.mark.parametrize(
    ("trace", "complaint"),
    [
        ({"arrivals": []}, "there must be arrivals"),
        ({"arrivals": [5, 0]}, "in order"),
        ({"arrivals": [0], "ids": "ab"}, "equally long"),
        ({"arrivals": [0], "cancel": {1: 5}}, "1 is not a whole number from 0 to 0"),
        ({"arrivals": [0], "lag_turns": -1}, "-1 is not a whole number"),
        ({"arrivals": [float("nan")]}, "not a usable time"),
    ],
)
def test_a_bad_trace_is_refused(trace, complaint):
    with pytest.raises(ValueError, match=complaint):
        run_batcher(adapter, 2, 10, **trace)
