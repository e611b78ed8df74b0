"""A broken optional rule is advice, until it is required."""

from xml.etree import ElementTree

import pytest

from helpers import ROOT

TARGET = "corpus.async_batchers.faulty_backlog:WaitStartsWhenWorkerReturns"
ITEM = f"batching-async::{TARGET}::backlog"
CORPUS = {"PYTHONPATH": str(ROOT / "tests")}


def test_advice_fits_the_terminal_and_changes_neither_the_verdict_nor_the_status(project):
    project.ini(xfail_strict="true")
    files = "--batching-report=report.md", "--junitxml=junit.xml"
    run = project.gate(f"--batching-async={TARGET}", *files, env=CORPUS)
    assert (run.status, run.only["verdict"], run.only["failures"]) == (0, "conforms", [])
    assert run.only["advice"] == ["backlog"]
    assert run.only["checks"]["backlog"] == "advice"
    what = run.only["advice_details"]["backlog"]
    line = f"advice: {what}; enforce with --batching-require=backlog"
    assert line in run.prose
    remarks = run.output.partition("batching verdict")[2].splitlines()[2:]
    assert max(len(line) for line in remarks if line.startswith("  ")) <= 80
    assert line in " ".join((project.path / "report.md").read_text("utf-8").split())
    junit = ElementTree.parse(project.path / "junit.xml")
    assert what in junit.find(".//testcase[@name='backlog']/skipped").attrib["message"]


def test_a_required_rule_is_a_finding_like_any_other_and_replays(project):
    project.ini(batching_require=[f"{TARGET}::backlog"])
    run = project.gate(ITEM, "--batching-report=saved.json", env=CORPUS)
    assert (run.status, run.only["broken_rules"], run.only["advice"]) == (1, ["backlog"], [])
    assert run.only["failures"][0]["reproducer"] in run.output

    (project.path / "pytest.ini").unlink()
    replayed = project.gate("--batching-replay=saved.json", env=CORPUS)
    assert (replayed.status, replayed.only["failures"]) == (1, run.only["failures"])


@pytest.mark.parametrize(("flags", "status"), [([], 0), (["--batching-require=all"], 1)])
def test_addopts_may_leave_out_an_optional_rule_unless_it_is_required(project, flags, status):
    project.ini(addopts="-k 'not backlog-merge'")
    first = f"batching-async::{TARGET}::exactly-once"
    assert project.gate(first, f"{ITEM}-merge", *flags, env=CORPUS).status == status


def test_a_required_rule_that_applies_to_no_implementation_fails_and_says_why(project):
    first = f"batching-async::{TARGET}::exactly-once"
    run = project.gate(first, "--batching-require=one-key", "--batching-require=fifo", env=CORPUS)
    assert (run.status, run.only["verdict"]) == (1, "fails")
    assert run.only["errors"] == ["one-key is required, but does not apply: it declares no keys"]
