"""Schedulers with one fault each, in when a partial batch is due and what it holds."""

from corpus import breaks
from corpus.schedulers.base import Scheduler
from corpus.schedulers.service_bases import (
    DequeScheduler,
    Policy,
    SlotScheduler,
    Window,
    WindowScheduler,
)


class Stamped(Scheduler):
    """Correct, and keeps the arrival time of each pending request."""

    def setup(self):
        self.stamps = []

    def store(self, request_id):
        self.stamps.append(self.now())
        super().store(request_id)

    def emit(self):
        return self.take(len(self.pending))

    def take(self, count):
        batch = self.pending[:count]
        del self.pending[:count], self.stamps[:count]
        if self.stamps:
            self.started = self.stamps[0]
        return batch


class ArmedOnce(Scheduler):
    """Starts the timer only when it is unset, so each kind of emission has to unset it."""

    keeps_timer = ()

    def start(self):
        if self.started is None:
            super().start()

    def after(self, call, batch):
        if batch and call not in self.keeps_timer:
            self.started = None
        return batch

    def add(self, request_id):
        return self.after("add", super().add(request_id))

    def flush_due(self):
        return self.after("flush_due", super().flush_due())

    def flush_all(self):
        return self.after("flush_all", super().flush_all())


@breaks("deadline")
class StrictDeadline(Scheduler):
    def due(self):
        return self.age() > self.wait


@breaks("deadline")
class DueOnlyAtExactDeadline(Scheduler):
    def due(self):
        return self.age() == self.wait


@breaks("deadline")
class WaitTakenAsSeconds(Scheduler):
    def setup(self):
        self.wait *= 1000


@breaks("deadline")
class EarlyPollRestartsTimer(Scheduler):
    def flush_due(self):
        batch = super().flush_due()
        self.start()
        return batch


@breaks("deadline")
class FirstPollStartsTimer(Scheduler):
    def start(self):
        self.started = None

    def due(self):
        if self.started is None:
            self.started = self.now()
        return super().due()


@breaks("deadline")
class LoneRequestNeverDue(Scheduler):
    def due(self):
        return len(self.pending) > 1 and super().due()


@breaks("deadline")
class NearlyFullBatchLeavesEarly(Scheduler):
    def due(self):
        nearly_full = self.size > 4 and len(self.pending) == self.size - 1
        return self.age() >= (self.wait / 2 if nearly_full else self.wait)


@breaks("deadline")
class EachPollChargesWholeAge(Scheduler):
    def start(self):
        super().start()
        self.charged = 0

    def due(self):
        self.charged += self.age()
        return self.charged >= self.wait


@breaks("deadline", "time-values")
class PollsThrottledToOnePerMillisecond(Scheduler):
    polled = None

    def due(self):
        if self.polled is not None and 0 < self.now() - self.polled < 1:
            return False
        self.polled = self.now()
        return super().due()


@breaks("deadline", "deadline-reset")
class PeriodicTimer(Scheduler):
    """Batches are due on multiples of the wait."""

    def start(self):
        now = self.now()
        self.started = now - now % self.wait if self.wait else now


@breaks("deadline", "deadline-reset")
class FirstWaitRunsFromConstruction(Scheduler):
    def setup(self):
        self.built = self.now()

    def start(self):
        self.started = self.now() if self.built is None else self.built
        self.built = None


@breaks("oldest-deadline")
class EachArrivalRestartsTimer(Scheduler):
    def store(self, request_id):
        self.start()
        super().store(request_id)


@breaks("oldest-deadline")
class ArrivalChargesWaitedTimeAgain(Scheduler):
    def start(self):
        super().start()
        self.charged = 0

    def store(self, request_id):
        self.charged += self.age()
        super().store(request_id)

    def due(self):
        since_last_arrival = self.now() - self.arrived
        return self.charged + since_last_arrival >= self.wait

    def add(self, request_id):
        self.arrived = self.now()
        return super().add(request_id)


