"""Schedulers with one fault each."""

import heapq
import logging
import time
from collections import deque

from corpus import breaks
from corpus.fresh_bases_schedulers import (
    DequeScheduler,
    Policy,
    SlotScheduler,
    Window,
    WindowScheduler,
)

log = logging.getLogger(__name__)
DEFAULT_WAIT_MS = 10.0
DEFAULT_POLICY = Policy()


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


@breaks("size-only-add", "late-arrivals")
class AddAlsoPolls(WindowScheduler):
    """add emits an overdue batch to save the caller a poll."""

    def add(self, request_id):
        had_pending = self.window is not None
        batch = super().add(request_id)
        return self.flush_due() if batch is None and had_pending else batch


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


@breaks("no-dedupe")
class IgnoresRetriedRequest(WindowScheduler):
    """Drops an ID that is already pending."""

    def add(self, request_id):
        if self.window is not None and request_id in self.window.members:
            log.info("duplicate request %r ignored", request_id)
            return None
        return super().add(request_id)


@breaks("zero-wait")
class ZeroWaitBecomesDefault(WindowScheduler):
    """Fills in defaults with `or`, which replaces a wait of 0."""

    def _make_policy(self, size, wait_ms):
        return Policy(size, wait_ms or DEFAULT_WAIT_MS)


@breaks("time-values")
class KeepsWholeMicroseconds(DequeScheduler):
    """Rounds ages and waits to microseconds."""

    def _is_due(self):
        age_ms = self._now() - self._queue[0].enqueued_at
        return round(age_ms, 3) >= round(self._wait, 3)


@breaks("batch-ownership")
class RecyclesEmittedLists(WindowScheduler):
    """Alternates two buffers, so an emitted list is cleared two batches later."""

    def __init__(self, max_batch_size, max_wait_ms, now_ms):
        super().__init__(max_batch_size, max_wait_ms, now_ms)
        self._buffers = ([], [])

    def _open(self):
        buffer = self._buffers[self.windows_closed % 2]
        buffer.clear()
        return Window(self.clock() + self.policy.max_wait_ms, buffer)


@breaks("independent-instances")
class MutatesSharedPolicy(WindowScheduler):
    """Writes its settings into the default policy that all instances use."""

    def _make_policy(self, size, wait_ms):
        policy = DEFAULT_POLICY
        policy.max_batch_size = size
        policy.max_wait_ms = wait_ms
        return policy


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


@breaks("fifo")
class HeapReordersTies(DequeScheduler):
    """Orders a batch with a heap on the timestamp, which is not stable."""

    class _ByTime:
        def __init__(self, entry):
            self.entry = entry

        def __lt__(self, other):
            return self.entry.enqueued_at < other.entry.enqueued_at

    def _drain(self, reason):
        heap = []
        while self._queue:
            heapq.heappush(heap, self._ByTime(self._queue.popleft()))
        self.metrics[reason] += 1
        return [heapq.heappop(heap).entry.request_id for _ in range(len(heap))]


@breaks("opaque-ids")
class NoneMeansFreeSlot(SlotScheduler):
    """Skips free slots by value, and so loses an ID of None."""

    def _collect(self):
        return [slot for slot in self.slots if slot is not None]


@breaks("opaque-ids")
class LogLineChokesOnTuples(DequeScheduler):
    """Formats the ID with %, which raises for most tuples."""

    ENQUEUED = "enqueued request %r"

    def add(self, request_id):
        message = self.ENQUEUED % request_id
        log.debug(message)
        return super().add(request_id)


@breaks("no-hidden-limits")
class ClampsBatchSize(WindowScheduler):
    """Silently caps the batch size at what the backend once took."""

    BACKEND_LIMIT = 256

    def _make_policy(self, size, wait_ms):
        return Policy(min(size, self.BACKEND_LIMIT), wait_ms)


@breaks("size-limit")
class FirstAddSkipsSizeCheck(WindowScheduler):
    """Returns early after opening a window, so a size of 1 is overshot."""

    def add(self, request_id):
        if self.window is None:
            self.window = self._open()
            self.window.members.append(request_id)
            return None
        return super().add(request_id)


@breaks("size-limit")
class FullOnlyAboveLimit(DequeScheduler):
    """Compares the count with > and emits one request too late."""

    def _is_full(self):
        return len(self._queue) > self._size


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
