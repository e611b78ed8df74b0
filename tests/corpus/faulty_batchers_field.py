"""Asyncio batchers that repeat mistakes known from published ones.

Each docstring shows the mistake with a wait of 10 ms: the size limit N, when a, b and c arrive, and
the outcome, in which a batch is written as `[requests]@milliseconds`.
"""

import asyncio
from collections import deque
from contextlib import suppress

from corpus import breaks
from corpus.batcher_bases import Batcher, QueueBatcher, TimerBatcher


@breaks("never-early")
class ChargesElapsedTimeAgain(QueueBatcher):
    """N=4; 0, 3, 6 gives [abc]@7."""

    def time_left(self, batch):
        return self.wait_s - sum(request.arrived - batch[0].arrived for request in batch)


@breaks("deadline-reset")
class WaitsFromPreviousBatch(TimerBatcher):
    """N=2; 0, 12 gives [b]@20."""

    last_dispatch = None

    def dispatch(self, batch):
        self.last_dispatch = self.loop.time()
        super().dispatch(batch)

    def delay(self):
        if self.last_dispatch is None:
            return self.wait_s
        return max(0, self.last_dispatch + self.wait_s - self.loop.time())


@breaks("full-batch")
class ClearsWakeUpTooSoon(Batcher):
    """N=1; 0, 0 gives [b]@10."""

    def start(self):
        self.queue = deque()
        self.wake_up = asyncio.Event()
        self.working = self.closing = False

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
        while not self.closing:
            await self.wake_up.wait()
            self.wake_up.clear()
            if len(self.queue) >= self.max_batch_size:
                return

    async def close(self):
        self.closing = True
        self.wake_up.set()
        await super().close()


@breaks("never-late")
class EachReadWaitsTheWholeLimit(QueueBatcher):
    """N=3; 0, 3 gives [ab]@13."""

    def wants_more(self, batch):
        return super().wants_more(batch) and self.time_left(batch) > 0

    async def read(self, timeout):
        return await super().read(self.wait_s)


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


@breaks("deadline-reset")
class SizeFlushLeavesTimerArmed(TimerBatcher):
    """N=2; 0, 1, 5 gives [c]@10."""

    def on_full(self):
        self.timer = None
        self.flush()


@breaks("never-late")
class EachArrivalRestartsTimer(TimerBatcher):
    """N=4; 0, 6, 12 gives [abc]@22."""

    def accept(self, request):
        self.disarm()
        super().accept(request)


@breaks("cancellation")
class CancelledCallerStrandsOthers(TimerBatcher):
    """N=3; 0, 2, 30, with a cancelled at 5: b is never answered."""

    def answer(self, batch, results):
        with suppress(asyncio.InvalidStateError):
            for request, result in zip(batch, results, strict=True):
                request.answer.set_result(result)


@breaks("shutdown")
class StoppingDropsPartialBatch(TimerBatcher):
    """N=3; 0, with a stop at 1: a is neither emitted nor answered."""

    async def close(self):
        self.take()
        await super().close()
