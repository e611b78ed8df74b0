"""Sound threaded batchers with a budget and keys. What is declared is left to a subclass."""

import threading
import time

from corpus.packing import Lanes, OpenBatches
from corpus.threaded_batchers.bases import ThreadedBatcher, WorkerBatcher


class LaneSender(Lanes, WorkerBatcher):
    """Callers fill the lanes under a lock, and one thread sends a batch at a time."""

    def add(self, request):
        self.put(request)
        self.wake()

    def patience(self):
        return max(0, self.next_due() - time.monotonic()) if self.lanes else None

    def next_batch(self):
        with self.lock:
            while not (batch := self.pop_ready(time.monotonic())) and not self.closed:
                self.changed.wait(self.patience())
            return batch


class PatientSender(LaneSender):
    """Weight alone never sends a batch. It only decides where one is cut."""

    def lane_is_full(self, lane):
        return len(lane) >= self.max_batch_size


class TimerPerKey(OpenBatches, ThreadedBatcher):
    """An open batch and a `threading.Timer` for each key, and a thread for each batch."""

    def add(self, request):
        self.put(request)

    def call_later(self, delay, callback, *args):
        timer = threading.Timer(delay, self.ring, [callback, *args])
        timer.daemon = True
        timer.start()
        self.threads.append(timer)
        return timer

    def ring(self, callback, *args):
        with self.lock:
            callback(*args)

    def dispatch(self, batch):
        self.spawn(self.handle, batch)

    def finish(self):
        self.flush_all()
