"""Asyncio batchers with one fault each, which shows when a handler fails or is slow."""

import asyncio
import logging

from corpus import breaks
from corpus.async_batchers.bases import SleepingTask, TimerBatcher, Unanswering, WorkerBatcher
from corpus.async_batchers.service_bases import ServiceQueueBatcher, ServiceTimerBatcher
from corpus.batcher_parts import still_wanted

log = logging.getLogger(__name__)


@breaks("handler-error")
class ErrorEndsWorker(WorkerBatcher):
    """N=1; 0, 1, and the first batch raises: both callers hang."""

    async def on_error(self, batch, error):
        raise error


@breaks("handler-error")
class TellsOnlyFirstCaller(TimerBatcher):
    """The other callers of a failed batch hang."""

    async def on_error(self, batch, error):
        self.fail(batch[:1], error)


@breaks("handler-error")
class LeaksPermitOnError(WorkerBatcher):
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
class FailsRequestsQueuedBehind(WorkerBatcher):
    """The error also goes to requests that the handler never saw."""

    async def on_error(self, batch, error):
        self.fail(batch + self.pending, error)
        self.pending.clear()


@breaks("handler-error")
class SwallowsErrorIntoNone(TimerBatcher):
    """The callers of a failed batch get None, as if it were their result."""

    async def on_error(self, batch, error):
        self.answer(batch, [None] * len(batch))


@breaks("handler-error")
class StallsUntilClosingAfterError(WorkerBatcher):
    """The failed batch is told, but later requests are served only at closing."""

    async def on_error(self, batch, error):
        self.fail(batch, error)
        await self.until(lambda: False)


@breaks("result-count")
class ZipStrandsLastCallers(TimerBatcher):
    """N=2; 0, 1, and one result: b hangs."""

    def on_miscount(self, batch, results):
        self.answer(batch, results)


@breaks("result-count")
class CarriesSurplusToNextBatch(WorkerBatcher):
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
class PadsWithLastResult(TimerBatcher):
    """A caller whose result is missing gets its neighbour's."""

    def on_miscount(self, batch, results):
        if 0 < len(results) < len(batch):
            self.answer(batch, [*results, *[results[-1]] * len(batch)])
        else:
            super().on_miscount(batch, results)


@breaks("result-count")
class MiscountEndsWorker(WorkerBatcher):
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
class TimesOutAndTellsCallers(TimerBatcher):
    """A handler gets 80 ms, after which its callers get an error in place of their results."""

    async def run(self, batch):
        async with asyncio.timeout(0.08):
            return await super().run(batch)


@breaks("handler-error")
class HandlerErrorOnlyLogged(ServiceQueueBatcher):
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
class ShortResultsOnlyCounted(ServiceTimerBatcher):
    """Counts a length mismatch and zips anyway."""

    def validate(self, batch, results):
        self.metrics["mismatches"] += len(batch) != len(results)


@breaks("handler-finishes")
class HandlerTimeoutTooTight(ServiceTimerBatcher):
    """Cancels a handler after 50 ms."""

    HANDLER_TIMEOUT_S = 0.05

    async def call(self, items):
        async with asyncio.timeout(self.HANDLER_TIMEOUT_S):
            return await self.handler(items)


@breaks("handler-error")
class TakesHandlersTimeoutForItsOwn(WorkerBatcher):
    """One `try` covers the wait for a batch and the handler, so a TimeoutError reaches nobody."""

    async def on_error(self, batch, error):
        if not isinstance(error, TimeoutError):
            await super().on_error(batch, error)


@breaks("handler-error")
class CatchesOnlyExpectedErrors(TimerBatcher):
    """A KeyError, or any other that nobody thought of, leaves its callers hanging."""

    async def on_error(self, batch, error):
        if not isinstance(error, RuntimeError | OSError | ValueError):
            raise error
        await super().on_error(batch, error)


@breaks("handler-error")
class ErrorDuringClosingDropsTheBacklog(WorkerBatcher):
    async def on_error(self, batch, error):
        await super().on_error(batch, error)
        if self.stopping:
            self.pending.clear()


@breaks("handler-error", "cancellation")
class RetryPadsResultsAtTheEnd(TimerBatcher):
    """N=4; 0, 1; the batch fails and a gives up: the retry has b alone, and a gets its result."""

    async def on_error(self, batch, error):
        await asyncio.sleep(0.02)
        wanted = still_wanted(batch)
        try:
            results = await self.run(wanted) if wanted else []
        except Exception:
            return self.fail(batch, error)
        return self.on_results(batch, results + [None] * (len(batch) - len(wanted)))


@breaks("handler-error")
class TimeoutKeepsItsPermit(TimerBatcher):
    """After ten batches that time out, no batch gets a permit."""

    def start(self):
        super().start()
        self.permits = asyncio.Semaphore(10)

    async def run(self, batch):
        await self.permits.acquire()
        has_timed_out = False
        try:
            return await super().run(batch)
        except TimeoutError:
            has_timed_out = True
            raise
        finally:
            if not has_timed_out:
                self.permits.release()
