"""Threaded batchers with one fault each, which shows when work piles up."""

import time
from concurrent.futures import ThreadPoolExecutor

from corpus import breaks
from corpus.threaded_batchers.bases import QueueBatcher, RelayBatcher, WorkerBatcher
from corpus.threaded_batchers.service_bases import ServiceConditionBatcher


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


@breaks("backlog-merge", "batches-form")
class OverdueRequestsLeaveAlone(QueueBatcher):
    """The worker reads no further once the oldest request is overdue."""

    def wants_more(self, batch):
        return super().wants_more(batch) and self.time_left(batch) > 0


@breaks("backlog")
class WindowOpensWhenWorkerIsFree(ServiceConditionBatcher):
    """Starts the wait when the worker first sees a job."""

    def linger(self):
        self.ready.wait_for(
            lambda: len(self.jobs) >= self.settings.size or self.closed, self.settings.wait_s
        )
