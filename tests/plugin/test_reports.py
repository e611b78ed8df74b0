"""JSON, Markdown and JUnit tell the one verdict, and the test to paste stands alone."""

import os
import re
from xml.etree import ElementTree

import pytest

from helpers import Project, impls

FAULTS = """
    import time

    class Stringifies(Scheduler):
        def add(self, request_id):
            return super().add(str(request_id))

    class Shared(Scheduler):
        pending = []

        def __init__(self, max_batch_size, max_wait_ms, now_ms):
            super().__init__(max_batch_size, max_wait_ms, now_ms)
            del self.pending
            self.pending.clear()

        def flush_all(self):
            batch = self.pending[:]
            self.pending.clear()
            return batch or None

    class Wraps(Scheduler):
        seen = 0

        def add(self, request_id):
            self.seen += 1
            return None if self.seen == 256 else super().add(request_id)

    class WallClock(Scheduler):
        def __init__(self, max_batch_size, max_wait_ms, now_ms):
            super().__init__(max_batch_size, max_wait_ms, lambda: time.monotonic() * 1000)
"""


def test_all_reports_tell_the_same_verdict_serially_and_under_xdist(project: Project):
    args = [*impls("Scheduler", "StaleTimer"), "--batching-report=out/new/report.md"]
    args += ["-k", "deadline or zero-wait or differential"]
    runs = []
    for more in ((), ("-n2", "-Werror")):
        runs.append(run := project.gate(*args, "--junitxml=junit.xml", *more))
        assert run.status == 1, run.output
        (failure,) = run.implementations["mine:StaleTimer"]["failures"]
        assert run.output.count(failure["sentence"]) == 1

        markdown = (project.path / "out/new/report.md").read_text("utf-8")
        assert re.search(r"^\|.*mine:Scheduler.*partial", markdown, re.M)
        assert re.search(r"^\|.*mine:StaleTimer.*fails.*deadline-reset", markdown, re.M)
        assert f"```python\n{failure['reproducer']}```" in markdown

        cases = ElementTree.parse(project.path / "junit.xml").iter("testcase")
        failed = {case.attrib["name"]: found for case in cases for found in case.iter("failure")}
        checks = run.implementations["mine:StaleTimer"]["checks"]
        assert failed.keys() == {check for check in checks if checks[check] == "failed"}
        assert failure["explanation"] in failed["deadline-reset"].attrib["message"]
        assert failure["sentence"] in (failed["deadline-reset"].text or "")
        assert failed["differential"].attrib["message"] == "follows from deadline-reset"

    serial, spread = runs
    assert spread.verdicts == serial.verdicts
    assert spread.implementations["mine:Scheduler"] == serial.implementations["mine:Scheduler"]
    assert spread.implementations["mine:StaleTimer"]["broken_rules"] == ["deadline-reset"]
    assert serial.report is not None
    assert serial.report["format"] == 1
    assert serial.report["versions"]["pytest"] == pytest.__version__
    assert serial.implementations["mine:Scheduler"]["contract"] == "scheduler"


def test_the_test_to_paste_fails_on_the_fault_and_passes_on_a_valid_scheduler(project: Project):
    names = ["StaleTimer", "Stringifies", "Shared", "Wraps", "WallClock"]
    project.schedulers(FAULTS)
    run = project.gate(*impls(*names), "-k", "reset or opaque or instances or hidden or injected")
    for name in names:
        failures = run.implementations[f"mine:{name}"]["failures"]
        assert failures, name
        project.write(f"pasted/test_{name}.py", failures[0]["reproducer"])
    assert re.search(r"^5 failed in", project.pytest("-q", "--tb=no").output, re.M)

    project.schedulers(" = ".join([*names, "Scheduler"]))
    mended = project.pytest("-q")
    assert re.search(r"^5 passed in", mended.output, re.M), mended.output


@pytest.mark.parametrize(
    ("file", "words"), [("report.xml", ".json or .md"), ("mine.py/report.json", "cannot write")]
)
def test_a_report_that_cannot_be_written_is_refused_at_once(
    project: Project, file: str, words: str
):
    assert words in project.pytest(*impls("Scheduler"), f"--batching-report={file}").usage_error


def test_a_report_that_turns_out_unwritable_makes_the_run_red(project: Project):
    project.write("test_own.py", "import os\ndef test_own(): os.mkdir('late.md')")
    run = project.gate(*impls("Scheduler"), "--batching-report=late.md", "-k", "fifo or own")
    assert run.status == 1
    assert f"cannot write the report {project.path}{os.sep}late.md" in run.output
