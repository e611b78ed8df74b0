"""Conforming threaded batchers in the style of services."""

import contextlib
import logging
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from batching_conformance import Rejected
from corpus import conforms
from corpus.batcher_parts import ALL_BUT_MERGE, BatcherClosedError
from corpus.threaded_batchers.service_bases import (
    ServiceConditionBatcher,
    ServiceQueueBatcher,
    ServiceTimerBatcher,
)

log = logging.getLogger(__name__)


@conforms
class ConditionWithFewWakeUps(ServiceConditionBatcher):
    """Notifies only for a first arrival or a full batch, and returns futures."""

    keeps_optional = "all"

    def wake(self):
        if len(self.jobs) == 1 or len(self.jobs) >= self.settings.size:
            self.ready.notify()


@conforms
class QueueWithBlockingCallers(ServiceQueueBatcher):
    """A queue and a worker; submit blocks for the result."""

    keeps_optional = "all"

    def submit(self, item):
        started = time.perf_counter()
        try:
            return super().submit(item).result()
        finally:
            log.debug("request took %.6f s", time.perf_counter() - started)


@conforms
class TimerWithSerialExecutor(ServiceTimerBatcher):
    """A threading.Timer seals batches for a single executor thread."""

    keeps_optional = ALL_BUT_MERGE


@conforms
class CollectorWithWorkerPool(ServiceQueueBatcher):
    """One thread forms the batches and a pool of four runs them."""

    keeps_optional = ALL_BUT_MERGE

    def start(self):
        self.pool = ThreadPoolExecutor(max_workers=4, thread_name_prefix="handler")
        super().start()

    def process(self, batch):
        self.pool.submit(super().process, batch)

    def close(self):
        super().close()
        self.pool.shutdown()


@conforms
class BoundedWithRejection(ServiceConditionBatcher):
    """Rejects a request while two batches' worth of live jobs are queued."""

    keeps_optional = "all"

    def new_job(self, item):
        job = super().new_job(item)
        if sum(not queued.future.cancelled() for queued in self.jobs) >= 2 * self.settings.size:
            raise Rejected
        return job


@conforms
class RetriesOnce(ServiceQueueBatcher):
    """Gives a batch whose handler raised a second try at once."""

    keeps_optional = ("steady-clock",)

    def call(self, items):
        try:
            results = list(self.handler(list(items)))
        except Exception as error:
            log.debug("retrying after %r", error)
            return super().call(items)
        if len(results) != len(items):
            raise ValueError("wrong number of results")
        return results


@conforms
class FailsQueuedJobsOnClose(ServiceTimerBatcher):
    """Closing finishes the sealed batches and gives the other callers an error."""

    keeps_optional = ("steady-clock",)
    WORKERS = 2

    def close(self):
        with self.lock:
            self.closed = True
            abandoned, self.pending = self.pending, []
            self.seal()
        self.fail(self.claim(abandoned), BatcherClosedError())
        self.executor.shutdown()


@dataclass
class _Round:
    items: list = field(default_factory=list)
    sealed: threading.Event = field(default_factory=threading.Event)
    done: threading.Event = field(default_factory=threading.Event)
    results: list = field(default_factory=list)
    error: Exception | None = None


@conforms
class LeaderAndFollowers:
    """Has no thread of its own: the first caller of a batch waits and runs the handler."""

    keeps_optional = "all"

    def __init__(self, max_batch_size, max_wait_ms, emit):
        self._size, self._wait_s, self._handler = max_batch_size, max_wait_ms / 1000, emit
        self._state = threading.Condition()
        self._open: _Round | None = None
        self._leaders = 0
        self._closed = False

    def __enter__(self):
        return self.submit

    def __exit__(self, *exc_info):
        with self._state:
            self._closed = True
            if self._open is not None:
                self._seal(self._open)
            self._state.wait_for(lambda: not self._leaders)

    def _seal(self, batch):
        if self._open is batch:
            self._open = None
        batch.sealed.set()

    def submit(self, item):
        with self._state:
            if self._closed:
                raise BatcherClosedError
            if self._open is None:
                self._open = _Round()
                self._leaders += 1
            batch, index = self._open, len(self._open.items)
            batch.items.append(item)
            if len(batch.items) == self._size:
                self._seal(batch)
        if index == 0:
            self._lead(batch)
        batch.done.wait()
        if batch.error is not None:
            raise batch.error
        return batch.results[index]

    def _lead(self, batch):
        batch.sealed.wait(self._wait_s)
        with self._state:
            self._seal(batch)
        try:
            batch.results = list(self._handler(list(batch.items)))
            if len(batch.results) != len(batch.items):
                raise ValueError("wrong number of results")
        except Exception as error:
            batch.error = error
        finally:
            batch.done.set()
            with self._state:
                self._leaders -= 1
                self._state.notify_all()


@conforms
@contextlib.contextmanager
def background_exporter(max_batch_size, max_wait_ms, emit):
    """Exports records from a background thread and answers nobody."""
    lock = threading.Lock()
    poke = threading.Event()
    records = []
    closed = False

    def submit(item):
        with lock:
            if closed:
                raise BatcherClosedError
            records.append((time.monotonic() + max_wait_ms / 1000, item))
        poke.set()

    def export():
        while True:
            # The event is cleared before the state is read, so no wake-up is lost.
            poke.clear()
            batch = []
            with lock:
                if closed and not records:
                    return
                remaining = records[0][0] - time.monotonic() if records else None
                if records and (closed or remaining <= 0 or len(records) >= max_batch_size):
                    batch = [item for _, item in records[:max_batch_size]]
                    del records[:max_batch_size]
            if not batch:
                poke.wait(remaining)
                continue
            try:
                emit(batch)
            except Exception:
                log.debug("export of %d records failed", len(batch), exc_info=True)

    thread = threading.Thread(target=export, name="exporter", daemon=True)
    thread.start()
    try:
        yield submit
    finally:
        with lock:
            closed = True
        poke.set()
        thread.join()


background_exporter.keeps_optional = "all"
