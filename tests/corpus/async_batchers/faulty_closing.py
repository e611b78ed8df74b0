"""Asyncio batchers with one fault each, in how they close."""

import asyncio
import contextlib

from corpus import breaks
from corpus.async_batchers.bases import SerialBatcher, TimerBatcher, Unanswering, WorkerBatcher
from corpus.async_batchers.service_bases import (
    ServiceEventBatcher,
    ServiceQueueBatcher,
    ServiceRequest,
)
from corpus.async_batchers.thread_bases import Pooled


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


@breaks("after-close")
class StopsSenderBeforeIntake(WorkerBatcher):
    """Closing takes 10 ms. If it starts at 1, a request at 6 is let in and hangs."""

    async def close(self):
        self.stop_worker()
        await self.worker
        await asyncio.sleep(0.01)
        await super().close()


@breaks("after-close")
class NeverClosesIntake(WorkerBatcher):
    """A request that comes once the worker has gone waits for ever."""

    def admit(self):
        pass


@breaks("after-close")
class DropsLatecomersSilently(Unanswering):
    """After closing, `submit` returns as usual and does nothing."""

    def submit(self, item):
        if not self.closed:
            super().submit(item)


@breaks("after-close")
class ParksRequestsWhileDraining(TimerBatcher):
    """It refuses once it has closed. What comes while it waits for a handler is forgotten."""

    drained = False

    def admit(self):
        if self.drained:
            super().admit()

    def accept(self, request):
        if not self.closed:
            super().accept(request)

    async def close(self):
        await super().close()
        self.drained = True


@breaks("shutdown")
class StoppingDropsPartialBatch(TimerBatcher):
    """N=3; 0, with a stop at 1: a is neither emitted nor answered."""

    async def close(self):
        self.take()
        await super().close()


@breaks("shutdown")
class CloseForgetsCollectedBatch(ServiceQueueBatcher):
    """Closing fails what is queued, but not what the worker already holds."""

    async def stop(self):
        self.worker.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await self.worker
        while not self.queue.empty():
            self.fail([self.queue.get_nowait()], RuntimeError("shutting down"))


@breaks("after-close")
class AcceptsAfterClose(ServiceEventBatcher):
    """Takes requests after its worker has gone."""

    def accept(self, item):
        request = ServiceRequest(item, self.loop.create_future(), self.loop.time() + self.wait_s)
        self.enqueue(request)
        return request.future


@breaks("shutdown")
class ClosingEndsPoolBeforeFlushing(Pooled):
    """The pool goes first. The last batch cannot be put on it, and its callers are not told."""

    async def on_error(self, batch, error):
        if not self.closed:
            await super().on_error(batch, error)

    async def close(self):
        self.pool.shutdown()
        await super().close()
