"""The gate against the corpus. tests/benchmarks/detection.py does the same through whole runs."""

import runpy

import pytest

from corpus.index import members
from gates import (
    VALID,
    VALID_WITH_BUDGET_AND_KEYS,
    broken_rules,
    on_another,
    passes_in_fresh_process,
    verdict_of,
)
from rule_tables import contract_of
from verdict_table import read_table, verdict_on

TABLE = read_table()
# One member in so many runs in CI. The dearer a gate is, the fewer.
FAULTY_IN_CI = {"scheduler": 4, "simulator": 4, "async": 9, "threaded": 9, "engine": 9}
VALID_IN_CI = {"scheduler": 7, "simulator": 7, "async": 25, "threaded": 25, "engine": 25}
# One in so many of those also runs by default.
BY_DEFAULT = 12


def each(faulty, strides):
    """The files go by family of rules, so even steps through them reach most families."""
    for contract, stride in strides.items():
        for number, member in enumerate(members(contract, faulty=faulty), start=1):
            marks = []
            if number % (stride * BY_DEFAULT):
                marks.append(pytest.mark.whole_corpus)
            if number % stride:
                marks.append(pytest.mark.on_request)
            if member.misjudged:
                marks.append(pytest.mark.xfail(reason=member.misjudged, strict=True))
            yield pytest.param(member, id=member.name, marks=marks)


def valid_like(member, verdict):
    if verdict.declared.keys() & {"weights", "keys"}:
        return VALID_WITH_BUDGET_AND_KEYS[member.contract]
    return VALID[member.contract]


def caught(contract):
    pairs = ((member, TABLE[member.name].named) for member in members(contract, faulty=True))
    return [(member, named) for member, named in pairs if named]


def test_names_are_unique_and_the_table_has_a_row_for_each_fault():
    names = [member.name for member in members()]
    assert len(names) == len(set(names))
    assert TABLE.keys() == {member.name for member in members(faulty=True)}


@pytest.mark.parametrize("member", list(each(True, FAULTY_IN_CI)))
def test_a_fault_is_named_as_the_table_says_with_a_test_that_only_it_fails(member, tmp_path):
    effort, named = TABLE[member.name]
    verdict = verdict_on(member, effort)
    assert broken_rules(verdict) == named
    assert verdict.findings
    finding = verdict.findings[0]
    assert not passes_in_fresh_process(finding.reproducer, tmp_path)
    valid = tmp_path / "valid.py"
    valid.write_text(
        on_another(finding.reproducer, member.target, valid_like(member, verdict)), "utf-8"
    )
    runpy.run_path(str(valid))[f"test_{finding.rule.replace('-', '_')}"]()


@pytest.mark.parametrize("member", list(each(False, VALID_IN_CI)))
def test_a_valid_implementation_conforms_at_default_effort(member):
    required = member.keeps_optional
    if required == "all":
        required = [rule.id for rule in contract_of(member.contract).rules if rule.is_optional]
    verdict = verdict_of(member.contract, member.target, "gate", required=required)
    assert verdict.word == "conforms", (verdict.findings, verdict.errors)


@pytest.mark.parametrize("contract", VALID)
def test_the_reference_conforms_at_default_effort_with_no_advice(contract):
    verdict = verdict_of(contract, VALID[contract], "gate")
    assert (verdict.word, verdict.advice) == ("conforms", {})


@pytest.mark.parametrize("contract", VALID)
def test_one_bug_is_mostly_one_rule_and_the_labelled_one(contract):
    rows = caught(contract)
    assert sum(len(named) == 1 for _, named in rows) >= 0.85 * len(rows)
    assert sum(named[0] in member.breaks for member, named in rows) >= 0.9 * len(rows)


@pytest.mark.parametrize(
    "contracts", [["scheduler"], ["simulator"], ["async", "threaded"], ["engine"]]
)
def test_each_rule_is_named_for_some_fault_that_is_labelled_with_it(contracts):
    rows = [row for contract in contracts for row in caught(contract)]
    named_rightly = {named[0] for member, named in rows if named[0] in member.breaks}
    # A request that stalls is late too, so this rule is never the first to be named.
    named_rightly |= {"no-stall"} & {rule for _, named in rows for rule in named}
    assert named_rightly == {rule.id for rule in contract_of(contracts[0]).rules}
