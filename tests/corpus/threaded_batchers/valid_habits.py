"""Conforming threaded batchers in the style of services, each written on its own.

They poll for a stop flag, log, retry with jitter, and put timeouts on what they wait for.
"""

import contextlib
import logging
import queue
import random
import threading
import time

from corpus import conforms
from corpus.batcher_parts import ALL_BUT_MERGE
from corpus.threaded_batchers.bases import QueueBatcher, WorkerBatcher

log = logging.getLogger(__name__)
log.addHandler(logging.NullHandler())


@conforms
class PollsForStopFlag:
    """When idle it looks at a flag every 100 ms. Callers block on an event."""

    keeps_optional = ("backlog", "backlog-merge")

    def __init__(self, max_batch_size, max_wait_ms, emit):
        self.size, self.wait_s, self.model = max_batch_size, max_wait_ms / 1000, emit
        self.requests = queue.Queue()
        self.intake, self.running = threading.Lock(), True
        self.worker = threading.Thread(target=self.work, daemon=True)

    def __enter__(self):
        self.worker.start()
        return self.predict

    def __exit__(self, *exc_info):
        with self.intake:
            self.running = False
        self.worker.join(timeout=5)

    def predict(self, item):
        slot = {"item": item, "done": threading.Event(), "since": time.time()}
        with self.intake:
            if not self.running:
                raise RuntimeError("stopped")
            self.requests.put(slot)
        slot["done"].wait()
        if "error" in slot:
            raise slot["error"]
        return slot["result"]

    def work(self):
        while self.running or not self.requests.empty():
            try:
                batch = [self.requests.get(timeout=0.1)]
            except queue.Empty:
                continue
            with contextlib.suppress(queue.Empty):
                while len(batch) < self.size:
                    left_s = batch[0]["since"] + self.wait_s - time.time()
                    batch.append(self.requests.get(timeout=max(left_s, 0)))
            self.run(batch)

    def run(self, batch):
        try:
            results = self.model([slot["item"] for slot in batch])
            for slot, result in zip(batch, results, strict=True):
                slot["result"] = result
        except Exception as error:
            log.exception("a batch of %d failed", len(batch))
            for slot in batch:
                slot["error"] = error
        for slot in batch:
            slot["done"].set()


@conforms
class NeverStopsItsWorker(QueueBatcher):
    """Closing only waits for the answers. Each instance leaves its daemon thread behind."""

    keeps_optional = "all"

    def admit(self):
        pass

    def close(self):
        pass


@conforms
class ModelTakesASecond(WorkerBatcher):
    """Every batch takes a second more than the handler does."""

    keeps_optional = "all"

    def run(self, batch):
        try:
            return super().run(batch)
        finally:
            time.sleep(1)


@conforms
class RetriesWithJitter(WorkerBatcher):
    """The one worker tries a batch three times, and backs off for a random while in between."""

    keeps_optional = "all"

    def run(self, batch):
        for attempt in range(2):
            try:
                return super().run(batch)
            except Exception:
                log.warning("attempt %d failed", attempt, exc_info=True)
                time.sleep(random.uniform(0.5, 1.5) * 2**attempt)
        return super().run(batch)


@conforms
class CallersWaitForRoom(QueueBatcher):
    """The queue is bounded, and `submit` blocks while it is full."""

    keeps_optional = ALL_BUT_MERGE

    def prepare(self):
        super().prepare()
        self.queue = queue.Queue(maxsize=2)


@conforms
class GivesHandlerAFifthOfASecond(WorkerBatcher):
    """Callers get an error once the handler has taken 200 ms."""

    keeps_optional = "all"

    def handle(self, batch):
        watchdog = threading.Timer(0.2, self.fail, [batch, TimeoutError("the model is slow")])
        watchdog.start()
        super().handle(batch)
        watchdog.cancel()


@conforms
class ReportsMetrics(WorkerBatcher):
    """A second thread wakes every 15 seconds, and takes the lock to read the queue's length."""

    keeps_optional = "all"

    def launch(self):
        super().launch()
        self.stopped = threading.Event()
        self.spawn(self.report)

    def report(self):
        while not self.stopped.wait(15):
            with self.lock:
                log.info("%d pending", len(self.pending))

    def finish(self):
        super().finish()
        self.stopped.set()


@conforms
class SpinsOnTheClock(WorkerBatcher):
    """While requests are pending the worker never waits, but yields and looks again."""

    keeps_optional = "all"

    def next_batch(self):
        while True:
            with self.lock:
                self.changed.wait_for(lambda: self.pending or self.closed)
                if self.is_ready():
                    return self.take()
            time.sleep(0)
