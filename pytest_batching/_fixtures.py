"""The fixtures for users' own tests.

Each public one rests on a prefixed one. A user's own ``fake_clock`` or ``scheduler_factory`` then
replaces ours without being handed to a scheduler, or parametrized by mistake.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from batching_conformance import Scheduler
    from batching_reference import FakeClock

REFERENCE = "batching_reference:BatchScheduler"
_ON_REFERENCE = "batching-on-reference"
# For each selected scheduler's name, a function that imports it.
LOADERS = pytest.StashKey[dict[str, Callable[[], Any]]]()


@pytest.fixture
def _batching_clock() -> "FakeClock":
    from batching_reference import FakeClock

    return FakeClock()


@pytest.fixture
def _batching_scheduler(request: pytest.FixtureRequest) -> Any:
    loaders = request.config.stash.get(LOADERS, {})
    if not loaders:
        from batching_reference import BatchScheduler

        request.node.keywords[_ON_REFERENCE] = True  # keywords reach xdist's controller
        return BatchScheduler
    if not hasattr(request, "param") and len(loaders) > 1:
        pytest.fail("with several schedulers, name scheduler_factory as an argument", pytrace=False)
    return loaders[getattr(request, "param", next(iter(loaders)))]()


@pytest.fixture
def fake_clock(_batching_clock: "FakeClock") -> "FakeClock":
    """A clock that starts at 0 ms. Call it to read it; move it with advance(ms) or move_to(ms)."""
    return _batching_clock


@pytest.fixture
def scheduler_factory(
    _batching_scheduler: Any, _batching_clock: "FakeClock"
) -> "Callable[..., Scheduler]":
    """scheduler_factory(max_batch_size, max_wait_ms, now_ms=fake_clock) builds a scheduler.

    The test runs once for each selected scheduler, or on the reference if none is selected.
    """

    def build(
        max_batch_size: int, max_wait_ms: float, now_ms: Callable[[], float] = _batching_clock
    ) -> "Scheduler":
        scheduler: Scheduler = _batching_scheduler(max_batch_size, max_wait_ms, now_ms=now_ms)
        return scheduler

    return build


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "_batching_scheduler" in metafunc.fixturenames:
        names = list(metafunc.config.stash.get(LOADERS, {})) or [REFERENCE]
        metafunc.parametrize("_batching_scheduler", names, indirect=True)


def pytest_terminal_summary(terminalreporter: Any) -> None:
    reports = (r for key in ("passed", "failed") for r in terminalreporter.stats.get(key, ()))
    if any(_ON_REFERENCE in getattr(report, "keywords", ()) for report in reports):
        terminalreporter.write_line(
            "batching: no scheduler is selected, so scheduler_factory built the reference;\n"
            "  select yours with --batching-impl",
            yellow=True,
        )
