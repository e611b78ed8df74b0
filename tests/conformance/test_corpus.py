"""The gate against the corpus. tests/benchmarks/detection.py does the same through whole runs."""

import runpy

import pytest

from batching_conformance._registry import KINDS
from corpus.index import members
from gates import VALID, first_finding, on_another, passes_in_fresh_process, verdict_of


def each(faulty):
    """One in four runs by default, to keep the tests short. CI runs them all."""
    for number, member in enumerate(members(faulty=faulty)):
        marks = [pytest.mark.whole_corpus] if number % 4 else []
        if member.misjudged:
            marks.append(pytest.mark.xfail(reason=member.misjudged, strict=True))
        yield pytest.param(member, id=member.target.removeprefix("corpus."), marks=marks)


@pytest.mark.parametrize("member", list(each(faulty=True)))
def test_a_fault_is_caught_with_a_test_that_only_it_fails(member, tmp_path):
    finding = first_finding(member.contract, member.target, first=member.breaks[:1])
    assert finding is not None
    assert not passes_in_fresh_process(finding.reproducer, tmp_path)
    valid = tmp_path / "valid.py"
    valid.write_text(on_another(finding.reproducer, member.target, VALID[member.contract]), "utf-8")
    runpy.run_path(str(valid))[f"test_{finding.rule.replace('-', '_')}"]()


@pytest.mark.parametrize("member", list(each(faulty=False)))
def test_a_valid_implementation_conforms(member):
    verdict = verdict_of(member.contract, member.target)
    assert verdict.word == "conforms", (verdict.findings, verdict.errors)


@pytest.mark.parametrize("contract", KINDS)
def test_the_reference_conforms_at_default_effort(contract):
    assert verdict_of(contract, VALID[contract], "gate").word == "conforms"


@pytest.mark.parametrize(
    ("contract", "rule"),
    [(name, rule.id) for name, kind in KINDS.items() for rule in kind.contract().rules],
)
def test_each_rule_is_named_for_some_fault(contract, rule):
    labelled = (m for m in members(contract, faulty=True) if m.breaks[0] == rule)
    assert any(first_finding(contract, m.target, first=[rule]).rule == rule for m in labelled)
