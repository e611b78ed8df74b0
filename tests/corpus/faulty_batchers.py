"""Asyncio batchers with one fault each, in the order of the rules that they break."""

import asyncio
import math
from collections import deque
from datetime import timedelta

from corpus import breaks
from corpus.batcher_bases import QueueBatcher, SerialBatcher, TimerBatcher, items_of, still_wanted


@breaks("exactly-once")
class TimerFlushKeepsRequests(TimerBatcher):
    def on_timer(self):
        self.timer = None
        self.dispatch(list(self.pending))


@breaks("exactly-once")
class LosesArrivalsDuringHandler(TimerBatcher):
    async def handle(self, batch):
        await super().handle(batch)
        self.take()


@breaks("exactly-once")
class RetriesSlowHandler(TimerBatcher):
    async def handle(self, batch):
        try:
            async with asyncio.timeout(max(self.wait_s, 0.001)):
                await super().handle(batch)
        except TimeoutError:
            await super().handle(batch)


@breaks("exactly-once")
class BacklogOverflowsSilently(SerialBatcher):
    def start(self):
        super().start()
        self.backlog = deque(maxlen=2)


@breaks("fifo")
class EmitsNewestFirst(TimerBatcher):
    def take(self):
        return super().take()[::-1]


@breaks("fifo")
class SortsById(TimerBatcher):
    def take(self):
        return sorted(super().take(), key=lambda request: str(request.item))


@breaks("fifo")
class BacklogIsAStack(SerialBatcher):
    def next_batch(self):
        return self.backlog.pop()


@breaks("no-dedupe")
class EmitsEqualIdsOnce(TimerBatcher):
    async def handle(self, batch):
        distinct = list(dict.fromkeys(items_of(batch)))
        results = dict(zip(distinct, await self.emit(distinct), strict=True))
        self.answer(batch, [results[request.item] for request in batch])


@breaks("no-dedupe")
class AnswersRepeatsFromCache(TimerBatcher):
    def start(self):
        super().start()
        self.cache = {}

    async def submit(self, item):
        if item not in self.cache:
            self.cache[item] = await super().submit(item)
        return self.cache[item]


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


@breaks("never-early")
class FixedWindow(TimerBatcher):
    """Another design: it flushes on a grid that starts with the batcher."""

    def start(self):
        super().start()
        self.started = self.loop.time()

    def delay(self):
        return self.wait_s and self.wait_s - (self.loop.time() - self.started) % self.wait_s


@breaks("never-early")
class FlushesWhenTrafficPauses(QueueBatcher):
    """Another design: it keeps the deadline, but also gives up after a quiet half of the wait."""

    def time_left(self, batch):
        return min(super().time_left(batch), self.wait_s / 2)


@breaks("never-early")
class RoundsWaitDown(TimerBatcher):
    def delay(self):
        return int(self.max_wait_ms) / 1000


@breaks("never-early")
class DropsWholeSecondsOfWait(TimerBatcher):
    def delay(self):
        return timedelta(milliseconds=self.max_wait_ms).microseconds / 1e6


@breaks("never-early")
class CapsWaitAtAMinute(TimerBatcher):
    def delay(self):
        return min(self.wait_s, 60)


@breaks("never-early")
class CapsBatchAt256(TimerBatcher):
    def is_full(self):
        return len(self.pending) >= min(self.max_batch_size, 256)


@breaks("never-late")
class IdleTimeout(QueueBatcher):
    """Another design: a partial batch leaves once nothing has arrived for the whole wait."""

    def time_left(self, batch):
        return self.wait_s


@breaks("never-late", "exactly-once")
class TakesMillisecondsForSeconds(TimerBatcher):
    """So late that a watcher may fairly call the batch lost."""

    def delay(self):
        return self.max_wait_ms


@breaks("never-late")
class RoundsWaitUp(TimerBatcher):
    def delay(self):
        return math.ceil(self.max_wait_ms) / 1000


@breaks("never-late")
class TakesZeroWaitForUnset(TimerBatcher):
    def delay(self):
        return self.wait_s or 0.005


