"""Asyncio batchers with one fault each, in how many requests a batch holds."""

import asyncio
from collections import deque
from contextlib import suppress

from corpus import breaks
from corpus.async_batchers.bases import Batcher, QueueBatcher, SerialBatcher, TimerBatcher
from corpus.async_batchers.service_bases import ServiceEventBatcher, ServiceTimerBatcher


@breaks("size-limit")
class BurstOvershootsLimit(TimerBatcher):
    def on_full(self):
        self.loop.call_soon(self.flush_if_full)

    def flush_if_full(self):
        if self.is_full():
            self.flush()


@breaks("size-limit")
class MergesBacklogIntoOneBatch(SerialBatcher):
    def next_batch(self):
        merged = [request for batch in self.backlog for request in batch]
        self.backlog.clear()
        return merged


@breaks("full-batch", "size-limit")
class FirstRequestSkipsSizeCheck(TimerBatcher):
    def is_full(self):
        return len(self.pending) > 1 and super().is_full()


@breaks("full-batch")
class FullBatchLingersBriefly(SerialBatcher):
    async def handle(self, batch):
        if len(batch) == self.max_batch_size:
            await asyncio.sleep(0.0002)
        await super().handle(batch)


@breaks("no-empty-batch")
class TimerOfFullBatchEmitsNothing(TimerBatcher):
    def on_full(self):
        if self.timer is not None:
            self.loop.call_at(self.timer.when(), self.dispatch, [])
        self.flush()


@breaks("no-empty-batch")
class ClosingEmitsEmptyBatch(TimerBatcher):
    async def close(self):
        self.dispatch(self.take())
        await super().close()


@breaks("full-batch")
class ClearsWakeUpTooSoon(Batcher):
    """N=1; 0, 0 gives [b]@10."""

    def start(self):
        self.queue = deque()
        self.wake_up = asyncio.Event()
        self.working = False

    def accept(self, request):
        self.queue.append(request)
        self.wake_up.set()
        if not self.working:
            self.working = True
            self.spawn(self.work())

    async def work(self):
        while self.queue:
            with suppress(TimeoutError):
                async with asyncio.timeout_at(self.queue[0].arrived + self.wait_s):
                    await self.wait_until_full()
            size = min(self.max_batch_size, len(self.queue))
            self.dispatch([self.queue.popleft() for _ in range(size)])
        self.working = False

    async def wait_until_full(self):
        while not self.closed:
            await self.wake_up.wait()
            self.wake_up.clear()
            if len(self.queue) >= self.max_batch_size:
                return

    async def close(self):
        self.wake_up.set()
        await super().close()


@breaks("size-limit", "full-batch")
class AdmitsOneTooMany(TimerBatcher):
    """N=2; 0, 1, 2 gives [abc]@2."""

    def is_full(self):
        return len(self.pending) > self.max_batch_size


@breaks("full-batch")
class FullBatchWaitsForTimer(QueueBatcher):
    """N=2; 0, 1 gives [ab]@10."""

    async def process(self, batch):
        if not self.stopping and self.time_left(batch) > 0:
            await asyncio.sleep(self.time_left(batch))
        self.dispatch(batch)

    async def read(self, timeout):
        return await super().read(timeout) if self.queue.empty() else self.queue.get_nowait()


@breaks("size-limit")
class TakesWholeBuffer(ServiceEventBatcher):
    """A burst that comes before the worker wakes leaves as one batch."""

    def take(self):
        batch = list(self.buffer)
        self.buffer.clear()
        return batch


@breaks("full-batch")
class SleepsThroughFullBatch(ServiceEventBatcher):
    """Checks the size once, then sleeps until the deadline."""

    async def linger(self):
        if len(self.buffer) < self.size and not self.closed:
            await asyncio.sleep(self.buffer[0].deadline - self.loop.time())


@breaks("no-empty-batch", "shutdown")
class FinalFlushMayBeEmpty(ServiceTimerBatcher):
    """Closing calls the handler even with nothing pending."""

    async def stop(self):
        self.disarm()
        batch, self.pending = self.pending, []
        self.spawn(batch)
        await asyncio.gather(*self.tasks, return_exceptions=True)
