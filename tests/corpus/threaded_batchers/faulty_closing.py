"""Threaded batchers with one fault each, in how they close."""

import time

from corpus import breaks
from corpus.threaded_batchers.bases import QueueBatcher, TimerBatcher, WorkerBatcher
from corpus.threaded_batchers.service_bases import Job, ServiceQueueBatcher, ServiceTimerBatcher


@breaks("shutdown")
class StoppingDropsPartialBatch(TimerBatcher):
    """N=3; 0, with a stop at 1: a is neither emitted nor answered."""

    def finish(self):
        self.disarm()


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


@breaks("shutdown")
class CloseCancelsTimerOnly(ServiceTimerBatcher):
    """Closing stops the timer and forgets the partial batch."""

    def close(self):
        with self.lock:
            self.closed = True
            self.generation += 1
            if self.timer is not None:
                self.timer.cancel()
        self.executor.shutdown()


@breaks("after-close")
class QueuesBehindEndMarker(ServiceQueueBatcher):
    """Never checks whether it is closed."""

    def new_job(self, item):
        return Job(item, time.monotonic() + self.settings.wait_s)
