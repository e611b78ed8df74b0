"""The gate beside other plugins. With the dependency group `neighbours` installed, run:

PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 pytest -m neighbours tests/plugin
"""

import json

import pytest

from helpers import ROOT, impls

pytestmark = pytest.mark.neighbours

FREEZE = "import freezegun\nfreezegun.freeze_time('2020-01-01').start()"
SOURCE = """
    import os, time

    class Hangs(Scheduler):
        def add(self, request_id):
            while True:
                pass

    class SlowOnce(Scheduler):
        def flush_due(self):
            if self.pending and not os.path.exists("happened"):
                open("happened", "w").close()
                time.sleep(60)
            return super().flush_due()
"""
BATCHER = "--batching-async=corpus.async_batchers.reference:adapter"


@pytest.fixture
def gate(project):
    """A run with every installed plugin."""
    project.schedulers(SOURCE)
    env = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "", "PYTHONPATH": str(ROOT / "tests")}
    return lambda *args: project.gate(*args, env=env, new_interpreter=True)


def test_the_order_of_pytest_randomly_changes_no_result(gate):
    args = [*impls("Scheduler", "StaleTimer"), BATCHER]
    in_order = gate(*args, "-pno:randomly")
    assert list(in_order.verdicts.values()) == ["conforms", "fails", "conforms"], in_order.output
    assert gate(*args, "--randomly-seed=1").report == in_order.report


def test_pytest_timeout_fails_the_item_and_no_rule_is_named(gate):
    run = gate(*impls("SlowOnce"), "--timeout=8", "--batching-timeout=100", "-pno:randomly")
    assert (run.status, run.only["verdict"], run.only["broken_rules"]) == (1, "fails", [])
    assert "1 failed, 20 passed" in run.output


def test_pytest_forked_forks_only_the_users_tests(project, gate):
    project.write(
        "test_own.py",
        """
        import os

        COLLECTED_IN = os.getpid()

        def test_own():
            if os.getpid() != COLLECTED_IN:
                open("forked", "w").close()
        """,
    )
    run = gate(*impls("Scheduler", "StaleTimer"), "--forked")
    assert list(run.verdicts.values()) == ["conforms", "fails"], run.output
    assert run.implementations["mine:StaleTimer"]["broken_rules"] == ["deadline-reset"]
    assert (project.path / "forked").exists()


@pytest.mark.parametrize("more", [[], ["-n2"]], ids=["serially", "under xdist"])
def test_pytest_cov_measures_the_worker(project, gate, more):
    project.write(".coveragerc", "[run]\npatch = subprocess")
    project.schedulers("import atexit, time\natexit.register(time.sleep, 0.4)")
    run = gate(*impls("Scheduler"), "--cov=mine", "--cov-report=json", "-k", "deadline", *more)
    assert run.status == 0, run.output
    functions = json.loads((project.path / "coverage.json").read_text())["files"]["mine.py"]
    assert functions["functions"]["Scheduler.flush_due"]["summary"]["percent_covered"] == 100


@pytest.mark.parametrize("where", [[], ["--batching-in-process"]], ids=["worker", "in process"])
def test_pytest_asyncio_keeps_its_own_loop_and_clock(project, gate, where):
    project.ini(asyncio_mode="auto", asyncio_default_fixture_loop_scope="session")
    project.write(
        "test_own.py",
        """
        import asyncio, os

        async def test_own():
            before = os.times().elapsed
            await asyncio.sleep(0.2)
            assert os.times().elapsed - before > 0.1
        """,
    )
    run = gate(BATCHER, "-k", "test_own or never-late", *where)
    assert run.status == 0, run.output
    assert "2 passed" in run.output


def test_a_hang_is_found_while_freezegun_stops_time(project, gate):
    project.write("conftest.py", FREEZE)
    run = gate(*impls("Hangs"), "--batching-timeout=1", "-k", "flush-all")
    assert run.status == 1
    assert "hung" in run.only["failures"][0]["explanation"]


def test_freezegun_changes_no_verdict(project, gate):
    project.write("conftest.py", FREEZE)
    run = gate(*impls("Scheduler", "StaleTimer"), BATCHER)
    assert list(run.verdicts.values()) == ["conforms", "fails", "conforms"], run.output
    assert run.implementations["mine:StaleTimer"]["broken_rules"] == ["deadline-reset"]


def test_freezegun_in_the_same_process_gets_one_clear_error(project, gate):
    project.write("conftest.py", FREEZE)
    run = gate(*impls("Scheduler"), "--batching-in-process")
    assert (run.status, run.only["broken_rules"]) == (1, [])
    (error,) = run.only["errors"]
    assert "freezegun" in error
