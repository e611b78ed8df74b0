"""The ``batcher`` contract's messages and replies, with no program."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from batching_conformance._contracts.timed.case import Failure, Request, Scenario, is_well_formed
from batching_conformance._contracts.timed.contract import IN_A_PROGRAM as CONTRACT
from batching_conformance._contracts.timed.strategies import cases
from batching_conformance._core.abort import Unusable
from batching_conformance._core.contract import Counterexample
from batching_conformance._core.replies import BadReply
from batching_conformance._declaration import Declaration

ONE = Scenario(2, 10, (Request(0, "a"),))
RIGHT = {
    "batches": [{"at": 10, "call": 0, "ids": ["a"]}],
    "answers": [{"at": 10, "result": "result 0.0"}],
    "closing": {"at": 33, "ended_at": 33},
}


def mismatches(scenario, reply, hello=None):
    run = CONTRACT.wire.read(scenario, reply, hello or {})
    found = list(CONTRACT.judge(scenario, run))
    for mismatch in found:
        CONTRACT.explain(Counterexample(scenario, run, mismatch))
    return found


def kinds(scenario, **changes):
    return [mismatch.kind for mismatch in mismatches(scenario, RIGHT | changes)]


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(cases(), st.sampled_from([0, 0.25, 3]))
def test_a_fitted_case_has_whole_times_and_is_well_formed(scenario, tolerance_ms):
    design = Declaration(tolerance_ms=tolerance_ms)
    fitted = CONTRACT.with_design(scenario, design)
    assert is_well_formed(fitted)
    assert CONTRACT.with_design(fitted, design) == fitted
    json.loads(CONTRACT.wire.message(fitted), parse_float=pytest.fail)


@pytest.mark.parametrize(("wait", "late"), [(0, []), (10, ["late"])])
def test_only_a_wait_of_0_may_take_1_ms_more(wait, late):
    at = wait + 1
    batches, answers = [{"at": at, "call": 0, "ids": ["a"]}], [{"at": at, "result": "result 0.0"}]
    assert kinds(ONE._replace(wait=wait), batches=batches, answers=answers) == late


@pytest.mark.parametrize(
    ("source", "right", "wrong"), [("0", 0.0, False), ("False", False, 0), ("None", None, "")]
)
def test_a_falsy_result_is_told_from_the_others(source, right, wrong):
    scenario = ONE._replace(result=source)
    assert kinds(scenario, answers=[{"at": 10, "result": right}]) == []
    assert kinds(scenario, answers=[{"at": 10, "result": wrong}]) == ["wrong answer"]


def test_closing_may_fail_only_with_the_handlers_error():
    scenario = ONE._replace(failures=(Failure(0),))
    text = json.loads(CONTRACT.wire.message(scenario))["failures"][0]["message"]
    answers = [{"at": 10, "error": text}]
    for error, expected in ((f"flush: {text}", []), ("boom", ["closing failed"])):
        closing = RIGHT["closing"] | {"error": error}
        assert kinds(scenario, answers=answers, closing=closing) == expected
    assert kinds(ONE, closing={"at": 33}) == ["closing failed"]


def test_a_crash_counts_against_closing_only_once_that_has_begun():
    assert kinds(ONE, crash={"at": 32, "error": "panic"}) == ["adapter failed"]
    assert kinds(ONE, crash={"at": 33, "error": "panic"}) == ["closing failed"]


def test_results_tell_a_cancelled_request_from_its_twin():
    scenario = Scenario(3, 10, (Request(0, "a", cancel_at=5), Request(1, "a")))
    assert kinds(scenario, answers=[None, {"at": 10, "result": "result 0.0"}]) == []
    assert kinds(scenario, batches=[], answers=[None, None]) == ["lost"]


def test_twins_may_be_retried_apart_in_the_instant_of_their_failure():
    scenario = Scenario(2, 10, (Request(0, "a"),) * 2, failures=(Failure(0), Failure(2)))
    batches = [
        {"at": 0, "call": call, "ids": ids} for call, ids in enumerate((["a", "a"], ["a"], ["a"]))
    ]
    answers = [{"at": 0, "result": "result 1.0"}, {"at": 0, "error": "it failed again"}]
    assert kinds(scenario, batches=batches, answers=answers) == []
    assert kinds(scenario, batches=batches, answers=[answers[0], None]) == ["no answer"]


def test_a_hint_for_a_program_is_in_json():
    (mismatch,) = mismatches(ONE, RIGHT | {"answers": [{"at": 10}]})
    assert 'use "declaration": {"results": false}' in mismatch.sentence


@pytest.mark.parametrize(
    ("changes", "phrase"),
    [
        ({"batches": None}, '"batches" must be an array'),
        ({"batches": [["a"]]}, "as a batch, which must be an object"),
        ({"batches": [{"at": "10", "call": 0, "ids": []}]}, '"at" must be a number'),
        ({"batches": [{"at": 1e400, "call": 0, "ids": []}]}, '"at" must be a number'),
        ({"batches": [{"at": at, "call": 0, "ids": []} for at in (2, 1)]}, "not in the order"),
        ({"answers": []}, "each request needs one"),
        ({"answers": [{"at": 1, "error": 5}]}, '"error" must be a string'),
        ({"closing": 33}, '"closing" must be an object'),
    ],
)
def test_a_malformed_reply_is_refused_with_the_cause(changes, phrase):
    with pytest.raises(BadReply, match=phrase):
        kinds(ONE, **changes)


@pytest.mark.parametrize(
    ("declaration", "phrase"),
    [
        ([], "not an object"),
        ({"cancel": True}, "did you mean cancels"),
        ({"cancels": "yes"}, "one of false, true"),
        ({"timer": "tick"}, 'not "tick"'),
    ],
)
def test_a_wrong_declaration_is_refused(declaration, phrase):
    with pytest.raises(Unusable, match=phrase):
        mismatches(ONE, RIGHT, {"declaration": declaration})
