"""The literal examples vouch for the judges and for the references alike."""

import json

import pytest

from batching_conformance._contracts.timed.ideal import ideal_emissions
from batching_conformance._core.sampling import Sampler
from batching_conformance._registry import KINDS
from batching_conformance._contracts.scheduler.model import is_due, right_results
from batching_conformance._contracts.simulator.judge import is_rounding_of
from batching_conformance._contracts.simulator.model import simulate
from batching_conformance._contracts.simulator.workload import is_exact, requests_of
from batching_reference import BatchScheduler, continuous_batching_sim
from corpus.reference_batcher import adapter

SCHEDULER, SIMULATOR, ASYNC = (kind.contract() for kind in KINDS.values())


def examples(contract):
    return [
        pytest.param(example, id=f"{rule.id}-{n}")
        for rule in contract.rules
        for n, example in enumerate(rule.examples)
    ]


def generated(contract, effort="quick", seed=0):
    for check in (*contract.rules, *contract.searches):
        yield from check.generate(
            Sampler(effort, seed, lambda: [bytes(range(256))], stream=check.id)
        )


@pytest.mark.parametrize("example", examples(SCHEDULER))
def test_scheduler_example(example):
    assert list(right_results(example.case)) == example.expected
    assert SCHEDULER.drive(BatchScheduler, example.case, [0]) == example.expected


@pytest.mark.parametrize("example", examples(SIMULATOR))
def test_simulator_example(example):
    arguments = requests_of(example.case), example.case.size, example.case.step
    assert simulate(*arguments) == example.expected
    assert continuous_batching_sim(*arguments) == example.expected


@pytest.mark.parametrize("example", examples(ASYNC))
def test_async_example(example):
    def written(emissions):
        requests = example.case.requests
        return [("".join(requests[n].id for n in batch), round(at, 3)) for at, batch in emissions]

    assert written(ideal_emissions(example.case)) == example.expected
    if not any(request.cancel_at for request in example.case.requests):
        assert written(ASYNC.drive(adapter, example.case, [0]).emissions) == example.expected


@pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)
def test_each_rule_has_fixed_and_generated_cases_and_a_rank(kind):
    contract = kind.contract()
    assert sorted(contract.precedence) == sorted(rule.id for rule in contract.rules)
    for rule in contract.rules:
        assert rule.examples
        assert list(rule.generate(Sampler("quick", 0, list)))


@pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)
def test_every_case_survives_a_report(kind):
    contract = kind.contract()
    for case in generated(contract):
        assert contract.from_json(json.loads(json.dumps(contract.to_json(case)))) == case


@pytest.mark.parametrize("seed", range(3))
def test_no_generated_trace_has_a_poll_that_is_left_free(seed):
    for trace in generated(SCHEDULER, seed=seed):
        assert len(list(right_results(trace))) == SCHEDULER.weigh(trace)


def test_every_generated_workload_has_exact_sums():
    assert all(map(is_exact, generated(SIMULATOR, "gate")))


def test_quick_effort_is_about_ten_thousand_calls():
    assert 5000 < sum(map(SCHEDULER.weigh, generated(SCHEDULER))) < 10_000


def test_default_effort_reaches_the_stated_sizes_and_histories():
    traces = list(SCHEDULER.rule("no-hidden-limits").generate(Sampler("gate", 0, list)))
    assert max(sum(map(len, filter(None, right_results(trace)))) for trace in traces) > 2**17
    assert max(len(batch or ()) for trace in traces for batch in right_results(trace)) > 10_000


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
