"""Large blocks, whole prompts, copies, windows and recurrent state, through each interface."""

import runpy
from itertools import islice

import pytest
from hypothesis import Phase, given, seed, settings

from batching_conformance import run_engine
from batching_conformance._contracts.engine.contract import CONTRACT
from batching_conformance._contracts.engine.design import Design
from batching_conformance._contracts.engine.limits import fitted, why_unfit
from batching_conformance._contracts.engine.rules import RULES
from batching_conformance._core.rules import rule_shown_by
from batching_conformance._core.sampling import Sampler
from batching_conformance.strategies import engine_workloads
from batching_reference import ContinuousBatcher
from corpus.index import implementations, target_of
from gates import verdict_of

ENGINES = implementations("engine")


def doing(*steps, **attributes):
    """An engine that makes these calls of the model: a list is rows, and a dict is copies.

    A row is an ID, a range of positions, a list of slots or None, and perhaps a state.
    """

    class Doing:
        def __init__(self, model, *limits):
            self.model, self.steps, self.prompts = model, iter(steps), {}
            vars(self).update(attributes)

        def add(self, id, prompt, max_tokens):
            self.prompts[id] = prompt

        def step(self):
            for call in next(self.steps, ()):
                if isinstance(call, dict):
                    self.model.copy(call.items())
                    continue
                tokens = self.model([self.row(*row) for row in call])
                for (id, positions, *_), token in zip(call, tokens, strict=True):
                    if positions.stop == len(self.prompts[id]):
                        yield id, token, True

        def row(self, id, positions, slots, *state):
            tokens = self.prompts[id][positions.start : positions.stop]
            return id, positions.start, tokens, slots and slots.__getitem__, *state

    return Doing


def run(engine, *prompts, kv_tokens=None):
    requests = [{"prompt": list(map(int, prompt)), "max_tokens": 1} for prompt in prompts]
    return run_engine(engine, requests, 2, kv_tokens=kv_tokens)


HEAD = [("a", range(2), [0, 1])]


def tail(*slots):
    return [("a", range(2, 3), slots)]


def test_the_copies_of_one_call_are_simultaneous():
    assert not run(doing([HEAD, {0: 1, 1: 0}, tail(1, 0, 2)]), "123").violations
    assert run(doing([HEAD, {0: 1}, {1: 0}, tail(1, 0, 2)]), "123").violations


def test_copying_an_unwritten_slot_is_allowed_and_wipes_the_target():
    assert not run(doing([HEAD, {7: 8}, tail(0, 1, 2)]), "123").violations
    assert run(doing([HEAD, {7: 1}, tail(0, 1, 2)]), "123").violations == [
        "own-context: a reads position 1 from slot 1, which holds nothing; "
        "step 0 copied it from slot 7, and slot 7 had never been written"
    ]


def test_kv_limit_counts_the_targets_on_the_device_only():
    def spreading(*targets):
        return doing([HEAD, *({0: target} for target in targets), tail(0, 1, 2)])

    assert not run(spreading(*"abcdefghij", *range(3, 8)), "123", kv_tokens=8).violations
    [violation] = run(spreading(*range(3, 9)), "123", kv_tokens=8).violations
    assert violation == "kv-limit: by step 0 it has used 9 slots, and kv_tokens is 8"


def test_a_row_cannot_read_from_the_host():
    [violation] = run(doing([HEAD, {1: "host"}, tail(0, "host", 2)]), "123").violations
    assert violation.startswith("no-crash: step() gave the model the slots [0, 'host', 2]")


def test_a_wrong_context_is_traced_back_through_its_copies():
    other = [("b", range(1), [5])]
    result = run(doing([HEAD + other, {5: "host"}], [{"host": 1}, tail(0, 1, 2)]), "123", "9")
    assert result.violations == [
        "own-context: a reads position 1 from slot 1, which holds position 0 of b; "
        "step 1 copied it from slot 'host', and b wrote it in step 0"
    ]
    assert "(load 1 slot)" in result.timeline
    assert result.timeline.splitlines()[-6:] == [
        "What happened to the slot:",
        "  step 0: a writes position 1 to slot 1",
        "  step 0: b writes position 0 to slot 5",
        "  step 0: slot 5 is copied to slot 'host'",
        "  step 1: slot 'host' is copied to slot 1",
        "  step 1: a reads position 1 from slot 1",
    ]


@pytest.mark.parametrize(("window", "is_sound"), [(1, True), (2, True), (3, False), (None, False)])
def test_a_slot_may_be_reused_once_it_is_behind_the_window(window, is_sound):
    assert (not run(doing([HEAD, tail(0, 1, 0)], window=window), "123").violations) is is_sound


