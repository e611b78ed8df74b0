"""Other people's words stay text, in the terminal and in Markdown."""

import re
from dataclasses import replace

import pytest

from batching_conformance._api import Finding, Outcome, Subject, Verdict, remarks
from batching_conformance._reports.markdown import to_markdown
from batching_conformance._reports.text import wrap
from helpers import impls

HOSTILE = "a\n::error::b\x1b[2J"


def assert_harmless(output):
    assert "\x1b" not in output
    assert not re.search(r"(?m)^\s*::", output), output


def test_a_reason_a_command_and_an_exception_cannot_steer_a_log(project):
    project.write("raises.py", f"raise RuntimeError({HOSTILE!r})")
    run = project.gate(
        *impls("StaleTimer"),
        *impls("Scheduler", module="raises"),
        f"--batching-cmd='./{HOSTILE}'",
        f"--batching-xfail=mine:StaleTimer::deadline-reset {HOSTILE}",
        *("--batching-report=report.md", "-k", "deadline-reset or load", "-vv", "-rA"),
    )
    assert list(run.verdicts.values()) == ["partial", "fails", "fails"]
    assert "known failure deadline-reset: a\\n::error::b\\x1b[2J" in run.output
    assert_harmless(run.output)
    assert_harmless((project.path / "report.md").read_text("utf-8"))


def test_a_target_cannot_steer_a_log(project):
    assert_harmless(project.pytest(f"--batching-impl={HOSTILE}.py:Scheduler").usage_error)


@pytest.mark.parametrize("length", range(60, 85))
def test_wrapping_keeps_the_words_and_starts_no_line_with_a_workflow_command(length):
    text = f"{'x' * length}, ::error:: then more words, and --batching-timeout=5 at the end"
    assert wrap(text).split() == text.split()
    assert_harmless(wrap(text))


def test_wrapping_prefers_the_end_of_a_clause_and_leaves_commands_whole():
    command = f"  printf {'word ' * 30}| adapter"
    text = f"{'some words ' * 6}here, but it left at 10 instead\n{command}"
    assert wrap(text).split("\n") == [
        f"{'some words ' * 6}here,",
        "  but it left at 10 instead",
        command,
    ]


def test_markdown_has_other_peoples_words_only_inside_code():
    words = "www.example.com <img src=x> ``` | [a](b) @someone"
    finding = Finding("fifo", "A sentence.", words, words, words, words, [], 1)
    verdict = Verdict(
        Subject("scheduler", words, words),
        planned=["fifo", "zero-wait", "deadline"],
        outcomes=[
            Outcome("fifo", "failed", [finding], error=f"{words}\n{words}"),
            Outcome("zero-wait", "known"),
        ],
        accepted={"zero-wait": words},
        notes=[words],
    )
    markdown = to_markdown([verdict])
    assert "www.example.com" in markdown
    outside_code = re.sub(r"(?s)(?<!`)(`+)(?!`).*?(?<!`)\1(?!`)", "", markdown)
    assert not re.search("example|img|someone", outside_code)
    row = markdown.splitlines()[4]
    assert len(re.findall(r"(?<!\\)\|", row)) == 6


def test_a_rule_that_only_a_search_finds_broken_is_not_said_to_hold():
    finding = Finding("fifo", "A sentence.", "b left before a", "", "", "", [], 1)
    outcomes = [Outcome("fifo", "passed"), Outcome("differential", "failed", [finding])]
    verdict = Verdict(Subject("scheduler", "a:B", "a:B"), ["fifo", "differential"], outcomes)
    assert "| fifo | **broken** |" in to_markdown([verdict])
    assert verdict.statuses["fifo"] == "failed"


def test_a_verdict_that_fails_makes_no_claim():
    outcomes = [Outcome("exhaustive", "passed", claim="every short trace")]
    verdict = Verdict(Subject("scheduler", "a:B", "a:B"), ["exhaustive"], outcomes)
    assert list(remarks(verdict)) == ["holds for every short trace"]
    assert replace(verdict, lapses=["skipped, which is no pass"]).claims == []
