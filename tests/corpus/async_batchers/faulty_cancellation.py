"""Asyncio batchers with one fault each, which shows when a caller gives up."""

import asyncio
from contextlib import suppress

from batching_conformance import Rejected
from corpus import breaks
from corpus.async_batchers.bases import SerialBatcher, TimerBatcher
from corpus.async_batchers.service_bases import ServiceQueueBatcher, ServiceTimerBatcher
from corpus.batcher_parts import items_of, still_wanted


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
    async def run(self, batch):
        wanted = still_wanted(batch)
        results = await super().run(batch)
        if (remaining := still_wanted(batch)) and remaining != wanted:
            await self.handle(remaining)
        return results


@breaks("cancellation")
class MisalignsResultsAfterDrop(TimerBatcher):
    """Leaves cancelled requests out of the batch, but not out of the callers to be answered."""

    async def handle(self, batch):
        if wanted := still_wanted(batch):
            wanted[0].everyone = batch
            await super().handle(wanted)

    def answer(self, batch, results):
        super().answer(batch[0].everyone, results)


@breaks("cancellation")
class EmitsEmptyBatchIfAllCancelled(TimerBatcher):
    async def handle(self, batch):
        await super().handle(still_wanted(batch))


@breaks("cancellation")
class CancelledCallerStrandsOthers(TimerBatcher):
    """N=3; 0, 2, 30, with a cancelled at 5: b is never answered."""

    def answer(self, batch, results):
        with suppress(asyncio.InvalidStateError):
            for request, result in zip(batch, results, strict=True):
                request.answer.set_result(result)


@breaks("cancellation")
class AnswersCancelledFuture(ServiceTimerBatcher):
    """set_result raises for a cancelled caller and strands the rest of the batch."""

    def resolve(self, batch, results):
        for request, result in zip(batch, results, strict=True):
            request.future.set_result(result)


@breaks("cancellation", "own-result")
class ResultsShiftAfterCancel(ServiceQueueBatcher):
    """Filters out cancelled callers but not their results."""

    def resolve(self, batch, results):
        super().resolve([request for request in batch if not request.future.done()], results)


@breaks("cancellation", "exactly-once")
class CancelLeaksPermit(ServiceTimerBatcher):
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


@breaks("cancellation")
class AbandonedBatchLeaksPermit(TimerBatcher):
    """Loses one of 32 permits whenever all the callers of a batch have given up."""

    def start(self):
        super().start()
        self.permits = asyncio.Semaphore(32)

    async def handle(self, batch):
        await self.permits.acquire()
        if not still_wanted(batch):
            return
        self.permits.release()
        await super().handle(batch)


@breaks("cancellation")
class WithdrawsByStaleIndex(TimerBatcher):
    """Withdraws by position at arrival, which an earlier withdrawal has shifted."""

    async def submit(self, item):
        i = len(self.pending)
        request = self.enqueue(item)
        try:
            return await request.answer
        except asyncio.CancelledError:
            if request in self.pending and i < len(self.pending):
                del self.pending[i]
            raise


@breaks("cancellation")
class CancelledBacklogBatchStopsWorker(SerialBatcher):
    async def work_off(self, first):
        await self.handle(first)
        while self.backlog:
            batch = self.next_batch()
            if not still_wanted(batch):
                break
            await self.handle(batch)
        self.busy = False


@breaks("cancellation", "shutdown")
class ClosingTripsOverCancelledCaller(TimerBatcher):
    async def close(self):
        for request in self.take():
            request.answer.set_exception(RuntimeError("closed"))
        await super().close()


@breaks("cancellation")
class ChecksCancelledOneHopBeforeAnswering(TimerBatcher):
    """Picks the live callers, yields once, and then answers them without looking again."""

    def answer(self, batch, results):
        live = [
            (request, result)
            for request, result in zip(batch, results, strict=True)
            if not request.answer.done()
        ]
        self.spawn(self.deliver(live))

    async def deliver(self, live):
        for request, result in live:
            request.answer.set_result(result)


@breaks("cancellation")
class TakesASealedBatchAlong(WatchesCallers):
    """N=2; 0, 1: b fills the batch, and a gives up in the one turn before it is sent."""

    def start(self):
        super().start()
        self.sealed = []

    def dispatch(self, batch):
        self.sealed.append(batch)
        self.spawn(self.send(batch))

    async def send(self, batch):
        if batch in self.sealed:
            self.sealed.remove(batch)
            await self.handle(batch)

    def on_cancel(self, request):
        is_full = [len(batch) == self.max_batch_size for batch in self.sealed]
        if is_full == [True] and request is self.sealed[0][0]:
            self.sealed.clear()
