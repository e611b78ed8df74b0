"""Threaded batchers with one fault each, which needs an odd ID, a long life or a clock's step."""

import threading
import time

from corpus import breaks
from corpus.batcher_parts import STOP
from corpus.threaded_batchers.bases import QueueBatcher, WorkerBatcher


@breaks("opaque-ids")
class FalsyIdStopsTheWorker(QueueBatcher):
    """None is the signal to stop, and the worker tests for it by truth."""

    def read(self, timeout):
        request = super().read(timeout)
        return request if request is STOP or request.item else STOP


@breaks("no-hidden-limits")
class LeaksAPermitEachBatch(WorkerBatcher):
    """The worker blocks for ever after 1,024 batches."""

    def prepare(self):
        super().prepare()
        self.permits = threading.Semaphore(1024)

    def run(self, batch):
        self.permits.acquire()
        return super().run(batch)


@breaks("steady-clock")
class AgesRequestsByTheWallClock(WorkerBatcher):
    """A step of the wall clock back makes a batch late. One forward lets an arrival send it."""

    def add(self, request):
        request.arrived = time.time()
        super().add(request)

    def patience(self):
        if not self.pending:
            return None
        left = self.deadline() - time.time()
        return left if left > 1e-6 else 0
