"""Stand-ins for the clocks that an implementation can read behind the caller's back.

time-machine steers ``time.time`` and ``datetime`` from C, however they were imported. It leaves
the monotonic clocks and ``sleep`` alone, so those are replaced.
"""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from types import BuiltinFunctionType
from typing import Any

from batching_conformance._core.abort import Unusable

# In a partial, so that it is not replaced along with every other name for it.
real_sleep = partial(time.sleep)
_BY_CLOCK_ID = {"clock_gettime": "monotonic", "clock_gettime_ns": "monotonic_ns"}


class Steering:
    """What the stand-ins answer. This base class leaves the time as it is."""

    # The one that is in charge.
    current: "Steering"

    def monotonic_ns(self, real_ns: int) -> int:
        return real_ns

    def sleep(self, seconds: float) -> None:
        real_sleep(seconds)

    @contextmanager
    def in_charge(self) -> Iterator[None]:
        before, Steering.current = Steering.current, self
        try:
            yield
        finally:
            Steering.current = before


Steering.current = Steering()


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
    return Steering.current.monotonic_ns(real())


def _read_seconds(real: Callable[[], float]) -> float:
    return Steering.current.monotonic_ns(round(real() * 1e9)) / 1e9


def _sleep(real: object, seconds: float) -> None:
    Steering.current.sleep(seconds)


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


@contextmanager
def calendar_at(epoch: float, *, tick: bool) -> Iterator[Any]:
    """Set ``time.time`` and ``datetime``. Yields time-machine's traveller, which can move them."""
    with _time_machine().travel(epoch, tick=tick) as traveller:
        # time-machine patches these two, so their stand-ins may only be there while it travels.
        real = {name: getattr(time, name) for name in _BY_CLOCK_ID if hasattr(time, name)}
        vars(time).update({name: partial(_by_clock_id, name, real[name]) for name in real})
        try:
            yield traveller
        finally:
            vars(time).update(real)


def _by_clock_id(name: str, real: Callable[[int], float], clock_id: int) -> float:
    if clock_id == time.CLOCK_REALTIME:
        return real(clock_id)
    reading: float = getattr(time, _BY_CLOCK_ID[name])()
    return reading


def _time_machine() -> Any:
    # For the sake of a fixture it imports pytest, which would triple the worker's start-up.
    with ExitStack() as stack:
        if "time_machine" not in sys.modules and "pytest" not in sys.modules:
            sys.modules["pytest"] = None  # type: ignore[assignment]
            stack.callback(sys.modules.pop, "pytest")
        import time_machine
    return time_machine
