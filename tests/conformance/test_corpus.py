"""The gate against the corpus. tests/benchmarks/detection.py does the same through whole runs."""

import runpy

import pytest

from batching_conformance._registry import KINDS
from corpus.index import members
from gates import VALID, broken_rules, on_another, passes_in_fresh_process, verdict_of
from rule_tables import contract_of
from verdict_table import read_table, verdict_on

TABLE = read_table()


def each(chosen, one_in):
    """Only a sample runs by default, to keep the tests short. CI runs them all."""
    for number, member in enumerate(chosen):
        marks = [pytest.mark.whole_corpus] if number % one_in else []
        if member.misjudged:
            marks.append(pytest.mark.xfail(reason=member.misjudged, strict=True))
        yield pytest.param(member, id=member.name, marks=marks)


def caught(contract):
    pairs = ((member, TABLE[member.name].named) for member in members(contract, faulty=True))
    return [(member, named) for member, named in pairs if named]


def test_names_are_unique_and_the_table_has_a_row_for_each_fault():
    names = [member.name for member in members()]
    assert len(names) == len(set(names))
    assert TABLE.keys() == {member.name for member in members(faulty=True)}


@pytest.mark.parametrize("member", list(each(members(faulty=True), one_in=20)))
def test_a_fault_is_named_as_the_table_says_with_a_test_that_only_it_fails(member, tmp_path):
    effort, named = TABLE[member.name]
    verdict = verdict_on(member, effort)
    assert broken_rules(verdict) == named
    assert verdict.findings
    finding = verdict.findings[0]
    assert not passes_in_fresh_process(finding.reproducer, tmp_path)
    valid = tmp_path / "valid.py"
    valid.write_text(on_another(finding.reproducer, member.target, VALID[member.contract]), "utf-8")
    runpy.run_path(str(valid))[f"test_{finding.rule.replace('-', '_')}"]()


@pytest.mark.parametrize("member", list(each(members(faulty=False), one_in=40)))
def test_a_valid_implementation_conforms_at_default_effort(member):
    required = member.keeps_optional
    if required == "all":
        required = [rule.id for rule in contract_of(member.contract).rules if rule.is_optional]
    verdict = verdict_of(member.contract, member.target, "gate", required=required)
    assert verdict.word == "conforms", (verdict.findings, verdict.errors)


@pytest.mark.parametrize("contract", KINDS)
def test_the_reference_conforms_at_default_effort_with_no_advice(contract):
    verdict = verdict_of(contract, VALID[contract], "gate")
    assert (verdict.word, verdict.advice) == ("conforms", {})


@pytest.mark.parametrize("contract", KINDS)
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
    assert named_rightly == {rule.id for rule in contract_of(contracts[0]).rules}
