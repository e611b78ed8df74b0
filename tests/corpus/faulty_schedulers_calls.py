"""Faults in the interface, the size limit and the two flushes."""

from collections import UserList, deque

from corpus import breaks
from corpus.scheduler_base import Scheduler


@breaks("signature")
class RenamedClockKeyword(Scheduler):
    def __init__(self, max_batch_size, max_wait_ms, clock):
        super().__init__(max_batch_size, max_wait_ms, clock)


@breaks("signature")
class RenamedWaitKeyword(Scheduler):
    def __init__(self, max_batch_size, timeout_ms, now_ms):
        super().__init__(max_batch_size, timeout_ms, now_ms)


@breaks("signature")
class KeywordOnlyClock(Scheduler):
    def __init__(self, max_batch_size, max_wait_ms, *, now_ms):
        super().__init__(max_batch_size, max_wait_ms, now_ms)


@breaks("signature")
class OptionAheadOfClock(Scheduler):
    """A clock passed by position lands in `name`."""

    def __init__(self, max_batch_size, max_wait_ms, name="batcher", now_ms=None):
        super().__init__(max_batch_size, max_wait_ms, now_ms)


@breaks("signature")
class FlushAllIsProperty(Scheduler):
    flush_all = property(Scheduler.flush_all)


@breaks("signature")
class FlushDueNeedsTheTime(Scheduler):
    def flush_due(self, now):
        return self.emit() if self.pending and now - self.started >= self.wait else None


@breaks("signature")
class CamelCaseMethods:
    def __init__(self, max_batch_size, max_wait_ms, now_ms):
        inner = Scheduler(max_batch_size, max_wait_ms, now_ms)
        self.add, self.flushDue, self.flushAll = inner.add, inner.flush_due, inner.flush_all


@breaks("returns-list")
class EmitsDeque(Scheduler):
    def emit(self):
        return deque(super().emit())


@breaks("returns-list")
class EmitsUserList(Scheduler):
    """The batch equals a list without being one."""

    def emit(self):
        return UserList(super().emit())


@breaks("returns-list")
class EmitsGenerator(Scheduler):
    def emit(self):
        return (request_id for request_id in super().emit())


@breaks("returns-list")
class FlushAllEmitsTuple(Scheduler):
    def flush_all(self):
        return tuple(self.emit()) if self.pending else None


@breaks("returns-list")
class AddReturnsEmptyList(Scheduler):
    def add(self, request_id):
        return super().add(request_id) or []


@breaks("returns-list")
class EarlyPollReturnsFalse(Scheduler):
    def flush_due(self):
        return (self.due() and self.emit()) if self.pending else None


@breaks("returns-list")
class SizeOneReturnsBareId(Scheduler):
    def add(self, request_id):
        return request_id if self.size == 1 else super().add(request_id)


@breaks("size-limit")
class AdmitsOneTooMany(Scheduler):
    def full(self):
        return len(self.pending) > self.size


@breaks("size-limit")
class FullBatchWaitsForPoll(Scheduler):
    def full(self):
        return False

    def due(self):
        return super().full() or super().due()


@breaks("size-limit")
class FullBatchLeavesOnNextAdd(Scheduler):
    def add(self, request_id):
        batch = self.emit() if self.full() else None
        if not self.pending:
            self.start()
        self.store(request_id)
        return batch


@breaks("size-limit")
class FirstArrivalSkipsSizeCheck(Scheduler):
    """An `elif` after starting the timer; only size 1 shows it."""

    def full(self):
        return len(self.pending) > 1 and super().full()


@breaks("size-limit")
class CountSurvivesTimedFlush(Scheduler):
    count = 0

    def full(self):
        self.count = (self.count + 1) % self.size
        return self.count == 0

    def flush_all(self):
        self.count = 0
        return super().flush_all()


@breaks("size-limit", "no-hidden-limits")
class LargeSizeAlignedToEight(Scheduler):
    def setup(self):
        if self.size > 8:
            self.size -= self.size % 8


