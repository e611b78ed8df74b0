"""The types that implementers check against."""

import re
import subprocess
import sys

import pytest

from batching_conformance import Scheduler
from batching_reference import BatchScheduler, FakeClock
from helpers import ROOT, Project


def test_the_scheduler_protocol_works_with_isinstance():
    assert isinstance(BatchScheduler(2, 10, now_ms=FakeClock()), Scheduler)
    assert not isinstance(set(), Scheduler)


def test_a_type_checker_accepts_a_scheduler_and_rejects_a_wrong_one(project: Project):
    pytest.importorskip("mypy")
    file = project.write(
        "typed.py",
        """
        from collections.abc import Callable

        from batching_conformance import Scheduler, SchedulerImplementation

        class Mine:
            def __init__(
                self, max_batch_size: int, max_wait_ms: float, now_ms: Callable[[], float]
            ) -> None: ...
            def add(self, key: str) -> list[str] | None: return None
            def flush_due(self) -> list[str] | None: return None
            def flush_all(self) -> list[str] | None: return None

        def renamed(size: int, wait: float, now_ms: Callable[[], float]) -> Mine:
            return Mine(size, wait, now_ms)

        builds: SchedulerImplementation = Mine
        built: Scheduler = Mine(2, 10, float)
        wrong_keywords: SchedulerImplementation = renamed
        no_flushes: Scheduler = set()
        """,
    )
    # The package's face alone, as following every import would take seconds.
    for name in ("__init__.py", "_protocols.py"):
        source = (ROOT / "conformance" / "batching_conformance" / name).read_text("utf-8")
        project.write(f"batching_conformance/{name}", source)
    command = [sys.executable, "-m", "mypy", "--no-site-packages", "--follow-imports=silent"]
    result = subprocess.run([*command, file.name], cwd=project.path, capture_output=True, text=True)
    lines = file.read_text().splitlines()
    blamed = {
        lines[int(n) - 1].partition(":")[0] for n in re.findall(r":(\d+): error", result.stdout)
    }
    assert blamed == {"wrong_keywords", "no_flushes"}, result.stdout + result.stderr
