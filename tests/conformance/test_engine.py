"""The engine contract's public function and strategy, its cases, and its findings."""

import re
import runpy

import pytest
from hypothesis import Phase, given, seed, settings

from batching_conformance import run_engine
from batching_conformance._contracts.engine.contract import CONTRACT
from batching_conformance._contracts.engine.design import PLAIN as PLAIN_DESIGN
from batching_conformance._contracts.engine.limits import why_malformed, why_unfit
from batching_conformance._contracts.engine.rules import RULES
from batching_conformance._core.rules import rule_shown_by
from batching_conformance._core.sampling import Arrival, Sampler
from batching_conformance.strategies import engine_workloads
from batching_reference import ContinuousBatcher
from corpus.index import implementations, target_of
from gates import VALID, broken_rules, on_another, open_gate, verdict_of
from helpers import ROOT

ENGINES = implementations("engine")
SEEDED = settings(database=None, deadline=None, phases=[Phase.generate, Phase.shrink])


def play(adapter, workload):
    return CONTRACT.driver.play(adapter, workload, [0])


def generated(check, adapter, effort="gate", seed=0, traffic=()):
    def observe(workload):
        return play(adapter, workload)

    return check.generate(Sampler(effort, seed, traffic, observe=observe, stream=check.id))


def test_a_run_has_each_clients_tokens_and_each_steps_rows():
    requests = [
        {"id": "late", "prompt": [3], "max_tokens": 5, "add_at": 1, "ends_after": 1},
        {"id": "long", "prompt": range(1, 6), "max_tokens": 9, "abort_at": [3]},
    ]
    run = run_engine(ContinuousBatcher, requests, 2, 4)
    assert run.violations == []
    assert run.steps == [
        {"long": range(4)},
        {"long": range(4, 5), "late": range(1)},
        {"long": range(5, 6), "late": range(1, 2)},
    ]
    assert [len(run.outputs["long"]), run.outputs["late"][1:]] == [2, [0]]
    assert "abort long" in repr(run)


def test_the_next_token_depends_on_the_context_alone():
    [first, second] = run_engine(
        ContinuousBatcher, [{"prompt": [1, 2], "max_tokens": 2}], 1
    ).outputs["a"]
    requests = [{"prompt": prompt, "max_tokens": 1} for prompt in ([2, 1], [1, 2, first])]
    outputs = run_engine(ContinuousBatcher, requests, 2).outputs
    assert outputs["b"] == [second]
    assert outputs["a"] != [first]


PLAIN = {"prompt": [1], "max_tokens": 1}


@pytest.mark.parametrize(
    ("requests", "limits", "message"),
    [
        ([], (1,), "at least one request"),
        ([[1]], (1,), r"requests\[0\]: \[1\] is not a dict"),
        ([PLAIN, {"prompt": [1]}], (1,), r"requests\[1\]: it has no max_tokens"),
        ([PLAIN | {"abort": 1}], (1,), "'abort' is not one of id, prompt"),
        ([PLAIN | {"prompt": [0]}], (1,), "prompt: 0 is not a whole number from 1 to 999"),
        ([PLAIN | {"prompt": []}], (1,), "its prompt is empty"),
        ([PLAIN | {"abort_at": 1}], (1,), "abort_at: 1 is not a list"),
        ([PLAIN | {"abort_at": [0], "add_at": 1}], (1,), "aborted before it is added"),
        ([PLAIN | {"id": "x"}] * 2, (1,), "an ID of its own"),
        ([PLAIN | {"add_at": 10**9}], (1,), "add_at: 1000000000 is not"),
        ([PLAIN] * 10_001, (1,), "10,000 requests at most"),
        ([PLAIN], (0,), "max_batch_size: 0 is not"),
        ([PLAIN], (5, 4), "max_step_tokens must be at least 5"),
        ([PLAIN], (1, None, 10), "kv_tokens must be a multiple of 4"),
        ([PLAIN | {"max_tokens": 4}], (1, None, 8), "and at least 12"),
        ([PLAIN | {"max_tokens": 3000}], (1,), "so give kv_tokens"),
    ],
)
def test_a_workload_outside_the_contract_is_refused(requests, limits, message):
    with pytest.raises(ValueError, match=message):
        run_engine(ContinuousBatcher, requests, *limits)


def test_every_generated_workload_is_within_the_contract_and_far_from_the_default_cache():
    for check in (*CONTRACT.rules, *CONTRACT.searches):
        for workload in generated(check, ENGINES.LateWithPrefixCache):
            assert not why_malformed(workload)
            assert not why_unfit(workload, PLAIN_DESIGN)
            assert workload.requests == tuple(sorted(workload.requests, key=lambda r: r.add_at))
            sizes = sorted(PLAIN_DESIGN.whole_blocks(request.size) for request in workload.requests)
            assert workload.kv_tokens or sum(sizes[-workload.max_batch_size :]) <= 1024


@pytest.mark.parametrize("seed", range(5))
def test_aborts_are_aimed_at_preemptions_on_any_seed(seed):
    """This is the hang in transformers. The rule's literal examples are not played here."""
    engine = ENGINES.AbortLeavesAdmissionClosed
    workloads = generated(CONTRACT.rule("progress"), engine, seed=seed)
    mismatches = (one for case in workloads for one in CONTRACT.judge(case, play(engine, case)))
    assert rule_shown_by(next(mismatches), RULES).id == "progress"


