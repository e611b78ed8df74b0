"""Findings and verdicts as plain text."""

import re
import textwrap
from collections.abc import Iterator, Sequence

from batching_conformance._core.results import Finding, Outcome
from batching_conformance._reports.verdict import Verdict
from batching_conformance._syntax import declaration, keywords
from batching_conformance._text import count, number

_LONGEST_TEST_LINES = 150
_WIDTH = 80
_REMARK_WIDTH = _WIDTH - 2  # The terminal indents remarks by two.
# Never before "::", since GitHub Actions takes a line that starts so for a command.
_BETWEEN_WORDS = re.compile(r"(?<=\S) (?=\S)(?!::)")
_BETWEEN_CLAUSES = re.compile(r"(?<=[,;:.]) (?=\S)(?!::)")


def headline(outcome: Outcome) -> str:
    """One line on a check that did not pass."""
    if outcome.status == "not run" and outcome.limited_by:
        return f"blocked by {', '.join(outcome.limited_by)}"
    if outcome.findings:
        rule, explanation = outcome.findings[0].rule, outcome.findings[0].explanation
        return explanation if rule == outcome.check else f"{rule}: {explanation}"
    prefix = "not run: " if outcome.status == "not run" else ""
    return prefix + (outcome.error or "").partition("\n")[0]


def failure_text(outcome: Outcome) -> str:
    parts = [*map(finding_text, outcome.findings), wrap(outcome.error or "")]
    return "\n\n".join(filter(None, parts))


def finding_text(finding: Finding) -> str:
    """The test comes first and the explanation last, where the end of a log shows it."""
    if finding.command:
        again = f"To see it again:\n  {finding.command}"
    else:
        heading = "# A test to paste. It fails here, and passes on any valid implementation."
        again = f"{heading}\n{shown_reproducer(finding)}"
    parts = (
        again,
        wrap(f"Rule {finding.rule}: {finding.sentence}\nBut: {finding.explanation}"),
        textwrap.indent(finding.timeline, "  "),
        wrap(finding.details),
    )
    return "\n\n".join(filter(None, parts))


def shown_reproducer(finding: Finding) -> str:
    if finding.reproducer.count("\n") > _LONGEST_TEST_LINES or len(finding.reproducer) > 20_000:
        return "# It is too long to show; --batching-report=report.json saves it."
    return finding.reproducer.rstrip()


def abridged(checks: Sequence[str], most: int = 3) -> str:
    if len(checks) <= most:
        return ", ".join(checks)
    return f"{', '.join(checks[: most - 1])} and {len(checks) - most + 1} more"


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
    """The lines that a reader needs beside the verdict."""
    language = verdict.subject.language
    for finding in verdict.findings:
        yield from _remark(f"{finding.rule}: {finding.explanation}")
    if verdict.suggested:
        yield from _remark(f"if that is by design: {declaration(verdict.suggested, language)}")
    if verdict.declared:
        yield from _remark(f"declared: {keywords(verdict.declared, language)}")
    for error in verdict.errors:
        # An item's error is told in full by the item. A lapse has no item.
        yield from _remark(error if error in verdict.lapses else error.partition("\n")[0])
    for rule, reason in verdict.known_failures.items():
        yield from _remark(f"known failure {rule}: {reason}")
    yield from _limits(verdict)
    for rule, what in verdict.advice.items():
        yield from _remark(f"advice: {what}; enforce with --batching-require={rule}")
    if verdict.unjudged:
        yield from _remark(f"not applicable: {', '.join(verdict.unjudged)}")
    if verdict.tolerance_ms is not None:
        yield f"timing is judged with a tolerance of {number(verdict.tolerance_ms)} ms"
    for claim in verdict.claims:
        yield from _remark(f"holds for {claim}")
    for note in verdict.notes:
        yield from _remark(note)


def _limits(verdict: Verdict) -> Iterator[str]:
    """The checks that were blocked or held in part, with the rules that limited them."""
    for status, words, most in (("not run", "blocked", 7), ("passed", "held in part, limited", 3)):
        checks = [check for check in verdict.limited_by if verdict.statuses[check] == status]
        causes = dict.fromkeys(rule for check in checks for rule in verdict.limited_by[check])
        if checks:
            # A long list would push a finding out of the end of the log.
            listed = abridged(checks, most) if verdict.findings else ", ".join(checks)
            yield from _remark(f"{words} by {', '.join(causes)}: {listed}")


def _remark(text: str) -> list[str]:
    return wrap(text, _REMARK_WIDTH).split("\n")


def wrap(text: str, width: int = _WIDTH) -> str:
    """Break long lines, between clauses where possible. Commands and quoted output stay whole."""
    lines = []
    for line in text.split("\n"):
        if len(line) <= width or line.startswith((" ", "| ")):
            lines.append(line)
            continue
        pieces = []
        for clause in _BETWEEN_CLAUSES.split(line):
            pieces += [clause] if len(clause) <= width // 2 else _BETWEEN_WORDS.split(clause)
        lines.append(pieces[0])
        for piece in pieces[1:]:
            if len(lines[-1]) + 1 + len(piece) <= width:
                lines[-1] += f" {piece}"
            else:
                lines.append(f"  {piece}")
    return "\n".join(lines)
