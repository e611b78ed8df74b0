"""Combinations of options and implementations that could each end in a wrong verdict."""

import pytest

from helpers import impls

ODDITIES = """
import copy, os, time

class AlwaysRaises(Scheduler):
    def add(self, request_id):
        raise RuntimeError("no")

class DiesInFlushAll(Scheduler):
    def add(self, request_id):
        self.inside = True
        batch, self.inside = super().add(request_id), False
        return batch

    def flush_all(self):
        return super().flush_all() if getattr(self, "inside", False) else os._exit(3)

class RetriesAnImport(Scheduler):
    def add(self, request_id):
        while True:
            try:
                import no_such_module
            except ImportError:
                time.sleep(0.01)

class CopiesAClock(Scheduler):
    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)
        self.log_clock = copy.deepcopy(time.monotonic)

def __getattr__(name):
    if name == "Lazy":
        import no_such_dependency
    raise AttributeError(name)
"""
USES_FACTORY = "def test_mine(scheduler_factory):\n    scheduler_factory(2, 10).add('a')\n"


@pytest.fixture(autouse=True)
def _schedulers(project):
    project.schedulers(ODDITIES)


def test_accepting_a_rule_cannot_switch_the_whole_gate_off(project):
    run = project.gate(*impls("AlwaysRaises"), "--batching-xfail=size-limit", "-k", "not diff")
    assert (run.status, run.only["broken_rules"]) == (1, ["signature"])


def test_a_crash_in_the_closing_flush_is_that_flushs(project):
    run = project.gate(*impls("DiesInFlushAll"), "-k", "flush-all")
    assert run.only["broken_rules"] == ["flush-all"]
    project.write("test_pasted.py", run.only["failures"][0]["reproducer"])
    assert project.pytest("test_pasted.py").status == 1


def test_retrying_an_import_is_no_progress(project):
    run = project.gate(*impls("RetriesAnImport"), "--batching-timeout=0.5", "-k", "flush-all")
    assert "hung" in run.only["failures"][0]["explanation"]


def test_a_wall_clock_can_be_copied(project):
    assert project.gate(*impls("CopiesAClock"), "-k", "signature").status == 0


def test_a_name_that_fails_to_load_lazily_is_a_plain_failure(project):
    run = project.gate(*impls("Lazy"), "--batching-in-process", "-k", "load")
    assert run.status == 1
    assert "no_such_dependency" in run.only["errors"][0]


def test_a_replay_neither_narrows_its_case_nor_accepts_a_crash(project):
    project.gate(*impls("StaleTimer"), "-k", "deadline-reset", "--batching-report=saved.json")
    replay = "--batching-replay=saved.json"
    assert project.gate(replay, "--batching-xfail=time-values").status == 1
    crashing = project.gate(replay, *impls("DiesInFlushAll"), "--batching-xfail=deadline-reset")
    assert crashing.status == 1


def test_new_first_works(project):
    assert project.gate(*impls("Scheduler"), "--nf", "-k", "flush-all").status == 0


def test_a_typed_stepwise_run_that_lacks_checks_never_conforms(project):
    project.ini(addopts="-k flush-all")
    assert project.gate(*impls("Scheduler"), "--sw").only["verdict"] == "partial"


def test_selecting_a_simulator_leaves_the_fixture_on_the_standing_scheduler(project):
    project.ini(batching_impls=["mine:AlwaysRaises"])
    project.write("test_mine.py", USES_FACTORY)
    simulator = "--batching-sim=batching_reference:continuous_batching_sim"
    assert (
        "RuntimeError: no" in project.gate("test_mine.py", simulator, "-k", "mine or shape").output
    )


def test_a_conftests_own_batching_option_is_not_ours(project):
    project.write(
        "conftest.py", "def pytest_addoption(parser):\n    parser.addoption('--batching-mode')"
    )
    project.write("test_mine.py", USES_FACTORY)
    assert project.pytest("--batching-mode=x").status == 0
