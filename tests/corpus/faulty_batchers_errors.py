"""Asyncio batchers with one fault each, which shows when things go wrong or work piles up.

One that is marked with optional rules alone keeps the ordinary ones. A trace has a wait of 10 ms,
and gives the size limit N and when a, b and c arrive.
"""

import asyncio
import math

from corpus import breaks
from corpus.batcher_bases import QueueBatcher, SerialBatcher, still_wanted
from corpus.careful_bases import (
    Careful,
    CarefulTimer,
    CarefulWorker,
    SleepingTask,
    Unanswering,
    refuse,
)


@breaks("handler-error")
class ErrorEndsWorker(CarefulWorker):
    """N=1; 0, 1, and the first batch raises: both callers hang."""

    async def on_error(self, batch, error):
        raise error


@breaks("handler-error")
class TellsOnlyFirstCaller(CarefulTimer):
    """The other callers of a failed batch hang."""

    async def on_error(self, batch, error):
        self.fail(batch[:1], error)


@breaks("handler-error")
class LeaksPermitOnError(CarefulWorker):
    """Each error costs one of three permits, and after the third nothing leaves."""

    def start(self):
        super().start()
        self.permits = asyncio.Semaphore(3)

    async def run(self, batch):
        await self.permits.acquire()
        results = await super().run(batch)
        self.permits.release()
        return results


@breaks("handler-error")
class FailsRequestsQueuedBehind(CarefulWorker):
    """The error also goes to requests that the handler never saw."""

    async def on_error(self, batch, error):
        self.fail(batch + self.pending, error)
        self.pending.clear()


@breaks("handler-error")
class SwallowsErrorIntoNone(CarefulTimer):
    """The callers of a failed batch get None, as if it were their result."""

    async def on_error(self, batch, error):
        self.answer(batch, [None] * len(batch))


@breaks("handler-error")
class StallsUntilClosingAfterError(CarefulWorker):
    """The failed batch is told, but later requests are served only at closing."""

    async def on_error(self, batch, error):
        self.fail(batch, error)
        await self.until(lambda: False)


@breaks("result-count")
class ZipStrandsLastCallers(CarefulTimer):
    """N=2; 0, 1, and one result: b hangs."""

    def on_miscount(self, batch, results):
        self.answer(batch, results)


@breaks("result-count")
class CarriesSurplusToNextBatch(CarefulWorker):
    """After one result too many, every later caller gets the result before its own."""

    surplus = ()

    def on_results(self, batch, results):
        if len(results) < len(batch):
            self.on_miscount(batch, results)
        else:
            stream = [*self.surplus, *results]
            self.surplus = stream[len(batch) :]
            self.answer(batch, stream)


@breaks("result-count")
class PadsWithLastResult(CarefulTimer):
    """A caller whose result is missing gets its neighbour's."""

    def on_miscount(self, batch, results):
        if 0 < len(results) < len(batch):
            self.answer(batch, [*results, *[results[-1]] * len(batch)])
        else:
            super().on_miscount(batch, results)


@breaks("result-count")
class MiscountEndsWorker(CarefulWorker):
    """The callers of that batch are told, but no later batch is served."""

    def on_miscount(self, batch, results):
        super().on_miscount(batch, results)
        raise AssertionError("one result for each request")


@breaks("handler-finishes")
class TimedFlushCancelsItself(SleepingTask):
    """N=2; 0, with a slow handler: taking the batch cancels the task that is to run it."""

    def take_when_due(self):
        return self.take()


@breaks("handler-finishes")
class GivesHandler50Milliseconds(Unanswering):
    """It answers nobody, so only the handler notices the timeout."""

    async def run(self, batch):
        async with asyncio.timeout(0.05):
            return await super().run(batch)


@breaks("handler-finishes")
class NextBatchCancelsLastHandler(Unanswering):
    """It keeps one task for the handler, and cancels the old one to make room."""

    running = None

    async def run(self, batch):
        if self.running is not None:
            self.running.cancel()
        self.running = asyncio.current_task()
        return await super().run(batch)


@breaks("handler-finishes", "own-result")
class TimesOutAndTellsCallers(CarefulTimer):
    """A handler gets 80 ms, after which its callers get an error in place of their results."""

    async def run(self, batch):
        async with asyncio.timeout(0.08):
            return await super().run(batch)


@breaks("after-close")
class StopsSenderBeforeIntake(CarefulWorker):
    """Closing takes 10 ms. If it starts at 1, a request at 6 is let in and hangs."""

    async def close(self):
        self.stop_worker()
        await self.worker
        await asyncio.sleep(0.01)
        await super().close()


@breaks("after-close")
class NeverClosesIntake(CarefulWorker):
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
class ParksRequestsWhileDraining(CarefulTimer):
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


@breaks("backlog")
class WaitStartsWhenWorkerReturns(CarefulWorker):
    """N=2; 0, 1, 5, with a handler of 25 ms: c leaves at 36."""

    def deadline(self):
        return self.loop.time() + self.wait_s


class NoticesBacklog(CarefulWorker):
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
class SealsBatchesBehindBusyModel(Careful, SerialBatcher):
    """N=4 and no wait; 0, 1, 2, with a handler of 25 ms: b leaves at 25 and c at 50."""


@breaks("backlog-merge")
class SemaphoreAroundHandler(CarefulTimer):
    """Two handlers may run. Further batches are cut on time, and queue for a permit as they are."""

    def start(self):
        super().start()
        self.permits = asyncio.Semaphore(2)

    async def run(self, batch):
        async with self.permits:
            return await super().run(batch)


@breaks("backlog-merge")
class OverdueRequestsLeaveAlone(Careful, QueueBatcher):
    """The worker reads no further once the oldest request is overdue."""

    def wants_more(self, batch):
        return super().wants_more(batch) and self.time_left(batch) > 0

    async def read(self, timeout):
        return await super().read(timeout) if self.queue.empty() else self.queue.get_nowait()

    async def process(self, batch):
        await self.handle(batch)


@breaks("exactly-once")
class RefusesEverything(CarefulTimer):
    """With no request accepted, no other rule has anything to object to."""

    def admit(self):
        super().admit()
        refuse()


@breaks("exactly-once")
class RefusesWhileIdle(CarefulTimer):
    """A rate limit: it refuses within 2 ms of the last request, however little there is to do."""

    last_admitted = -math.inf

    def admit(self):
        super().admit()
        if self.loop.time() - self.last_admitted < 0.002:
            refuse()
        self.last_admitted = self.loop.time()


@breaks("exactly-once")
class RefusesOneTooSoon(CarefulWorker):
    """It refuses the request that would fill a batch."""

    def admit(self):
        super().admit()
        if self.pending and len(self.pending) + 1 >= self.max_batch_size:
            refuse()


@breaks("exactly-once")
class EmitsRefusedRequest(CarefulWorker):
    """It may refuse when it does, but by then the request is in the queue."""

    def accept(self, request):
        super().accept(request)
        if len(still_wanted(self.pending)) > self.max_batch_size:
            refuse()
