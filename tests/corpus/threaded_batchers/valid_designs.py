"""Conforming threaded batchers, as unlike each other as the rules allow.

Each is right wherever a thread is pre-empted. `keeps_optional` names the optional rules that it is
known to keep; it says nothing of the others.
"""

import asyncio
import logging
import queue
import threading
from collections import deque
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from functools import partial
from logging.handlers import QueueHandler, QueueListener
from time import monotonic, perf_counter, sleep

from corpus import conforms
from corpus.async_batchers import bases as on_asyncio
from corpus.batcher_parts import ALL_BUT_MERGE, LoopThread, Request
from corpus.threaded_batchers.bases import (
    EventBatcher,
    QueueBatcher,
    RelayBatcher,
    ThreadedBatcher,
    TimerBatcher,
    WorkerBatcher,
)

SHARED_POOL = ThreadPoolExecutor(4, thread_name_prefix="shared-handlers")


@conforms
class ConditionAndWorker(WorkerBatcher):
    """Returns futures, runs one handler at a time, and still emits cancelled requests."""

    keeps_optional = "all"


@conforms
class QueueWithTimeouts(QueueBatcher):
    """Each read of a `queue.Queue` waits for what is left of the limit."""

    keeps_optional = "all"


@conforms
class TimerWithGenerations(TimerBatcher):
    """Handlers run side by side, so batches of one instant may reach them in any order."""

    keeps_optional = "all"


@conforms
class BlocksOnSimpleQueues(QueueBatcher):
    """Requests go in through one `SimpleQueue`, and each caller blocks on another."""

    keeps_optional = "all"

    def prepare(self):
        super().prepare()
        self.queue = queue.SimpleQueue()

    def submit(self, item):
        mailbox = queue.SimpleQueue()
        super().submit(item).add_done_callback(mailbox.put)
        return mailbox.get().result()


@conforms
class BlocksOnEvents(EventBatcher):
    """One event wakes the worker, and each caller blocks on an event of its own."""

    keeps_optional = "all"

    def submit(self, item):
        done = threading.Event()
        answer = super().submit(item)
        answer.add_done_callback(lambda _: done.set())
        done.wait()
        return answer.result()


@conforms
class SemaphoreCountsArrivals(QueueBatcher):
    """A deque holds the requests, and the worker's timeouts are those of a semaphore."""

    keeps_optional = "all"

    def prepare(self):
        super().prepare()
        self.queue = deque()
        self.arrivals = threading.Semaphore(0)

    def add(self, request):
        self.queue.append(request)
        self.arrivals.release()

    def read(self, timeout):
        if not self.arrivals.acquire(timeout=timeout):
            raise queue.Empty
        return self.queue.popleft()


@conforms
class FirstCallerLeads(ThreadedBatcher):
    """Has no thread. The caller that opens a batch waits for it to fill, and then runs it."""

    keeps_optional = "all"

    def prepare(self):
        self.sealed = threading.Condition(self.lock)
        self.leaders = []

    def submit(self, item):
        request = Request(item, monotonic())
        with self.lock:
            self.admit()
            batch = self.pending
            batch.append(request)
            if self.is_full():
                self.finish()
            if batch[0] is request:
                self.leaders.append(request.answer)
                if not self.sealed.wait_for(lambda: self.pending is not batch, self.wait_s):
                    self.finish()
        if batch[0] is request:
            self.handle(batch)
        return request.answer.result()

    def finish(self):
        self.pending = []
        self.sealed.notify_all()

    def join(self):
        wait(self.leaders)


@conforms
class LastCallerRunsFullBatch(TimerBatcher):
    """Callers block. The one that fills a batch runs it, and a timer sees to the others."""

    keeps_optional = "all"

    def prepare(self):
        super().prepare()
        self.filled = {}
        self.runners = []

    def on_full(self):
        answer = self.pending[-1].answer
        self.filled[answer] = self.take()
        self.runners.append(answer)

    def submit(self, item):
        answer = super().submit(item)
        if batch := self.filled.pop(answer, None):
            self.handle(batch)
        return answer.result()

    def join(self):
        super().join()
        wait(self.runners)


@conforms
class HandlersInExecutor(WorkerBatcher):
    """The worker only cuts batches, and a pool of two runs them."""

    keeps_optional = ALL_BUT_MERGE

    def work(self):
        with ThreadPoolExecutor(2) as pool:
            while batch := self.next_batch():
                pool.submit(self.handle, batch)


