"""Deciding which thread runs next, and moving the clock when none can."""

import heapq
import itertools
import math
from collections import deque
from collections.abc import Callable
from typing import Generic, TypeVar

from batching_conformance._virtual.clock import ONE_INSTANT_NS, SHORT_WAIT_NS, Clock
from batching_conformance._virtual.stand_ins import real_sleep

# How often pollers get to see what other threads did, before the clock moves on for them.
_LOOKS_PER_INSTANT = 2


class Waiter:
    """A thread, as far as the queues know it."""

    # The number of the wait that it is in, if any, and whether `wake` ended the last one.
    waiting: int | None = None
    was_woken = False
    # Of the threads whose timers fire in one instant, those with a higher priority run first.
    priority = 0


W = TypeVar("W", bound=Waiter)


class Queues(Generic[W]):
    """Where threads wait for their turn. `World` asks `pop_next` whom to hand it to.

    Nothing here blocks or switches threads.
    """

    def __init__(self, clock: Clock) -> None:
        self.clock = clock
        # In the order in which they get the turn: those that can run, those that let all others
        # go first, those that are held for a race, and those that poll.
        self.ready: deque[W] = deque()
        self.yielding: deque[W] = deque()
        self.held: deque[W] = deque()
        self.pollers: list[W] = []
        # For those that wait in select: whether there is something to read.
        self.selecting: dict[W, Callable[[], object]] = {}
        # What threads in real time have asked for. This is all that they may touch.
        self.posted: deque[Callable[[], object]] = deque()
        # The clock does not go past this. With no limit, it waits for something from outside.
        self.limit_ns: float = math.inf
        self.is_idle = False
        self.others_ran = False
        self._looks_left = _LOOKS_PER_INSTANT
        self._timers: list[tuple[int, int, W]] = []
        self._wait_numbers = itertools.count()

    def add_waiter(self, waiter: W, timeout: float | None) -> None:
        waiter.was_woken = False
        waiter.waiting = number = next(self._wait_numbers)
        if timeout is None:
            return
        delay_ns = math.ceil(timeout * 1e9)
        if delay_ns <= SHORT_WAIT_NS and self.clock.spin(1):
            self.pollers.append(waiter)
        elif delay_ns <= 0:
            self._wake_readers(but=waiter)
            waiter.waiting = None
            self.ready.append(waiter)
        else:
            heapq.heappush(self._timers, (self.clock.now_ns + delay_ns, number, waiter))

    def add_poller(self, waiter: W) -> None:
        waiter.waiting = next(self._wait_numbers)
        self.pollers.append(waiter)

    def wake(self, waiter: W) -> None:
        waiter.was_woken = True
        self.make_ready(waiter)

    def make_ready(self, waiter: W) -> None:
        if waiter.waiting is not None:
            waiter.waiting = None
            self.ready.append(waiter)
            if waiter in self.pollers:
                self.pollers.remove(waiter)

    def note_progress(self) -> None:
        self.clock.note_progress()
        self._looks_left = _LOOKS_PER_INSTANT

    def another_can_run(self, but: W | None) -> bool:
        """Whether any other thread could run in this instant."""
        if self.yielding or self.held or self.pollers or any(w is not but for w in self.ready):
            return True
        return any(
            w.waiting is not None and is_readable() for w, is_readable in self.selecting.items()
        )

    def forget_timers(self) -> None:
        self._timers.clear()

    def pop_next(self) -> W | None:
        """The thread to run now, or None if the time limit passes first."""
        while True:
            while self.posted:
                self.posted.popleft()()
            if not self.ready:
                self._wake_readers()
            if queue := self.ready or self.yielding or self.held:
                self.is_idle = False
                return queue.popleft()
            if not self._pass_time():
                return None

    def _wake_readers(self, but: W | None = None) -> None:
        for waiter, is_readable in self.selecting.items():
            if waiter.waiting is not None and waiter is not but and is_readable():
                self.wake(waiter)

    def _pass_time(self) -> bool:
        timers, clock = self._timers, self.clock
        while timers and timers[0][2].waiting != timers[0][1]:
            heapq.heappop(timers)
        next_timer_ns = timers[0][0] if timers else math.inf
        if self.pollers and self.others_ran and self._looks_left:
            self._looks_left -= 1
        elif clock.now_ns > self.limit_ns or (not self.pollers and next_timer_ns > self.limit_ns):
            return False
        elif self.pollers:
            clock.nudge(next_timer_ns)
            self._looks_left = _LOOKS_PER_INSTANT
        elif timers:
            clock.jump(timers[0][0])
        else:
            self.is_idle = True
            real_sleep(0.001)
        self.others_ran = False
        self._fire_timers()
        while self.pollers:
            self.make_ready(self.pollers[0])
        return True

    def _fire_timers(self) -> None:
        timers, clock = self._timers, self.clock
        if not timers or timers[0][0] > clock.now_ns:
            return
        due, end_ns = [], clock.now_ns + ONE_INSTANT_NS
        while timers and timers[0][0] <= end_ns:
            at_ns, number, waiter = heapq.heappop(timers)
            if waiter.waiting == number:
                clock.move_to(at_ns)
                due.append(waiter)
        clock.include_loop_timers(end_ns)
        if len(due) > 1:
            due.sort(key=lambda waiter: -waiter.priority)
        for waiter in due:
            self.make_ready(waiter)
