"""The Markdown report, fit for a GitHub step summary.

Other people's words go in code spans and blocks, where nothing turns into markup or a link.
"""

import re
from collections.abc import Iterable, Iterator, Sequence

from batching_conformance._reports.text import coverage, remarks, shown_reproducer
from batching_conformance._reports.verdict import Verdict, versions
from batching_conformance._text import one_line

TITLE = "# Batching conformance"
_COLUMNS = ("implementation", "contract", "verdict", "broken rules", "checked")


def to_markdown(verdicts: Sequence[Verdict]) -> str:
    used = ", ".join(f"{name} {version}" for name, version in versions().items())
    blocks = [
        TITLE,
        _table(_COLUMNS, map(_row, verdicts)),
        f"Effort {verdicts[0].effort}, seed {verdicts[0].seed}. {used}.",
        *(block for verdict in verdicts for block in _section(verdict)),
    ]
    return "\n\n".join(blocks) + "\n"


def _row(verdict: Verdict) -> tuple[str, ...]:
    return (
        _code(verdict.subject.name).replace("|", "\\|"),
        verdict.subject.kind_name,
        f"**{verdict.word}**",
        ", ".join(finding.rule for finding in verdict.findings),
        coverage(verdict),
    )


def _section(verdict: Verdict) -> Iterator[str]:
    yield f"## {_code(verdict.subject.name)} ({verdict.subject.kind_name}): {verdict.word}"
    if lines := list(remarks(verdict)):
        yield _fenced("\n".join(lines))
    yield from (_fenced(error) for error in verdict.errors if "\n" in error)
    for finding in verdict.findings:
        yield f"### {finding.rule}"
        yield f"> {finding.sentence}"
        parts = finding.explanation, finding.timeline, finding.details
        yield _fenced("\n\n".join(filter(None, parts)))
        if finding.command:
            yield "To see it again:"
            yield _fenced(finding.command, "sh")
            continue
        yield "<details><summary>A test to paste</summary>"
        yield _fenced(shown_reproducer(finding), "python")
        yield "</details>"
    yield "<details><summary>Each check</summary>"
    yield _table(("check", "outcome"), ((c, _outcome(verdict, c)) for c in verdict.planned))
    yield "</details>"


def _outcome(verdict: Verdict, check: str) -> str:
    status, causes = verdict.statuses[check], ", ".join(verdict.limited_by.get(check, ()))
    if any(finding.rule == check for finding in verdict.findings):
        return "**broken**"
    if status == "passed":
        return f"holds in part, limited by {causes}" if causes else "holds"
    if status == "not run":
        return f"blocked by {causes}" if causes else "not run"
    return {"failed": "**failed**", "known": "known failure", "advice": "advice"}[status]


def _table(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [columns, ["---"] * len(columns), *rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _ticks(text: str, least: int) -> str:
    """More backticks in a row than the text has."""
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def _code(text: str) -> str:
    ticks, pad = _ticks(text, 1), " " if "`" in text else ""
    return f"{ticks}{pad}{one_line(text)}{pad}{ticks}"


def _fenced(text: str, language: str = "text") -> str:
    fence = _ticks(text, 3)
    return f"{fence}{language}\n{text}\n{fence}"
