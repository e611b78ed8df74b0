"""Reading which rules the user accepts as known failures, and which are required."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import pytest

from batching_conformance._api import KINDS, Gate, Subject, contract_of, one_line, suggestion

_ALL = "all"


class _Entry(NamedTuple):
    """``[IMPL::]RULE [REASON]``, from a flag or from a line of the ini key."""

    implementation: str | None
    rule: str
    reason: str
    origin: str
    # A flag is about this run. The ini key also serves runs that select something else.
    is_flag: bool

    def subjects_among(self, subjects: Sequence[Subject]) -> list[Subject]:
        named = [s for s in subjects if self.implementation in (None, s.name, s.target, s.node_id)]
        concerned = [s for s in named if self.rule == _ALL or s.contract.rule(self.rule)]
        if self.is_flag and not named:
            raise pytest.UsageError(f"{self.origin}: {self.implementation} is not selected")
        if self.is_flag and not concerned:
            problem = f"no selected implementation has the rule {self.rule}"
            raise pytest.UsageError(f"{self.origin}: {problem}")
        return concerned


def known_failures(
    config: pytest.Config, subjects: Sequence[Subject]
) -> dict[Subject, dict[str, str]]:
    """For each implementation, its accepted rules with their reasons."""
    accepted: dict[Subject, dict[str, str]] = {subject: {} for subject in subjects}
    for entry in _entries(config, "batching_xfail", also=()):
        if not (entry.reason or entry.is_flag):
            raise pytest.UsageError(f"{entry.origin}: give a reason after the rule")
        for subject in entry.subjects_among(subjects):
            rule = subject.contract.rule(entry.rule)
            if rule is not None and not rule.can_be_accepted:
                raise pytest.UsageError(
                    f"{entry.origin}: {rule.id} cannot be a known failure, because nothing "
                    "would be left to judge"
                )
            accepted[subject].setdefault(entry.rule, entry.reason or "given on the command line")
    return accepted


def required_rules(config: pytest.Config, subjects: Sequence[Subject]) -> dict[Subject, set[str]]:
    """For each implementation, the rules that it must keep although they may be optional."""
    required: dict[Subject, set[str]] = {subject: set() for subject in subjects}
    for entry in _entries(config, "batching_require", also=[_ALL]):
        if entry.is_flag and entry.reason:
            raise pytest.UsageError(f"{entry.origin}: give each rule an entry of its own")
        for subject in entry.subjects_among(subjects):
            every_rule = [rule.id for rule in subject.contract.rules]
            required[subject].update(every_rule if entry.rule == _ALL else [entry.rule])
    return required


def unmet_requirements(
    config: pytest.Config, gates: Sequence[Gate[Any]]
) -> dict[Subject, list[str]]:
    """Why a required rule fails an implementation: it applies to none that the entry reaches."""
    by_subject = {gate.subject: gate for gate in gates}
    unmet: dict[Subject, list[str]] = {subject: [] for subject in by_subject}
    for entry in _entries(config, "batching_require", also=[_ALL]):
        reach = entry.subjects_among(list(by_subject))
        reasons = [by_subject[subject].why_not_applicable(entry.rule) for subject in reach]
        if entry.rule != _ALL and all(reasons):
            for subject, reason in zip(reach, reasons, strict=True):
                unmet[subject].append(f"{entry.rule} is required, but does not apply: {reason}")
    return unmet


def _entries(config: pytest.Config, name: str, also: Sequence[str]) -> Iterator[_Entry]:
    flag = f"--{name.replace('_', '-')}"
    texts = [(line, f"{name} = {line}", False) for line in config.getini(name)]
    texts += [(text, f"{flag}={text}", True) for text in config.getoption(name) or ()]
    for text, origin, is_flag in texts:
        rules = [*also, *(rule.id for kind in KINDS.values() for rule in contract_of(kind).rules)]
        yield _Entry(*_parse(text.strip(), origin, rules), origin, is_flag)


def _parse(text: str, origin: str, rules: list[str]) -> tuple[str | None, str, str]:
    # A name and a reason may both hold ::, so split where a rule first begins.
    starts = [0, *(colons.end() for colons in re.finditer("::", text))]
    start = next((n for n in starts if _rule_and_reason(text[n:])[0] in rules), starts[-1])
    rule, reason = _rule_and_reason(text[start:])
    if rule not in rules:
        hint = suggestion(rule, rules) or "write RULE or IMPL::RULE, as a verdict names the rule"
        raise pytest.UsageError(f"{origin}: unknown rule {rule!r}; {hint}")
    words = re.findall(r"[\w-]+", reason)
    goes_on_after_comma = text.startswith(f"{rule},", start) and set(words[:1]) & set(rules)
    if goes_on_after_comma or (words and set(words) <= set(rules)):
        raise pytest.UsageError(f"{origin}: give each rule an entry of its own")
    return text[: start - 2] if start else None, rule, one_line(reason)


def _rule_and_reason(text: str) -> tuple[str, str]:
    rule, *reason = re.split(r"(?:[\s#=,;]|:(?!:))[\s:#=,;-]*", text, maxsplit=1)
    return rule, "".join(reason)
