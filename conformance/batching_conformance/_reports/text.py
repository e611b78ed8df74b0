"""Findings and verdicts as plain text."""

import textwrap
from collections import defaultdict
from collections.abc import Iterator, Sequence

from batching_conformance._core.results import Finding, Outcome
from batching_conformance._reports.verdict import Verdict
from batching_conformance._text import count, number

_LONGEST_TEST_LINES = 150
# Remarks are indented by two, and should fit a terminal of 80 columns.
_WIDTH = 77


def headline(outcome: Outcome) -> str:
    """One line on a check that did not pass."""
    if outcome.status == "not run" and outcome.limited_by:
        return f"blocked by {', '.join(outcome.limited_by)}"
    if outcome.findings:
        return f"{outcome.findings[0].rule}: {outcome.findings[0].explanation}"
    prefix = "not run: " if outcome.status == "not run" else ""
    return prefix + (outcome.error or "").partition("\n")[0]


def failure_text(outcome: Outcome) -> str:
    return "\n\n".join(filter(None, [*map(finding_text, outcome.findings), outcome.error]))


def finding_text(finding: Finding) -> str:
    """The source first and what went wrong last, as pytest has it, so the end of a log tells."""
    parts = (
        "# A test to paste. It fails here, and passes on any valid implementation.\n"
        + shown_reproducer(finding),
        f"Rule {finding.rule}: {finding.sentence}\nBut: {finding.explanation}",
        textwrap.indent(finding.timeline, "  "),
        finding.details,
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
    work = count(verdict.work, verdict.subject.contract.unit)
    return f"{checks}, {count(verdict.cases, 'case')}, {work}"


def verdict_line(verdict: Verdict) -> str:
    subject = verdict.subject
    name = f"{subject.name} ({subject.kind_name})" if subject.is_program else subject.name
    if verdict.word != "fails":
        return f"{name}: {verdict.word} ({coverage(verdict)})"
    return f"{name}: fails {', '.join(finding.rule for finding in verdict.findings)}".rstrip()


def remarks(verdict: Verdict) -> Iterator[str]:
    """What a reader needs to know beside the verdict, a line each."""
    yield from (f"{finding.rule}: {finding.explanation}" for finding in verdict.findings)
    for error in verdict.errors:
        # An item's error is told in full by the item. A lapse has no item.
        yield from error.splitlines()[: None if error in verdict.lapses else 1]
    yield from (f"known failure {rule}: {why}" for rule, why in verdict.known_failures.items())
    yield from _limits(verdict)
    for rule, what in verdict.advice.items():
        yield f"advice: {what}; enforce with --batching-require={rule}"
    if verdict.unjudged:
        yield from _wrapped(f"not applicable: {', '.join(verdict.unjudged)}")
    if verdict.tolerance_ms is not None:
        yield f"timing is judged with a tolerance of {number(verdict.tolerance_ms)} ms"
    for claim in verdict.claims if verdict.word != "fails" else ():
        yield from _wrapped(f"holds for {claim}")
    yield from verdict.notes


def _limits(verdict: Verdict) -> Iterator[str]:
    """The checks that were blocked or held in part, grouped by the rules that limited them."""
    groups: dict[str, list[str]] = defaultdict(list)
    for outcome in verdict.outcomes:
        if rules := ", ".join(verdict.limited_by.get(outcome.check, ())):
            how = "blocked" if outcome.status == "not run" else "held in part, limited"
            groups[f"{how} by {rules}"].append(outcome.check)
    for heading, checks in sorted(groups.items()):
        yield from _wrapped(f"{heading}: {', '.join(checks)}")


def _wrapped(line: str) -> list[str]:
    return textwrap.wrap(line, _WIDTH, subsequent_indent="  ", break_on_hyphens=False)
