"""Asyncio batchers with one fault each, which shows when work piles up."""

import asyncio

from corpus import breaks
from corpus.async_batchers.bases import (
    QueueBatcher,
    SerialBatcher,
    TimerBatcher,
    WorkerBatcher,
)
from corpus.async_batchers.service_bases import ServiceQueueBatcher, ServiceTimerBatcher


@breaks("backlog")
class WaitStartsWhenWorkerReturns(WorkerBatcher):
    """N=2; 0, 1, 5, with a handler of 25 ms: c leaves at 36."""

    def deadline(self):
        return self.loop.time() + self.wait_s


class NoticesBacklog(WorkerBatcher):
    """Sets `behind` when a slow handler returns to find requests waiting."""

    behind = False

    async def handle(self, batch):
        started = self.loop.time()
        await super().handle(batch)
        self.behind = bool(self.pending) and self.loop.time() - started > 0.001


@breaks("backlog")
class RestsBetweenBatches(NoticesBacklog):
    """After a slow handler it pauses for 2 ms, however overdue the next batch is."""

    async def next_batch(self):
        if self.behind:
            await asyncio.sleep(0.002)
        return await super().next_batch()


@breaks("backlog")
class MissesBatchThatFilledMeanwhile(NoticesBacklog):
    """A batch that filled behind a slow handler waits for its deadline, or for an arrival."""

    def accept(self, request):
        self.behind = False
        super().accept(request)

    def is_full(self):
        return not self.behind and super().is_full()


@breaks("backlog-merge")
class SealsBatchesBehindBusyModel(SerialBatcher):
    """N=4 and no wait; 0, 1, 2, with a handler of 25 ms: b leaves at 25 and c at 50."""


@breaks("backlog-merge")
class SemaphoreAroundHandler(TimerBatcher):
    """Two handlers may run. Further batches are cut on time, and queue for a permit as they are."""

    def start(self):
        super().start()
        self.permits = asyncio.Semaphore(2)

    async def run(self, batch):
        async with self.permits:
            return await super().run(batch)


@breaks("backlog-merge", "batches-form")
class OverdueRequestsLeaveAlone(QueueBatcher):
    """The worker reads no further once the oldest request is overdue."""

    def wants_more(self, batch):
        return super().wants_more(batch) and self.time_left(batch) > 0

    async def read(self, timeout):
        return await super().read(timeout) if self.queue.empty() else self.queue.get_nowait()

    async def process(self, batch):
        await self.handle(batch)


@breaks("backlog")
class WaitStartsAtDequeue(ServiceQueueBatcher):
    """Time spent behind a handler does not count towards the wait."""

    async def collect(self, first):
        first.deadline = self.loop.time() + self.wait_s
        return await super().collect(first)


@breaks("backlog-merge")
class SealedBatchesQueueOnLock(ServiceTimerBatcher):
    """Small batches are sealed on time and then wait in line for the handler."""

    def start(self):
        super().start()
        self.device = asyncio.Lock()

    async def call(self, items):
        async with self.device:
            return await self.handler(items)
