"""Threaded batchers with one fault each, in how many requests a batch holds."""

import contextlib
import queue

from corpus import breaks
from corpus.threaded_batchers.bases import QueueBatcher, RelayBatcher, WorkerBatcher
from corpus.threaded_batchers.service_bases import ServiceConditionBatcher, ServiceQueueBatcher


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


@breaks("size-limit")
class WorkerTakesWholeBacklog(WorkerBatcher):
    """The limit wakes the worker, but does not bound what it takes."""

    def batch_size(self):
        return len(self.pending)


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


@breaks("full-batch")
class NotifiesOnlyFirstArrival(ServiceConditionBatcher):
    """Saves wake-ups, and so sleeps through the arrival that fills the batch."""

    def wake(self):
        if len(self.jobs) == 1:
            self.ready.notify()


@breaks("size-limit")
class TopsUpPastTheLimit(ServiceQueueBatcher):
    """Adds whatever else is queued to a batch without checking its size."""

    def collect(self, first):
        batch = super().collect(first)
        with contextlib.suppress(queue.Empty):
            while not self.finished:
                job = self.inbox.get_nowait()
                if job is None:
                    self.finished = True
                else:
                    batch.append(job)
        return batch
