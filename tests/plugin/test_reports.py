"""No report outlives its run, and the test to paste stands alone."""

import os
import re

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
    run = project.gate(*impls("Scheduler"), "--batching-report=late.md", "-k", "flush-all or own")
    assert run.status == 1
    assert f"cannot write the report {project.path}{os.sep}late.md" in run.output


@pytest.mark.parametrize(
    "args",
    [
        ["--batching-impl=mine:Schedular"],
        ["--batching-impl=mine:Scheduler", "--no-such-flag"],
        ["--batching-impl=mine:Scheduler", "--batching-effort=none"],
        ["-o", "batching_impls=mine:Scheduler", "--no-such-flag"],
    ],
    ids=["a wrong target", "a wrong flag", "a wrong value", "nothing of ours is typed"],
)
def test_no_old_verdict_outlives_a_usage_error(project: Project, args: list[str]):
    project.ini(addopts="--batching-report=old.json --batching-report=old.md")
    old = [
        project.write("old.json", '{"format": 1, "implementations": [{"verdict": "conforms"}]}'),
        project.write("old.md", "# Batching conformance"),
    ]
    assert project.pytest(*args).status == 4
    assert not any(file.exists() for file in old)


def test_a_usage_error_spares_a_file_that_is_no_report(project: Project):
    readme = project.write("README.md", "# Mine")
    assert project.pytest(*impls("Schedular"), "--batching-report=README.md").status == 4
    assert readme.read_text() == "# Mine"