def test_the_window_counts_from_the_start_of_a_row_and_no_earlier_slot_is_asked_for():
    chunk = range(2, 4)
    assert not run(doing([HEAD, [("a", chunk, {1: 1, 2: 0, 3: 2})]], window=2), "1234").violations
    assert run(doing([HEAD, [("a", chunk, {1: 1, 2: 0, 3: 1})]], window=2), "1234").violations


def first(id, target, source=None):
    return id, range(1), None, (source, target)


def second(id, source, target="z"):
    return id, range(1, 2), None, (source, target)


@pytest.mark.parametrize(
    ("calls", "sentence"),
    [
        ([[first("a", "x"), first("b", "y")], [second("a", "x", "y"), second("b", "y", "x")]], ""),
        (
            [
                [first("a", "x")],
                {"x": "y"},
                [second("a", "y"), first("b", "x")],
                [second("b", "x")],
            ],
            "",
        ),
        (
            [[first("a", "x"), first("b", "y")], [second("a", "y")]],
            "a reads the state after position 0 from slot 'y', which holds the state after "
            "position 0 of b; b wrote it in step 0",
        ),
        ([[first("a", "x")], [second("a", None)]], "a runs from position 1 with no state"),
        ([[first("a", "x")], [first("b", "x", source="x")]], "b reads a state for position 0"),
        ([[first("a", "x")], [second("a", "y")]], "slot 'y', which was never written"),
    ],
)
def test_recurrent_state(calls, sentence):
    violations = run(doing(calls), "12", "34").violations
    if sentence:
        assert violations[0].startswith("own-context: ")
        assert sentence in violations[0]
    else:
        assert not violations


def test_kv_does_not_pass_for_a_state():
    engine = doing([HEAD, {1: "x"}, [("a", range(2, 3), [0, 1, 2], ("x", "x"))]])
    [violation] = run(engine, "123").violations
    assert "from slot 'x', which holds position 1 of a" in violation


@pytest.mark.parametrize(
    ("engine", "prompt", "limits", "message"),
    [
        (ENGINES.BlocksOfSixteen, 3, (None, 24), "a multiple of 16, and at least 32"),
        (ENGINES.BlocksOfSixteen, 16, (None, 32), "a multiple of 16, and at least 48"),
        (ENGINES.WholePromptsInHugeBlocks, 3, (None, 12), "a multiple of 128, and at least 256"),
        (ENGINES.NeverSplitsAPrompt, 9, (8, None), "max_step_tokens must be at least 9"),
        (ENGINES.NeverSplitsAPrompt, 8, (8, 16), "max_step_tokens must be at least 9"),
        (ENGINES.NeverSplitsAPrompt, 257, (None, None), "max_step_tokens must be at least 257"),
    ],
)
def test_a_workload_that_does_not_suit_the_engine_is_refused(engine, prompt, limits, message):
    with pytest.raises(ValueError, match=message):
        run_engine(engine, [{"prompt": [1] * prompt, "max_tokens": 1}], 1, *limits)


@pytest.mark.parametrize(
    ("engine", "limits"),
    [(ENGINES.NeverSplitsAPrompt, (8, 8, 400)), (ENGINES.OneAdmissionAStep, (4, None, 3))],
)
def test_the_leak_check_keeps_to_what_the_engine_declares(engine, limits):
    requests = [{"prompt": [1], "max_tokens": 1}]
    assert not run_engine(engine, requests, *limits, leak_check=True).violations


@pytest.mark.parametrize(
    ("engine", "limits", "hint"),
    [
        (ENGINES.LargeBlocksWithoutSayingSo, (None, 12), "set engine.block_size = 16"),
        (ENGINES.WholePromptsWithoutSayingSo, (4, None), "set engine.splits_prompts = False"),
    ],
)
def test_a_stall_names_the_attribute_that_would_explain_it(engine, limits, hint):
    result = run_engine(engine, [{"prompt": [1] * 7, "max_tokens": 1}], 1, *limits)
    assert result.violations[0].startswith("progress: ")
    assert hint in result.timeline


def test_a_stall_that_more_room_would_merely_hide_gets_no_hint():
    requests = [
        {"prompt": [1] * 4, "max_tokens": 3, "abort_at": [2]},
        {"prompt": [2] * 4, "max_tokens": 2},
    ]
    result = run_engine(ENGINES.AbortLeavesAdmissionClosed, requests, 2, kv_tokens=12)
    assert result.violations[0].startswith("progress: ")
    assert "hint" not in result.timeline


