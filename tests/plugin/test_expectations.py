"""Reading the known failures and the required rules from flags and ini keys."""

from types import SimpleNamespace

import pytest

from batching_conformance._api import Subject
from pytest_batching._expectations import known_failures, required_rules

ONE, TWO = Subject("scheduler", "one", "pkg:One"), Subject("scheduler", "two", "pkg:Two")
BATCHER = Subject("async", "pkg:adapter", "pkg:adapter")


def config(flags=(), lines=()):
    return SimpleNamespace(getoption=lambda name: flags, getini=lambda name: lines)


@pytest.mark.parametrize("name", ["one", "pkg:One", "batching::one"])
def test_an_implementation_goes_by_its_name_its_target_or_its_id(name):
    accepted = known_failures(config(lines=[f"{name}::fifo: see Queue::pop"]), [ONE, TWO])
    assert accepted == {ONE: {"fifo": "see Queue::pop"}, TWO: {}}


def test_an_ini_line_may_be_about_something_that_is_not_selected():
    lines = ["other::fifo by design", "never-late by design"]
    assert known_failures(config(lines=lines), [ONE]) == {ONE: {}}


@pytest.mark.parametrize(
    ("given", "words"),
    [
        (config(["fifi"]), "did you mean fifo?"),
        (config(["signature"]), "nothing would be left to judge"),
        (config(["other::fifo"]), "other is not selected"),
        (config(["never-late"]), "no selected implementation has the rule"),
        (config(["fifo,deadline"]), "an entry of its own"),
        (config(["all"]), "unknown rule"),
        (config(lines=["fifo"]), "give a reason"),
        (config(lines=["other::fifi by design"]), "unknown rule"),
    ],
)
def test_a_wrong_known_failure_is_a_usage_error(given, words):
    with pytest.raises(pytest.UsageError) as error:
        known_failures(given, [ONE])
    assert words in str(error.value)


def test_a_rule_is_required_of_those_that_have_it():
    required = required_rules(config(["handler-error"]), [ONE, BATCHER])
    assert required == {ONE: set(), BATCHER: {"handler-error"}}


def test_all_requires_every_optional_rule():
    required = required_rules(config(lines=["pkg:adapter::all"]), [ONE, BATCHER])
    assert required[BATCHER] >= {rule.id for rule in BATCHER.contract.rules if rule.is_optional}
    assert required[ONE] == set()


@pytest.mark.parametrize(
    "given",
    [
        config(["handler-error,result-cuont"]),
        config(lines=["handler-error result-count after-close"]),
    ],
)
def test_a_list_of_required_rules_is_refused_and_not_cut_short(given):
    with pytest.raises(pytest.UsageError, match="an entry of its own"):
        required_rules(given, [BATCHER])
