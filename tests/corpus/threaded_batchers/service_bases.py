"""Three sound threaded batcher designs. Each class is its own adapter."""

import logging
import queue
import threading
import time
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

from corpus.batcher_parts import BatcherClosedError

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Settings:
    size: int
    wait_s: float


@dataclass(eq=False)
class Job:
    item: Any
    deadline: float
    future: Future = field(default_factory=Future)


class ServiceBatcher:
    """Calls the handler and answers the callers."""

    def __init__(self, max_batch_size: int, max_wait_ms: float, emit) -> None:
        self.settings = Settings(max_batch_size, max_wait_ms / 1000)
        self.handler = emit
        self.closed = False

    def __enter__(self):
        self.start()
        return self.submit

    def __exit__(self, *exc_info) -> None:
        self.close()

    def start(self) -> None:
        raise NotImplementedError

    def submit(self, item: Any) -> Any:
        raise NotImplementedError

    def close(self) -> None:
        raise NotImplementedError

    def new_job(self, item: Any) -> Job:
        if self.closed:
            raise BatcherClosedError
        return Job(item, time.monotonic() + self.settings.wait_s)

    def claim(self, batch: list[Job]) -> list[Job]:
        """Leave out cancelled jobs. The others can no longer be cancelled."""
        return [job for job in batch if job.future.set_running_or_notify_cancel()]

    def call(self, items: list) -> list:
        results = list(self.handler(list(items)))
        if len(results) != len(items):
            raise ValueError(f"{len(results)} results for {len(items)} requests")
        return results

    def process(self, batch: list[Job]) -> None:
        batch = self.claim(batch)
        if not batch:
            return
        try:
            results = self.call([job.item for job in batch])
        except Exception as error:
            self.fail(batch, error)
        else:
            self.resolve(batch, results)

    def resolve(self, batch: list[Job], results: list) -> None:
        for job, result in zip(batch, results, strict=False):
            job.future.set_result(result)

    def fail(self, batch: list[Job], error: Exception) -> None:
        log.debug("batch of %d failed: %r", len(batch), error)
        for job in batch:
            job.future.set_exception(error)


class ServiceConditionBatcher(ServiceBatcher):
    """One worker waits on a condition."""

    def new_buffer(self) -> deque[Job]:
        return deque()

    def start(self):
        self.jobs = self.new_buffer()
        self.ready = threading.Condition()
        self.worker = threading.Thread(target=self.run, name="batcher", daemon=True)
        self.worker.start()

    def submit(self, item):
        with self.ready:
            job = self.new_job(item)
            self.jobs.append(job)
            self.wake()
        return job.future

    def wake(self):
        self.ready.notify()

    def await_work(self):
        with self.ready:
            while not self.jobs and not self.closed:
                self.ready.wait()

    def linger(self):
        while len(self.jobs) < self.settings.size and not self.closed:
            remaining = self.jobs[0].deadline - time.monotonic()
            if remaining <= 0:
                return
            self.ready.wait(remaining)

    def take(self) -> list[Job]:
        with self.ready:
            return [self.jobs.popleft() for _ in range(min(self.settings.size, len(self.jobs)))]

    def run(self):
        while True:
            self.await_work()
            with self.ready:
                if not self.jobs:
                    if self.closed:
                        return
                    continue
                self.linger()
            self.process(self.take())

    def close(self):
        with self.ready:
            self.closed = True
            self.ready.notify_all()
        self.worker.join()


class ServiceQueueBatcher(ServiceBatcher):
    """One worker reads a queue until it meets the end marker."""

    def start(self):
        self.inbox: queue.Queue[Job | None] = queue.Queue()
        self.gate = threading.Lock()
        self.finished = False
        self.worker = threading.Thread(target=self.run, name="batcher", daemon=True)
        self.worker.start()

    def submit(self, item):
        with self.gate:
            job = self.new_job(item)
            self.inbox.put(job)
        return job.future

    def timeout(self, batch: list[Job]) -> float:
        return max(0.0, batch[0].deadline - time.monotonic())

    def collect(self, first: Job) -> list[Job]:
        batch = [first]
        while len(batch) < self.settings.size:
            try:
                job = self.inbox.get(timeout=self.timeout(batch))
            except queue.Empty:
                break
            if job is None:
                self.finished = True
                break
            batch.append(job)
        return batch

    def run(self):
        while not self.finished and (first := self.inbox.get()) is not None:
            self.process(self.collect(first))

    def close(self):
        with self.gate:
            self.closed = True
            self.inbox.put(None)
        self.worker.join()


class ServiceTimerBatcher(ServiceBatcher):
    """Starts a threading.Timer for each batch, and runs batches in an executor."""

    WORKERS = 1

    def start(self):
        self.lock = threading.Lock()
        self.pending: list[Job] = []
        self.timer: threading.Timer | None = None
        self.generation = 0
        self.executor = ThreadPoolExecutor(self.WORKERS, thread_name_prefix="batch")

    def submit(self, item):
        with self.lock:
            job = self.new_job(item)
            self.pending.append(job)
            if len(self.pending) >= self.settings.size:
                self.seal()
            elif self.timer is None:
                self.arm()
        return job.future

    def arm(self):
        self.timer = threading.Timer(self.settings.wait_s, self.expire, [self.generation])
        self.timer.daemon = True
        self.timer.start()

    def expire(self, generation: int):
        with self.lock:
            if generation == self.generation:
                self.seal()

    def seal(self):
        """Hand over what is pending. The caller holds the lock."""
        self.generation += 1
        if self.timer is not None:
            self.timer.cancel()
            self.timer = None
        batch, self.pending = self.pending, []
        if batch:
            self.executor.submit(self.process, batch)

    def close(self):
        with self.lock:
            self.closed = True
            self.seal()
        self.executor.shutdown()
