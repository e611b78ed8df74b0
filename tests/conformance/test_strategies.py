"""The public strategies, used as in a user's own test."""

import random

import pytest
from hypothesis import find, given, seed, settings
from hypothesis import strategies as st

from batching_conformance import run_batcher, strategies
from batching_conformance._contracts.simulator.model import simulate
from batching_reference import BatchScheduler, FakeClock, continuous_batching_sim
from corpus.async_batchers.reference import adapter
from corpus.index import implementations

SCHEDULERS = implementations("scheduler")

QUICK = settings(max_examples=25, database=None, deadline=None)


def least(strategy, is_failing):
    """What Hypothesis reports, at its default of 100 examples."""
    return find(strategy, is_failing, settings=settings(QUICK, max_examples=100),
                random=random.Random(0))  # fmt: skip


def agrees(implementation, trace):
    clock = FakeClock(trace.start_ms)
    scheduler = implementation(trace.max_batch_size, trace.max_wait_ms, clock)
    for call in trace.calls:
        clock.move_to(call.at)
        if getattr(scheduler, call.method)(*call.args) != call.expected:
            return False
    return True


@seed(0)
@QUICK
@given(strategies.scheduler_traces())
def test_a_trace_expects_what_the_reference_gives(trace):
    assert agrees(BatchScheduler, trace)


@pytest.mark.parametrize(
    ("fault", "fewest_calls"),
    [
        (SCHEDULERS.AdmitsOneTooMany, 1),
        (SCHEDULERS.FlushAllKeepsQueue, 3),
        (SCHEDULERS.DueOnlyAtExactDeadline, 2),
        (SCHEDULERS.EachArrivalRestartsTimer, 3),
        (SCHEDULERS.SizeFlushKeepsTimer, 4),
    ],
)
def test_a_failing_trace_shrinks_to_within_two_calls_of_the_least(fault, fewest_calls):
    trace = least(strategies.scheduler_traces(), lambda trace: not agrees(fault, trace))
    assert len(trace.calls) <= fewest_calls + 2


@seed(0)
@QUICK
@given(strategies.scheduler_traces(max_batch_size=7, max_wait_ms=st.integers(3, 4), max_calls=5))
def test_keywords_set_the_size_wait_and_length_of_a_trace(trace):
    assert trace.max_batch_size == 7
    assert trace.max_wait_ms in (3, 4)
    assert len(trace.calls) <= 5


@seed(0)
@QUICK
@given(strategies.simulator_workloads())
def test_a_workload_is_the_arguments_of_a_simulator(arguments):
    assert continuous_batching_sim(*arguments) == simulate(*arguments)


def test_a_failing_workload_shrinks_to_within_two_requests_of_the_least():
    def differs(arguments):
        return implementations("simulator").StaticBatching(*arguments) != simulate(*arguments)

    requests, _, _ = least(strategies.simulator_workloads(), differs)
    assert len(requests) <= 2 + 2


@seed(0)
@QUICK
@given(strategies.batcher_traces())
def test_a_batcher_trace_is_the_arguments_of_run_batcher(trace):
    assert run_batcher(adapter, **trace).violations == []


@pytest.mark.parametrize("strategy", [strategies.scheduler_traces, strategies.simulator_workloads])
def test_hypothesis_prints_a_failing_example_as_its_value(strategy):
    @QUICK
    @given(strategy())
    def fails(case):
        raise AssertionError

    with pytest.raises(AssertionError) as failure:
        fails()
    printed = "\n".join(failure.value.__notes__)
    assert "case=" in printed
    assert "_compose" not in printed + repr(strategy())
