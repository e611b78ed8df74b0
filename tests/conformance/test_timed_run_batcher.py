"""`run_batcher`, with either kind of adapter."""

import asyncio
import functools
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, contextmanager

import pytest

from batching_conformance import Unsupported, run_batcher
from corpus.async_batchers.reference import adapter
from corpus.index import implementations

ASYNC, THREADED = implementations("async"), implementations("threaded")
BOTH_KINDS = pytest.mark.parametrize("valid", [ASYNC, THREADED], ids=["async", "threaded"])


@pytest.mark.parametrize(
    "any_adapter",
    [
        adapter,
        THREADED.ConditionAndWorker,
        THREADED.BlocksOnSimpleQueues,
        THREADED.answers_nobody,
        functools.partial(THREADED.TimerWithGenerations),
        THREADED.HandlersInSharedPool,
        THREADED.LoopBehindFutures,
        THREADED.NeverStopsItsWorker,
        ASYNC.LoopOnItsOwnThread,
        ASYNC.DecodesInSharedPool,
    ],
)
def test_it_takes_either_kind_again_and_again_and_leaves_nothing_behind(any_adapter):
    threads, state = threading.enumerate(), random.getstate()
    for _ in range(2):
        run = run_batcher(any_adapter, 2, 10, [0, 1, 20])
        assert run.violations == []
        assert [(round(at, 2), ids) for at, ids in run.batches] == [(1, ["a", "b"]), (30, ["c"])]
    assert (threading.enumerate(), random.getstate()) == (threads, state)


@BOTH_KINDS
def test_it_works_inside_an_async_test(valid):
    async def test():
        run = run_batcher(valid.WorkerSurvivesErrors, 2, 10, [0])
        await asyncio.sleep(0.001)
        return run

    assert asyncio.run(test()).outcomes == ["own result"]


def test_calls_from_several_threads_take_turns():
    def play(wait):
        return run_batcher(THREADED.QueueWithTimeouts, 2, wait, [0]).batches

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(play, [5, 6, 7])) == [[(wait, ["a"])] for wait in (5, 6, 7)]


@BOTH_KINDS
def test_a_batcher_may_retry_a_failed_batch(valid):
    run = run_batcher(valid.RetriesInHalves, 2, 10, [0, 1], fail={0: "raises", 1: "raises"})
    assert [ids for _, ids in run.batches] == [["a", "b"], ["a"], ["b"]]
    assert (run.outcomes, run.violations) == (["error", "own result"], [])


def test_jitter_is_the_same_in_each_run():
    jittery = THREADED.RetriesWithJitter
    first, second = (run_batcher(jittery, 1, 10, [0], fail={0: "raises"}) for _ in range(2))
    assert len(first.batches) == 2
    assert first.batches == second.batches


@BOTH_KINDS
def test_a_busy_batcher_may_shed_load(valid):
    run = run_batcher(valid.BoundedQueue, 1, 10, [0, 1, 2], handler_ms=[25])
    assert (run.outcomes, run.violations) == (["own result", "own result", "rejected"], [])


@pytest.mark.parametrize("faulty", [ASYNC, THREADED])
def test_rejected_is_no_way_to_pass(faulty):
    (violation,) = run_batcher(faulty.RefusesEverything, 2, 10, [0]).violations
    assert violation.startswith("exactly-once: a was rejected at 0, although no handler")
    run = run_batcher(faulty.EmitsRefusedRequest, 1, 10, [0, 1, 2], handler_ms=[25])
    assert run.violations[0] == "exactly-once: c was rejected at 2, but emitted at 50"


def test_an_optional_rule_is_advice_until_it_is_required():
    trace = ASYNC.WaitStartsWhenWorkerReturns, 2, 10, [0, 1, 5]
    run = run_batcher(*trace, handler_ms=[25])
    assert (run.violations, len(run.advice)) == ([], 1)
    assert run_batcher(*trace, handler_ms=[25], require=["backlog"]).violations == run.advice


def test_a_timeline_shows_what_each_caller_got():
    run = run_batcher(THREADED.ZipStrandsLastCallers, 2, 10, [0, 1], fail={0: "too few"})
    assert [" ".join(line.split()) for line in run.timeline.splitlines()[:5]] == [
        "max_batch_size=2, max_wait_ms=10",
        "Call 1 of the handler gives a result too few.",
        "ms event expected got its caller",
        "0 submit(a) got its result at 1",
        "1 submit(b) [a b] [a b] fails hangs",
    ]


