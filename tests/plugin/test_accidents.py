"""What goes wrong around a valid implementation is told as it is, and no rule is blamed."""

import signal
import sys

import pytest

from batching_conformance._core.search import Search
from gates import open_gate
from helpers import impls

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs signals and rlimits")

ONCE = """
    import itertools, os, signal, time

    calls = itertools.count()
    # A second worker may be quicker, with checks that the tests do not select.
    is_first_process = not os.path.exists("imported")
    open("imported", "w").close()

    class Unlucky(Scheduler):
        def add(self, request_id):
            if next(calls) == 200 and is_first_process:
                {}
            return super().add(request_id)
"""
EARLY_RULES = "-k", "not (differential or exhaustive or limits or instances or ownership)"


@pytest.mark.parametrize("where", [[], ["--batching-in-process"]], ids=["worker", "in process"])
def test_an_interrupted_call_fails_its_item_and_spoils_no_other(project, where):
    """As pytest-timeout does it: a signal handler raises in pytest's main thread."""
    project.write(
        "conftest.py",
        """
        import os, signal, pytest

        os.environ["PYTEST_PID"] = str(os.getpid())
        signal.signal(signal.SIGALRM, lambda *args: pytest.fail("time is up"))
        """,
    )
    interrupt = "os.kill(int(os.environ['PYTEST_PID']), signal.SIGALRM); time.sleep(0.2)"
    project.schedulers(ONCE.format(interrupt))
    run = project.gate(*impls("Unlucky"), *EARLY_RULES, *where)
    assert (run.status, run.only["verdict"], run.only["broken_rules"]) == (1, "fails", [])
    assert "time is up" in run.output
    assert "1 failed" in run.output


def test_a_fault_that_was_found_before_an_interruption_is_not_lost(monkeypatch):
    target = "corpus.schedulers.faulty_deadlines:SizeFlushKeepsTimer"
    go_around = Search._go_around

    def interrupted(*args):
        go_around(*args)
        raise TimeoutError

    with open_gate("scheduler", target, "quick") as gate:
        with monkeypatch.context() as patch:
            patch.setattr(Search, "_go_around", interrupted)
            with pytest.raises(TimeoutError):
                gate.run("fifo")
        assert gate.run("deadline-reset").status == "failed"


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM], ids=lambda one: one.name)
def test_a_worker_that_is_killed_once_is_an_error(project, number):
    project.schedulers(ONCE.format(f"os.kill(os.getpid(), {number})"))
    run = project.gate(*impls("Unlucky"), *EARLY_RULES)
    assert (run.status, run.only["broken_rules"]) == (1, [])
    (error,) = run.only["errors"]
    assert number.name in error
    assert "1 failed" in run.output


def test_running_out_of_memory_is_an_error(project):
    project.schedulers(
        """
        import resource

        resource.setrlimit(resource.RLIMIT_AS, (2**29, 2**29))
        leak = []

        class Leaks(Scheduler):
            def add(self, request_id):
                leak.append(bytes(2**22))
                return super().add(request_id)
        """
    )
    run = project.gate(*impls("Leaks"), *EARLY_RULES)
    assert (run.status, run.only["broken_rules"]) == (1, [])
    assert "ran out of memory" in run.only["errors"][0]


def test_an_import_may_take_longer_than_a_call(project):
    project.write("slow.py", "import time\nfrom mine import Scheduler\ntime.sleep(1.5)")
    run = project.gate("batching::slow:Scheduler::flush-all", "--batching-timeout=1")
    assert run.status == 0, run.output


def test_an_import_that_never_ends_names_the_flag_and_the_line(project):
    project.write("stuck.py", "import time\ntime.sleep(600)")
    run = project.gate(*impls("Scheduler", module="stuck"), "--batching-timeout=0.1", "-k", "load")
    assert "--batching-timeout" in run.only["errors"][0]
    assert "stuck.py:2" in run.only["errors"][0]


def test_a_module_that_a_conftest_stubs_gets_a_hint(project):
    project.write("conftest.py", "import sys\nsys.modules['gpu'] = type(sys)('gpu')")
    project.schedulers("import gpu")
    run = project.gate(*impls("Scheduler"), "-k", "load")
    assert run.status == 1
    assert "the worker does not see what a conftest patches" in run.prose


def test_the_worker_ignores_the_variables_that_pytest_ignores(project):
    project.write("site/sitecustomize.py", "open('obeyed', 'w').close()")
    project.write("site/faulthandler.py", "raise RuntimeError('obeyed')")
    project.write("site/mmap.py", "raise RuntimeError('obeyed')")
    how = {"new_interpreter": True, "python": [sys.executable, "-I"]}
    run = project.gate("batching::mine:Scheduler::flush-all", **how)
    assert run.status == 0, run.output
    assert not (project.path / "obeyed").exists()


def test_the_workers_exit_handlers_get_their_time(project):
    project.schedulers(
        """
        import atexit, time

        atexit.register(lambda: (time.sleep(0.7), open("saved", "w").close()))
        """
    )
    assert project.gate("batching::mine:Scheduler::flush-all").status == 0
    assert (project.path / "saved").exists()
