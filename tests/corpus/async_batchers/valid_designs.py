"""Conforming asyncio batchers, as unlike each other as the rules allow."""

import asyncio
import time
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime, timedelta
from time import monotonic_ns, perf_counter

from batching_reference import BatchScheduler
from corpus import conforms
from corpus.async_batchers.bases import Batcher, QueueBatcher, SerialBatcher, TimerBatcher
from corpus.batcher_parts import ALL_BUT_MERGE, items_of, still_wanted


@conforms
class CallLater(TimerBatcher):
    """Handlers run side by side, cancelled requests are still emitted, and closing flushes."""

    keeps_optional = "all"


@conforms
class OneHandlerAtATime(SerialBatcher):
    """Batches are cut on time and never merged."""

    keeps_optional = ALL_BUT_MERGE


@conforms
class WorkerAwaitsHandler(QueueBatcher):
    """After a slow handler, the wait starts only when the worker gets to the request."""

    async def fill(self, batch):
        with suppress(TimeoutError):
            async with asyncio.timeout(self.wait_s):
                await super().fill(batch)

    async def read(self, timeout):
        return await self.queue.get()

    async def process(self, batch):
        await self.handle(batch)


@conforms
class ConditionVariable(Batcher):
    def start(self):
        self.pending = []
        self.changed = asyncio.Condition()
        self.spawn(self.work())

    def accept(self, request):
        self.pending.append(request)
        self.spawn(self.notify())

    async def notify(self):
        async with self.changed:
            self.changed.notify()

    async def work(self):
        async with self.changed:
            while await self.has_work():
                with suppress(TimeoutError):
                    async with asyncio.timeout_at(self.pending[0].arrived + self.wait_s):
                        await self.changed.wait_for(self.cannot_grow)
                self.dispatch(self.pending[: self.max_batch_size])
                del self.pending[: self.max_batch_size]

    async def has_work(self):
        await self.changed.wait_for(lambda: self.pending or self.closed)
        return bool(self.pending)

    def cannot_grow(self):
        return self.closed or len(self.pending) >= self.max_batch_size

    async def close(self):
        self.closed = True
        await self.notify()
        await super().close()


@conforms
class EventPerBatch(TimerBatcher):
    """Each batch has a task that waits for its event, or else for its deadline."""

    def arm(self):
        self.timer = asyncio.Event()
        self.spawn(self.flush_unless(self.timer, self.loop.time() + self.wait_s))

    def disarm(self):
        if self.timer is not None:
            self.timer.set()
            self.timer = None

    async def flush_unless(self, gone, deadline):
        with suppress(TimeoutError):
            async with asyncio.timeout_at(deadline):
                await gone.wait()
        if not gone.is_set():
            self.flush()


class ChecksClock(TimerBatcher):
    """Trusts its own clock above the loop's timer, so it is late unless the two move together."""

    ticks_per_second = 1

    def arm(self):
        self.opened = self.now()
        super().arm()

    def waited_s(self):
        return (self.now() - self.opened) / self.ticks_per_second

    def on_timer(self):
        left_s = self.wait_s - self.waited_s()
        if left_s > 1e-6:
            self.timer = self.loop.call_later(left_s, self.on_timer)
        else:
            self.flush()


@conforms
class ReadsTime(ChecksClock):
    def now(self):
        return time.time()


@conforms
class ReadsPerfCounterNs(ChecksClock):
    ticks_per_second = 10**9

    def now(self):
        return time.perf_counter_ns()


@conforms
class ReadsPerfCounterByName(ChecksClock):
    def now(self):
        return perf_counter()


@conforms
class ReadsMonotonicNsByName(ChecksClock):
    ticks_per_second = 10**9

    def now(self):
        return monotonic_ns()


@conforms
class BindsMonotonicAsDefault(ChecksClock):
    def now(self, clock=time.monotonic):
        return clock()


@conforms
class BindsTimeNsAsKeywordDefault(ChecksClock):
    ticks_per_second = 10**9

    def now(self, *, clock=time.time_ns):
        return clock()


@conforms
class ReadsDatetime(ChecksClock):
    ticks_per_second = timedelta(seconds=1)

    def now(self):
        return datetime.now(UTC)


@conforms
class SyncSubmitIgnoresHandler(TimerBatcher):
    """Answers nobody, and drops the awaitable that `emit` returns."""

    def submit(self, item):
        self.enqueue(item)

    def dispatch(self, batch):
        self.emit(items_of(batch))


@conforms
class AsyncSubmitAnswersNobody(QueueBatcher):
    async def submit(self, item):
        self.enqueue(item)


@conforms
class SyncSubmitReturnsFuture(TimerBatcher):
    def submit(self, item):
        return self.enqueue(item).answer


@conforms
class SkipsCancelledRequests(TimerBatcher):
    async def handle(self, batch):
        if wanted := still_wanted(batch):
            await super().handle(wanted)


@conforms
class WithdrawsCancelledRequests(TimerBatcher):
    """A caller that leaves frees its slot, and the deadline passes to the next oldest."""

    async def submit(self, item):
        request = self.enqueue(item)
        try:
            return await request.answer
        finally:
            if request in self.pending:
                self.withdraw(request)

    def withdraw(self, request):
        self.pending.remove(request)
        self.disarm()
        if self.pending:
            self.timer = self.loop.call_at(self.pending[0].arrived + self.wait_s, self.on_timer)


@conforms
class ClosingFailsPendingCallers(TimerBatcher):
    async def close(self):
        self.fail(self.take(), ConnectionAbortedError("shutting down"))
        await super().close()


@conforms
class ClosingWaitsOutTheDeadline(TimerBatcher):
    async def close(self):
        await asyncio.sleep(self.wait_s)
        await super().close()


@conforms
class TieJoinsTheBatch(TimerBatcher):
    def delay(self):
        return self.wait_s + 2e-6


@conforms
class TieStartsTheNextBatch(TimerBatcher):
    def delay(self):
        return max(0, self.wait_s - 2e-6)


@conforms
class TiesAlternate(TimerBatcher):
    offset_s = 2e-6

    def delay(self):
        self.offset_s = -self.offset_s
        return max(0, self.wait_s + self.offset_s)


@conforms
class BusyPollsScheduler(Batcher):
    def start(self):
        self.scheduler = BatchScheduler(
            self.max_batch_size, self.max_wait_ms, now_ms=lambda: time.monotonic() * 1000
        )
        self.poller = self.spawn(self.poll())

    def accept(self, request):
        self.dispatch(self.scheduler.add(request))

    def dispatch(self, batch):
        if batch is not None:
            super().dispatch(batch)

    async def poll(self):
        while True:
            self.dispatch(self.scheduler.flush_due())
            await asyncio.sleep(0)

    async def close(self):
        self.poller.cancel()
        self.dispatch(self.scheduler.flush_all())
        await super().close()


@conforms
@asynccontextmanager
async def refuses_size_one_and_wait_zero(max_batch_size, max_wait_ms, emit):
    if max_batch_size == 1 or max_wait_ms == 0:
        # Imported late, to keep this module cheap to import.
        from batching_conformance import Unsupported

        raise Unsupported("that would not be batching")
    async with TimerBatcher(max_batch_size, max_wait_ms, emit) as submit:
        yield submit
