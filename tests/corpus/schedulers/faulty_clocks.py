"""Schedulers with one fault each, in where the time comes from or how it is held."""

import asyncio
import logging
import math
import struct
import threading
import time
import weakref
from datetime import datetime, timedelta
from time import monotonic, perf_counter_ns

from corpus import breaks
from corpus.schedulers.base import Scheduler
from corpus.schedulers.service_bases import DequeScheduler, SlotScheduler

log = logging.getLogger(__name__)


def _float32(value):
    try:
        return struct.unpack("f", struct.pack("f", value))[0]
    except OverflowError:
        return math.copysign(math.inf, value)


class TwoClocks(Scheduler):
    """Also measures the batch's age on `wall_ms`. Correct until that age decides something."""

    def wall_ms(self):
        return time.monotonic() * 1000

    def start(self):
        super().start()
        self.wall_started = self.wall_ms()

    def wall_age(self):
        return self.wall_ms() - self.wall_started


@breaks("injected-clock")
class UsesTimeTime(Scheduler):
    def now(self):
        return time.time() * 1000


@breaks("injected-clock")
class UsesMonotonicImportedByName(Scheduler):
    def now(self):
        return monotonic() * 1000


@breaks("injected-clock")
class UsesDatetimeNow(Scheduler):
    def now(self):
        return datetime.now().timestamp() * 1000


@breaks("injected-clock", "time-values")
class WallClockWhenReadingIsZero(Scheduler):
    def now(self):
        return self.clock() or time.time() * 1000


@breaks("injected-clock", "deadline")
class ReadsClockOnlyInConstructor(Scheduler):
    def setup(self):
        reading = self.clock()
        self.clock = lambda: reading


@breaks("injected-clock")
class DueOnEitherClock(TwoClocks):
    def due(self):
        return super().due() or self.wall_age() >= self.wait


@breaks("injected-clock")
class PerfCounterBackstop(TwoClocks):
    """Releases a batch that is a real second overdue."""

    def wall_ms(self):
        return perf_counter_ns() / 1e6

    def due(self):
        return super().due() or self.wall_age() >= self.wait + 1000


@breaks("injected-clock")
class WatchdogOnDefaultArgumentClock(TwoClocks):
    """Releases a batch after 30 real seconds, on a clock that was bound at import."""

    def wall_ms(self, source=time.monotonic):
        return source() * 1000

    def due(self):
        return super().due() or self.wall_age() >= 30_000


@breaks("injected-clock")
class FlushAllDropsBatchAfterRealHour(TwoClocks):
    def wall_ms(self):
        return datetime.now().timestamp() * 1000

    def flush_all(self):
        batch = super().flush_all()
        return None if batch and self.wall_age() >= 3_600_000 else batch


@breaks("injected-clock")
class BackgroundTimerMarksBatchDue(Scheduler):
    def start(self):
        super().start()
        self.fired = threading.Event()
        timer = threading.Timer(min(self.wait / 1000, 86_400), self.fired.set)
        timer.daemon = True
        timer.start()
        # Also runs when the scheduler is dropped, so that threads do not pile up.
        self.cancel = weakref.finalize(self, timer.cancel)

    def due(self):
        return super().due() or self.fired.is_set()

    def emit(self):
        self.cancel()
        return super().emit()


@breaks("time-values", "deadline")
class StartAtZeroLooksUnset(Scheduler):
    def due(self):
        return bool(self.started) and super().due()


@breaks("time-values", "oldest-deadline")
class StartAtZeroOverwrittenByNextArrival(Scheduler):
    def store(self, request_id):
        self.started = self.started or self.now()
        super().store(request_id)


@breaks("time-values")
class MinusOneMeansUnset(Scheduler):
    def due(self):
        return self.started != -1 and super().due()


@breaks("time-values")
class MonotonicGuardStartsAtZero(Scheduler):
    latest = 0

    def now(self):
        self.latest = max(self.latest, self.clock())
        return self.latest


@breaks("time-values", "zero-wait")
class DeadlineOfZeroLooksUnset(Scheduler):
    def due(self):
        return bool(self.started + self.wait) and super().due()


@breaks("time-values")
class ClockTruncatedToMilliseconds(Scheduler):
    def now(self):
        return int(self.clock())


@breaks("time-values")
class WaitRoundedUp(Scheduler):
    def setup(self):
        self.wait = math.ceil(self.wait)


@breaks("time-values")
class AgeRoundedToNanoseconds(Scheduler):
    def due(self):
        return round(self.age(), 6) >= round(self.wait, 6)


