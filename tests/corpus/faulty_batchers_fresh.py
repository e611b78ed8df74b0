"""Asyncio batchers with one fault each."""

import asyncio
import contextlib
import itertools
import logging

from batching_conformance import Rejected
from corpus import breaks
from corpus.fresh_bases_batchers import EventBatcher, QueueBatcher, Request, TimerBatcher

log = logging.getLogger(__name__)


@breaks("deadline-reset", "never-early")
class DropsTimerWithoutCancelling(TimerBatcher):
    """The timer of a full batch stays armed and flushes the next batch."""

    def disarm(self):
        self.timer = None


@breaks("never-late")
class TimeoutPerItem(QueueBatcher):
    """Each arrival gets a whole new wait."""

    def deadline(self, batch):
        return batch[-1].deadline


@breaks("never-early")
class LeavesWhenQueueIsEmpty(QueueBatcher):
    """Takes what is queued and never waits for more."""

    def deadline(self, batch):
        return self.loop.time()


@breaks("never-late", "deadline-reset", "exactly-once", "own-result")
class OverflowGetsNoTimer(TimerBatcher):
    """Defers a full flush by one loop turn and arms no timer for what is left over."""

    def enqueue(self, request):
        self.pending.append(request)
        if len(self.pending) % self.size == 0:
            self.disarm()
            self.loop.call_soon(self.flush_full)
        elif len(self.pending) == 1:
            self.timer = self.loop.call_later(self.wait_s, self.flush)

    def flush_full(self):
        while len(self.pending) >= self.size:
            self.spawn(self.pending[: self.size])
            del self.pending[: self.size]

    def flush(self):
        self.flush_full()
        super().flush()


@breaks("size-limit")
class TakesWholeBuffer(EventBatcher):
    """A burst that comes before the worker wakes leaves as one batch."""

    def take(self):
        batch = list(self.buffer)
        self.buffer.clear()
        return batch


@breaks("full-batch")
class SleepsThroughFullBatch(EventBatcher):
    """Checks the size once, then sleeps until the deadline."""

    async def linger(self):
        if len(self.buffer) < self.size and not self.closed:
            await asyncio.sleep(self.buffer[0].deadline - self.loop.time())


@breaks("cancellation")
class AnswersCancelledFuture(TimerBatcher):
    """set_result raises for a cancelled caller and strands the rest of the batch."""

    def resolve(self, batch, results):
        for request, result in zip(batch, results, strict=True):
            request.future.set_result(result)


@breaks("cancellation", "own-result")
class ResultsShiftAfterCancel(QueueBatcher):
    """Filters out cancelled callers but not their results."""

    def resolve(self, batch, results):
        super().resolve([request for request in batch if not request.future.done()], results)


@breaks("cancellation", "exactly-once")
class CancelLeaksPermit(TimerBatcher):
    """A cancelled caller never returns its permit, so an idle batcher ends up shedding."""

    in_flight = 0

    async def submit(self, item):
        if self.in_flight >= 2 * self.size:
            raise Rejected
        self.in_flight += 1
        try:
            result = await self.accept(item)
        except Exception:
            self.in_flight -= 1
            raise
        self.in_flight -= 1
        return result


@breaks("shutdown")
class CloseForgetsCollectedBatch(QueueBatcher):
    """Closing fails what is queued, but not what the worker already holds."""

    async def stop(self):
        self.worker.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await self.worker
        while not self.queue.empty():
            self.fail([self.queue.get_nowait()], RuntimeError("shutting down"))


@breaks("no-dedupe", "own-result")
class WaitersKeyedById(TimerBatcher):
    """A repeated ID overwrites the earlier caller's future."""

    def start(self):
        super().start()
        self.waiters = {}

    def enqueue(self, request):
        self.waiters[request.item] = request
        super().enqueue(request)

    def resolve(self, batch, results):
        for request, result in zip(batch, results, strict=True):
            if (waiter := self.waiters.pop(request.item, None)) is not None:
                super().resolve([waiter], [result])


@breaks("fifo")
class PopsFromTheWrongEnd(EventBatcher):
    """Takes the newest requests first when more than a batch is waiting."""

    def take(self):
        newest = [self.buffer.pop() for _ in range(min(self.size, len(self.buffer)))]
        return newest[::-1]


@breaks("exactly-once", "own-result")
class ClearsBufferAfterHandler(EventBatcher):
    """Clears the buffer after the await, and loses all that was not in the batch."""

    async def serve(self):
        await self.process(list(itertools.islice(self.buffer, self.size)))
        self.buffer.clear()


@breaks("no-empty-batch", "shutdown")
class FinalFlushMayBeEmpty(TimerBatcher):
    """Closing calls the handler even with nothing pending."""

    async def stop(self):
        self.disarm()
        batch, self.pending = self.pending, []
        self.spawn(batch)
        await asyncio.gather(*self.tasks, return_exceptions=True)


@breaks("own-result")
class CallbacksBindLate(TimerBatcher):
    """The callbacks share one variable, so everybody gets the last result."""

    def resolve(self, batch, results):
        result = None

        def deliver(future):
            if not future.done():
                future.set_result(result)

        for index, request in enumerate(batch):
            result = results[index]
            self.loop.call_soon(deliver, request.future)


@breaks("handler-error")
class HandlerErrorOnlyLogged(QueueBatcher):
    """Logs a handler's exception and leaves its callers waiting."""

    async def process(self, batch):
        try:
            results = list(await self.call([request.item for request in batch]))
        except Exception:
            log.debug("handler failed", exc_info=True)
            return
        if len(results) == len(batch):
            self.resolve(batch, results)
        else:
            self.fail(batch, ValueError("wrong number of results"))


@breaks("result-count")
class ShortResultsOnlyCounted(TimerBatcher):
    """Counts a length mismatch and zips anyway."""

    def validate(self, batch, results):
        self.metrics["mismatches"] += len(batch) != len(results)


@breaks("handler-finishes")
class HandlerTimeoutTooTight(TimerBatcher):
    """Cancels a handler after 50 ms."""

    HANDLER_TIMEOUT_S = 0.05

    async def call(self, items):
        async with asyncio.timeout(self.HANDLER_TIMEOUT_S):
            return await self.handler(items)


@breaks("after-close")
class AcceptsAfterClose(EventBatcher):
    """Takes requests after its worker has gone."""

    def accept(self, item):
        request = Request(item, self.loop.create_future(), self.loop.time() + self.wait_s)
        self.enqueue(request)
        return request.future


@breaks("backlog")
class WaitStartsAtDequeue(QueueBatcher):
    """Time spent behind a handler does not count towards the wait."""

    async def collect(self, first):
        first.deadline = self.loop.time() + self.wait_s
        return await super().collect(first)


@breaks("backlog-merge")
class SealedBatchesQueueOnLock(TimerBatcher):
    """Small batches are sealed on time and then wait in line for the handler."""

    def start(self):
        super().start()
        self.device = asyncio.Lock()

    async def call(self, items):
        async with self.device:
            return await self.handler(items)
