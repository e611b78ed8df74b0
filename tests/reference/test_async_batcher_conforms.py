"""AsyncBatcher keeps every rule, the advice too, with each of its options."""

import pytest

import gates
from batching_conformance._contracts.timed.rules import RULES

SLOWER = {
    "adapter": "gate",
    "one_at_a_time": "gate",
    "all_options": "gate",
    "two_at_a_time": "quick",
    "bounded": "quick",
    "on_threads": "quick",
}


@pytest.mark.parametrize(
    ("adapter", "effort"),
    [
        ("one_at_a_time", "quick"),
        *(pytest.param(*pair, marks=pytest.mark.whole_corpus) for pair in SLOWER.items()),
    ],
)
def test_every_rule_holds_in_full(adapter, effort):
    rules = [rule.id for rule in RULES]
    verdict = gates.verdict_of(
        "async", f"corpus.async_batchers.reference:{adapter}", effort, required=rules
    )
    assert verdict.word == "conforms", (verdict.findings, verdict.errors)
    assert {verdict.statuses[rule] for rule in rules} == {"passed"}
    assert not verdict.limited_by
