"""Stand-ins for the clocks that an implementation can read behind the caller's back.

They all ask the `ClockSource` that is in charge. The monotonic clocks and ``sleep`` are replaced
wherever they were imported. time-machine redirects ``time.time`` and ``datetime`` from C.
"""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from types import BuiltinFunctionType
from typing import Any, ClassVar

from batching_conformance._core.abort import Unusable

# In partials, so that they are not replaced along with every other name for them.
real_sleep = partial(time.sleep)
_real_monotonic_ns = partial(time.monotonic_ns)
_MONOTONIC_IDS = frozenset(
    clock_id
    for name, clock_id in vars(time).items()
    if name.startswith(("CLOCK_MONOTONIC", "CLOCK_BOOTTIME", "CLOCK_UPTIME"))
)


class ClockSource:
    """What the stand-ins answer, given the real time. This base class leaves it as it is."""

    current: ClassVar["ClockSource"]

    def monotonic_ns(self, real_ns: int) -> int:
        return real_ns

    def wall_ns(self, real_ns: int) -> int:
        return real_ns

    def sleep(self, seconds: float) -> None:
        real_sleep(seconds)

    @contextmanager
    def in_charge(self) -> Iterator[None]:
        before, ClockSource.current = ClockSource.current, self
        try:
            yield
        finally:
            ClockSource.current = before


ClockSource.current = ClockSource()


class StandIn:
    """Calls ``answer(real, ...)`` in place of the built-in function ``real``.

    Not a function, since a class attribute such as ``clock = time.monotonic`` must not bind.
    """

    __slots__ = ("_answer", "real")

    def __init__(self, real: Callable[..., Any], answer: Callable[..., Any]) -> None:
        self.real, self._answer = real, answer

    def __call__(self, *args: object) -> Any:
        return self._answer(self.real, *args)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.real, name)

    def __reduce__(self) -> tuple[Callable[[str], Any], tuple[str]]:
        """Copied or pickled, it is the same clock again, as a built-in would be."""
        return _clock_named, (self.real.__name__,)


def _clock_named(name: str) -> Any:
    return getattr(time, name)


def _read_ns(real: Callable[[], int]) -> int:
    return ClockSource.current.monotonic_ns(real())


def _read_seconds(real: Callable[[], float]) -> float:
    return ClockSource.current.monotonic_ns(round(real() * 1e9)) / 1e9


def _read_ns_by_id(real: Callable[[int], int], clock_id: int) -> int:
    if clock_id in _MONOTONIC_IDS:
        return _read_ns(partial(real, clock_id))
    return real(clock_id)


def _read_seconds_by_id(real: Callable[[int], float], clock_id: int) -> float:
    if clock_id in _MONOTONIC_IDS:
        return _read_seconds(partial(real, clock_id))
    return real(clock_id)


def _sleep(real: object, seconds: float) -> None:
    ClockSource.current.sleep(seconds)


# Never one for a function that time-machine patches: it takes those to be C functions, unchecked.
_STAND_INS = (
    StandIn(time.monotonic, _read_seconds),
    StandIn(time.monotonic_ns, _read_ns),
    StandIn(time.perf_counter, _read_seconds),
    StandIn(time.perf_counter_ns, _read_ns),
    StandIn(time.sleep, _sleep),
)
REPLACEMENTS = tuple((stand_in.real, stand_in) for stand_in in _STAND_INS)


def require_real_clocks() -> None:
    if not isinstance(time.time, BuiltinFunctionType):
        raise Unusable(
            "another library, such as freezegun, has replaced this process's clocks; "
            "stop it first, or let the gate use a worker by leaving out --batching-in-process"
        )


class _WallClock:
    """What time-machine asks for the time, in place of one of its own travellers."""

    def __init__(self) -> None:
        # The real wall clock cannot be read while it is redirected, so count on from this reading.
        self._ahead_ns = -_real_monotonic_ns() + time.time_ns()

    def time_ns(self) -> int:
        return ClockSource.current.wall_ns(_real_monotonic_ns() + self._ahead_ns)

    def time(self) -> float:
        return self.time_ns() / 10**9


@contextmanager
def wall_clock_redirected() -> Iterator[None]:
    """Have ``time.time``, ``datetime`` and ``time.clock_gettime`` ask the `ClockSource` too.

    Not by ``time_machine.travel``. That gives all threads one time, and there is a moment in which
    it has patched the clocks but has no traveller, so that another thread's reading raises.
    """
    travellers, patcher = _time_machine()
    with ExitStack() as undo:
        travellers.append(_WallClock())
        undo.callback(travellers.pop)
        if len(travellers) == 1:
            patcher.patch()
            undo.callback(patcher.unpatch)
        if sys.platform != "win32":
            # time-machine patches these two, so their stand-ins may only be there meanwhile.
            seconds, ns = time.clock_gettime, time.clock_gettime_ns
            undo.callback(vars(time).update, clock_gettime=seconds, clock_gettime_ns=ns)
            vars(time)["clock_gettime"] = StandIn(seconds, _read_seconds_by_id)
            vars(time)["clock_gettime_ns"] = StandIn(ns, _read_ns_by_id)
        yield


def _time_machine() -> tuple[list[Any], Any]:
    """Its stack of travellers, and its extension module."""
    # For the sake of a fixture it imports pytest, which would triple the worker's start-up.
    with ExitStack() as stack:
        if "time_machine" not in sys.modules and "pytest" not in sys.modules:
            sys.modules["pytest"] = None  # type: ignore[assignment]
            stack.callback(sys.modules.pop, "pytest")
        import time_machine
    return time_machine.traveller_stack, sys.modules["_time_machine"]
