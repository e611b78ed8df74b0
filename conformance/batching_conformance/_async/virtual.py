"""An event loop whose clock jumps to the next timer instead of waiting for it."""

import asyncio
import heapq
import math
import selectors
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any

from batching_conformance._clocks import Steering, steered

_ORIGIN_NS = 1000 * 10**9
_EPOCH = 1_700_000_000
# Timers this short are a busy poll by another name.
_BUSY_NS = 4000
# Turns of the loop in one instant before it counts as a busy poll: the first time, and later.
_FIRST_SPINS, _LATER_SPINS = 300, 12
# Timers that may fire with nothing to show for it, before the clock jumps over them.
_FIRST_TICKS, _LATER_TICKS = 2000, 10
_EXECUTOR_PATIENCE = 2.0


class VirtualTime(Steering):
    """A batcher that polls never lets the loop wait, so for it the clock is nudged on.

    A nudge goes to the next landmark, such as a deadline, so an honest poller is still on time.
    ``slack`` is the extra turns of the loop that the work at one instant may need.
    """

    def __init__(self, slack: int) -> None:
        self.now_ns = self._last_reading = self._last_event = _ORIGIN_NS
        self.shift_calendar: Callable[[float], None] = lambda seconds: None
        self.nudged = self.driven_by_thread = False
        self.blind_from_ns: float = math.inf
        self.jobs: set[threading.Thread] = set()
        self._slack, self._spins, self._ticks = slack, 0, 0
        self._landmarks: list[int] = []
        self._timers: list[int] = []

    def monotonic_ns(self, real_ns: int) -> int:
        # As on a real clock, two readings differ, so that code may divide by an elapsed time.
        self._last_reading = min(max(self._last_reading + 1, self.now_ns), self.now_ns + 1000)
        return self._last_reading

    def sleep(self, seconds: float) -> None:
        self._move_to(self.now_ns + math.ceil(seconds * 1e9))

    def thread_waits(self) -> None:
        self.driven_by_thread |= threading.current_thread() in self.jobs

    def add_landmark(self, seconds: float) -> None:
        heapq.heappush(self._landmarks, math.ceil(seconds * 1e9))

    def add_timer(self, seconds: float) -> None:
        if self.now_ns + _BUSY_NS < seconds * 1e9 < math.inf:
            heapq.heappush(self._timers, math.ceil(seconds * 1e9))

    def something_happened(self) -> None:
        self._spins = self._ticks = 0
        self._last_event = self.now_ns

    def pass_time(self, timeout: float) -> None:
        """The loop would now wait ``timeout`` seconds for its next timer."""
        wait_ns = math.ceil(timeout * 1e9)
        if wait_ns <= _BUSY_NS:
            self._spins += 1
            if self._spins > (_LATER_SPINS if self.nudged else _FIRST_SPINS) + self._slack:
                self.nudged, self._spins = True, 0
                return self._move_to(min(self._next_stop(), self._next(self._timers)))
        else:
            self._spins, self._ticks = 0, self._ticks + 1
            if self._ticks > _FIRST_TICKS:
                self.blind_from_ns = min(self.blind_from_ns, self.now_ns)
                self._ticks -= _LATER_TICKS
                return self._move_to(max(self._next_stop(), self.now_ns + wait_ns))
        return self._move_to(self.now_ns + wait_ns)

    def _next_stop(self) -> float:
        """The next landmark; but the silence at most doubles, to tell late from lost."""
        doubled = self.now_ns + max(self.now_ns - self._last_event, 10**7)
        return min(self._next(self._landmarks), doubled)

    def _next(self, times: list[int]) -> float:
        while times and times[0] <= self.now_ns:
            heapq.heappop(times)
        return times[0] if times else math.inf

    def _move_to(self, ns: float) -> None:
        if ns > self.now_ns:
            self.shift_calendar((ns - self.now_ns) / 1e9)
            self.now_ns = int(ns)


class _Selector(selectors.SelectSelector):
    def __init__(self, pass_time: Callable[[float], None]) -> None:
        super().__init__()
        self._pass_time = pass_time

    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        # The loop's own wake-up socket is always there, and not worth a system call.
        ready = super().select(0) if len(self.get_map()) > 1 else []
        self._pass_time(0 if ready or timeout is None else timeout)
        return ready


class VirtualLoop(asyncio.SelectorEventLoop):
    def __init__(self, clock: VirtualTime, on_turn: Callable[[], None]) -> None:
        def pass_time(timeout: float) -> None:
            on_turn()
            clock.pass_time(timeout)

        self.clock, self._home = clock, threading.current_thread()
        super().__init__(_Selector(pass_time))

    def time(self) -> float:
        return self.clock.now_ns / 1e9

    def call_at(self, when: float, *args: Any, **kwargs: Any) -> asyncio.TimerHandle:  # type: ignore[override]
        self.clock.add_timer(when)
        return super().call_at(when, *args, **kwargs)

    def call_soon_threadsafe(self, *args: Any, **kwargs: Any) -> asyncio.Handle:  # type: ignore[override]
        self.note_caller()
        return super().call_soon_threadsafe(*args, **kwargs)

    def note_caller(self) -> None:
        thread = threading.current_thread()
        self.clock.driven_by_thread |= thread is not self._home and thread not in self.clock.jobs

    def run_in_executor(  # type: ignore[override]
        self, executor: object, func: Callable[..., Any], *args: Any
    ) -> asyncio.Future[Any]:
        """The job takes no virtual time: the loop stands still until it is done."""
        outcome: Future[Any] = Future()
        outcome.set_running_or_notify_cancel()

        def work() -> None:
            try:
                outcome.set_result(func(*args))
            except BaseException as error:
                outcome.set_exception(error)

        job = threading.Thread(target=work, daemon=True)
        self.clock.jobs.add(job)
        job.start()
        job.join(0 if self.clock.driven_by_thread else _EXECUTOR_PATIENCE)
        self.clock.driven_by_thread |= job.is_alive()
        return asyncio.wrap_future(outcome, loop=self)


@contextmanager
def virtual_loop(slack: int, on_turn: Callable[[], None]) -> Iterator[VirtualLoop]:
    clock = VirtualTime(slack)
    with steered(clock, _EPOCH, tick=False) as clock.shift_calendar:
        loop = VirtualLoop(clock, on_turn)
        try:
            yield loop
        finally:
            loop.close()
