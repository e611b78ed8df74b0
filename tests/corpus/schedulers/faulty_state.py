"""Schedulers with one fault each, in who owns a list or what instances share."""

import functools
import math
import weakref
from collections import deque
from typing import ClassVar

from corpus import breaks
from corpus.schedulers.base import Scheduler
from corpus.schedulers.service_bases import Policy, Window, WindowScheduler

DEFAULT_POLICY = Policy()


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


@breaks("independent-instances", "no-hidden-limits")
class QueuesInLruCache(Scheduler):
    """Keeps its queue in a shared cache, which holds those of 128 schedulers."""

    def setup(self):
        self.key = object()

    @staticmethod
    @functools.lru_cache(maxsize=128)
    def queue(key):
        return []

    def add(self, request_id):
        self.pending = self.queue(self.key)
        return super().add(request_id)

    def flush_due(self):
        self.pending = self.queue(self.key)
        return super().flush_due()

    def flush_all(self):
        self.pending = self.queue(self.key)
        return super().flush_all()

    def emit(self):
        batch = self.pending[:]
        self.pending.clear()
        return batch


@breaks("independent-instances")
class MonotonicGuardSpansInstances(Scheduler):
    """Guards against a clock running backwards with the readings of every busy scheduler."""

    live = weakref.WeakSet()  # noqa: RUF012

    def setup(self):
        self.high = -math.inf
        self.live.add(self)

    def now(self):
        self.high = self.clock()
        return max([self.high, *(other.high for other in self.live if other.pending)])


@breaks("independent-instances")
class FinaliserClearsSharedTimerTable(Scheduler):
    """Keeps its start in a shared table, all of which it clears when it is collected."""

    starts = {}  # noqa: RUF012

    def start(self):
        self.starts[id(self)] = self.now()

    def age(self):
        return self.now() - self.starts.setdefault(id(self), self.now())

    def __del__(self):
        self.starts.clear()


@breaks("batch-ownership", "no-hidden-limits")
class LargeFullBatchIsTheBuffer(Scheduler):
    """Spares itself a new list for a full batch of 512 or more."""

    def setup(self):
        self.buffer = []

    def emit(self):
        full = self.full()
        batch = super().emit()
        if full and len(batch) >= 512:
            self.buffer[:] = batch
            return self.buffer
        return batch
