"""Schedulers with one fault each, in how they are called and what they return."""

from collections import UserList, deque

from corpus import breaks
from corpus.schedulers.base import Scheduler
from corpus.schedulers.service_bases import DequeScheduler, SlotScheduler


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


@breaks("empty-flush", "returns-list")
class IdleFlushGivesEmptyList(DequeScheduler):
    """flush_all returns [] when nothing is pending."""

    def flush_all(self):
        with self._lock:
            return self._drain("forced")


@breaks("returns-list")
class DueBatchIsDeque(DequeScheduler):
    """The timeout path returns a deque."""

    def flush_due(self):
        with self._lock:
            if not self._queue or not self._is_due():
                return None
            batch = deque()
            while self._queue:
                batch.append(self._queue.popleft().request_id)
            return batch


@breaks("flush-all")
class FlushAllShutsDown(SlotScheduler):
    """Treats a final drain as shutdown and refuses later requests."""

    _drained = False

    def add(self, request_id):
        if self._drained:
            raise RuntimeError("the scheduler has been drained")
        return super().add(request_id)

    def flush_all(self):
        batch = super().flush_all()
        if batch is not None:
            self._drained = True
        return batch


@breaks("signature")
class ClockKeywordRenamed(DequeScheduler):
    """Calls its third parameter clock."""

    def __init__(self, max_batch_size, max_wait_ms, clock):
        super().__init__(max_batch_size, max_wait_ms, clock)


@breaks("empty-flush", "no-hidden-limits", "deadline")
class IdleShrinkForgetsLargeSize(Scheduler):
    """Shrinks its buffer to 16 after ten empty polls, and takes the capacity for the limit."""

    def setup(self):
        self.idle = 0

    def flush_due(self):
        self.idle = 0 if self.pending else self.idle + 1
        if self.idle >= 10:
            self.size = min(self.size, 16)
        return super().flush_due()
