"""Conforming threaded batchers that cope with failing handlers, latecomers and overload.

Each is right wherever a thread is pre-empted. `keeps_optional` names the optional rules that it is
known to keep; it says nothing of the others.
"""

import threading
import time
from contextlib import suppress
from functools import partial

from corpus import conforms
from corpus.batcher_parts import ALL_BUT_MERGE, refuse, still_wanted
from corpus.threaded_batchers.bases import (
    OnDemandBatcher,
    QueueBatcher,
    RelayBatcher,
    TimerBatcher,
    WorkerBatcher,
)


@conforms
class WorkerSurvivesErrors(QueueBatcher):
    """Callers block, and get an error of the batcher's own. Waits count from arrival."""

    keeps_optional = "all"

    def submit(self, item):
        return super().submit(item).result()

    def on_error(self, batch, error):
        self.fail(batch, OSError(f"the model failed with {type(error).__name__}"))


@conforms
class MiscountFailsWholeBatch(RelayBatcher):
    """Handlers run side by side, and no result is trusted if their number is wrong."""

    keeps_optional = "all"


@conforms
class FlusherRetiresUnderLock(OnDemandBatcher):
    """Finding the queue empty and signing off are one step, so no arrival falls between them."""

    keeps_optional = "all"


@conforms
class RemovesOnlyWhatItHandled(WorkerBatcher):
    """One batch at a time, which stays in the queue until it is done. A backlog is merged."""

    keeps_optional = "all"

    def take(self):
        return self.pending[: self.max_batch_size]

    def handle(self, batch):
        super().handle(batch)
        with self.lock:
            del self.pending[: len(batch)]


@conforms
class WithdrawsCancelledRequests(WorkerBatcher):
    """A caller that gives up takes its request out, on its own thread."""

    keeps_optional = "all"

    def accept(self, request):
        request.answer.add_done_callback(partial(self.withdraw, request))
        super().accept(request)

    def withdraw(self, request, answer):
        if answer.cancelled():
            with self.lock, suppress(ValueError):
                self.pending.remove(request)
                self.wake()


@conforms
class ClosingFailsPendingCallers(TimerBatcher):
    """The partial batch is not emitted at closing; its callers get an error."""

    keeps_optional = "all"

    def finish(self):
        self.abandoned = self.take()

    def join(self):
        self.fail(self.abandoned, ConnectionAbortedError("shutting down"))
        super().join()


@conforms
class StopsIntakeBeforeSender(WorkerBatcher):
    """Closing takes 10 ms, and turns requests away from its first moment."""

    keeps_optional = "all"

    def close(self):
        super().close()
        time.sleep(0.01)


@conforms
class FailsLatecomersThroughFuture(WorkerBatcher):
    """After closing, `submit` does not raise, but returns a future that has failed."""

    keeps_optional = "all"

    def accept(self, request):
        try:
            super().accept(request)
        except RuntimeError as error:
            self.fail([request], error)


@conforms
class LatecomersRunTheirOwnBatch(TimerBatcher):
    """Callers block. During and after closing, each calls the handler for itself."""

    keeps_optional = "all"

    def submit(self, item):
        return super().submit(item).result()

    def accept(self, request):
        try:
            super().accept(request)
        except RuntimeError:
            self.handle([request])


@conforms
class ReturnsPermitOnError(WorkerBatcher):
    """Two handlers may run, and a batch is cut only once there is a permit for it."""

    keeps_optional = "all"

    def work(self):
        permits = threading.BoundedSemaphore(2)
        while permits.acquire() and (batch := self.next_batch()):
            self.spawn(self.handle_and_release, batch, permits)

    def handle_and_release(self, batch, permits):
        try:
            self.handle(batch)
        finally:
            permits.release()


@conforms
class RetriesWholeBatch(TimerBatcher):
    """A batch whose handler raises gets one more try."""

    keeps_optional = "all"

    def run(self, batch):
        try:
            return super().run(batch)
        except Exception:
            return super().run(batch)


@conforms
class RetriesInHalves(RelayBatcher):
    """A batch whose handler raises is split, until a request fails alone."""

    keeps_optional = "all"

    def on_error(self, batch, error):
        if middle := len(batch) // 2:
            self.handle(batch[:middle])
            self.handle(batch[middle:])
        else:
            self.fail(batch, error)


@conforms
class WatchdogOnlyCounts(TimerBatcher):
    """A handler that takes over 50 ms is noted, and left to finish."""

    keeps_optional = "all"

    def prepare(self):
        super().prepare()
        self.slow_batch_sizes = []

    def handle(self, batch):
        watchdog = threading.Timer(0.05, self.slow_batch_sizes.append, [len(batch)])
        watchdog.daemon = True
        watchdog.start()
        super().handle(batch)
        watchdog.cancel()
        watchdog.join()


@conforms
class KeepsSealedBatches(TimerBatcher):
    """Each handler's thread joins the one before, so batches run in turn and are never merged."""

    keeps_optional = ALL_BUT_MERGE
    last_handler = None

    def dispatch(self, batch):
        self.spawn(self.handle_after, self.last_handler, batch)
        self.last_handler = self.threads[-1]

    def handle_after(self, previous, batch):
        if previous is not None:
            previous.join()
        self.handle(batch)


@conforms
class BoundedQueue(WorkerBatcher):
    """Refuses a request while a full batch of callers is already waiting."""

    keeps_optional = "all"

    def admit(self):
        super().admit()
        if self.is_full() and len(still_wanted(self.pending)) >= self.max_batch_size:
            refuse()


@conforms
class BlockingBoundedQueue(WorkerBatcher):
    """Callers block, and are refused while two full batches wait for the handler."""

    keeps_optional = "all"

    def submit(self, item):
        return super().submit(item).result()

    def admit(self):
        super().admit()
        if len(self.pending) >= 2 * self.max_batch_size:
            refuse()


@conforms
class FlusherRetiresWhenLongIdle(OnDemandBatcher):
    keeps_optional = "all"

    def stays_on(self):
        with self.lock:
            self.changed.wait_for(lambda: self.pending or self.closed, timeout=30)
            self.flush_planned = bool(self.pending)
            return self.flush_planned
