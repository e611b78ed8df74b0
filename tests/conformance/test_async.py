"""The gate for asyncio batchers."""

import pytest

from batching_conformance import run_batcher
from corpus.async_batchers.faulty_cancellation import ChecksCancelledOneHopBeforeAnswering
from corpus.async_batchers.faulty_delivery import ClearsListAfterYielding
from corpus.async_batchers.stuck import DeadlocksInSubmit, DeadlocksOnExit
from gates import broken_rules, open_gate, verdict_of


def test_lag_lets_an_arrival_fall_inside_a_flush():
    assert run_batcher(ClearsListAfterYielding, 3, 10, [0, 10]).violations == []
    raced = run_batcher(ClearsListAfterYielding, 3, 10, [0, 10], lag_turns=2)
    assert raced.violations == ["exactly-once: b arrived at 10, but was never emitted"]
    assert "Each event lags 2 turns" in raced.timeline


def test_lag_lets_a_cancellation_fall_inside_an_answer():
    trace = ChecksCancelledOneHopBeforeAnswering, 3, 10, [0, 2, 60]
    assert run_batcher(*trace, cancel={0: 10}).outcomes[:2] == ["gave up", "own result"]
    assert run_batcher(*trace, cancel={0: 10}, lag_turns=1).outcomes[:2] == ["gave up", "hangs"]


def test_a_deadlock_is_a_violation():
    assert run_batcher(DeadlocksInSubmit, 2, 10, [0]).outcomes == ["hangs"]
    assert run_batcher(DeadlocksOnExit, 2, 10, [0]).violations == [
        "shutdown: the adapter never finished leaving its context"
    ]


def test_a_batcher_that_spins_without_awaiting_is_a_finding():
    target = "corpus.async_batchers.stuck:SpinsWithoutAwaiting"
    (finding,) = verdict_of("async", target, checks=["exactly-once"], timeout=0.5).findings
    assert "hung" in finding.explanation
    assert "stuck.py" in finding.details


def test_callers_that_hang_after_a_handlers_error_fail_the_gate_with_no_flag():
    target = "corpus.async_batchers.faulty_handlers:ErrorEndsWorker"
    verdict = verdict_of("async", target)
    assert verdict.findings[0].explanation.startswith("the handler raised at 10; b arrived at 11")
    assert (verdict.word, broken_rules(verdict)) == ("fails", ["handler-error"])
    assert "fail={0: 'raises'}" in verdict.findings[0].reproducer
    assert "isolated" not in verdict.findings[0].reproducer


@pytest.mark.parametrize(
    ("contract", "target", "flag"),
    [
        ("async", "corpus.threaded_batchers.valid_designs:answers_nobody", "--batching-threaded"),
        ("threaded", "corpus.async_batchers.reference:adapter", "--batching-async"),
        # Its constructor needs a running loop.
        ("threaded", "corpus.async_batchers.valid_designs:CallLater", "--batching-async"),
    ],
)
def test_an_adapter_that_is_given_to_the_wrong_flag_gets_a_hint(contract, target, flag):
    with open_gate(contract, target) as gate:
        assert gate.load_error.endswith(f"so use {flag}")
