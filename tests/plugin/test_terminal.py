"""Progress is for terminals alone."""

import contextlib
import os
import sys

import pytest

from helpers import Project, impls

ARGS = [*impls("Scheduler"), "-k", "signature"]


@pytest.fixture(autouse=True)
def _every_run_is_slow(project: Project) -> None:
    project.write(
        "conftest.py", "from pytest_batching import _progress\n_progress.SLOW_SECONDS = 0"
    )


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_a_slow_run_shows_progress_on_a_terminal(project: Project):
    reader, writer = os.openpty()
    shown = b""
    with project.start(*ARGS, stdout=writer, env={"TERM": "xterm"}) as process:
        os.close(writer)
        with contextlib.suppress(OSError):  # how Linux says that the other end is closed
            while chunk := os.read(reader, 4096):
                shown += chunk
    os.close(reader)
    assert process.returncode == 0, shown
    assert b"[flush-all, " in shown
    assert b"--batching-effort=quick is faster]" in shown


def test_a_log_gets_the_hint_but_no_escape_codes(project: Project):
    run = project.pytest(*ARGS, env={"TERM": "xterm"}, new_interpreter=True)
    assert run.status == 0, run.output
    assert run.output.count("--batching-effort=quick") == 1
    assert "\x1b" not in run.output
