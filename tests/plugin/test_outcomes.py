"""An item speaks of its own rule, and says the same everywhere and however it is run."""

import re
from xml.etree import ElementTree

import pytest

from helpers import Project, impls

SOURCE = """
    class TwoBugs(StaleTimer):
        def add(self, request_id):
            return None if request_id in self.pending else super().add(request_id)

    class OnTheWallClock(Scheduler):
        def __init__(self, max_batch_size, max_wait_ms, now_ms):
            import time
            super().__init__(max_batch_size, max_wait_ms, lambda: time.monotonic() * 1000)
"""
FILES = "--junitxml=junit.xml", "--batching-report=out/new/report.md"
WALL_CLOCK = "batching::mine:OnTheWallClock"


@pytest.fixture(autouse=True)
def _schedulers(project):
    project.schedulers(SOURCE)


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("outcomes"))
    project.schedulers(SOURCE)
    return project


@pytest.fixture(scope="module")
def run(shared):
    return shared.gate(*impls("TwoBugs", "OnTheWallClock"), *FILES, "-v", "-Werror")


def checks_with(status, entry):
    return [check for check, found in entry["checks"].items() if found == status]


def test_one_bug_is_one_red_item_that_the_end_of_a_short_log_explains(project):
    env = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": ""}
    run = project.gate(*impls("StaleTimer"), env=env, new_interpreter=True)
    assert (run.status, run.only["verdict"]) == (1, "fails")
    assert checks_with("failed", run.only) == run.only["broken_rules"] == ["deadline-reset"]
    (failure,) = run.only["failures"]
    assert failure["reproducer"] in run.output
    lines = run.output.splitlines()
    assert len(lines) <= 45, run.output
    assert max(map(len, lines[-25:])) <= 80
    end = " ".join(" ".join(lines[-25:]).split())
    for part in ("sentence", "explanation", "timeline"):
        assert " ".join(failure[part].split()) in end
    assert "mine:StaleTimer: fails deadline-reset" in lines[-25:]


def test_two_bugs_are_two_red_items(run):
    entry = run.implementations["mine:TwoBugs"]
    assert checks_with("failed", entry) == ["deadline-reset", "no-dedupe"]
    assert entry["broken_rules"] == [failure["rule"] for failure in entry["failures"]]
    assert entry["broken_rules"] == ["deadline-reset", "no-dedupe"]


# For each outcome: an item that has it, and how the terminal, JUnit, JSON and Markdown put it.
OUTCOMES = {
    "broken": ("mine:TwoBugs", "deadline-reset", "FAILED", "failure", "failed", "**broken**"),
    "holds": ("mine:TwoBugs", "size-limit", "PASSED", None, "passed", "holds"),
    "holds in part": (
        *("mine:TwoBugs", "deadline", "PASSED in part", None, "passed"),
        "holds in part, limited by deadline-reset",
    ),
    "blocked": (
        *("mine:OnTheWallClock", "deadline", "SKIPPED", "skipped", "not run"),
        "blocked by injected-clock",
    ),
}


@pytest.mark.parametrize("outcome", OUTCOMES)
def test_the_terminal_and_each_report_give_the_outcome(run, shared, outcome):
    name, check, word, element, status, cell = OUTCOMES[outcome]
    cause = cell.rpartition(" by ")[2] if " by " in cell else None

    assert re.search(rf"^batching::{name}::{check} {word} +[\[(]", run.output, re.M), run.output

    entry = run.implementations[name]
    assert entry["checks"][check] == status
    assert entry["limited_by"].get(check) == ([cause] if cause else None)

    markdown = (shared.path / "out/new/report.md").read_text("utf-8")
    assert f"| {check} | {cell} |" in markdown.split(f"## `{name}`")[1].split("\n## ")[0]

    junit = ElementTree.parse(shared.path / "junit.xml")
    case = junit.find(f".//testcase[@classname='batching.{name}'][@name='{check}']")
    # The xunit2 schema allows no <properties> here.
    assert [child.tag for child in case] == [element] * bool(element)
    if element == "skipped":
        assert case.find(element).attrib["message"] == cell


def test_each_report_holds_the_finding(run, shared):
    failure = run.implementations["mine:TwoBugs"]["failures"][0]
    markdown = (shared.path / "out/new/report.md").read_text("utf-8")
    assert re.search(r"^\|.*mine:TwoBugs.*fails.*deadline-reset, no-dedupe", markdown, re.M)
    assert f"```python\n{failure['reproducer']}```" in markdown
    junit = ElementTree.parse(shared.path / "junit.xml").find(".//failure")
    assert junit.attrib["message"] == failure["explanation"]
    assert failure["reproducer"] in junit.text
    assert (run.report["format"], run.report["versions"]["pytest"]) == (1, pytest.__version__)


def test_the_verdict_names_what_was_limited(run):
    assert "held in part, limited by deadline-reset" in run.prose
    assert "blocked by injected-clock: deadline" in run.prose


def test_the_results_are_the_same_under_xdist(run, project):
    spread = project.gate(*impls("TwoBugs"), "-n2", "-Werror")
    assert (spread.status, spread.only) == (1, run.implementations["mine:TwoBugs"])


def test_the_results_are_the_same_in_another_order(run, project):
    project.write("conftest.py", "def pytest_collection_modifyitems(items): items.reverse()")
    assert project.gate(*impls("TwoBugs")).only == run.implementations["mine:TwoBugs"]


@pytest.mark.parametrize(("check", "status"), [("no-dedupe", 1), ("deadline", 0)])
def test_the_result_is_the_same_for_a_single_id(run, project, check, status):
    alone = project.gate(f"batching::mine:TwoBugs::{check}")
    whole = run.implementations["mine:TwoBugs"]
    assert alone.status == status
    assert alone.only["checks"][check] == whole["checks"][check]
    assert alone.only["limited_by"].get(check) == whole["limited_by"].get(check)
    assert alone.only["failures"] == [one for one in whole["failures"] if one["rule"] == check]


def test_a_blocked_item_alone_is_red_and_tells_of_the_rule_that_blocks_it(project):
    run = project.gate(f"{WALL_CLOCK}::deadline")
    assert (run.status, run.only["broken_rules"]) == (1, ["injected-clock"])
    assert "1 skipped" in run.output
    assert run.output.count("Rule injected-clock") == 1


def test_a_blocked_item_is_green_once_that_rule_is_accepted(project):
    run = project.gate(f"{WALL_CLOCK}::deadline", "--batching-xfail=injected-clock")
    assert (run.status, run.only["verdict"]) == (0, "partial"), run.output
    assert run.only["limited_by"] == {"deadline": ["injected-clock"]}
