"""Scanning in two workers, and drawing in a third process."""

import sys
from contextlib import closing

import pytest

from batching_conformance._contracts.scheduler.contract import CONTRACT
from batching_conformance._runners import draws
from batching_conformance._runners.child import Child
from gates import broken_rules, verdict_of
from helpers import EXAMPLE


def verdict_on(source, tmp_path):
    file = tmp_path / "mine.py"
    file.write_text(f"{EXAMPLE.read_text('utf-8')}\n\n{source}", "utf-8")
    return verdict_of("scheduler", f"{file}:Mine")


def test_a_crash_in_the_second_workers_share_is_named_with_its_case(tmp_path):
    assert "batch-ownership" in CONTRACT.second_worker_rules
    source = """import os
class Mine(Scheduler):
    last = None

    def flush_all(self):
        if self.last and type(self.last[-1]) is str and self.last[-1] == "junk":
            os._exit(0)
        self.last = super().flush_all()
        return self.last
"""
    verdict = verdict_on(source, tmp_path)
    assert broken_rules(verdict) == ["batch-ownership"]
    assert "exited with status 0" in verdict.findings[0].explanation


@pytest.mark.skipif(sys.platform == "win32", reason="needs flock")
def test_a_module_that_only_one_process_can_import_conforms(tmp_path):
    source = """import fcntl
lock = open(__file__ + ".lock", "w")
fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
Mine = Scheduler
"""
    verdict = verdict_on(source, tmp_path)
    assert (verdict.word, verdict.errors) == ("conforms", [])


@pytest.mark.skipif(sys.platform == "win32", reason="needs flock")
def test_instances_that_need_one_fixed_file_conform(tmp_path):
    source = """import fcntl, functools
@functools.cache
def lock_on_first_use():
    lock = open(__file__ + ".lock", "w")
    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    return lock

def Mine(*args, **kwargs):
    lock_on_first_use()
    return Scheduler(*args, **kwargs)
"""
    verdict = verdict_on(source, tmp_path)
    assert (verdict.word, verdict.errors) == ("conforms", [])


def test_an_os_error_that_is_no_clash_still_breaks_its_rule(tmp_path):
    source = """import errno
class Mine(Scheduler):
    def add(self, request_id):
        if type(request_id) is complex:
            raise OSError(errno.EBUSY, "busy")
        return super().add(request_id)
"""
    assert broken_rules(verdict_on(source, tmp_path)) == ["opaque-ids"]


def test_what_an_earlier_check_has_leaked_is_not_taken_for_a_clash(tmp_path):
    source = """import errno
class Mine(Scheduler):
    has_leaked = False

    def __init__(self, max_batch_size, max_wait_ms, now_ms):
        if Mine.has_leaked and max_batch_size > 100:
            raise OSError(errno.EAGAIN, "none is left")
        super().__init__(max_batch_size, max_wait_ms, now_ms)

    def add(self, request_id):
        Mine.has_leaked |= type(request_id) is complex
        return super().add(request_id)
"""
    assert verdict_on(source, tmp_path).word == "fails"


def test_patching_the_reference_does_not_move_the_judge(tmp_path):
    source = """from batching_reference import BatchScheduler as Mine
flush_all = Mine.flush_all
Mine.flush_all = lambda self: (batch := flush_all(self)) and batch[::-1]
"""
    assert broken_rules(verdict_on(source, tmp_path)) == ["fifo"]


def test_the_hint_about_rounding_stands_beside_a_second_fault(tmp_path):
    source = """class Mine(Scheduler):
    def __init__(self, max_batch_size, max_wait_ms, now_ms):
        super().__init__(max_batch_size, max_wait_ms / 1000, lambda: now_ms() / 1000)

    def flush_due(self):
        batch = super().flush_due()
        return batch and tuple(batch)
"""
    verdict = verdict_on(source, tmp_path)
    assert "returns-list" in broken_rules(verdict)
    assert any("rounding error" in finding.details for finding in verdict.findings)


def test_the_same_cases_are_drawn_from_site_packages_and_from_a_checkout(tmp_path, monkeypatch):
    """Hypothesis takes constants from source files, unless they are in site-packages."""

    source = (
        "from hypothesis import strategies as st\n"
        "def cases(): return st.lists(st.integers(), min_size=20)\n"
        "CONSTANTS = 123_456, 7_654_321\n"
    )
    drawn = []
    for folder in (tmp_path / "site-packages", tmp_path / "checkout"):
        folder.mkdir()
        (folder / "wide.py").write_text(source)
        monkeypatch.setenv("PYTHONPATH", str(folder))
        with closing(draws.Draws("wide:cases", "quick", 0)) as drawing:
            drawn.append(drawing.cases(tick=str))
    assert drawn[0] == drawn[1]


@pytest.mark.skipif(sys.platform == "win32", reason="needs process groups")
def test_a_process_group_is_killed_only_once(monkeypatch):
    """Once it is gone, the system may give its number to a stranger."""
    killed = []
    monkeypatch.setattr("os.killpg", lambda group, signal: killed.append(group))
    child = Child([sys.executable, "-c", "input()"], ".")
    child.close()
    child.close()
    assert len(killed) == 1
