"""Reading the list of known failures."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pytest

from batching_conformance._engine.subject import Subject
from batching_conformance._registry import KINDS
from batching_conformance._text import printable, suggestion


@dataclass(frozen=True)
class _Entry:
    implementation: str | None
    rule: str
    reason: str
    origin: str
    # A flag is about this run. The ini key also serves runs that select something else.
    must_apply: bool


def known_failures(
    config: pytest.Config, subjects: Sequence[Subject]
) -> dict[Subject, dict[str, str]]:
    """For each implementation, its accepted rules with their reasons."""
    accepted: dict[Subject, dict[str, str]] = {subject: {} for subject in subjects}
    for entry in _entries(config):
        named = [s for s in subjects if entry.implementation in (None, s.name, s.target, s.node_id)]
        concerned = [(s, rule) for s in named if (rule := s.kind.contract().rule(entry.rule))]
        if entry.must_apply and not concerned:
            problem = f"no selected implementation has the rule {entry.rule}"
            if not named:
                problem = f"{entry.implementation} is not selected"
            raise pytest.UsageError(f"{entry.origin}: {problem}")
        for subject, rule in concerned:
            if rule.relaxation is None:
                raise pytest.UsageError(
                    f"{entry.origin}: {rule.id} cannot be a known failure, because nothing "
                    "would be left to judge"
                )
            accepted[subject].setdefault(rule.id, entry.reason)
    return accepted


def _entries(config: pytest.Config) -> Iterator[_Entry]:
    for line in config.getini("batching_xfail"):
        entry = _parse(line, f"batching_xfail = {line}", must_apply=False)
        if not entry.reason:
            raise pytest.UsageError(f"{entry.origin}: give a reason after the rule")
        yield entry
    for text in config.getoption("batching_xfail") or ():
        yield _parse(text, f"--batching-xfail={text}", must_apply=True)


def _parse(text: str, origin: str, must_apply: bool) -> _Entry:
    implementation, rest = _split(text.strip())
    rule, reason = _rule_and_reason(rest)
    if not _is_rule(rule):
        rules = [known.id for kind in KINDS.values() for known in kind.contract().rules]
        hint = suggestion(rule, rules) or "write RULE or IMPL::RULE, with one rule's id"
        raise pytest.UsageError(f"{origin}: unknown rule {rule!r}; {hint}")
    if _is_rule(reason) or (rest.startswith(f"{rule},") and _is_rule(_rule_and_reason(reason)[0])):
        raise pytest.UsageError(f"{origin}: give each rule an entry of its own")
    reason = printable(reason) or ("given on the command line" if must_apply else "")
    return _Entry(implementation, rule, reason, origin, must_apply)


def _split(text: str) -> tuple[str | None, str]:
    """A name and a reason may both hold ::, so split where a rule first begins."""
    starts = [0, *(colons.end() for colons in re.finditer("::", text))]
    start = next((n for n in starts if _is_rule(_rule_and_reason(text[n:])[0])), starts[-1])
    return text[: start - 2] if start else None, text[start:]


def _rule_and_reason(text: str) -> tuple[str, str]:
    rule, *reason = re.split(r"(?:[\s#=,;]|:(?!:))[\s:#=,;-]*", text, maxsplit=1)
    return rule, "".join(reason)


def _is_rule(word: str) -> bool:
    return any(kind.contract().rule(word) for kind in KINDS.values())
