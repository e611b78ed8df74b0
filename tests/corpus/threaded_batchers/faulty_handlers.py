"""Threaded batchers with one fault each, which shows when a handler fails or is slow."""

import threading

from corpus import breaks
from corpus.threaded_batchers.bases import QueueBatcher, TimerBatcher, WorkerBatcher
from corpus.threaded_batchers.service_bases import ServiceTimerBatcher


@breaks("handler-error")
class ErrorEndsWorker(QueueBatcher):
    """N=1; 0, 1, and the first batch raises: both callers hang."""

    def on_error(self, batch, error):
        raise error


@breaks("handler-error")
class TellsOnlyFirstCaller(TimerBatcher):
    """The other callers of a failed batch block for ever."""

    def submit(self, item):
        return super().submit(item).result()

    def on_error(self, batch, error):
        self.fail(batch[:1], error)


@breaks("handler-error")
class LeaksPermitOnError(WorkerBatcher):
    """Each error costs one of three permits, and after the third nothing leaves."""

    def prepare(self):
        super().prepare()
        self.permits = threading.Semaphore(3)

    def run(self, batch):
        self.permits.acquire()
        results = super().run(batch)
        self.permits.release()
        return results


@breaks("handler-error")
class FailsRequestsQueuedBehind(WorkerBatcher):
    """The error also goes to requests that the handler never saw."""

    def on_error(self, batch, error):
        with self.lock:
            behind, self.pending = self.pending, []
        self.fail(batch + behind, error)


@breaks("handler-error")
class SwallowsErrorIntoNone(WorkerBatcher):
    """The callers of a failed batch get None, as if it were their result."""

    def on_error(self, batch, error):
        self.answer(batch, [None] * len(batch))


@breaks("handler-error")
class NeverForgetsAnError(WorkerBatcher):
    """Later batches are emitted, but their callers get the old error."""

    error = None

    def on_error(self, batch, error):
        self.error = error
        self.fail(batch, error)

    def answer(self, batch, results):
        if self.error is None:
            super().answer(batch, results)
        else:
            self.fail(batch, self.error)


@breaks("result-count")
class ZipStrandsLastCallers(QueueBatcher):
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
class WrapsAroundShortResults(TimerBatcher):
    """A caller whose result is missing gets one from the start of the batch."""

    def on_miscount(self, batch, results):
        if 0 < len(results) < len(batch):
            self.answer(batch, list(results) * len(batch))
        else:
            super().on_miscount(batch, results)


@breaks("result-count")
class MiscountEndsWorker(WorkerBatcher):
    """The callers of that batch are told, but no later batch is served."""

    def on_miscount(self, batch, results):
        super().on_miscount(batch, results)
        raise AssertionError("one result for each request")


@breaks("handler-error")
class ExecutorSwallowsHandlerError(ServiceTimerBatcher):
    """The handler's exception ends up in an executor future that nobody reads."""

    def process(self, batch):
        batch = self.claim(batch)
        if not batch:
            return
        results = list(self.handler([job.item for job in batch]))
        if len(results) == len(batch):
            self.resolve(batch, results)
        else:
            self.fail(batch, ValueError("wrong number of results"))


@breaks("result-count")
class TrustsResultLength(ServiceTimerBatcher):
    """Zips the results without counting them."""

    def call(self, items):
        return list(self.handler(items))


@breaks("handler-error")
class RetriesTimeoutsOnlyInTheLog(WorkerBatcher):
    """A TimeoutError is taken to be passing, but the batch is neither retried nor failed."""

    def on_error(self, batch, error):
        if not isinstance(error, TimeoutError):
            super().on_error(batch, error)
