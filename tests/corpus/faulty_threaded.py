"""Threaded batchers with one fault each: first the mistakes known from published ones.

A trace has a wait of 10 ms. It gives the size limit N, when a, b and c arrive, and the outcome, in
which a batch is written as `[requests]@milliseconds`.
"""

import math
import time
from collections import deque
from concurrent.futures import InvalidStateError
from contextlib import suppress

from corpus import breaks
from corpus.threaded_bases import (
    OnDemandBatcher,
    QueueBatcher,
    RelayBatcher,
    TimerBatcher,
    WorkerBatcher,
)


@breaks("never-early")
class ChargesElapsedTimeAgain(QueueBatcher):
    """N=4; 0, 3, 6 gives [abc]@7."""

    def time_left(self, batch):
        if len(batch) == 1:
            self.budget_s = self.wait_s
        self.budget_s -= time.monotonic() - batch[0].arrived
        return self.budget_s


@breaks("deadline-reset", "never-early")
class WaitsFromPreviousBatch(WorkerBatcher):
    """N=2; 0, 12 gives [b]@20."""

    last_cut = math.inf

    def take(self):
        self.last_cut = time.monotonic()
        return super().take()

    def deadline(self):
        return min(super().deadline(), self.last_cut + self.wait_s)


@breaks("full-batch")
class ClearsWakeUpTooSoon(WorkerBatcher):
    """N=1; 0, 0 gives [b]@10, if both are queued before the worker looks."""

    flagged_full = False

    def wake(self):
        self.flagged_full = super().is_full()
        super().wake()

    def is_full(self):
        return self.flagged_full

    def take(self):
        self.flagged_full = False
        return super().take()


@breaks("never-late")
class EachReadWaitsTheWholeLimit(QueueBatcher):
    """N=3; 0, 3 gives [ab]@13."""

    def time_left(self, batch):
        return self.wait_s if super().time_left(batch) > 0 else 0


@breaks("size-limit", "full-batch")
class AdmitsOneTooMany(QueueBatcher):
    """N=2; 0, 1, 2 gives [abc]@2."""

    def wants_more(self, batch):
        return len(batch) <= self.max_batch_size


@breaks("full-batch")
class FullBatchWaitsForTimer(WorkerBatcher):
    """Only the first arrival wakes the worker. N=2; 0, 1 gives [ab]@10."""

    def wake(self):
        if self.closed or len(self.pending) == 1:
            super().wake()


@breaks("deadline-reset", "never-early")
class SizeFlushLeavesTimerArmed(RelayBatcher):
    """N=2; 0, 1, 5 gives [c]@10."""

    def on_full(self):
        batch, self.pending = self.pending, []
        self.dispatch(batch)


@breaks("never-late")
class EachArrivalRestartsTimer(TimerBatcher):
    """N=4; 0, 6, 12 gives [abc]@22."""

    def add(self, request):
        super().add(request)
        if len(self.pending) > 1:
            self.disarm()
            self.arm()


@breaks("cancellation")
class CancelledCallerStrandsOthers(WorkerBatcher):
    """N=3; 0, 2, 30, with a cancelled at 5: b is never answered."""

    def answer(self, batch, results):
        with suppress(InvalidStateError):
            for position, request in enumerate(batch):
                request.answer.set_result(results[position])


@breaks("shutdown")
class StoppingDropsPartialBatch(TimerBatcher):
    """N=3; 0, with a stop at 1: a is neither emitted nor answered."""

    def finish(self):
        self.disarm()


@breaks("never-late", "exactly-once", "full-batch", "shutdown")
class ArrivalAsFlusherRetiresWakesNobody(OnDemandBatcher):
    """N=2; 0, 10: b waits for closing. This needs the flusher held just before it signs off."""

    def stays_on(self):
        with self.lock:
            if self.pending:
                return True
        self.flush_planned = False
        return False


@breaks("exactly-once", "shutdown")
class WipesQueueAfterBatch(WorkerBatcher):
    """N=1; 0, 1, with a handler of 5 ms: b is never emitted."""

    def handle(self, batch):
        super().handle(batch)
        with self.lock:
            self.pending.clear()


@breaks("exactly-once")
class TimedFlushKeepsLastRequest(TimerBatcher):
    """A partial batch leaves its last request behind, to be emitted again with the next."""

    def prepare(self):
        super().prepare()
        self.left_behind = []

    def dispatch(self, batch):
        if len(batch) < self.max_batch_size:
            batch, self.left_behind = self.left_behind + batch, batch[-1:]
        super().dispatch(batch)


