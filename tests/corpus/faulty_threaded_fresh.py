"""Threaded batchers with one fault each. None needs a pre-emption to show."""

import contextlib
import logging
import queue
import time
from collections import deque
from concurrent.futures import InvalidStateError

from corpus import breaks
from corpus.fresh_bases_threaded import ConditionBatcher, Job, QueueBatcher, TimerBatcher

log = logging.getLogger(__name__)


@breaks("never-late")
class EachGetWaitsInFull(QueueBatcher):
    """Passes the whole wait to every get."""

    def timeout(self, batch):
        return self.settings.wait_s


@breaks("never-early")
class WaitIsNotInALoop(ConditionBatcher):
    """Takes any notification for the deadline."""

    def linger(self):
        if len(self.jobs) < self.settings.size and not self.closed:
            self.ready.wait(max(0.0, self.jobs[0].deadline - time.monotonic()))


@breaks("deadline-reset", "never-early")
class FullBatchKeepsTimer(TimerBatcher):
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


@breaks("full-batch")
class NotifiesOnlyFirstArrival(ConditionBatcher):
    """Saves wake-ups, and so sleeps through the arrival that fills the batch."""

    def wake(self):
        if len(self.jobs) == 1:
            self.ready.notify()


@breaks("size-limit")
class TopsUpPastTheLimit(QueueBatcher):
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


@breaks("shutdown")
class CloseCancelsTimerOnly(TimerBatcher):
    """Closing stops the timer and forgets the partial batch."""

    def close(self):
        with self.lock:
            self.closed = True
            self.generation += 1
            if self.timer is not None:
                self.timer.cancel()
        self.executor.shutdown()


@breaks("cancellation")
class CancelledFutureAbortsDelivery(QueueBatcher):
    """One try block wraps all the answers, so a cancelled caller strands the rest."""

    def claim(self, batch):
        return batch

    def resolve(self, batch, results):
        try:
            super().resolve(batch, results)
        except InvalidStateError:
            log.debug("the caller went away")


@breaks("fifo")
class BuildsBatchBackwards(ConditionBatcher):
    """Moves jobs into the batch with insert at the front."""

    def take(self):
        batch = []
        with self.ready:
            while self.jobs and len(batch) < self.settings.size:
                batch.insert(0, self.jobs.popleft())
        return batch


@breaks("no-dedupe", "exactly-once")
class CoalescesEqualItems(TimerBatcher):
    """Sends equal items once and shares the result."""

    def call(self, items):
        unique = list(dict.fromkeys(items))
        answers = dict(zip(unique, super().call(unique), strict=True))
        return [answers[item] for item in items]


@breaks("never-late", "full-batch")
class PollsEveryTwoMilliseconds(ConditionBatcher):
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


@breaks("exactly-once", "own-result")
class BoundedDequeDropsOldest(ConditionBatcher):
    """Bounds its queue with maxlen, which drops the oldest job in silence."""

    def new_buffer(self):
        return deque(maxlen=2 * self.settings.size)


@breaks("handler-error")
class ExecutorSwallowsHandlerError(TimerBatcher):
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
class TrustsResultLength(TimerBatcher):
    """Zips the results without counting them."""

    def call(self, items):
        return list(self.handler(items))


@breaks("after-close")
class QueuesBehindEndMarker(QueueBatcher):
    """Never checks whether it is closed."""

    def new_job(self, item):
        return Job(item, time.monotonic() + self.settings.wait_s)


@breaks("backlog")
class WindowOpensWhenWorkerIsFree(ConditionBatcher):
    """Starts the wait when the worker first sees a job."""

    def linger(self):
        self.ready.wait_for(
            lambda: len(self.jobs) >= self.settings.size or self.closed, self.settings.wait_s
        )
