"""Sound threaded batchers whose wait does not run from the oldest request.

What is declared is left to a subclass.
"""

import time

from batching_conformance import Unsupported
from corpus.threaded_batchers.bases import QueueBatcher, WorkerBatcher


class QuietReader(QueueBatcher):
    """Each read of the queue may take the whole wait."""

    def time_left(self, batch):
        return self.wait_s


class Scheduled(WorkerBatcher):
    """The worker sleeps for one wait after each batch or empty tick. A full batch wakes it."""

    def prepare(self):
        if self.wait_s == 0:
            raise Unsupported("the interval must be positive")
        super().prepare()
        self.next_tick = time.monotonic() + self.interval()

    def interval(self):
        return self.wait_s

    def patience(self):
        return max(0, self.next_tick - time.monotonic())

    def next_batch(self):
        with self.lock:
            while True:
                while not self.is_ready():
                    self.changed.wait(self.patience())
                batch = self.take()
                self.reschedule(batch)
                if batch or self.closed:
                    return batch

    def reschedule(self, batch):
        self.next_tick = time.monotonic() + self.interval()


class Polling(WorkerBatcher):
    """Nothing wakes the worker. It looks every `poll_s`, for full batches too."""

    poll_s = 0.002

    def next_batch(self):
        while True:
            with self.lock:
                if self.is_ready():
                    return self.take()
            time.sleep(self.poll_s)


class GroupCommit(WorkerBatcher):
    """Has no timer. The worker takes what gathered while it was busy."""

    def is_ready(self):
        return self.closed or bool(self.pending)
