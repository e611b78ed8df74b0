"""Faults in who owns a list, in state that instances share, and in limits that show late."""

from collections import deque
from typing import ClassVar

from corpus import breaks
from corpus.scheduler_base import Scheduler


class Pooled(Scheduler):
    """Hands out the same `pool_size` lists in turn."""

    pool_size = None

    def setup(self):
        self.pool = deque()

    def emit(self):
        batch = self.pool.popleft() if len(self.pool) == self.pool_size else []
        batch[:] = super().emit()
        self.pool.append(batch)
        return batch


@breaks("batch-ownership")
class ReusesOutputList(Pooled):
    pool_size = 1


@breaks("batch-ownership")
class DoubleBuffered(Pooled):
    pool_size = 2


@breaks("batch-ownership", "no-hidden-limits")
class PoolOfSixtyFourLists(Pooled):
    pool_size = 64


@breaks("batch-ownership")
class NextAddClearsEmittedList(Scheduler):
    lent = None

    def start(self):
        super().start()
        if self.lent is not None:
            self.lent.clear()

    def emit(self):
        self.lent = super().emit()
        return self.lent


@breaks("batch-ownership", "empty-flush")
class EmptyPollClearsEmittedList(Scheduler):
    lent = None

    def flush_due(self):
        if not self.pending and self.lent is not None:
            self.lent.clear()
        self.lent = super().flush_due()
        return self.lent


@breaks("batch-ownership")
class RecyclesListTheCallerEmptied(Scheduler):
    lent = None

    def start(self):
        super().start()
        if self.lent is not None and not self.lent:
            self.pending = self.lent

    def emit(self):
        self.lent = super().emit()
        return self.lent


@breaks("batch-ownership")
class CountsFromEmittedList(Scheduler):
    """Takes the last batch off its running total late, when the caller may have resized it."""

    count = 0
    lent = ()

    def full(self):
        self.count += 1 - len(self.lent)
        self.lent = ()
        return self.count >= self.size

    def emit(self):
        self.lent = super().emit()
        return self.lent


@breaks("batch-ownership")
class ClearsLastBatchWhenDropped(Scheduler):
    lent = None

    def emit(self):
        self.lent = super().emit()
        return self.lent

    def __del__(self):
        if self.lent is not None:
            self.lent.clear()


@breaks("independent-instances")
class QueueIsClassAttribute(Scheduler):
    queue: ClassVar[list] = []

    def setup(self):
        self.pending, self.started = self.queue, self.now()

    def emit(self):
        batch = list(self.pending)
        self.pending.clear()
        return batch


@breaks("independent-instances")
class FirstQueueIsDefaultArgument(Scheduler):
    """Each instance gets a queue of its own only with its first emission."""

    def setup(self, queue=[]):  # noqa: B006
        queue.clear()
        self.pending, self.started = queue, self.now()

    def emit(self):
        return list(super().emit())


@breaks("independent-instances")
class TimerIsClassAttribute(Scheduler):
    shared_start = None

    def start(self):
        type(self).shared_start = self.now()

    def age(self):
        return self.now() - self.shared_start


@breaks("independent-instances")
class LatestClockServesAll(Scheduler):
    def setup(self):
        type(self).shared_clock = staticmethod(self.clock)

    def now(self):
        return self.shared_clock()


@breaks("independent-instances")
class LatestSizeServesAll(Scheduler):
    def setup(self):
        type(self).shared_size = self.size

    def full(self):
        return len(self.pending) >= self.shared_size


@breaks("independent-instances")
class LatestWaitServesAll(Scheduler):
    def setup(self):
        type(self).shared_wait = self.wait

    def due(self):
        return self.age() >= self.shared_wait


@breaks("independent-instances")
class StateCachedByConfiguration(Scheduler):
    """Instances with the same size, wait and clock are one scheduler."""

    latest = None

    def setup(self):
        other = type(self).latest
        same_limits = other and (other.size, other.wait) == (self.size, self.wait)
        if same_limits and other.clock is self.clock:
            self.__dict__ = other.__dict__
        type(self).latest = self


@breaks("independent-instances", "batch-ownership")
class OutputListSharedWithNeighbour(Scheduler):
    """Takes over the list that another instance emitted last."""

    spare = (None, None)

    def emit(self):
        owner, batch = type(self).spare
        if owner is None or owner is self:
            batch = []
        batch[:] = super().emit()
        type(self).spare = (self, batch)
        return batch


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
