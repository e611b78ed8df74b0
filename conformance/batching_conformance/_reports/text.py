"""Findings and verdicts as plain text."""

from collections.abc import Sequence
from textwrap import indent

from batching_conformance._engine.outcome import Finding, Outcome
from batching_conformance._reports.verdict import Verdict
from batching_conformance._text import count

_LONGEST_TEST_LINES = 150


def headline(outcome: Outcome) -> str:
    """One line on a check that did not pass."""
    finding, skipped = outcome.finding, "not run: " if outcome.status == "not run" else ""
    if finding is None:
        return skipped + (outcome.error or "").partition("\n")[0]
    if finding.rule == outcome.check:
        return f"{finding.rule}: {finding.explanation}"
    return f"{skipped}follows from {finding.rule}"


def failure_text(outcome: Outcome) -> str:
    """A finding is told in full under its own rule alone, so that one bug reads as one."""
    if outcome.finding is not None and outcome.finding.rule == outcome.check:
        return finding_text(outcome.finding)
    return outcome.error if outcome.error and outcome.status == "failed" else headline(outcome)


def finding_text(finding: Finding) -> str:
    parts = (
        f"Rule {finding.rule}: {finding.sentence}\nBut: {finding.explanation}",
        indent(finding.timeline, "  "),
        finding.details,
        "# A test to paste. It fails here, and passes on any valid implementation.\n"
        + shown_reproducer(finding),
    )
    return "\n\n".join(filter(None, parts))


def shown_reproducer(finding: Finding) -> str:
    if finding.reproducer.count("\n") > _LONGEST_TEST_LINES or len(finding.reproducer) > 20_000:
        return "# It is too long to show; --batching-report=report.json saves it."
    return finding.reproducer.rstrip()


def abridged(checks: Sequence[str]) -> str:
    first = ", ".join(checks[:2])
    return f"{first} and {len(checks) - 2} more" if len(checks) > 2 else first


def coverage(verdict: Verdict) -> str:
    done, planned = len(verdict.outcomes), len(verdict.planned)
    checks = count(planned, "check") if done == planned else f"{done} of {count(planned, 'check')}"
    unit = verdict.subject.kind.contract().unit
    return f"{checks}, {count(verdict.cases, 'case')}, {count(verdict.work, unit)}"


def verdict_line(verdict: Verdict) -> str:
    subject = verdict.subject
    name = f"{subject.name} ({subject.contract})" if subject.is_program else subject.name
    if broken := [finding.rule for finding in verdict.findings]:
        return f"{name}: fails {', '.join(broken)}"
    return (
        f"{name}: fails"
        if verdict.word == "fails"
        else f"{name}: {verdict.word} ({coverage(verdict)})"
    )


def remarks(verdict: Verdict) -> list[str]:
    """What a reader needs to know beside the verdict, a line each."""
    lines = []
    for finding in verdict.findings:
        lines.append(f"{finding.rule}: {finding.explanation}")
        if followers := verdict.followers(finding.rule):
            lines.append(f"  also failing: {abridged(followers)} (follows from {finding.rule})")
    # An item's error is told in full by the item. A lapse has no item.
    lines += [e if e in verdict.lapses else e.partition("\n")[0] for e in verdict.errors]
    lines += [f"known failure {rule}: {why}" for rule, why in verdict.known_failures.items()]
    if verdict.unjudged:
        lines.append(f"not applicable: {', '.join(verdict.unjudged)}")
    if verdict.word != "fails":
        apart = ", apart from the known failures" if verdict.accepted else ""
        lines += [f"holds for {claim}{apart}" for claim in verdict.claims]
    return [*lines, *verdict.notes]
