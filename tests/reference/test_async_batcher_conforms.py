"""AsyncBatcher keeps every rule, the advice too, with each of its options."""

import pytest

import gates
from batching_conformance._contracts.timed.rules import RULES

ABOUT_BUDGETS_AND_KEYS = {"weight-limit", "oversized", "one-key"}
SLOWER = {
    "budget_and_keys": "gate",
    "budget_and_keys_one_at_a_time": "gate",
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
        ("budget_and_keys_one_at_a_time", "quick"),
        *(pytest.param(*pair, marks=pytest.mark.whole_corpus) for pair in SLOWER.items()),
    ],
)
def test_every_rule_holds_in_full(adapter, effort):
    rules = [rule.id for rule in RULES if rule.is_optional]
    verdict = gates.verdict_of(
        "async", f"corpus.async_batchers.reference:{adapter}", effort, required=rules
    )
    assert verdict.word == "conforms", (verdict.findings, verdict.errors)
    assert set(verdict.statuses.values()) == {"passed"}
    declares = adapter.startswith("budget_and_keys")
    assert set(verdict.not_applicable) == (set() if declares else ABOUT_BUDGETS_AND_KEYS)
    assert not verdict.limited_by
