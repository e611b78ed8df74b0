"""Threaded batchers with one fault each, which shows when things go wrong or work piles up.

One that is marked with optional rules alone keeps the ordinary ones. A trace has a wait of 10 ms,
and gives the size limit N and when a, b and c arrive.
"""

import math
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from corpus import breaks
from corpus.careful_bases import refuse
from corpus.threaded_bases import QueueBatcher, RelayBatcher, TimerBatcher, WorkerBatcher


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


@breaks("own-result", "handler-finishes")
class AbandonsHandlerAfter50Milliseconds(TimerBatcher):
    """A thread cannot be cancelled, so it gives the callers an error and drops the results."""

    def handle(self, batch):
        watchdog = threading.Timer(0.05, self.fail, [batch, TimeoutError("the handler is slow")])
        watchdog.daemon = True
        watchdog.start()
        super().handle(batch)
        watchdog.cancel()
        watchdog.join()


@breaks("after-close")
class StopsSenderBeforeIntake(WorkerBatcher):
    """Closing takes 10 ms. If it starts at 1, a request at 6 is let in and hangs."""

    intake_closed = False

    def admit(self):
        if self.intake_closed:
            super().admit()

    def close(self):
        super().close()
        time.sleep(0.01)
        self.intake_closed = True


@breaks("after-close")
class NeverClosesIntake(QueueBatcher):
    """A request that is queued behind the worker's signal to stop waits for ever."""

    def admit(self):
        pass


@breaks("after-close")
class DropsLatecomersSilently(WorkerBatcher):
    """It answers nobody. After closing, `submit` returns as usual and does nothing."""

    def submit(self, item):
        super().submit(item)

    def accept(self, request):
        with self.lock:
            if not self.closed:
                self.add(request)


@breaks("after-close")
class KeepsLockOnceClosed(WorkerBatcher):
    """Closing ends by taking the lock for good, so a later `submit` blocks."""

    def close(self):
        super().close()
        self.lock.acquire()


@breaks("backlog")
class WaitStartsWhenWorkerReturns(QueueBatcher):
    """N=2; 0, 1, 5, with a handler of 25 ms: c leaves at 36."""

    def fill(self, batch):
        batch[0].arrived = time.monotonic()
        super().fill(batch)


class NoticesBacklog(WorkerBatcher):
    """Sets `behind` when a slow handler returns to find requests waiting."""

    behind = False

    def handle(self, batch):
        started = time.monotonic()
        super().handle(batch)
        with self.lock:
            self.behind = bool(self.pending) and time.monotonic() - started > 0.001


@breaks("backlog")
class RestsBetweenBatches(NoticesBacklog):
    """After a slow handler it pauses for 2 ms, however overdue the next batch is."""

    def next_batch(self):
        if self.behind:
            time.sleep(0.002)
        return super().next_batch()


@breaks("backlog")
class MissesBatchThatFilledMeanwhile(NoticesBacklog):
    """A batch that filled behind a slow handler waits for its deadline, or for an arrival."""

    def add(self, request):
        self.behind = False
        super().add(request)

    def is_full(self):
        return not self.behind and super().is_full()


@breaks("backlog-merge")
class SealsBatchesBehindBusyModel(RelayBatcher):
    """N=4 and no wait; 0, 1, 2, with a handler of 25 ms: b leaves at 25 and c at 50."""

    def process(self, batch):
        self.handle(batch)


@breaks("backlog-merge")
class QueuesBatchesForAPool(QueueBatcher):
    """Batches are cut on time, and wait as they are for the one thread of a pool."""

    def work(self):
        with ThreadPoolExecutor(1) as self.pool:
            super().work()

    def handle(self, batch):
        self.pool.submit(super().handle, batch)


@breaks("backlog-merge")
class OverdueRequestsLeaveAlone(QueueBatcher):
    """The worker reads no further once the oldest request is overdue."""

    def wants_more(self, batch):
        return super().wants_more(batch) and self.time_left(batch) > 0


@breaks("exactly-once")
class RefusesEverything(WorkerBatcher):
    """With no request accepted, no other rule has anything to object to."""

    def admit(self):
        super().admit()
        refuse()


@breaks("exactly-once")
class RefusesWhileIdle(WorkerBatcher):
    """It refuses for 5 ms after each batch, though the handler has returned."""

    rested_at = -math.inf

    def handle(self, batch):
        super().handle(batch)
        self.rested_at = time.monotonic() + 0.005

    def admit(self):
        super().admit()
        if time.monotonic() < self.rested_at:
            refuse()


@breaks("exactly-once")
class TimedBatchesNeverFreeTheirPlaces(WorkerBatcher):
    """Only a full batch is taken off its count, so in the end it refuses with nothing to do."""

    places_taken = 0

    def admit(self):
        super().admit()
        if self.places_taken >= self.max_batch_size:
            refuse()
        self.places_taken += 1

    def take(self):
        if self.is_full():
            self.places_taken -= self.max_batch_size
        return super().take()


@breaks("exactly-once")
class EmitsRefusedRequest(WorkerBatcher):
    """It may refuse when it does, but by then the request is in the queue."""

    def add(self, request):
        super().add(request)
        if len(self.pending) > self.max_batch_size:
            refuse()
