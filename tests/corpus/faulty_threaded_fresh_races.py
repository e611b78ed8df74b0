"""Threaded batchers whose fault needs a pre-emption at the wrong line."""

from collections import deque
from concurrent.futures import Future

from corpus import breaks
from corpus.fresh_bases_threaded import ConditionBatcher, QueueBatcher, TimerBatcher


@breaks("never-late", "full-batch", "exactly-once", "own-result", "deadline-reset")
class LostWakeUp(ConditionBatcher):
    """Looks for work before it takes the lock, and can miss a notification."""

    def await_work(self):
        if not self.jobs:
            with self.ready:
                if not self.closed:
                    self.ready.wait()


@breaks("exactly-once", "own-result")
class SwapsBufferWithoutLock(ConditionBatcher):
    """A job that arrives between the copy and the swap is lost."""

    def take(self):
        snapshot = list(self.jobs)
        batch = snapshot[: self.settings.size]
        self.jobs = deque(snapshot[self.settings.size :])
        return batch


@breaks("size-limit", "never-early", "deadline-reset")
class ReleasesLockBeforeSealing(TimerBatcher):
    """Another caller can join a full batch before it is sealed."""

    def submit(self, item):
        with self.lock:
            job = self.new_job(item)
            self.pending.append(job)
            full = len(self.pending) >= self.settings.size
            if not full and self.timer is None:
                self.arm()
        if full:
            with self.lock:
                self.seal()
        return job.future


@breaks("own-result")
class RegistersWaiterAfterEnqueue(QueueBatcher):
    """The worker can answer before the caller is in the table of waiters."""

    def start(self):
        self.waiters = {}
        super().start()

    def submit(self, item):
        reply = Future()
        reply.set_running_or_notify_cancel()
        with self.gate:
            job = self.new_job(item)
            self.inbox.put(job)
        self.waiters[job] = reply
        return reply

    def resolve(self, batch, results):
        for job, result in zip(batch, results, strict=True):
            if (reply := self.waiters.pop(job, None)) is not None:
                reply.set_result(result)

    def fail(self, batch, error):
        for job in batch:
            if (reply := self.waiters.pop(job, None)) is not None:
                reply.set_exception(error)


@breaks("deadline-reset", "never-early")
class TrustsTimerCancel(TimerBatcher):
    """A timer that has already fired cannot be cancelled, and flushes the next batch."""

    def expire(self, generation):
        with self.lock:
            self.seal()
