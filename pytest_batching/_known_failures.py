"""Reading the list of known failures."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pytest

from batching_conformance._engine.subject import Subject
from batching_conformance._registry import KINDS
from batching_conformance._runners.target import suggestion
from batching_conformance._text import printable

_RULE_AND_REASON = re.compile(r"([\w-]*)[\s:#=,;-]*(.*)", re.DOTALL)
_SECOND_RULE = re.compile(r"[\w-]+\s*,\s*([\w-]+)")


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
        _check_rule_exists(entry)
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
        _check_rule_exists(entry)
        if not entry.reason:
            raise pytest.UsageError(f"{entry.origin}: give a reason after the rule")
        yield entry
    for text in config.getoption("batching_xfail") or ():
        yield _parse(text, f"--batching-xfail={text}", must_apply=True)


def _parse(text: str, origin: str, must_apply: bool) -> _Entry:
    # A reason may hold :: too, so a line that starts with a rule has no implementation before it.
    first_word = re.split(r":?\s", text.strip())[0]
    is_bare = "::" not in text or ("::" not in first_word and _is_rule(first_word))
    pieces = re.match(r"((?:batching[\w-]*::)?.*?)::(.*)", text.strip(), re.DOTALL)
    implementation, rest = (None, text.strip()) if is_bare or not pieces else pieces.groups()
    match = _RULE_AND_REASON.fullmatch(rest)
    assert match is not None
    if _is_rule(match[2].strip()) or ((more := _SECOND_RULE.match(rest)) and _is_rule(more[1])):
        raise pytest.UsageError(f"{origin}: give each rule an entry of its own")
    reason = printable(match[2]) or ("given on the command line" if must_apply else "")
    return _Entry(implementation, match[1], reason, origin, must_apply)


def _is_rule(word: str) -> bool:
    return any(kind.contract().rule(word) for kind in KINDS.values())


def _check_rule_exists(entry: _Entry) -> None:
    if not _is_rule(entry.rule):
        rules = [rule.id for kind in KINDS.values() for rule in kind.contract().rules]
        hint = suggestion(entry.rule, rules) or "write RULE or IMPL::RULE, with one rule's id"
        raise pytest.UsageError(f"{entry.origin}: unknown rule {entry.rule!r}; {hint}")
