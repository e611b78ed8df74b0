"""Threaded batchers with one fault each, in when a partial batch leaves."""

import math
import time

from corpus import breaks
from corpus.threaded_batchers.bases import (
    OnDemandBatcher,
    QueueBatcher,
    RelayBatcher,
    TimerBatcher,
    WorkerBatcher,
)
from corpus.threaded_batchers.service_bases import (
    ServiceConditionBatcher,
    ServiceQueueBatcher,
    ServiceTimerBatcher,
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


@breaks("never-late")
class EachReadWaitsTheWholeLimit(QueueBatcher):
    """N=3; 0, 3 gives [ab]@13."""

    def time_left(self, batch):
        return self.wait_s if super().time_left(batch) > 0 else 0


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


@breaks("never-late", "exactly-once", "full-batch", "shutdown")
class ArrivalAsFlusherRetiresWakesNobody(OnDemandBatcher):
    """N=2; 0, 10: b waits for closing. This needs the flusher held just before it signs off."""

    def stays_on(self):
        with self.lock:
            if self.pending:
                return True
        self.flush_planned = False
        return False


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


@breaks("never-late")
class EachGetWaitsInFull(ServiceQueueBatcher):
    """Passes the whole wait to every get."""

    def timeout(self, batch):
        return self.settings.wait_s


@breaks("never-early")
class WaitIsNotInALoop(ServiceConditionBatcher):
    """Takes any notification for the deadline."""

    def linger(self):
        if len(self.jobs) < self.settings.size and not self.closed:
            self.ready.wait(max(0.0, self.jobs[0].deadline - time.monotonic()))


@breaks("deadline-reset", "never-early")
class FullBatchKeepsTimer(ServiceTimerBatcher):
    """A full batch leaves its timer running for the next batch."""

    def submit(self, item):
        with self.lock:
            job = self.new_job(item)
            self.pending.append(job)
            if len(self.pending) >= self.settings.size:
                self.executor.submit(self.process, self.pending)
                self.pending = []
            elif self.timer is None:
                self.arm()
        return job.future


@breaks("never-late", "full-batch")
class PollsEveryTwoMilliseconds(ServiceConditionBatcher):
    """Checks an open batch on a fixed tick."""

    TICK_S = 0.002

    def linger(self):
        while len(self.jobs) < self.settings.size and not self.closed:
            if time.monotonic() >= self.jobs[0].deadline:
                return
            self.ready.release()
            try:
                time.sleep(self.TICK_S)
            finally:
                self.ready.acquire()
