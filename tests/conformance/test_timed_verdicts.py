"""What the gate and `run_batcher` make of a declaration, a known failure or an edited race."""

import asyncio
import inspect
import os
from contextlib import asynccontextmanager

import pytest
from hypothesis import given, settings

from batching_conformance import Unsupported, declare, run_batcher
from batching_conformance.strategies import batcher_traces
from batching_reference import AsyncBatcher
from corpus.async_batchers.reference import adapter, budget_and_keys
from corpus.async_batchers.timer_bases import Debouncer
from corpus.index import implementations, target_of
from gates import broken_rules, open_gate, verdict_of

ASYNC = implementations("async")


def changed(submit_with=lambda submit, item: submit(item), handle=None, wait_factor=1):
    """The reference batcher, with another way to submit or to handle a batch."""

    @asynccontextmanager
    async def adapter(size, wait, emit):
        async def handler(items):
            return await (handle(emit, items) if handle else emit(items))

        async with AsyncBatcher(handler, size, wait * wait_factor) as batcher:
            yield lambda item: submit_with(batcher.submit, item)

    return adapter


has_no_timer = changed(lambda submit, item: asyncio.shield(submit(item)), wait_factor=10**6)


async def forgets_to_return(submit, item):
    await submit(item)


async def times_out(submit, item):
    async with asyncio.timeout(30):
        return await submit(item)


async def refuses_falsy(submit, item):
    if not item:
        raise ValueError("an empty request")
    return await submit(item)


def test_an_undeclared_periodic_batcher_gets_one_finding_and_the_line_to_paste():
    verdict = verdict_of("async", target_of("async:WaitsFromPreviousBatch"))
    timing = {"full-batch", "never-early", "never-late", "deadline-reset"}
    (finding,) = (finding for finding in verdict.findings if finding.rule in timing)
    assert verdict.suggested == {"timer": "periodic"}
    assert '@declare(timer="periodic")' in finding.details


class DiesIfClosedEarly(Debouncer):
    async def close(self):
        if self.pending:
            os._exit(1)
        await super().close()


def test_a_crash_at_closing_does_not_cost_the_line_to_paste():
    verdict = verdict_of("async", f"{__file__}:DiesIfClosedEarly")
    assert broken_rules(verdict) == ["shutdown", "never-late"]
    assert verdict.suggested == {"timer": "idle"}


def test_a_known_failure_of_timing_does_not_hide_a_missing_timer():
    verdict = verdict_of("async", f"{__file__}:has_no_timer", accepted=["never-late"])
    assert (broken_rules(verdict), verdict.suggested) == (["no-stall"], None)


def test_only_what_is_declared_gets_an_item():
    with open_gate("async", "corpus.async_batchers.reference:adapter") as gate:
        plain = set(gate.check_ids)
    with open_gate("async", "corpus.async_batchers.reference:budget_and_keys") as gate:
        assert set(gate.check_ids) - plain == {"weight-limit", "oversized", "one-key"}
        assert gate.applicability.declared == {"weights": "sum", "keys": True}
    assert "races" not in plain


def test_a_submit_that_waits_and_gives_none_must_be_declared():
    silent = changed(forgets_to_return)
    (violation,) = run_batcher(silent, 2, 10, [0]).violations
    assert (violation.rule, "declare(results=False)" in violation) == ("own-result", True)
    assert run_batcher(declare(results=False)(silent), 2, 10, [0]).violations == []


def test_a_batcher_that_promises_results_may_not_answer_nobody():
    promises = declare(results=True)(ASYNC.SyncSubmitIgnoresHandler)
    assert run_batcher(ASYNC.SyncSubmitIgnoresHandler, 2, 10, [0]).violations == []
    assert [one.rule for one in run_batcher(promises, 2, 10, [0]).violations] == ["own-result"]


def test_a_caller_may_time_out_only_where_the_trace_keeps_it_waiting():
    assert run_batcher(changed(times_out), 2, 60_000, [0]).violations == []
    stuck = run_batcher(changed(times_out, wait_factor=10**6), 2, 10, [0])
    assert (stuck.answered_at, stuck.violations[0].rule) == ([30_000], "exactly-once")


def test_a_falsy_id_may_be_refused():
    run = run_batcher(changed(refuses_falsy), 2, 10, [0, 1], ids=["", "b"])
    assert (run.outcomes, run.violations) == (["error", "own result"], [])


@pytest.mark.parametrize(
    "handle",
    [
        lambda emit, items: asyncio.create_task(emit(items)),
        lambda emit, items: asyncio.to_thread(emit.blocking, items),
        lambda emit, items: asyncio.to_thread(lambda: asyncio.run(emit(items))),
    ],
    ids=["as a task", "blocking", "on a loop of its own"],
)
def test_emit_serves_each_way_to_call_a_model(handle):
    run = run_batcher(changed(handle=handle), 1, 10, [0, 20], handler_ms=[5], fail={1: "raises"})
    assert (run.outcomes, run.answered_at, run.violations) == (["own result", "error"], [5, 25], [])


def test_emit_is_known_for_an_async_function():
    seen = []

    def look(emit, items):
        seen.append(inspect.iscoroutinefunction(emit))
        return emit(items)

    run_batcher(changed(handle=look), 1, 10, [0])
    assert seen == [True]


def test_run_batcher_leaves_out_a_known_failure_and_nothing_else():
    trace = ASYNC.CancelledCallerStrandsOthers, 3, 10, [0, 2]
    assert {one.rule for one in run_batcher(*trace, cancel={0: 5}).violations} == {"cancellation"}
    assert run_batcher(*trace, cancel={0: 5}, accept=["cancellation"]).violations == []
    late = changed(wait_factor=2), 2, 10, [0, 30, 60]
    assert run_batcher(*late, accept=["never-late"]).violations == []
    assert run_batcher(*late, cancel={2: 61}, accept=["cancellation"]).violations


@asynccontextmanager
async def needs_a_wait(size, wait, emit):
    if size == 1 or wait == 0:
        raise Unsupported("that would not be batching")
    async with adapter(size, wait, emit) as submit:
        yield submit


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(batcher_traces(adapter=declare(tolerance_ms=2)(needs_a_wait)))
def test_traces_for_an_adapter_keep_to_what_it_supports(trace):
    assert trace["max_batch_size"] > 1
    assert trace["max_wait_ms"] >= 20
    assert not {"weights", "keys", "max_batch_weight"} & set(trace)


@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(batcher_traces(adapter=budget_and_keys, handler_failures=True))
def test_traces_for_an_adapter_have_what_it_declares(trace):
    assert "max_batch_weight" in trace
    run = run_batcher(budget_and_keys, **trace)
    assert not run.violations, str(run)


def test_the_strategy_goes_by_its_own_name():
    assert repr(batcher_traces()) == "batcher_traces()"


def test_a_retry_of_copied_ids_that_repeat_is_not_judged():
    async def retries_copies(emit, items):
        try:
            return await emit([str(item) for item in items])
        except Exception:
            return await emit([str(item) for item in items])

    with pytest.raises(Unsupported, match="looks like its twin"):
        run_batcher(changed(handle=retries_copies), 2, 10, [0, 0], ids="aa", fail={0: "raises"})