@breaks("deadline-reset")
class CarriesUnusedWaitForward(TimerBatcher):
    unused_s = 0

    def on_full(self):
        if self.timer is not None:
            self.unused_s = self.timer.when() - self.loop.time()
        self.flush()

    def delay(self):
        unused_s, self.unused_s = self.unused_s, 0
        return self.wait_s + unused_s


@breaks("deadline-reset")
class ShortensWaitAfterTimeout(TimerBatcher):
    def on_timer(self):
        self.wait_s = self.max_wait_ms / 2000
        self.flush()


@breaks("deadline-reset", "never-early")
class SubtractsLastHandlerTime(TimerBatcher):
    """The effect of a slow handler lasts beyond the next idle moment."""

    handler_s = 0

    async def handle(self, batch):
        started = self.loop.time()
        await super().handle(batch)
        self.handler_s = self.loop.time() - started

    def delay(self):
        return max(0, self.wait_s - self.handler_s)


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


@breaks("own-result")
class ReversesResults(TimerBatcher):
    def answer(self, batch, results):
        super().answer(batch, list(results)[::-1])


@breaks("own-result")
class AssumesHandlersFinishInOrder(TimerBatcher):
    def start(self):
        super().start()
        self.unanswered = deque()

    def dispatch(self, batch):
        self.unanswered.extend(batch)
        super().dispatch(batch)

    def answer(self, batch, results):
        super().answer([self.unanswered.popleft() for _ in batch], results)


@breaks("own-result", "no-dedupe")
class FindsCallersById(TimerBatcher):
    """Of equal IDs in one batch, all are emitted but only the last is answered."""

    def answer(self, batch, results):
        callers = {request.item: request for request in batch}
        super().answer([callers[request.item] for request in batch], results)


class WatchesCallers(TimerBatcher):
    """Tells a subclass's `on_cancel` of each caller that gives up."""

    async def submit(self, item):
        request = self.enqueue(item)
        try:
            return await request.answer
        except asyncio.CancelledError:
            self.on_cancel(request)
            raise


@breaks("cancellation")
class FirstCallerTakesBatchWithIt(WatchesCallers):
    def on_cancel(self, request):
        if self.pending and self.pending[0] is request:
            self.take()


@breaks("cancellation")
class WithdrawsFirstEqualId(WatchesCallers):
    def on_cancel(self, request):
        if request in self.pending:
            del self.pending[items_of(self.pending).index(request.item)]


@breaks("cancellation")
class LastCallerOwnsHandler(WatchesCallers):
    def start(self):
        super().start()
        self.handlers = {}

    def dispatch(self, batch):
        self.handlers[batch[-1]] = self.spawn(self.handle(batch))

    def on_cancel(self, request):
        if request in self.handlers:
            self.handlers[request].cancel()


@breaks("cancellation")
class RerunsBatchIfCallerLeftMeanwhile(TimerBatcher):
    async def handle(self, batch):
        wanted = still_wanted(batch)
        results = await self.emit(items_of(batch))
        if (remaining := still_wanted(batch)) and remaining != wanted:
            await self.handle(remaining)
        self.answer(batch, results)


@breaks("cancellation")
class MisalignsResultsAfterDrop(TimerBatcher):
    async def handle(self, batch):
        if wanted := still_wanted(batch):
            self.answer(batch, await self.emit(items_of(wanted)))


@breaks("cancellation")
class EmitsEmptyBatchIfAllCancelled(TimerBatcher):
    async def handle(self, batch):
        await super().handle(still_wanted(batch))


@breaks("shutdown")
class ClosingAbandonsRunningHandlers(TimerBatcher):
    async def close(self):
        for task in self.tasks:
            task.cancel()
        await super().close()


@breaks("shutdown")
class ClosingAnswersNoneInsteadOfAnError(TimerBatcher):
    async def close(self):
        batch = self.take()
        self.answer(batch, [None] * len(batch))
        await super().close()


@breaks("shutdown")
class ClosingDropsBacklogUnnoticed(SerialBatcher):
    """It answers nobody, so no caller hangs to give the loss away."""

    def submit(self, item):
        self.enqueue(item)

    async def close(self):
        self.backlog.clear()
        await super().close()
