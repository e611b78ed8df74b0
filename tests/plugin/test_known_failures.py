"""Accepting a rule: strict, and hiding nothing else."""

from xml.etree import ElementTree

import pytest

from helpers import Project, impls

SOURCE = """
    class Reversed(Scheduler):
        def flush_all(self):
            batch = super().flush_all()
            return batch and batch[::-1]

    class ReversedAndEarly(Reversed):
        def flush_due(self):
            due = self.pending and self.now_ms() >= self.deadline - 1
            return self.flush_all() if due else None

    class RaisesOnThree(Reversed):
        def flush_all(self):
            assert len(self.pending) != 3
            return super().flush_all()
"""


@pytest.fixture(autouse=True)
def _faulty_schedulers(project: Project) -> None:
    project.schedulers(SOURCE)


def test_an_accepted_rule_makes_the_run_green_and_its_reason_is_shown(project: Project):
    reason = "newest first, see Queue::pop"
    project.ini(
        batching_impls=["mine:Reversed", "mine:StaleTimer", "mine:Scheduler"],
        batching_xfail=[
            f"mine:Reversed::fifo {reason}",
            "batching::mine:StaleTimer::deadline-reset: one timer",
            "other:Scheduler::fifo is not selected in this run",
        ],
        xfail_strict="true",
    )
    run = project.gate("--junitxml=junit.xml")
    assert run.status == 0, run.output
    assert list(run.verdicts.values()) == ["known-failures", "known-failures", "conforms"]
    assert run.implementations["mine:Reversed"]["known_failures"] == {"fifo": reason}
    assert run.implementations["mine:Reversed"]["broken_rules"] == []
    assert "2 xfailed" in run.output
    assert reason in run.output
    assert "held in part, limited by deadline-reset: deadline," in run.output
    skipped = ElementTree.parse(project.path / "junit.xml").iter("skipped")
    assert reason in next(skipped).attrib["message"]


def test_an_accepted_rule_hides_no_other_fault(project: Project):
    run = project.gate(
        *impls("ReversedAndEarly", "RaisesOnThree"),
        "--batching-xfail=fifo",
        "-k",
        "not differential",
    )
    assert run.status == 1
    assert list(run.verdicts.values()) == ["fails", "fails"]
    assert run.implementations["mine:ReversedAndEarly"]["broken_rules"][0] == "deadline"


def test_a_stale_entry_fails(project: Project):
    project.ini(batching_xfail="fifo was so in Queue::pop")
    run = project.gate(*impls("Scheduler", "Reversed"), "-k", "fifo")
    assert run.status == 1
    assert run.verdicts == {"mine:Scheduler": "fails", "mine:Reversed": "partial"}
    assert "stale" in run.output


def test_a_rule_that_cannot_be_accepted_is_a_usage_error(project: Project):
    run = project.pytest(*impls("Reversed"), "--batching-xfail=signature")
    assert "nothing would be left to judge" in run.usage_error


def test_runxfail_makes_a_known_failure_fail(project: Project):
    run = project.gate("batching::mine:Reversed::fifo", "--batching-xfail=fifo", "--runxfail")
    assert (run.status, run.only["broken_rules"]) == (1, ["fifo"])
    assert "1 failed" in run.output
