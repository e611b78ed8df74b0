"""The virtual clock, and how far it moves when every thread waits."""

import heapq
import math

# A power of two seconds, so that floats round alike for the next 18 hours.
ORIGIN_NS = 2**16 * 10**9
_WALL_ORIGIN_NS = 1_700_000_000 * 10**9
# Timers this close together fire in one instant, so that what they start can race.
ONE_INSTANT_NS = 2000
# A wait this short is polling by another name.
SHORT_WAIT_NS = 4000
# Empty turns within one instant before a thread counts as polling: the first time, and later.
_FIRST_SPINS, _LATER_SPINS = 300, 12
# Timers that may fire with nothing to show for it, before the clock jumps over them.
_FIRST_TICKS, _LATER_TICKS = 2000, 10
# Readings may be off by this much within the judge's least tolerance.
_HARMLESS_NS = 5000
# A batcher can add up the errors of its readings, but only over the arrivals of one batch.
_MOST_ADDED_UP_NS = 250_000


class _Readings:
    """The readings of one clock. As on a real one each is later, so code may divide by a span.

    The first in an instant is exact, and each further one is ``step_ns`` ahead of the last, or
    ``event_ns`` if the case has made progress in between. So that a thread which only polls the
    clock cannot run away, they stop at ``reach_ns`` beyond the instant or its last progress.
    """

    def __init__(self, step_ns: int, event_ns: int, reach_ns: int) -> None:
        self._step_ns, self._event_ns, self._reach_ns = step_ns, event_ns, reach_ns
        self._last_ns = self._limit_ns = 0
        self.follows_progress = False
        # How far a reading has been ahead at most, and the sum of the steps that follow progress.
        self.most_ahead_ns = self.added_up_ns = 0

    def take(self, now_ns: int, progress_at_ns: int) -> int:
        if self._last_ns < now_ns:
            self._last_ns, self._limit_ns = now_ns, now_ns + self._reach_ns
            self.follows_progress = False
            return now_ns
        step_ns = self._step_ns
        if self.follows_progress:
            step_ns, self._limit_ns = self._event_ns, self._last_ns + self._reach_ns
            self.follows_progress = False
        elif self._last_ns >= self._limit_ns and self._last_ns >= now_ns + self._reach_ns:
            return self._last_ns
        self._last_ns += step_ns
        if self._last_ns - now_ns > self.most_ahead_ns:
            self.most_ahead_ns = self._last_ns - now_ns
        if progress_at_ns == now_ns:
            self.added_up_ns += step_ns
        return self._last_ns


class Clock:
    """Virtual time. It stands still while any thread can run, and then jumps to the next timer.

    Two kinds of code would keep it from getting anywhere. A thread that polls never waits, so the
    clock is *nudged* on to the next landmark: a time that matters to the case, such as a deadline.
    And after thousands of timers with nothing to show, the clock jumps over the next ones. That
    may invent lateness, so none is judged after ``jumped_at_ns``.
    """

    def __init__(self) -> None:
        self.rewind()
        self.restart(slack=0, older_threads=0)

    def restart(self, slack: int, older_threads: int) -> None:
        """Begin a case. ``slack`` is the extra turns that the work of one instant may need."""
        self._slack, self._most_ticks = slack, _FIRST_TICKS * (1 + older_threads)
        self._landmarks: list[int] = []
        self._loop_timers: list[int] = []
        self.start_judging()

    def start_judging(self) -> None:
        """Forget what happened while the implementation was being set up."""
        self.was_nudged = False
        self.jumped_at_ns: float = math.inf
        # When timers fired with nothing to show for it.
        self.idle_timers_ns: list[int] = []
        self._monotonic.most_ahead_ns = self._wall.most_ahead_ns = self._wall.added_up_ns = 0
        self.note_progress()

    def rewind(self) -> None:
        """Go back to the origin, where floats are most precise. No timer may be pending."""
        self.now_ns = ORIGIN_NS
        self._wall_ahead_ns = _WALL_ORIGIN_NS - ORIGIN_NS
        self._monotonic = _Readings(step_ns=1, event_ns=1, reach_ns=1000)
        # The least that shows in a float of today's date, and in a datetime made from one.
        self._wall = _Readings(step_ns=256, event_ns=1280, reach_ns=8000)

    def skip_to_whole_second(self) -> None:
        """The next best start to the origin: times in a case then round as they would there."""
        self.now_ns = (self.now_ns // 10**9 + 1) * 10**9

    def read(self) -> int:
        """A reading of the monotonic clocks, for the implementation. The kit uses ``now_ns``."""
        return self._monotonic.take(self.now_ns, self._last_progress)

    def read_wall(self) -> int:
        return self._wall.take(self.now_ns, self._last_progress) + self._wall_ahead_ns

    def step_wall(self, seconds: float) -> None:
        """Set the wall clock forward or back until the case ends, but not the monotonic ones."""
        self._wall_ahead_ns += round(seconds * 1e9)

    def undo_wall_steps(self) -> None:
        self._wall_ahead_ns = _WALL_ORIGIN_NS - ORIGIN_NS

    @property
    def reading_error_ns(self) -> int:
        """The tolerance that this case needs because readings ran ahead. Usually it needs none."""
        added_up_ns = min(self._wall.added_up_ns, _MOST_ADDED_UP_NS)
        error_ns = max(self._monotonic.most_ahead_ns, self._wall.most_ahead_ns, added_up_ns)
        return error_ns + _HARMLESS_NS if error_ns > _HARMLESS_NS else 0

    def add_landmark(self, seconds: float) -> None:
        heapq.heappush(self._landmarks, math.ceil(seconds * 1e9))

    def add_loop_timer(self, seconds: float) -> None:
        """An event loop that polls never says when its next timer is, so remember them all."""
        if self.now_ns + SHORT_WAIT_NS < seconds * 1e9 < math.inf:
            heapq.heappush(self._loop_timers, math.ceil(seconds * 1e9))

    def note_progress(self) -> None:
        self._spins = self._ticks = 0.0
        self._last_progress = self.now_ns
        self._monotonic.follows_progress = self._wall.follows_progress = True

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
        if self._ticks:
            self.idle_timers_ns.append(self.now_ns)
        self._spins, self._ticks = 0, self._ticks + 1
        if self._ticks <= self._most_ticks:
            return self.move_to(next_timer_ns)
        self.jumped_at_ns = min(self.jumped_at_ns, self.now_ns)
        self._ticks -= _LATER_TICKS
        return self.move_to(max(self._next_stop(), next_timer_ns))

    def move_to(self, ns: float) -> None:
        if ns > self.now_ns:
            self.now_ns = int(ns)

    def include_loop_timers(self, until_ns: int) -> None:
        """Move on to the last timer of this instant, so that a loop fires them all in one turn."""
        timers = self._loop_timers
        while timers and timers[0] <= until_ns:
            self.move_to(heapq.heappop(timers))

    def _next_stop(self) -> float:
        """The next landmark. But the silence at most doubles, to tell late from lost."""
        doubled = self.now_ns + max(self.now_ns - self._last_progress, 10**7)
        return min(self._next(self._landmarks), doubled)

    def _next(self, times: list[int]) -> float:
        while times and times[0] <= self.now_ns:
            heapq.heappop(times)
        return times[0] if times else math.inf
