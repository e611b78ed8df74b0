"""Engines through pytest: selection, reports, known failures, and slow starts."""

import math

import pytest

from batching_conformance._contracts.engine.contract import CONTRACT
from batching_conformance._core.executor import Executor
from batching_conformance._runners.conditions import Conditions
from batching_conformance._runners.worker import Worker
from gates import open_gate
from helpers import ROOT, Project

ENGINES = """
    import gc, os, time
    from batching_reference import ContinuousBatcher

    with open("starts", "a") as log:
        log.write("x")

    class Valid(ContinuousBatcher):
        def step(self):
            assert gc.isenabled()
            assert type(time.monotonic) is type(time.sleep) is type(len)
            return super().step()

    class Deaf(ContinuousBatcher):
        def abort(self, id):
            pass

    class Leaky(ContinuousBatcher):
        def abort(self, id):
            self._blocks_in_use += id in self._unfinished
            super().abort(id)

    class DeafAndStatic(Deaf):
        def step(self):
            if not self._running:
                return super().step()
            size, self._max_batch_size = self._max_batch_size, len(self._running)
            outputs, self._max_batch_size = super().step(), size
            return outputs

    class Idle(ContinuousBatcher):
        def step(self):
            return []

    class Dies(ContinuousBatcher):
        def _preempt(self, request):
            os._exit(3)

    def slow_at_first(*arguments, loaded=[]):
        if not loaded:
            loaded.append(time.sleep(0.5))
        return ContinuousBatcher(*arguments)
"""

LARGE_BLOCKS = """
    from engines import Leaky

    def adapter(*arguments):
        return Leaky(*arguments, block_size=16)
"""


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path)
    project.write("site/engines.py", ENGINES)
    return project


def make_heavy(project):
    """An engine that imports many modules may hold a model, so it gets no second worker."""
    for number in range(250):
        project.write(f"site/library{number}.py", "")
    imports = "\n    for number in range(250): __import__(f'library{number}')\n"
    project.write("site/engines.py", ENGINES + imports)


def starts(project):
    return len((project.path / "starts").read_text())


def test_a_registered_engine_conforms_on_a_trace_with_one_start_and_nothing_patched(project):
    make_heavy(project)
    project.register("mine", group="engines", fast="engines:Valid")
    run = project.gate("--batching-all", f"--batching-trace={ROOT}/docs/examples/trace.csv", "-v")
    assert (run.status, run.only["contract"], run.only["verdict"]) == (0, "engine", "conforms")
    assert "batching-engine::fast::trace PASSED" in run.output
    assert "all 60 requests in your trace, scaled to fit" in run.prose
    assert starts(project) == 1


def test_the_collector_runs_for_an_engine_in_pytests_own_process(project):
    run = project.gate("--batching-engine=engines:Valid", "--batching-in-process", "-k", "no-crash")
    assert run.status == 0, run.output


def test_a_finding_costs_one_more_start_and_can_be_replayed(project):
    make_heavy(project)
    run = project.gate("--batching-engine=engines:Deaf", "--batching-report=saved.json")
    assert (run.status, run.only["broken_rules"], starts(project)) == (1, ["abort"], 2)
    assert project.gate("--batching-replay=saved.json").only["broken_rules"] == ["abort"]
    project.write("site/engines.py", "from batching_reference import ContinuousBatcher as Deaf")
    assert project.gate("--batching-replay=saved.json").status == 0


def test_a_report_of_release_1_1_replays(project):
    run = project.gate(f"--batching-replay={ROOT}/tests/released/report_1_engines.json")
    found = {one["target"]: one["broken_rules"] for one in run.report["implementations"]}
    assert found == {"engines:Deaf": ["abort"], "engines:Leaky": ["no-leak"]}


def test_a_finding_in_large_blocks_is_reported_with_them_and_replays_as_it_was(project):
    project.write("site/large.py", LARGE_BLOCKS)
    first = project.gate("--batching-engine=large:adapter", "--batching-report=saved.json")
    assert (first.only["broken_rules"], first.only["declared"]) == (["no-leak"], {"block_size": 16})
    assert "declared: block_size=16" in first.prose
    again = project.gate("--batching-replay=saved.json")
    assert again.only["failures"][0]["cases"] == first.only["failures"][0]["cases"]


def test_a_known_failure_does_not_hide_a_second_bug(project):
    run = project.gate("--batching-engine=engines:DeafAndStatic", "--batching-xfail=abort")
    assert (run.status, run.only["broken_rules"]) == (1, ["slot-refill"])


def test_accepting_progress_does_not_pass_an_engine_that_does_nothing(project):
    run = project.gate("--batching-engine=engines:Idle", "--batching-xfail=progress")
    assert run.status == 1
    assert "accepting progress leaves too little to judge" in run.prose


def test_a_death_is_reported_after_few_starts_if_starting_is_slow(project, monkeypatch):
    monkeypatch.syspath_prepend(project.path / "site")
    started = []
    start = Worker._open_scratch
    monkeypatch.setattr(Worker, "_open_scratch", lambda self: started.append(start(self)))
    monkeypatch.setattr(Executor, "restarts_slowly", True)
    project.write("site/engines.py", ENGINES.replace('"starts"', "os.devnull"))
    with open_gate("engine", "engines:Dies", "quick") as gate:
        [finding] = gate.run("no-crash").findings
    assert "exited with status 3" in finding.explanation
    assert len(started) <= 5


@pytest.mark.parametrize(("seconds", "is_slow"), [(0.1, False), (20, True), (math.inf, True)])
def test_whether_a_restart_is_expensive_depends_on_the_first_start(seconds, is_slow):
    executor = Executor(CONTRACT, runner=None, timeout=1)
    executor.start_seconds = seconds
    assert executor.restarts_slowly is is_slow


def test_the_first_case_has_time_to_load_libraries(project, monkeypatch):
    monkeypatch.syspath_prepend(project.path / "site")
    worker = Worker("engines:slow_at_first", CONTRACT.driver, Conditions(str(project.path)))
    try:
        worker.send([CONTRACT.rules[0].examples[0].case])
        [run] = worker.receive([0.01])
    finally:
        worker.close()
    assert run.steps[0].rows == [("a", 0, 1)]