def test_batches_of_one_instant_are_paired_like_with_like():
    rows = run_batcher(adapter, 1, 10, [0, 0]).timeline.splitlines()[2:]
    assert [row.split()[1:4] for row in rows] == [
        ["submit(a)", "[a]", "[a]"],
        ["submit(b)", "[b]", "[b]"],
    ]


@pytest.mark.parametrize(
    "slow",
    [
        ASYNC.ModelBlocksTheLoop,
        ASYNC.SerialModelInThread,
        THREADED.ModelTakesASecond,
    ],
)
def test_a_model_may_take_time_of_its_own(slow):
    assert run_batcher(slow, 1, 0, [0, 2, 4], cancel={0: 1}, leave_at=5).violations == []
    assert run_batcher(slow, 1, 0, [0] * 100).violations == []


def test_a_batcher_that_blocks_the_loop_to_keep_time_is_late():
    @asynccontextmanager
    async def blocks(size, wait, emit):
        async def submit(item):
            time.sleep(wait / 1000)
            return (await emit([item]))[0]

        yield submit

    (violation,) = run_batcher(blocks, 3, 10, [0, 3]).violations
    assert violation == "never-late: b was pending when the batch left at 10, but stayed"


@pytest.mark.parametrize("faulty", [ASYNC, THREADED])
def test_a_finding_repeats_on_the_real_clock(faulty):
    late = run_batcher(faulty.EachReadWaitsTheWholeLimit, 3, 10, [0, 3], real_time=True)
    assert late.batches[0][0] > 12.9
    assert late.violations


def test_limits_that_the_adapter_refuses_are_unsupported():
    @contextmanager
    def refuses(size, wait, emit):
        raise Unsupported("that would not be batching")
        yield

    with pytest.raises(Unsupported, match="that would not be batching"):
        run_batcher(refuses, 1, 10, [0])


@pytest.mark.parametrize(
    ("trace", "complaint"),
    [
        ({"arrivals": []}, "there must be arrivals"),
        ({"arrivals": [5, 0]}, "in order"),
        ({"arrivals": [0], "ids": "ab"}, "equally long"),
        ({"arrivals": [0], "cancel": {1: 5}}, "cancel: 1 is not a whole number from 0 to 0"),
        ({"arrivals": [0], "lag_turns": -1}, "lag_turns: -1 is not a whole number"),
        ({"arrivals": [float("nan")]}, "not a usable time"),
        ({"arrivals": [0], "fail": {0: "hangs"}}, "fail: 'hangs' is no way to fail"),
        (
            {"arrivals": [0], "require": ["fiffo"]},
            "require: 'fiffo' is not a rule. did you mean fifo",
        ),
        ({"arrivals": [0], "accept": ["exactly-once"]}, "accept: exactly-once cannot be"),
        ({"arrivals": [0], "accept": "fifo"}, "accept is a list of rules"),
        ({"arrivals": 0}, "arrivals: 0 is not a list"),
        ({"arrivals": [0], "handler_ms": 5}, "handler_ms: 5 is not a list"),
        ({"arrivals": [0], "cancel": [5]}, r"cancel: \[5\] is not a dict"),
        ({"arrivals": [0], "ids": [1]}, "ids: 1 is not a string"),
        ({"arrivals": [0], "weights": [0]}, "weights: 0 is not a whole number from 1"),
        ({"arrivals": [0], "weights": [2]}, "need an adapter with declare.weights"),
        ({"arrivals": [0, 1], "keys": ["x", "y"]}, "need an adapter with declare.keys"),
        ({"arrivals": [0], "result": "zero"}, "result: 'zero' is not the source of a literal"),
        ({"arrivals": [0], "clock_step": 5}, "clock_step: 5 is not a list"),
        ({"arrivals": [0], "holds": [("caller a",)]}, "a hold is a thread, a file"),
        ({"arrivals": [0], "holds": [("a", "b.py", 1)], "real_time": True}, "only in virtual time"),
    ],
)
def test_a_bad_trace_is_refused(trace, complaint):
    with pytest.raises(ValueError, match=complaint):
        run_batcher(adapter, 2, 10, **trace)


@pytest.mark.parametrize("valid", [ASYNC, THREADED], ids=["async", "threaded"])
def test_a_retry_is_not_taken_for_a_later_request_with_the_same_id(valid):
    run = run_batcher(valid.RetriesWithJitter, 2, 0, [0, 1], fail={0: "raises"}, ids=["a", "a"])
    assert (run.violations, run.outcomes) == ([], ["own result"] * 2)