@breaks("size-limit")
class SizeShrinksAfterThreeTimeouts(Scheduler):
    """Adaptive sizing: three timed batches in a row lower the limit."""

    timeouts = 0

    def flush_due(self):
        streak = self.timeouts
        batch = super().flush_due()
        if batch:
            self.timeouts = streak + 1
            if self.timeouts == 3:
                self.size = max(1, self.size - 1)
        return batch

    def emit(self):
        self.timeouts = 0
        return super().emit()


@breaks("size-limit", "size-only-add")
class OverdueBatchSkipsSizeCheck(Scheduler):
    """Leaves an overdue batch to the next poll, even when it is full."""

    def full(self):
        return super().full() and self.age() <= self.wait


@breaks("size-only-add")
class AddChecksDeadline(Scheduler):
    def add(self, request_id):
        return super().add(request_id) or self.flush_due()


@breaks("size-only-add", "late-arrivals")
class AddEvictsOverdueBatchFirst(Scheduler):
    def add(self, request_id):
        overdue = self.flush_due()
        return super().add(request_id) or overdue


@breaks("size-only-add")
class AddRescuesStarvedBatch(Scheduler):
    def full(self):
        return super().full() or self.age() > 10 * self.wait > 0


@breaks("size-only-add")
class AddEmitsNearlyFullOverdueBatch(Scheduler):
    def full(self):
        return super().full() or (len(self.pending) >= 0.8 * self.size and self.due())


@breaks("flush-all")
class FlushAllKeepsQueue(Scheduler):
    def flush_all(self):
        return list(self.pending) or None


@breaks("flush-all")
class FlushAllHonoursDeadline(Scheduler):
    def flush_all(self):
        return self.flush_due()


@breaks("flush-all")
class FlushAllClosesScheduler(Scheduler):
    closed = False

    def store(self, request_id):
        if self.closed:
            raise RuntimeError("scheduler is closed")
        super().store(request_id)

    def flush_all(self):
        self.closed = bool(self.pending)
        return super().flush_all()


@breaks("flush-all", "deadline-reset")
class DrainFlagStaysSet(Scheduler):
    draining = False

    def due(self):
        return self.draining or super().due()

    def flush_all(self):
        if self.pending:
            self.draining = True
        return self.flush_due()


@breaks("flush-all")
class FlushAllDropsExpiredRequests(Scheduler):
    def flush_all(self):
        expired = self.pending and self.age() > 2 * self.wait > 0
        batch = super().flush_all()
        return None if expired else batch


@breaks("empty-flush", "returns-list")
class EmptyFlushAllReturnsList(Scheduler):
    def flush_all(self):
        return self.emit()


@breaks("empty-flush")
class PollBeforeFirstAddRaises(Scheduler):
    def flush_due(self):
        return self.emit() if self.due() and self.pending else None


@breaks("empty-flush", "returns-list", "deadline-reset")
class StaleDeadlineEmitsEmptyBatch(Scheduler):
    def flush_due(self):
        return self.emit() if self.started is not None and self.due() else None


@breaks("empty-flush")
class EmptyFlushAllRepeatsLastBatch(Scheduler):
    last = ()

    def flush_all(self):
        if self.pending:
            self.last = tuple(self.emit())
        return list(self.last) or None


@breaks("empty-flush", "deadline", "deadline-reset")
class EmptyPollStartsTimer(Scheduler):
    armed = False

    def start(self):
        if not self.armed:
            super().start()
        self.armed = True

    def flush_due(self):
        self.start()
        return super().flush_due()

    def emit(self):
        self.armed = False
        return super().emit()


@breaks("empty-flush", "flush-all")
class EmptyFlushAllIsRemembered(Scheduler):
    """A flush that found nothing makes the next batch due at once."""

    requested = False

    def flush_all(self):
        self.requested = not self.pending
        return super().flush_all()

    def due(self):
        return self.requested or super().due()

    def emit(self):
        self.requested = False
        return super().emit()