@breaks("oldest-deadline")
class DeadlineFromMeanArrival(Scheduler):
    def start(self):
        super().start()
        self.delay = 0

    def store(self, request_id):
        self.delay += self.age()
        super().store(request_id)

    def due(self):
        return self.age() - self.delay / len(self.pending) >= self.wait


@breaks("oldest-deadline")
class HalfFullBatchGetsFreshWait(Scheduler):
    def store(self, request_id):
        super().store(request_id)
        if len(self.pending) == self.size // 2:
            self.start()


@breaks("oldest-deadline", "late-arrivals")
class LateArrivalRestartsTimer(Scheduler):
    def store(self, request_id):
        if self.age() > self.wait:
            self.start()
        super().store(request_id)


@breaks("oldest-deadline", "no-dedupe", "opaque-ids")
class RepeatOfOldestIdRestartsTimer(Scheduler):
    """As if arrival times were kept in a dict by ID."""

    def store(self, request_id):
        if self.pending and self.pending[0] is request_id:
            self.start()
        super().store(request_id)


@breaks("late-arrivals")
class EmitsOnlyExpiredRequests(Stamped):
    def flush_due(self):
        if not (self.pending and self.due()):
            return None
        return self.take(sum(self.now() - stamp >= self.wait for stamp in self.stamps))


@breaks("late-arrivals")
class HoldsBackArrivalsPastDeadline(Stamped):
    def flush_due(self):
        if not (self.pending and self.due()):
            return None
        return self.take(sum(stamp - self.started <= self.wait for stamp in self.stamps))


@breaks("late-arrivals")
class HoldsBackArrivalsAtPollTime(Stamped):
    def flush_due(self):
        if not (self.pending and self.due()):
            return None
        return self.take(sum(stamp < self.now() for stamp in self.stamps) or len(self.stamps))


@breaks("late-arrivals", "deadline")
class DueBatchIsOldestRequestOnly(Stamped):
    def flush_due(self):
        return self.take(1) if self.pending and self.due() else None


@breaks("late-arrivals", "size-limit")
class DropsArrivalsPastDeadline(Scheduler):
    def store(self, request_id):
        if self.age() <= self.wait:
            super().store(request_id)


@breaks("deadline-reset")
class SizeFlushKeepsTimer(ArmedOnce):
    keeps_timer = ("add",)


@breaks("deadline-reset")
class TimedFlushKeepsTimer(ArmedOnce):
    keeps_timer = ("flush_due",)


@breaks("deadline-reset")
class FlushAllKeepsTimer(ArmedOnce):
    keeps_timer = ("flush_all",)


@breaks("deadline-reset")
class OverdueSizeFlushKeepsTimer(ArmedOnce):
    def after(self, call, batch):
        if batch and call == "add" and self.due():
            return batch
        return super().after(call, batch)


@breaks("deadline-reset")
class WaitRunsFromPreviousBatch(ArmedOnce):
    def after(self, call, batch):
        if batch:
            self.started = self.now()
        return batch


@breaks("deadline-reset")
class LatenessChargedToNextBatch(Scheduler):
    """Drift correction, as a periodic timer would do it."""

    debt = 0

    def start(self):
        self.started, self.debt = self.now() - self.debt, 0

    def flush_due(self):
        batch = super().flush_due()
        if batch:
            self.debt = min(self.age() - self.wait, self.wait)
        return batch


@breaks("deadline-reset")
class TimerClearedByNextEmptyPoll(ArmedOnce):
    """Right only if the caller polls between a timed batch and the next arrival."""

    keeps_timer = ("flush_due",)

    def flush_due(self):
        if not self.pending:
            self.started = None
        return super().flush_due()


@breaks("zero-wait")
class ZeroWaitMeansDefault(Scheduler):
    def setup(self):
        self.wait = self.wait or 50


