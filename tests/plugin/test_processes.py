"""No process outlives a run, however it ends."""

import contextlib
import os
import signal
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

from helpers import PATIENCE_SECONDS, QUICK, Project, impls

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")

SOURCE = """
    import os, subprocess, threading, time

    helper = subprocess.Popen(["sleep", "600"])
    threading.Thread(target=time.sleep, args=[600]).start()
    with open("pids", "a") as file:
        print(os.getpid(), helper.pid, file=file)

    class Hangs(Scheduler):
        def add(self, request_id):
            open("hanging", "w").close()
            time.sleep(600)
"""


def eventually(condition: Callable[[], bool], seconds: float = 60) -> bool:
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


def survivors(project: Project) -> list[int]:
    """Those that the implementation recorded, and that still run in the project's folder."""
    alive = []
    for pid in (project.path / "pids").read_text().split():
        with contextlib.suppress(OSError):
            if Path(f"/proc/{pid}/cwd").samefile(project.path):
                alive.append(int(pid))
    return alive


@pytest.fixture(autouse=True)
def _spawning_scheduler(project: Project) -> Iterator[None]:
    project.schedulers(SOURCE)
    yield
    for pid in survivors(project):
        os.kill(pid, signal.SIGKILL)


def test_a_green_run_ends_the_threads_and_processes_of_an_implementation(project: Project):
    run = project.gate(*impls("Scheduler"), "-k", "flush-all")
    assert run.status == 0, run.output
    assert eventually(lambda: not survivors(project))


@pytest.mark.parametrize(("name", "status"), [("SIGINT", 2), ("SIGKILL", -9)])
def test_nothing_is_left_after_a_signal_in_the_middle(project: Project, name: str, status: int):
    scratch = project.write("scratch/.keep").parent
    args = [QUICK, *impls("Hangs"), "--batching-timeout=600", "--batching-report=report.json"]
    project.write("report.json", '{"verdict": "conforms"}')
    with project.start(
        *args,
        env={"TMPDIR": str(scratch)},
        # A shell starts background jobs with SIGINT ignored, and their children inherit that.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            assert eventually((project.path / "hanging").exists)
            assert survivors(project)
            process.send_signal(signal.Signals[name])
            output = process.communicate(timeout=PATIENCE_SECONDS)[0].decode()
        finally:
            process.kill()
    assert process.returncode == status, output
    assert eventually(lambda: not survivors(project))
    if name == "SIGINT":
        assert "mine:Hangs: partial" in output
        assert os.listdir(scratch) == [".keep"]
    else:
        assert not (project.path / "report.json").exists(), "an old verdict outlived the run"
