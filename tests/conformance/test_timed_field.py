"""Faults that were reported against real batchers, each on its trace and beside a mended twin."""

import pytest

from batching_conformance import run_batcher
from corpus.index import implementations

ASYNC, THREADED = implementations("async"), implementations("threaded")

# The faulty batcher, the size limit, the arrivals, and when which batch leaves: rightly, wrongly.
MISTIMED = [
    ("ChargesElapsedTimeAgain", 4, [0, 3, 6], (10, "abc"), (7, "abc")),
    ("WaitsFromPreviousBatch", 2, [0, 12], (22, "b"), (20, "b")),
    ("ClearsWakeUpTooSoon", 1, [0, 0], (0, "b"), (10, "b")),
    ("EachReadWaitsTheWholeLimit", 3, [0, 3], (10, "ab"), (13, "ab")),
    ("AdmitsOneTooMany", 2, [0, 1, 2], (1, "ab"), (2, "abc")),
    ("FullBatchWaitsForTimer", 2, [0, 1], (1, "ab"), (10, "ab")),
    ("SizeFlushLeavesTimerArmed", 2, [0, 1, 5], (15, "c"), (10, "c")),
    ("EachArrivalRestartsTimer", 4, [0, 6, 12], (10, "ab"), (22, "abc")),
]
PLAIN = pytest.mark.parametrize(
    ("faulty", "mended"),
    [
        pytest.param(ASYNC, ASYNC.WorkerSurvivesErrors, id="async"),
        pytest.param(THREADED, THREADED.ConditionAndWorker, id="threaded"),
    ],
)
WHEN_THINGS_GO_WRONG = pytest.mark.parametrize(
    ("faulty", "valid"),
    [
        pytest.param(ASYNC, ASYNC, id="async"),
        pytest.param(THREADED, THREADED, id="threaded"),
    ],
)


def batches(run):
    return [(round(at, 2), "".join(ids)) for at, ids in run.batches]


def rules(run):
    return {violation.partition(":")[0] for violation in run.violations}


def twins(faulty, mended, *trace, **options):
    """The run of each. The mended one has broken no rule."""
    wrong, right = (run_batcher(adapter, *trace, **options) for adapter in (faulty, mended))
    assert right.violations == right.advice == []
    return wrong, right


@PLAIN
@pytest.mark.parametrize(("name", "size", "arrivals", "rightly", "wrongly"), MISTIMED)
def test_a_mistimed_batch(faulty, mended, name, size, arrivals, rightly, wrongly):
    wrong, right = twins(getattr(faulty, name), mended, size, 10, arrivals)
    assert wrongly in batches(wrong)
    assert wrong.violations
    assert rightly in batches(right)


@PLAIN
def test_a_caller_that_gives_up_strands_the_others(faulty, mended):
    wrong, right = twins(
        faulty.CancelledCallerStrandsOthers, mended, 3, 10, [0, 2, 30], cancel={0: 5}
    )
    assert wrong.outcomes == ["gave up", "hangs", "own result"]
    assert wrong.violations
    assert right.outcomes == ["gave up", "own result", "own result"]


@PLAIN
def test_stopping_drops_the_partial_batch(faulty, mended):
    wrong, right = twins(faulty.StoppingDropsPartialBatch, mended, 3, 10, [0], leave_at=1)
    assert (wrong.outcomes, rules(wrong)) == (["hangs"], {"shutdown"})
    assert right.outcomes == ["own result"]


@WHEN_THINGS_GO_WRONG
def test_a_handlers_error_ends_the_worker(faulty, valid):
    wrong, right = twins(
        faulty.ErrorEndsWorker, valid.WorkerSurvivesErrors, 1, 10, [0, 1], fail={0: "raises"}
    )
    assert (wrong.outcomes, rules(wrong)) == (["hangs", "hangs"], {"handler-error"})
    assert right.outcomes == ["error", "own result"]


@WHEN_THINGS_GO_WRONG
def test_too_few_results_strand_the_last_callers(faulty, valid):
    pair = faulty.ZipStrandsLastCallers, valid.MiscountFailsWholeBatch
    wrong, right = twins(*pair, 2, 10, [0, 1], fail={0: "too few"})
    assert (wrong.outcomes, rules(wrong)) == (["own result", "hangs"], {"result-count"})
    assert right.outcomes == ["error", "error"]


def test_a_timed_flush_cancels_its_own_task():
    pair = (
        ASYNC.TimedFlushCancelsItself,
        ASYNC.TimedFlushSparesItself,
    )
    wrong, _ = twins(*pair, 2, 10, [0], handler_ms=[5], require=["handler-finishes"])
    assert wrong.violations == ["handler-finishes: the handler of [a] was cancelled at 10"]


@WHEN_THINGS_GO_WRONG
def test_closing_stops_the_sender_before_the_intake(faulty, valid):
    pair = faulty.StopsSenderBeforeIntake, valid.StopsIntakeBeforeSender
    wrong, right = twins(*pair, 2, 10, [6], leave_at=1)
    assert (wrong.outcomes, rules(wrong)) == (["hangs"], {"after-close"})
    assert right.outcomes == ["error"]


@WHEN_THINGS_GO_WRONG
def test_the_wait_starts_when_the_worker_comes_back(faulty, valid):
    pair = faulty.WaitStartsWhenWorkerReturns, valid.WorkerSurvivesErrors
    wrong, right = twins(*pair, 2, 10, [0, 1, 5], handler_ms=[25], require=["backlog"])
    assert (batches(wrong)[-1], rules(wrong)) == ((36, "c"), {"backlog"})
    assert batches(right)[-1] == (26, "c")


@WHEN_THINGS_GO_WRONG
def test_batches_are_sealed_behind_a_busy_model(faulty, valid):
    pair = faulty.SealsBatchesBehindBusyModel, valid.WorkerSurvivesErrors
    wrong, right = twins(*pair, 4, 0, [0, 1, 2], handler_ms=[25], require=["backlog-merge"])
    assert (batches(wrong)[1:], rules(wrong)) == ([(25, "b"), (50, "c")], {"backlog-merge"})
    assert batches(right)[1:] == [(25, "bc")]


def test_an_arrival_just_as_the_flusher_goes_idle_wakes_nobody():
    faulty = THREADED.ArrivalAsFlusherRetiresWakesNobody
    assert run_batcher(faulty, 2, 10, [0, 10], lag_turns=1).violations == []
    # This hold names no line, so that each is tried.
    anywhere = [("thread work", "faulty_timing.py", 0)]
    pair = faulty, THREADED.FlusherRetiresUnderLock
    wrong, _ = twins(*pair, 2, 10, [0, 10], lag_turns=1, holds=anywhere)
    assert wrong.violations[0].endswith("but it left only at shutdown")
    assert "self.flush_planned = False" in wrong.timeline


def test_the_queue_is_wiped_after_a_batch():
    pair = THREADED.WipesQueueAfterBatch, THREADED.RemovesOnlyWhatItHandled
    wrong, right = twins(*pair, 1, 10, [0, 1], handler_ms=[5])
    assert (wrong.outcomes, rules(wrong)) == (["own result", "hangs"], {"exactly-once"})
    assert batches(right) == [(0, "a"), (5, "b")]