@pytest.mark.parametrize(
    "traffic",
    [
        [Arrival(0.0, 0, 0)],
        [Arrival(1e9 + n / 7, 1 + n * 37 % 900, 1 + n * 991 % 30_000) for n in range(100)],
        [Arrival(5.0, 10**12, 10**12)] * 3,
    ],
    ids=["empty request", "ordinary", "huge"],
)
def test_traffic_is_scaled_to_fit(traffic):
    workloads = list(generated(CONTRACT.traffic, ContinuousBatcher, traffic=traffic))
    assert sum(len(workload.requests) for workload in workloads) == 2 * len(traffic)
    for workload in workloads:
        assert CONTRACT.from_json(CONTRACT.to_json(workload)) == workload
        assert not list(CONTRACT.judge(workload, play(ContinuousBatcher, workload)))


def test_scaled_traffic_keeps_its_proportions_and_its_lulls():
    traffic = [Arrival(0.0, 800, 1000), Arrival(1.0, 400, 4000), *[Arrival(100.0, 800, 4000)] * 2]
    requests = next(generated(CONTRACT.traffic, ContinuousBatcher, traffic=traffic)).requests
    shapes = [(len(one.prompt), one.max_tokens, one.add_at) for one in requests]
    assert shapes == [(10, 16, 0), (40, 8, 0), (40, 16, 9), (40, 16, 9)]


@seed(0)
@settings(SEEDED, max_examples=30)
@given(engine_workloads(max_batch_size=3, max_requests=4, aborts=False, limit_cache=True))
def test_the_strategy_obeys_its_keywords(workload):
    assert (workload["max_batch_size"], bool(workload["kv_tokens"])) == (3, True)
    assert len(workload["requests"]) <= 4
    assert not any("abort_at" in request for request in workload["requests"])
    assert not run_engine(ContinuousBatcher, **workload).violations


@pytest.mark.parametrize(
    ("engine", "least"),
    [
        (ENGINES.AbortMissesARequestInFlight, 1),
        (ENGINES.AbortAfterTheEndFreesAgain, 2),
    ],
)
def test_the_strategy_finds_a_fault_and_shrinks_it(engine, least):
    failing = []

    @seed(0)
    @SEEDED
    @given(engine_workloads())
    def check(workload):
        if run_engine(engine, **workload).violations:
            failing.append(workload)
            raise AssertionError

    with pytest.raises(AssertionError):
        check()
    assert len(failing[-1]["requests"]) <= least + 1


def test_a_finding_has_the_smallest_workload_a_timeline_and_a_test(tmp_path):
    target = "corpus.engines.faulty_progress:AbortLeavesAdmissionClosed"
    [finding] = verdict_of("engine", target).findings
    assert finding.explanation == "b is unfinished, but from step 2 no request advances"
    assert finding.timeline.splitlines() == [
        "max_batch_size=2, max_step_tokens=None, kv_tokens=12",
        "step  calls before it  positions computed  clients get (* last)",
        "0     add a, add b     a 0-3, b 0-3        a 507, b 507",
        "1                      a 4                 a 446",
        "2     abort a          nothing",
        "3-5                    nothing",
        "... and no request advances up to step 73",
    ]
    file = tmp_path / "pasted.py"
    file.write_text(finding.reproducer, "utf-8")
    with pytest.raises(AssertionError, match="progress: b is unfinished"):
        runpy.run_path(str(file))["test_progress"]()
    file.write_text(on_another(finding.reproducer, target, VALID["engine"]), "utf-8")
    runpy.run_path(str(file))["test_progress"]()


def test_a_leak_is_not_also_reported_as_a_stall():
    verdict = verdict_of("engine", "corpus.engines.faulty_leaks:AbortLeaksBlocks")
    assert broken_rules(verdict) == ["no-leak"]
    assert verdict.limited_by["progress"] == ["no-leak"]


def test_an_undeclared_lag_gets_a_hint():
    target = "corpus.engines.faulty_scheduling:LateWithoutSayingSo"
    [finding] = verdict_of("engine", target, checks=["slot-refill"]).findings
    assert "set engine.lag = 1" in finding.details


@pytest.mark.parametrize(
    ("target", "rules"),
    [
        ("engine:WithoutAbort", {"abort"}),
        ("engine:WithoutSlots", {"kv-limit", "own-context"}),
        ("engine:SlotsOnlyUnderALimit", set()),
    ],
)
def test_rules_that_need_what_an_engine_lacks_do_not_apply(target, rules):
    with open_gate("engine", target_of(target), "quick") as gate:
        assert set(gate.applicability.not_applicable) == rules
        assert not rules.intersection(gate.check_ids)


def test_the_table_in_the_docs_has_the_declared_rules():
    page = (ROOT / "docs" / "rules.md").read_text("utf-8")
    page = page.partition("\n## LLM engines")[2].partition("\n### ")[0]
    rows = re.findall(r"(?m)^\| `(.*?)` \| (.*) \| .* \|$", page)
    assert rows == [(rule.id, rule.sentence) for rule in CONTRACT.rules]
