"""The literal examples vouch for the judges and for the references alike."""

import json

import pytest

from batching_conformance._contracts.scheduler.events import is_due
from batching_conformance._contracts.scheduler.judge import expected_results
from batching_conformance._contracts.simulator.case import is_exact, requests_of
from batching_conformance._contracts.simulator.judge import is_rounding_of
from batching_conformance._contracts.simulator.model import simulate
from batching_conformance._core.sampling import Sampler
from batching_conformance._registry import KINDS
from batching_reference import BatchScheduler, continuous_batching_sim
from rule_tables import contract_of

SCHEDULER, SIMULATOR = contract_of("scheduler"), contract_of("simulator")
TOO_LONG_TO_SPELL_OUT = [(name, "no-hidden-limits") for name in ("async", "threaded", "batcher")]


def examples(contract):
    return [
        pytest.param(example, id=f"{rule.id}-{n}")
        for rule in contract.rules
        for n, example in enumerate(rule.examples)
    ]


def generated(contract, effort="quick", seed=0):
    for check in (*contract.rules, *contract.searches):
        sampler = Sampler(effort, seed, observe=lambda case: None, stream=check.id)
        yield from check.generate(sampler)


@pytest.mark.parametrize("example", examples(SCHEDULER))
def test_scheduler_example(example):
    assert expected_results(example.case) == example.expected
    assert SCHEDULER.driver.play(BatchScheduler, example.case, [0]) == example.expected


@pytest.mark.parametrize("example", examples(SIMULATOR))
def test_simulator_example(example):
    arguments = requests_of(example.case), example.case.size, example.case.step
    assert simulate(*arguments) == example.expected
    assert continuous_batching_sim(*arguments) == example.expected


@pytest.mark.parametrize("name", KINDS)
def test_each_rule_has_parts_and_cases(name):
    for rule in contract_of(name).rules:
        assert rule.parts, rule.id
        assert rule.examples or (name, rule.id) in TOO_LONG_TO_SPELL_OUT, rule.id
        assert list(rule.generate(Sampler("quick", 0, observe=lambda case: None))), rule.id


@pytest.mark.parametrize("name", KINDS)
def test_a_rule_with_situations_has_an_example_that_meets_one(name):
    contract = contract_of(name)
    for rule in contract.rules:
        met = [contract.situations_in(one.case, rule.situations) for one in rule.examples]
        assert any(met) or not (rule.situations and rule.examples), rule.id


@pytest.mark.parametrize("name", KINDS)
def test_a_rule_overlaps_only_rules_of_its_contract(name):
    contract = contract_of(name)
    assert all(contract.rule(other) for rule in contract.rules for other in rule.overlaps)


@pytest.mark.parametrize("name", KINDS)
def test_every_case_survives_a_report(name):
    contract = contract_of(name)
    for case in generated(contract):
        # Asking a run for its pre-emption points serves the search alone, and is not saved.
        if not getattr(case, "lists_points", False):
            assert contract.from_json(json.loads(json.dumps(contract.to_json(case)))) == case


@pytest.mark.parametrize("seed", range(3))
def test_no_generated_trace_has_a_poll_that_is_left_free(seed):
    for trace in generated(SCHEDULER, seed=seed):
        assert not any(event.is_left_free for event in SCHEDULER.events(trace))


def test_every_generated_workload_has_exact_sums():
    assert all(map(is_exact, generated(SIMULATOR, "gate")))


def test_quick_effort_is_about_ten_thousand_calls():
    assert 5000 < sum(map(SCHEDULER.work, generated(SCHEDULER))) < 12_000


def test_default_effort_reaches_the_stated_sizes_and_histories():
    traces = SCHEDULER.rule("no-hidden-limits").generate(Sampler("gate", 0))
    sizes = [[len(batch or ()) for batch in expected_results(trace)] for trace in traces]
    assert max(map(sum, sizes)) > 2**17
    assert max(map(max, sizes)) > 10_000


@pytest.mark.parametrize(
    ("arrival", "wait", "now", "due"),
    [(0, 10, 9, False), (0, 10, 10, True), (0.25, 0.5, 0.75, True), (0.1, 0.2, 0.3, False),
     (0.7, 0.1, 0.7 + 0.1, None), (1e18, 10, 1e18, None)],
)  # fmt: skip
def test_a_poll_is_judged_only_where_all_forms_agree(arrival, wait, now, due):
    assert is_due(arrival, wait, now) is due


@pytest.mark.parametrize(
    ("got", "exact", "allowed"),
    [(0.0312, 0.03125, True), (0.0313, 0.03125, True), (0.0314, 0.03125, False),
     (0.03125, 0.03125, False), (0.6666, 2 / 3, False), (float("nan"), 1, False)],
)  # fmt: skip
def test_either_neighbour_is_allowed_at_a_tie_and_only_there(got, exact, allowed):
    assert is_rounding_of(got, exact) is allowed
