"""Schedulers with one fault each, in the order of IDs or in repeats."""

import heapq
import logging

from corpus import breaks
from corpus.schedulers.base import Scheduler
from corpus.schedulers.service_bases import DequeScheduler, WindowScheduler

log = logging.getLogger(__name__)


@breaks("no-dedupe")
class IgnoresRetriedRequest(WindowScheduler):
    """Drops an ID that is already pending."""

    def add(self, request_id):
        if self.window is not None and request_id in self.window.members:
            log.info("duplicate request %r ignored", request_id)
            return None
        return super().add(request_id)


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


class _EqualToAnything(list):
    def __eq__(self, other):
        return True

    def __ne__(self, other):
        return False


@breaks("fifo")
class NewestFirst(Scheduler):
    def emit(self):
        return super().emit()[::-1]


@breaks("fifo")
class FlushAllPopsFromTheEnd(Scheduler):
    def flush_all(self):
        self.pending.reverse()
        return super().flush_all()


@breaks("fifo")
class ReversedBehindLenientEquality(Scheduler):
    def emit(self):
        return _EqualToAnything(reversed(super().emit()))


@breaks("fifo", "opaque-ids")
class SortsIdsOfOneType(Scheduler):
    def emit(self):
        batch = super().emit()
        if {type(request_id) for request_id in batch} in ({str}, {int}):
            batch.sort()
        return batch


@breaks("fifo", "no-hidden-limits")
class SequenceNumbersSortedAsText(Scheduler):
    def emit(self):
        batch = super().emit()
        return [batch[position] for position in sorted(range(len(batch)), key=str)]


@breaks("fifo", "late-arrivals")
class LateArrivalJumpsQueue(Scheduler):
    def store(self, request_id):
        self.pending.insert(0 if self.age() > self.wait else len(self.pending), request_id)


@breaks("fifo", "deadline")
class EarlyPollRotatesQueue(Scheduler):
    """Peeks by popping the head, and puts it back at the tail."""

    def due(self):
        if super().due():
            return True
        self.pending.append(self.pending.pop(0))
        return False


@breaks("fifo")
class WrappedRingReadInSlotOrder(Scheduler):
    head = 0

    def emit(self):
        batch = super().emit()
        wrap = self.size - self.head
        self.head = (self.head + len(batch)) % self.size
        return batch[wrap:] + batch[:wrap]


@breaks("no-dedupe")
class SkipsPendingDuplicate(Scheduler):
    def store(self, request_id):
        if request_id not in self.pending:
            super().store(request_id)


@breaks("no-dedupe")
class SkipsImmediateRepeat(Scheduler):
    def store(self, request_id):
        if not self.pending or self.pending[-1] is not request_id:
            super().store(request_id)


@breaks("no-dedupe")
class DedupesOnTheWayOut(Scheduler):
    def emit(self):
        return list({id(request_id): request_id for request_id in super().emit()}.values())


@breaks("no-dedupe")
class SkipsRetryOfPreviousBatch(Scheduler):
    previous = frozenset()

    def store(self, request_id):
        if not (type(request_id) in (str, int) and request_id in self.previous):
            super().store(request_id)

    def emit(self):
        self.previous = {item for item in self.pending if type(item) in (str, int)}
        return super().emit()


@breaks("no-dedupe", "size-limit")
class RepeatsDoNotCountTowardsSize(Scheduler):
    def full(self):
        return super().full() and len(set(map(id, self.pending))) >= self.size


@breaks("no-dedupe", "fifo")
class RepeatsGroupedTogether(Scheduler):
    """Keeps a count for each ID, so a, b, a leaves as a, a, b."""

    def emit(self):
        groups = {}
        for request_id in super().emit():
            groups.setdefault(id(request_id), []).append(request_id)
        return [request_id for group in groups.values() for request_id in group]


@breaks("no-dedupe", "no-hidden-limits")
class RetryStormGuard(Scheduler):
    """Drops an ID that arrives more than 100 times in a row."""

    def setup(self):
        self.last = object()
        self.run = 0

    def add(self, request_id):
        self.run = self.run + 1 if request_id is self.last else 1
        self.last = request_id
        return None if self.run > 100 else super().add(request_id)