def test_the_gate_gives_that_hint_too():
    target = target_of("engine:LargeBlocksWithoutSayingSo")
    [finding, *_] = verdict_of("engine", target, checks=["progress"]).findings
    assert "set engine.block_size = 16" in " ".join(finding.details.split())


def cases_of(check, engine, effort="quick", seed=0):
    """Each generated case with its run, as the gate would play it."""

    def play(workload):
        return CONTRACT.driver.play(engine, workload, [0])

    design = CONTRACT.probe(play).design
    sampler = Sampler(
        effort, seed, design=design, stream=check.id, observe=lambda w: play(fitted(w, design))
    )
    for workload in check.generate(sampler):
        yield (case := fitted(workload, design)), play(case)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "engine",
    [
        ENGINES.LoadLandsInBlocksFreedByAnAbort,
        ENGINES.StateSlotIsNotReset,
        ENGINES.CheckpointIsSavedPastItsEdge,
        ENGINES.FreesABlockThatIsStillInTheWindow,
        ENGINES.HitNeedsOnlyItsLastBlock,
    ],
)
def test_the_kinds_of_fault_in_real_engines_show_on_any_seed(engine, seed):
    cases = cases_of(CONTRACT.rule("own-context"), engine, seed=seed)
    mismatches = (one for case, played in cases for one in CONTRACT.judge(case, played))
    assert rule_shown_by(next(mismatches), RULES).id == "own-context"


@pytest.mark.parametrize(
    "design",
    [Design(3), Design(16, window=100), Design(1024), Design(256, splits_prompts=False)],
    ids=str,
)
def test_every_case_suits_the_design_survives_saving_and_is_fitted_once(design):
    for check in (*CONTRACT.rules, *CONTRACT.searches):
        for workload in islice(check.generate(Sampler("quick", 0, design=design)), 0, None, 5):
            case = fitted(workload, design)
            assert why_unfit(case, design) is None
            assert fitted(case, design) == case == CONTRACT.from_json(CONTRACT.to_json(case))


def test_prompts_fill_several_large_blocks():
    cases = cases_of(CONTRACT.rule("capacity"), ENGINES.WholePromptsInHugeBlocks)
    assert max(len(request.prompt) for case, _ in cases for request in case.requests) > 2 * 128


def test_small_blocks_get_the_cases_of_the_default():
    def cases(design):
        sampler = Sampler("quick", 0, design=design)
        return [fitted(w, design) for rule in CONTRACT.rules for w in rule.generate(sampler)]

    assert cases(Design(block_size=2)) == cases(Design())


@pytest.mark.parametrize("limit_cache", [None, False])
@pytest.mark.parametrize(
    "engine", [ENGINES.WholePromptsInHugeBlocks, ENGINES.LateWithACachedWindow]
)
def test_the_strategy_suits_its_workloads_to_an_adapter(engine, limit_cache):
    @seed(0)
    @settings(database=None, deadline=None, phases=[Phase.generate], max_examples=12)
    @given(engine_workloads(adapter=engine, limit_cache=limit_cache))
    def check(workload):
        assert limit_cache is None or workload["kv_tokens"] is None
        assert not run_engine(engine, **workload).violations

    check()


def test_hypothesis_shows_the_strategy_by_its_name():
    assert repr(engine_workloads(max_requests=3)) == "engine_workloads()"


def test_a_finding_in_large_blocks_is_declared_and_has_a_test_that_fails(tmp_path):
    target = target_of("engine:CopyOnWriteStopsASlotShort")
    verdict = verdict_of("engine", target, checks=["own-context"])
    assert verdict.declared == {"block_size": 16}
    [finding] = verdict.findings
    assert "(copy 14 slots)" in finding.timeline
    file = tmp_path / "pasted.py"
    file.write_text(finding.reproducer, "utf-8")
    with pytest.raises(AssertionError, match="own-context: "):
        runpy.run_path(str(file))["test_own_context"]()


def test_the_steps_of_a_run_join_the_calls_of_a_request():
    result = run_engine(ENGINES.ThreeRoundsAStep, [{"prompt": [1, 2], "max_tokens": 4}], 1)
    assert result.steps == [{"a": range(4)}, {"a": range(4, 5)}]


def test_the_reference_declares_its_blocks():
    def adapter(*arguments):
        return ContinuousBatcher(*arguments, block_size=32)

    with pytest.raises(ValueError, match="a multiple of 32"):
        run_engine(adapter, [{"prompt": [1], "max_tokens": 1}], 1, kv_tokens=16)