@breaks("zero-wait")
class ZeroWaitDisablesDeadline(Scheduler):
    def due(self):
        return self.wait > 0 and super().due()


@breaks("zero-wait", "size-only-add")
class ZeroWaitBypassesBatching(Scheduler):
    def full(self):
        return self.wait == 0 or super().full()


@breaks("zero-wait")
class ZeroWaitNeedsClockToMove(Scheduler):
    def due(self):
        return self.age() > 0 and super().due()


@breaks("zero-wait", "signature")
class ZeroWaitRejected(Scheduler):
    def setup(self):
        if self.wait <= 0:
            raise ValueError("max_wait_ms must be positive")


@breaks("zero-wait")
class ZeroWaitDividesByZero(Scheduler):
    def due(self):
        self.progress = self.age() / self.wait
        return super().due()


@breaks("zero-wait", "deadline-reset")
class OneTimedBatchPerClockReading(Scheduler):
    flushed = None

    def due(self):
        if self.flushed == self.now() or not super().due():
            return False
        self.flushed = self.now()
        return True


DEFAULT_WAIT_MS = 10.0


@breaks("deadline", "zero-wait")
class DueOnlyPastDeadline(DequeScheduler):
    """Compares the age with > and misses a poll at the deadline."""

    def _is_due(self):
        age_ms = self._now() - self._queue[0].enqueued_at
        return age_ms > self._wait


@breaks("deadline")
class ThrottlesPolls(WindowScheduler):
    """Skips a poll that comes within 5 ms of the last fruitless one."""

    MIN_POLL_INTERVAL_MS = 5
    _last_miss = None

    def flush_due(self):
        if self.window is None:
            return None
        now = self.clock()
        if self._last_miss is not None and now - self._last_miss < self.MIN_POLL_INTERVAL_MS:
            return None
        batch = super().flush_due()
        self._last_miss = now if batch is None else None
        return batch

    def _close(self):
        self._last_miss = None
        return super()._close()


@breaks("oldest-deadline")
class AgesNewestRequest(DequeScheduler):
    """Reads the wrong end of the queue, so each arrival delays the batch."""

    def _is_due(self):
        return self._now() - self._queue[-1].enqueued_at >= self._wait


@breaks("oldest-deadline", "time-values")
class TreatsTimeZeroAsUnset(SlotScheduler):
    """Tests the start time for truth, so a start at 0 is overwritten."""

    def _start_timer(self):
        self.first_at = self.first_at or self.now_ms()


@breaks("deadline-reset")
class ForcedFlushKeepsTimer(SlotScheduler):
    """flush_all has its own drain code, which forgets the start time."""

    def flush_all(self):
        batch = self._collect()
        self.slots, self.used = [], 0
        return batch or None


@breaks("deadline-reset")
class WaitCountsFromLastTimeout(WindowScheduler):
    """After a due batch, the next wait starts at the poll and not at an arrival."""

    _next_close = None

    def _open(self):
        closes_at, self._next_close = self._next_close, None
        return super()._open() if closes_at is None else Window(closes_at)

    def flush_due(self):
        batch = super().flush_due()
        if batch is not None:
            self._next_close = self.clock() + self.policy.max_wait_ms
        return batch


@breaks("late-arrivals", "oldest-deadline")
class EmitsOnlyExpiredEntries(DequeScheduler):
    """A due batch leaves the younger requests in the queue."""

    def flush_due(self):
        with self._lock:
            expired = []
            while self._queue and self._is_due():
                expired.append(self._queue.popleft().request_id)
            self.metrics["expired"] += len(expired)
            return expired or None


@breaks("zero-wait")
class ZeroWaitBecomesDefault(WindowScheduler):
    """Fills in defaults with `or`, which replaces a wait of 0."""

    def _make_policy(self, size, wait_ms):
        return Policy(size, wait_ms or DEFAULT_WAIT_MS)