@breaks("time-values")
class ComparesTimedeltas(Scheduler):
    def due(self):
        return timedelta(milliseconds=self.age()) >= timedelta(milliseconds=self.wait)


@breaks("time-values")
class ClockHeldAsFloat32(Scheduler):
    def now(self):
        return _float32(self.clock())


@breaks("time-values")
class WaitHeldAsFloat32(Scheduler):
    def setup(self):
        self.wait = _float32(self.wait)


@breaks("time-values", "deadline")
class ConvertsToSeconds(Scheduler):
    """Division by 1000 rounds, even where whole milliseconds would be exact."""

    def due(self):
        return self.now() / 1000 - self.started / 1000 >= self.wait / 1000


@breaks("time-values", "deadline")
class EpsilonBeforeDeadline(Scheduler):
    def due(self):
        return self.age() >= self.wait - 1e-9


@breaks("time-values", "deadline")
class IscloseToDeadline(Scheduler):
    """The relative tolerance is over a second on an epoch clock."""

    def due(self):
        return super().due() or math.isclose(self.now(), self.started + self.wait)


@breaks("time-values", "deadline")
class OneUlpOfSlack(Scheduler):
    def due(self):
        return super().due() or math.nextafter(self.now(), math.inf) >= self.started + self.wait


@breaks("time-values")
class ClockWrapsAt32Bits(Scheduler):
    def now(self):
        now = self.clock()
        return now % 2**32 if now >= 2**32 else now


@breaks("time-values")
class AgeOverflowsInt32(Scheduler):
    def age(self):
        age = super().age()
        return (age + 2**31) % 2**32 - 2**31 if age >= 2**31 else age


@breaks("time-values")
class AgeIgnoresWholeDays(Scheduler):
    """`timedelta.seconds` in place of `total_seconds()`."""

    def age(self):
        return super().age() % 86_400_000


@breaks("time-values")
class WaitCappedAtOneMinute(Scheduler):
    def setup(self):
        self.wait = min(self.wait, 60_000)


@breaks("time-values")
class TinyWaitRaisedToOneMillisecond(Scheduler):
    def setup(self):
        self.wait = self.wait and max(self.wait, 1)


@breaks("time-values")
class HugeWaitMeansNever(Scheduler):
    def due(self):
        return self.wait < 2**31 - 1 and super().due()


@breaks("time-values", "signature")
class RejectsFloatWait(Scheduler):
    def setup(self):
        if not isinstance(self.wait, int):
            raise TypeError("max_wait_ms must be an integer")


@breaks("time-values")
class KeepsWholeMicroseconds(DequeScheduler):
    """Rounds ages and waits to microseconds."""

    def _is_due(self):
        age_ms = self._now() - self._queue[0].enqueued_at
        return round(age_ms, 3) >= round(self._wait, 3)


@breaks("injected-clock")
class WallClockWatchdog(SlotScheduler):
    """Also flushes a batch that has sat for 30 real seconds."""

    STUCK_AFTER_S = 30.0

    def _start_timer(self):
        if self.first_at is None:
            self._real_start = time.monotonic()
        super()._start_timer()

    def flush_due(self):
        if self.used and time.monotonic() - self._real_start > self.STUCK_AFTER_S:
            log.warning("batch looks stuck; flushing %d requests", self.used)
            return self._release()
        return super().flush_due()


@breaks("time-values", "deadline")
class GuessesEpochSeconds(Scheduler):
    """Takes a reading that looks like Unix time in seconds for just that."""

    def now(self):
        reading = self.clock()
        return reading * 1000 if 1e9 <= reading < 2e9 else reading


@breaks("injected-clock")
class PrefersRunningLoopClock(Scheduler):
    """Uses the event loop's clock when it is called from a coroutine."""

    def now(self):
        try:
            return asyncio.get_running_loop().time() * 1000
        except RuntimeError:
            return self.clock()


@breaks("injected-clock")
class ClockGettimeBackstop(Scheduler):
    """Also counts a batch as due five seconds late by `time.clock_gettime`."""

    def start(self):
        super().start()
        self.real = time.clock_gettime(time.CLOCK_MONOTONIC)

    def due(self):
        return (
            super().due()
            or time.clock_gettime(time.CLOCK_MONOTONIC) - self.real > self.wait / 1000 + 5
        )


@breaks("injected-clock", "signature")
class HoldsClockWeakly(Scheduler):
    """Avoids a reference cycle, so a clock that nobody else holds is gone."""

    def setup(self):
        self.clock = weakref.proxy(self.clock)
