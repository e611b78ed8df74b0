from hypothesis import Phase, find, given, seed, settings

from batching_conformance import run_batcher, strategies
from batching_conformance._contracts.simulator.model import simulate
from batching_reference import BatchScheduler, FakeClock, continuous_batching_sim
from corpus.reference_batcher import adapter

QUICK = settings(max_examples=25, database=None, deadline=None)


def results(implementation, trace):
    clock = FakeClock(trace.start_ms)
    scheduler = implementation(trace.max_batch_size, trace.max_wait_ms, clock)
    for call in trace.calls:
        clock.move_to(call.at)
        yield getattr(scheduler, call.method)(*call.args)


@seed(0)
@QUICK
@given(strategies.scheduler_traces())
def test_a_trace_expects_what_the_reference_gives(trace):
    assert list(results(BatchScheduler, trace)) == [call.expected for call in trace.calls]


def test_traces_tell_a_faulty_scheduler_from_the_reference():
    def is_late(size, wait, clock):
        return BatchScheduler(size, wait + 1, clock)

    def differs(trace):
        return list(results(is_late, trace)) != [call.expected for call in trace.calls]

    no_shrinking = settings(QUICK, max_examples=200, phases=[Phase.generate], derandomize=True)
    assert differs(find(strategies.scheduler_traces(), differs, settings=no_shrinking))


@seed(0)
@QUICK
@given(strategies.simulator_workloads())
def test_a_workload_is_the_arguments_of_a_simulator(arguments):
    assert continuous_batching_sim(*arguments) == simulate(*arguments)


@seed(0)
@QUICK
@given(strategies.batcher_traces())
def test_a_batcher_trace_is_the_arguments_of_run_batcher(trace):
    assert run_batcher(adapter, **trace).violations == []