@conforms
class HandlersInSharedPool(TimerBatcher):
    """All instances use one pool, whose threads outlive them."""

    keeps_optional = ALL_BUT_MERGE

    def prepare(self):
        super().prepare()
        self.jobs = []

    def dispatch(self, batch):
        self.jobs.append(SHARED_POOL.submit(self.handle, batch))

    def join(self):
        super().join()
        wait(self.jobs)


@conforms
class ReentrantLock(TimerBatcher):
    """Each step takes an `RLock` for itself, and a timer knows that it is stale by identity."""

    keeps_optional = "all"

    def prepare(self):
        super().prepare()
        self.lock = threading.RLock()

    def take(self):
        with self.lock:
            batch = super().take()
            self.timer = None
            return batch

    def flush(self):
        with self.lock:
            super().flush()

    def on_timer(self, generation):
        with self.lock:
            if self.timer is threading.current_thread():
                self.flush()


@conforms
class SleepsByName(RelayBatcher):
    """Uses `sleep` and `monotonic` as imported names. Closing waits out the last sleep."""

    keeps_optional = "all"

    def sleep_until(self, deadline):
        while (left_s := deadline - monotonic()) > 0:
            sleep(left_s)


@conforms
class WarmsUpFirst(WorkerBatcher):
    """Its worker takes a quarter of a second to get ready, and entering waits at a barrier."""

    keeps_optional = "all"

    def launch(self):
        self.ready = threading.Barrier(2)
        super().launch()
        self.ready.wait()

    def work(self):
        sleep(0.25)
        self.ready.wait()
        super().work()


@conforms
class IdleLogListener(QueueBatcher):
    """A `QueueListener` hears one record, and then waits for as long as the batcher is open."""

    keeps_optional = "all"

    def launch(self):
        records = queue.Queue()
        self.listener = QueueListener(records, logging.NullHandler())
        self.listener.start()
        log = logging.Logger("batcher")
        log.addHandler(QueueHandler(records))
        log.info("batches of up to %d", self.max_batch_size)
        super().launch()

    def close(self):
        super().close()
        self.listener.stop()


@conforms
class SkipsCancelledRequests(QueueBatcher):
    """Claims each future before the handler runs, after which it cannot be cancelled."""

    keeps_optional = "all"

    def handle(self, batch):
        if wanted := [each for each in batch if each.answer.set_running_or_notify_cancel()]:
            super().handle(wanted)


@conforms
class LoopBehindFutures(ThreadedBatcher):
    """An asyncio batcher on a thread of its own, reached by `run_coroutine_threadsafe`."""

    keeps_optional = "all"

    def launch(self):
        self.home = LoopThread()
        emit = partial(asyncio.to_thread, self.emit)
        arguments = self.max_batch_size, self.max_wait_ms, emit
        self.inner = self.home.build(on_asyncio.WorkerBatcher, *arguments).result()

    def submit(self, item):
        with self.lock:
            self.admit()
            return self.home.run(self.inner.submit(item))

    def finish(self):
        self.home.run(self.inner.close())

    def join(self):
        self.home.stop()


@conforms
@contextmanager
def answers_nobody(max_batch_size, max_wait_ms, emit):
    """Closures, `perf_counter` and a thread that is no daemon. Results and errors are dropped."""
    changed = threading.Condition()
    pending = deque()
    closed = False

    def submit(item):
        with changed:
            if closed:
                raise RuntimeError("the batcher is closed")
            pending.append((perf_counter() + max_wait_ms / 1000, item))
            changed.notify_all()

    def next_items():
        with changed:
            changed.wait_for(lambda: closed or pending)
            if pending:
                left_s = pending[0][0] - perf_counter()
                changed.wait_for(lambda: closed or len(pending) >= max_batch_size, left_s)
            return [pending.popleft()[1] for _ in range(min(max_batch_size, len(pending)))]

    def work():
        while items := next_items():
            with suppress(Exception):
                emit(items)

    worker = threading.Thread(target=work, name="exporter")
    worker.start()
    try:
        yield submit
    finally:
        with changed:
            closed = True
            changed.notify_all()
        worker.join()


answers_nobody.keeps_optional = "all"
