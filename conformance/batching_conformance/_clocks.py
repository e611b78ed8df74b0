"""Taking hold of the clocks that an implementation can read behind the caller's back.

time-machine steers ``time.time`` and ``datetime`` from C, however they were imported. It leaves
the monotonic clocks and ``sleep`` alone, so those are replaced by stand-ins.
"""

import gc
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from types import CellType, FunctionType
from typing import Any

# While clocks are steered, a background thread's minute lasts under a millisecond, so that its
# timers fire while someone is still watching.
_HURRY = 100_000
_SHORTEST_NAP = 0.0005
_BY_CLOCK_ID = {"clock_gettime": "monotonic", "clock_gettime_ns": "monotonic_ns"}


class Steering:
    """What the stand-ins answer. This base leaves the time as it is."""

    def monotonic_ns(self, real_ns: int) -> int:
        return real_ns

    def sleep(self, seconds: float) -> None:
        real_sleep(seconds)

    def thread_waits(self) -> None:
        """Called in a thread of the implementation's that is about to wait for some time."""


class _State:
    intercepting = False
    steering: Steering | None = None
    driver: threading.Thread | None = None
    bystanders: frozenset[threading.Thread] = frozenset()
    # Leaps add up, because a monotonic clock must not fall back when a case ends.
    leapt_ns = 0


class _StandIn:
    """Not a function: a class attribute such as ``clock = time.monotonic`` must not bind."""

    __slots__ = ("_answer", "_real")

    def __init__(self, real: Callable[..., Any], answer: Callable[..., Any]) -> None:
        self._real, self._answer = real, answer

    def __call__(self, *args: object) -> Any:
        return self._answer(self._real, *args)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)

    def __reduce__(self) -> tuple[Callable[[str], Any], tuple[str]]:
        """Copied or pickled, it is the same clock again, as a built-in would be."""
        return _clock_named, (self._real.__name__,)


def _clock_named(name: str) -> Any:
    return getattr(time, name)


def _read_ns(real: Callable[[], int]) -> int:
    reading, steering = real() + _State.leapt_ns, _State.steering
    return steering.monotonic_ns(reading) if steering else reading


def _read_seconds(real: Callable[[], float]) -> float:
    return _read_ns(lambda: round(real() * 1e9)) / 1e9


def _sleep(real: Callable[[float], None], seconds: float) -> None:
    if _State.steering is not None and threading.current_thread() is _State.driver:
        _State.steering.sleep(seconds)
    else:
        real(_hurried(seconds))


def _hurried(seconds: float) -> float:
    steering = _State.steering
    if steering is None or threading.current_thread() not in own_threads():
        return seconds
    steering.thread_waits()
    return min(seconds, max(seconds / _HURRY, _SHORTEST_NAP))


# Never one for a function that time-machine patches: it takes those to be C functions, unchecked.
_STAND_INS = [
    _StandIn(getattr(time, name + suffix), answer)
    for name in ("monotonic", "perf_counter")
    for suffix, answer in (("", _read_seconds), ("_ns", _read_ns))
] + [_StandIn(time.sleep, _sleep)]


def real_sleep(seconds: float) -> None:
    _STAND_INS[-1]._real(seconds)


def own_threads() -> set[threading.Thread]:
    """The live threads that the implementation started."""
    return set(threading.enumerate()) - _State.bystanders - {_State.driver}


def _rebind(old: Sequence[object], new: Sequence[object]) -> None:
    """Replace each of ``old`` wherever ``from time import ...`` can have carried it."""
    swap = dict(zip(map(id, old), new, strict=True))

    def swapped(names: Mapping[str, object]) -> dict[str, object]:
        return {name: swap[id(value)] for name, value in dict(names).items() if id(value) in swap}

    holders = gc.get_referrers(*old)
    for owner in gc.get_referrers(*holders):
        if issubclass(type(owner), type):  # through setattr, or its attribute cache goes stale
            for name, value in swapped(vars(owner)).items():
                setattr(owner, name, value)
        elif type(owner) is FunctionType and owner.__defaults__:
            owner.__defaults__ = tuple(swap.get(id(value), value) for value in owner.__defaults__)
    for holder in holders:
        if type(holder) is CellType:
            holder.cell_contents = swap[id(holder.cell_contents)]
        elif type(holder) is staticmethod:
            staticmethod.__init__(holder, swap[id(holder.__func__)])  # type: ignore[arg-type]
        elif type(holder) is dict:
            holder.update(swapped(holder))
        elif type(holder).__dictoffset__ and not issubclass(type(holder), type):
            vars(holder).update(swapped(vars(holder)))


@contextmanager
def intercepted() -> Iterator[None]:
    """Put the stand-ins in place. The worker does so before it imports the implementation."""
    if _State.intercepting:
        yield
        return
    real_clocks = [stand_in._real for stand_in in _STAND_INS]
    real_wait = threading.Condition.wait

    def wait(self: threading.Condition, timeout: float | None = None) -> bool:
        return real_wait(self, timeout and _hurried(timeout))

    _State.intercepting, _State.driver = True, threading.current_thread()
    _State.bystanders = frozenset(threading.enumerate()) - {_State.driver}
    _rebind(real_clocks, _STAND_INS)
    threading.Condition.wait = wait  # type: ignore[method-assign]
    try:
        yield
    finally:
        threading.Condition.wait = real_wait  # type: ignore[method-assign]
        _rebind(_STAND_INS, real_clocks)
        _State.intercepting, _State.leapt_ns = False, 0


@contextmanager
def steered(steering: Steering, epoch: float, *, tick: bool) -> Iterator[Callable[[float], None]]:
    """Steer every clock. Yields a function that shifts the calendar clocks by some seconds."""
    with intercepted(), _time_machine().travel(epoch, tick=tick) as traveller:
        _State.steering = steering
        # time-machine patches these two, so their stand-ins may only be there while it travels.
        real = {name: getattr(time, name) for name in _BY_CLOCK_ID if hasattr(time, name)}
        vars(time).update({name: partial(_by_clock_id, name, real[name]) for name in real})
        try:
            yield traveller.shift
        finally:
            vars(time).update(real)
            _State.steering = None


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


@contextmanager
def leaping_clocks() -> Iterator[Callable[[float], None]]:
    """Yield ``leap(seconds)``, which moves every wall clock at once.

    A negative leap sets ``time.time`` and ``datetime`` back, and leaves the monotonic clocks.
    Threads that start inside the block have their sleeps and timers hurried.
    """
    with steered(Steering(), time.time(), tick=True) as shift_calendar:

        def leap(seconds: float) -> None:
            shift_calendar(seconds)
            _State.leapt_ns += round(max(seconds, 0) * 1e9)

        yield leap
