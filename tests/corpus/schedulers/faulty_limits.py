"""Schedulers with one fault each, which shows only at a large size or after a long history."""

from collections import deque

from corpus import breaks
from corpus.schedulers.base import Scheduler
from corpus.schedulers.service_bases import Policy, WindowScheduler


@breaks("no-hidden-limits")
class ClampsBatchSize(WindowScheduler):
    """Silently caps the batch size at what the backend once took."""

    BACKEND_LIMIT = 256

    def _make_policy(self, size, wait_ms):
        return Policy(min(size, self.BACKEND_LIMIT), wait_ms)


@breaks("no-hidden-limits")
class SizeCappedAtSixtyFour(Scheduler):
    def setup(self):
        self.size = min(self.size, 64)


@breaks("no-hidden-limits")
class SizeComparedWithIs(Scheduler):
    """Works while CPython caches the int, up to 256."""

    def full(self):
        return len(self.pending) is self.size


@breaks("no-hidden-limits")
class RingOf1024OverwritesOldest(Scheduler):
    def emit(self):
        return super().emit()[-1024:]


@breaks("no-hidden-limits")
class DrainsRecursively(Scheduler):
    def emit(self):
        def drain(queue):
            return [queue.popleft(), *drain(queue)] if queue else []

        return drain(deque(super().emit()))


@breaks("no-hidden-limits", "flush-all")
class FlushAllEmitsOnePage(Scheduler):
    def flush_all(self):
        page, self.pending = self.pending[:500], self.pending[500:]
        return page or None


@breaks("no-hidden-limits", "late-arrivals")
class TimedFlushEmitsOnePage(Scheduler):
    def flush_due(self):
        if not (self.pending and self.due()):
            return None
        page, self.pending = self.pending[:2048], self.pending[2048:]
        return page


@breaks("no-hidden-limits", "fifo")
class SequenceNumberWrapsAt16Bits(Scheduler):
    """Only a batch that spans the wrap is out of order."""

    sequence = 0

    def store(self, request_id):
        super().store((self.sequence, request_id))
        self.sequence = (self.sequence + 1) % 2**16

    def emit(self):
        return [request_id for _, request_id in sorted(super().emit(), key=lambda e: e[0])]


@breaks("no-hidden-limits")
class CompactionLosesRequest(Scheduler):
    arrivals = 0

    def store(self, request_id):
        self.arrivals += 1
        if self.arrivals % 100_000:
            super().store(request_id)


@breaks("no-hidden-limits", "oldest-deadline")
class GrowingBufferRestartsTimer(Scheduler):
    def store(self, request_id):
        if len(self.pending) == 128:
            self.start()
        super().store(request_id)


@breaks("no-hidden-limits")
class TimerGenerationWrapsAt8Bits(Scheduler):
    """Generation 0 means no timer, so every 256th batch is never due."""

    generation = 0

    def start(self):
        super().start()
        self.generation = (self.generation + 1) % 256

    def due(self):
        return self.generation != 0 and super().due()


@breaks("no-hidden-limits", "deadline")
class GivesUpAfterThousandPolls(Scheduler):
    def start(self):
        super().start()
        self.polls = 0

    def due(self):
        self.polls += 1
        return self.polls > 1000 or super().due()


@breaks("no-hidden-limits", "empty-flush")
class BacksOffAfterHundredIdlePolls(Scheduler):
    idle_polls = 0

    def flush_due(self):
        if not self.pending:
            self.idle_polls += 1
            return None
        asleep, self.idle_polls = self.idle_polls >= 100, 0
        return None if asleep else super().flush_due()


@breaks("no-hidden-limits")
class TimedFlushLeaksPermit(Scheduler):
    permits = 4096

    def start(self):
        if not self.permits:
            raise RuntimeError("too many batches in flight")
        super().start()

    def flush_due(self):
        batch = super().flush_due()
        self.permits -= batch is not None
        return batch


@breaks("no-hidden-limits", "deadline-reset")
class TimerTagWrapsInBurst(Scheduler):
    """Old timers are told from the live one by a tag of one byte, which a burst can wrap."""

    def setup(self):
        self.tag, self.deadlines = 0, {}

    def start(self):
        self.tag = (self.tag + 1) % 256
        if self.deadlines.get(self.tag, self.now()) <= self.now():
            self.deadlines[self.tag] = self.now() + self.wait

    def due(self):
        return self.now() >= self.deadlines[self.tag]


@breaks("no-hidden-limits", "oldest-deadline")
class StatisticsRolloverRestartsWait(Scheduler):
    """Starts its statistics anew at each 100,000th request, and the wait with them."""

    requests = 0

    def store(self, request_id):
        super().store(request_id)
        self.requests += 1
        if self.requests % 100_000 == 0:
            self.start()


@breaks("no-hidden-limits", "deadline", "late-arrivals")
class TimedFlushLosesExactlyFullPage(Scheduler):
    """Pages of 100: the last page is sliced by the remainder, which is 0 if it is full."""

    def flush_due(self):
        batch = super().flush_due()
        if batch and len(batch) % 100 == 0:
            return batch[:-100]
        return batch


@breaks("no-hidden-limits", "size-only-add")
class AddChecksDeadlineEvery32nd(Scheduler):
    """A safety net for callers who forget to poll."""

    def full(self):
        return super().full() or (len(self.pending) % 32 == 0 and self.due())


@breaks("no-hidden-limits", "zero-wait")
class ZeroWaitCapsBatchAt64(Scheduler):
    def full(self):
        return super().full() or (self.wait == 0 and len(self.pending) == 64)


@breaks("batch-ownership", "no-hidden-limits")
class ReusesALargeEmittedList(Scheduler):
    """Takes a large list back as its queue once the caller has cleared it."""

    spare = None

    def start(self):
        super().start()
        if self.spare == []:
            self.pending, self.spare = self.spare, None

    def emit(self):
        batch = super().emit()
        self.spare = batch if len(batch) > 64 else None
        return batch