@breaks("fifo")
class PopsFromTheWrongEnd(WorkerBatcher):
    """Each batch has the right requests, newest first."""

    def take(self):
        return super().take()[::-1]


@breaks("fifo")
class ServesNewestBacklogFirst(WorkerBatcher):
    """With two full batches behind a slow handler, the second overtakes the first."""

    def take(self):
        size = self.max_batch_size
        if len(self.pending) < 2 * size or self.closed:
            return super().take()
        batch = self.pending[size : 2 * size]
        del self.pending[size : 2 * size]
        return batch


@breaks("no-dedupe")
class EmitsEqualIdsOnce(QueueBatcher):
    """Callers with equal IDs share one place in the batch, and one result."""

    def handle(self, batch):
        groups = {}
        for request in batch:
            groups.setdefault(request.item, []).append(request)
        self.twins = {group[0]: group for group in groups.values()}
        super().handle(list(self.twins))

    def answer(self, batch, results):
        for request, result in zip(batch, results, strict=True):
            super().answer(self.twins[request], [result] * len(self.twins[request]))

    def fail(self, batch, error):
        super().fail([twin for request in batch for twin in self.twins[request]], error)


@breaks("size-limit")
class WorkerTakesWholeBacklog(WorkerBatcher):
    """The limit wakes the worker, but does not bound what it takes."""

    def batch_size(self):
        return len(self.pending)


@breaks("never-early")
class FlushesOnAGrid(TimerBatcher):
    """Another design: a partial batch leaves at the next tick of a period."""

    def launch(self):
        self.started = time.monotonic()

    def delay(self):
        if self.wait_s == 0:
            return 0
        return self.wait_s - (time.monotonic() - self.started) % self.wait_s


@breaks("never-late")
class PadsEveryWait(WorkerBatcher):
    """Adds half a millisecond, for fear of waking early."""

    def deadline(self):
        return super().deadline() + 0.0005


@breaks("no-empty-batch")
class StaleAlarmEmitsNothing(RelayBatcher):
    """The alarm of a batch that left by size still calls the handler, if nothing is pending."""

    def on_timer(self, generation):
        with self.lock:
            if generation == self.generation or not (self.pending or self.closed):
                self.dispatch(self.take())


@breaks("no-empty-batch")
class ClosingEmitsEmptyBatch(WorkerBatcher):
    """The worker handles what it took before it asks whether there was anything."""

    def work(self):
        while True:
            batch = self.next_batch()
            self.handle(batch)
            if not batch:
                return


@breaks("own-result")
class BlockingCallersGetFirstResult(WorkerBatcher):
    """Everyone in a batch reads position 0."""

    def submit(self, item):
        return super().submit(item).result()

    def answer(self, batch, results):
        super().answer(batch, results[:1] * len(batch))


@breaks("own-result")
class AssumesHandlersFinishInOrder(TimerBatcher):
    """Results go to the longest waiting callers, though a quick handler can pass a slow one."""

    def prepare(self):
        super().prepare()
        self.unanswered = deque()

    def dispatch(self, batch):
        self.unanswered.extend(batch)
        super().dispatch(batch)

    def answer(self, batch, results):
        with self.lock:
            oldest = [self.unanswered.popleft() for _ in batch]
        super().answer(oldest, results)

    def fail(self, batch, error):
        with self.lock:
            oldest = [self.unanswered.popleft() for _ in batch]
        super().fail(oldest, error)


@breaks("cancellation")
class MisalignsResultsAfterDrop(QueueBatcher):
    """Leaves cancelled requests out of the batch, but not out of the callers to be answered."""

    def handle(self, batch):
        self.everyone = batch
        if wanted := [request for request in batch if not request.answer.cancelled()]:
            super().handle(wanted)

    def answer(self, batch, results):
        super().answer(self.everyone, results)


@breaks("cancellation")
class CancelledHeadDiscardsBatch(TimerBatcher):
    """Looks only at the oldest caller to decide whether a batch is still wanted."""

    def handle(self, batch):
        if not batch[0].answer.cancelled():
            super().handle(batch)


@breaks("shutdown")
class ClosingNeverWakesWorker(WorkerBatcher):
    """Leaving the context joins a worker that still waits for a request."""

    def finish(self):
        pass


@breaks("shutdown")
class ClosingDropsBacklogUnnoticed(WorkerBatcher):
    """Only one more batch leaves after closing. It answers nobody, so no caller hangs."""

    def submit(self, item):
        super().submit(item)

    def finish(self):
        del self.pending[self.max_batch_size :]
        super().finish()
