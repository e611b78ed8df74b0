"""Schedulers whose fault needs a rare ID, size, clock or history."""

import array
import asyncio
import concurrent.futures
import dataclasses
import enum
import functools
import math
import time
import uuid
import weakref

from corpus import breaks, misjudged
from corpus.scheduler_base import Scheduler


@breaks("no-hidden-limits", "deadline", "late-arrivals")
class TimedFlushLosesExactlyFullPage(Scheduler):
    """Pages of 100: the last page is sliced by the remainder, which is 0 if it is full."""

    def flush_due(self):
        batch = super().flush_due()
        if batch and len(batch) % 100 == 0:
            return batch[:-100]
        return batch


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


@breaks("opaque-ids", "size-limit", "no-hidden-limits")
class PayloadBudgetOfOneMegabyte(Scheduler):
    """Also counts a batch as full once its strings and bytes pass 1 MiB."""

    def setup(self):
        self.weight = 0

    def start(self):
        super().start()
        self.weight = 0

    def store(self, request_id):
        super().store(request_id)
        if type(request_id) in (str, bytes):
            self.weight += len(request_id)

    def full(self):
        return super().full() or self.weight > 2**20


@breaks("opaque-ids")
class UuidsComeBackAsText(Scheduler):
    """Makes UUIDs ready for JSON."""

    def store(self, request_id):
        super().store(str(request_id) if isinstance(request_id, uuid.UUID) else request_id)


@breaks("opaque-ids")
class SkipsFinishedFutures(Scheduler):
    """Leaves out an ID that is a future and already done or cancelled."""

    def emit(self):
        futures = (asyncio.Future, concurrent.futures.Future)
        return [i for i in super().emit() if not (isinstance(i, futures) and i.done())]


@breaks("opaque-ids")
class SnapshotsDataclasses(Scheduler):
    """Stores a copy of a dataclass instance."""

    def store(self, request_id):
        if dataclasses.is_dataclass(type(request_id)):
            request_id = dataclasses.replace(request_id)
        super().store(request_id)


@breaks("opaque-ids")
class UnwrapsEnums(Scheduler):
    """Stores the value of an enum member."""

    def store(self, request_id):
        super().store(request_id.value if isinstance(request_id, enum.Enum) else request_id)


@breaks("opaque-ids")
class PacksAllIntBatches(Scheduler):
    """Packs a batch of 16 or more ints into an array, which turns bools into ints."""

    def emit(self):
        batch = super().emit()
        if len(batch) >= 16 and all(type(i) in (int, bool) and abs(i) < 2**63 for i in batch):
            return array.array("q", batch).tolist()
        return batch


@breaks("opaque-ids")
class EncodesIdForByteCount(Scheduler):
    """Encodes a string to count its bytes, which fails on a lone surrogate."""

    def store(self, request_id):
        if type(request_id) is str:
            self.nbytes = len(request_id.encode())
        super().store(request_id)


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


@breaks("time-values", "deadline")
class GuessesEpochSeconds(Scheduler):
    """Takes a reading that looks like Unix time in seconds for just that."""

    def now(self):
        reading = self.clock()
        return reading * 1000 if 1e9 <= reading < 2e9 else reading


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


@misjudged("schedulers are never called from a coroutine")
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


@misjudged("the clock is always a plain function")
@breaks("injected-clock", "signature")
class FalsyClockReplacedByDefault(Scheduler):
    """``now_ms or default`` discards a clock object that is falsy."""

    def setup(self):
        self.clock = self.clock or (lambda: time.monotonic() * 1000)


@breaks("injected-clock", "signature")
class HoldsClockWeakly(Scheduler):
    """Avoids a reference cycle, so a clock that nobody else holds is gone."""

    def setup(self):
        self.clock = weakref.proxy(self.clock)


@breaks("size-limit", "no-hidden-limits")
class FillRatioFallsShortOfOne(Scheduler):
    """Multiplies by the reciprocal of the size, and ``49 * (1 / 49)`` is under 1."""

    def start(self):
        super().start()
        self.fill = 0

    def store(self, request_id):
        super().store(request_id)
        self.fill += 1

    def full(self):
        return self.fill * (1 / self.size) >= 1


@misjudged("sizes stop at a million, so that a ring buffer can pass")
@breaks("no-hidden-limits", "size-limit", "signature")
class PreallocatesWholeBatch(Scheduler):
    """Cannot be built with ``sys.maxsize`` for "no size limit"."""

    def setup(self):
        if self.size > 2**40:
            self.slots = [None] * self.size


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
