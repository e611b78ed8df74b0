"""The virtual clock, and how far it moves when every thread waits."""

import heapq
import math
from typing import Any

# A power of two seconds, so that floats round alike for the next 18 hours.
ORIGIN_NS = 2**16 * 10**9
EPOCH = 1_700_000_000
# A wait this short is polling by another name.
SHORT_WAIT_NS = 4000
# Empty turns within one instant before a thread counts as polling: the first time, and later.
_FIRST_SPINS, _LATER_SPINS = 300, 12
# Timers that may fire with nothing to show for it, before the clock jumps over them.
_FIRST_TICKS, _LATER_TICKS = 2000, 10


class Clock:
    """Virtual time. It stands still while any thread can run, and then jumps to the next timer.

    Two kinds of code would keep it from getting anywhere. A thread that polls never waits, so the
    clock is *nudged* on to the next landmark: a time that matters to the case, such as a deadline.
    And after thousands of timers with nothing to show, the clock jumps over the next ones. That
    may invent lateness, so from then on the run is *blind* to it.
    """

    def __init__(self, calendar: Any) -> None:
        self._calendar = calendar
        self.now_ns = self._last_reading = ORIGIN_NS
        self.restart(slack=0, pollers=0)

    def restart(self, slack: int, pollers: int) -> None:
        """Begin a case. ``slack`` is the extra turns that the work of one instant may need."""
        self._slack, self._most_ticks = slack, _FIRST_TICKS * (1 + pollers)
        self._landmarks: list[int] = []
        self._loop_timers: list[int] = []
        self.start_judging()

    def start_judging(self) -> None:
        """Forget what happened while the implementation was being set up."""
        self.was_nudged = False
        self.blind_from_ns: float = math.inf
        self.note_progress()

    def rewind(self) -> None:
        """Go back to the origin, where floats are most precise. No timer may be pending."""
        self.now_ns = self._last_reading = ORIGIN_NS
        self._calendar.move_to(EPOCH)

    def skip_to_whole_second(self) -> None:
        """The next best start to the origin: times in a case then round as they would there."""
        seconds = self.now_ns // 10**9 + 1
        self.now_ns = seconds * 10**9
        self._calendar.move_to(EPOCH + seconds - ORIGIN_NS // 10**9)

    def read(self) -> int:
        # As on a real clock, two readings differ, so that code may divide by an elapsed time.
        if self._last_reading < self.now_ns:
            self._last_reading = self.now_ns
        elif self._last_reading < self.now_ns + 1000:
            self._last_reading += 1
        return self._last_reading

    def add_landmark(self, seconds: float) -> None:
        heapq.heappush(self._landmarks, math.ceil(seconds * 1e9))

    def add_loop_timer(self, seconds: float) -> None:
        """An event loop that polls never says when its next timer is, so remember them all."""
        if self.now_ns + SHORT_WAIT_NS < seconds * 1e9 < math.inf:
            heapq.heappush(self._loop_timers, math.ceil(seconds * 1e9))

    def note_progress(self) -> None:
        self._spins = self._ticks = 0.0
        self._last_progress = self.now_ns

    def spin(self, turns: float) -> bool:
        """Count some work that takes no time. True if there has been so much that it is polling."""
        self._spins += turns
        if self._spins <= (_LATER_SPINS if self.was_nudged else _FIRST_SPINS) + self._slack:
            return False
        self._spins = 0
        return True

    def nudge(self, next_timer_ns: float) -> None:
        self.was_nudged = True
        self.move_to(min(self._next_stop(), self._next(self._loop_timers), next_timer_ns))

    def jump(self, next_timer_ns: int) -> None:
        if next_timer_ns - self.now_ns <= SHORT_WAIT_NS:
            return self.move_to(next_timer_ns)
        self._spins, self._ticks = 0, self._ticks + 1
        if self._ticks <= self._most_ticks:
            return self.move_to(next_timer_ns)
        self.blind_from_ns = min(self.blind_from_ns, self.now_ns)
        self._ticks -= _LATER_TICKS
        return self.move_to(max(self._next_stop(), next_timer_ns))

    def move_to(self, ns: float) -> None:
        if ns > self.now_ns:
            self._calendar.shift((ns - self.now_ns) / 1e9)
            self.now_ns = int(ns)

    def _next_stop(self) -> float:
        """The next landmark. But the silence at most doubles, to tell late from lost."""
        doubled = self.now_ns + max(self.now_ns - self._last_progress, 10**7)
        return min(self._next(self._landmarks), doubled)

    def _next(self, times: list[int]) -> float:
        while times and times[0] <= self.now_ns:
            heapq.heappop(times)
        return times[0] if times else math.inf
