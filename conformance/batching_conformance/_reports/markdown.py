"""The Markdown report, fit for a GitHub step summary."""

import re
from collections.abc import Iterator, Sequence

from batching_conformance._reports.text import coverage, remarks, shown_reproducer
from batching_conformance._reports.verdict import RunInfo, Verdict
from batching_conformance._text import printable


def to_markdown(verdicts: Sequence[Verdict], run: RunInfo) -> str:
    rows = [
        (
            _code(v.subject.name).replace("|", "\\|"),
            v.subject.contract,
            f"**{v.word}**",
            _broken(v),
            coverage(v),
        )
        for v in verdicts
    ]
    header = [("implementation", "contract", "verdict", "broken rules", "checked"), ("---",) * 5]
    versions = ", ".join(f"{name} {version}" for name, version in run.versions().items())
    blocks = [
        "# Batching conformance",
        "\n".join(f"| {' | '.join(row)} |" for row in (*header, *rows)),
        f"Effort {run.effort}, seed {run.seed}. {versions}.",
        *(block for verdict in verdicts for block in _section(verdict)),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _broken(verdict: Verdict) -> str:
    return ", ".join(finding.rule for finding in verdict.findings)


def _section(verdict: Verdict) -> Iterator[str]:
    yield f"## {_code(verdict.subject.name)} ({verdict.subject.contract}): {verdict.word}"
    yield "\n".join(_bullet(line) for line in remarks(verdict))
    yield from (_fenced(error) for error in verdict.errors if "\n" in error)
    for finding in verdict.findings:
        yield f"### {finding.rule}"
        yield f"> {_text(finding.sentence)}"
        yield _fenced(
            "\n\n".join(filter(None, (finding.explanation, finding.timeline, finding.details)))
        )
        yield "<details><summary>A test to paste</summary>"
        yield _fenced(shown_reproducer(finding), "python")
        yield "</details>"


def _bullet(remark: str) -> str:
    text = remark.lstrip()
    return f"{remark.removesuffix(text)}- {_text(text)}"


def _text(text: str) -> str:
    """Other people's words must not turn into markup, links or mentions."""
    escaped = re.sub(r"[\\`*\[\]|~#!$]|(?<!\w)_|_(?!\w)", r"\\\g<0>", _one_line(text))
    return re.sub(r"[<>&@]|:(?=//)", lambda match: f"&#{ord(match[0])};", escaped)


def _one_line(text: str) -> str:
    return printable(text).replace("\n", " ")


def _ticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def _code(text: str) -> str:
    ticks, pad = _ticks(text, 1), " " if "`" in text else ""
    return f"{ticks}{pad}{_one_line(text)}{pad}{ticks}"


def _fenced(text: str, language: str = "text") -> str:
    fence = _ticks(text, 3)
    return f"{fence}{language}\n{text}\n{fence}"
