"""Making the wall clocks leap, to show whether a scheduler goes by them."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from batching_conformance._virtual.rebind import Rebinder
from batching_conformance._virtual.stand_ins import (
    REPLACEMENTS,
    ClockSource,
    real_sleep,
    require_real_clocks,
    wall_clock_redirected,
)

# While clocks may leap, a background thread's minute lasts under a millisecond, so that its timers
# fire while someone is still watching.
_HURRY = 100_000
_SHORTEST_SLEEP = 0.0005
_REBINDER = Rebinder(*REPLACEMENTS)


class _Leaps(ClockSource):
    def __init__(self) -> None:
        self.is_hurrying = False
        # Leaps add up, because a monotonic clock must not fall back when a case ends.
        self.leapt_ns = 0
        self.wall_leapt_ns = 0
        self.earlier_threads = frozenset(threading.enumerate())

    def monotonic_ns(self, real_ns: int) -> int:
        return real_ns + self.leapt_ns

    def wall_ns(self, real_ns: int) -> int:
        return real_ns + self.wall_leapt_ns

    def sleep(self, seconds: float) -> None:
        real_sleep(self.hurried(seconds))

    def hurried(self, seconds: float) -> float:
        if not self.is_hurrying or threading.current_thread() in self.earlier_threads:
            return seconds
        return min(seconds, max(seconds / _HURRY, _SHORTEST_SLEEP))


def own_threads() -> set[threading.Thread]:
    """The live threads that the implementation started."""
    assert isinstance(ClockSource.current, _Leaps)
    return set(threading.enumerate()) - ClockSource.current.earlier_threads


@contextmanager
def clocks_in_hand() -> Iterator[_Leaps]:
    """Put the stand-ins in place. The worker does so before it imports the implementation."""
    if isinstance(ClockSource.current, _Leaps):
        yield ClockSource.current
        return
    require_real_clocks()
    leaps, real_wait = _Leaps(), threading.Condition.wait

    def wait(self: threading.Condition, timeout: float | None = None) -> bool:
        return real_wait(self, timeout and leaps.hurried(timeout))

    threading.Condition.wait = wait  # type: ignore[method-assign]
    try:
        with _REBINDER.applied(), leaps.in_charge():
            yield leaps
    finally:
        threading.Condition.wait = real_wait  # type: ignore[method-assign]


@contextmanager
def leaping_clocks() -> Iterator[Callable[[float], None]]:
    """Yield ``leap(seconds)``, which moves every wall clock at once.

    A negative leap sets ``time.time`` and ``datetime`` back, and leaves the monotonic clocks.
    Threads that start inside the block have their sleeps and timers hurried.
    """
    with clocks_in_hand() as leaps, wall_clock_redirected():

        def leap(seconds: float) -> None:
            leaps.wall_leapt_ns += round(seconds * 1e9)
            leaps.leapt_ns += round(max(seconds, 0) * 1e9)

        leaps.is_hurrying = True
        try:
            yield leap
        finally:
            leaps.is_hurrying, leaps.wall_leapt_ns = False, 0
