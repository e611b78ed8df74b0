"""Conforming threaded batchers in small steps, so that a subclass can change just one.

Each class is an adapter: called with ``(max_batch_size, max_wait_ms, emit)``, it gives a context
manager that yields ``submit``. Each design keeps the optional rules too, under any pre-emption.
"""

import queue
import threading
import time
from concurrent.futures import InvalidStateError
from contextlib import suppress

from corpus.batcher_parts import STOP, Request, items_of


class ThreadedBatcher:
    """Handles batches and answers through futures. A subclass forms the batches."""

    def __init__(self, max_batch_size, max_wait_ms, emit):
        self.max_batch_size = max_batch_size
        self.max_wait_ms = max_wait_ms
        self.wait_s = max_wait_ms / 1000
        self.emit = emit
        self.lock = threading.Lock()
        self.pending = []
        self.closed = False
        self.threads = []
        self.prepare()

    def __enter__(self):
        self.launch()
        return self.submit

    def __exit__(self, *exc_info):
        self.close()

    def prepare(self):
        """Set up the state of one design."""

    def launch(self):
        """Start the threads of one design."""

    def spawn(self, target, *args):
        thread = threading.Thread(target=target, args=args, daemon=True)
        thread.start()
        self.threads.append(thread)

    def submit(self, item):
        request = Request(item, time.monotonic())
        self.accept(request)
        return request.answer

    def accept(self, request):
        with self.lock:
            self.admit()
            self.add(request)

    def admit(self):
        if self.closed:
            raise RuntimeError("the batcher is closed")

    def add(self, request):
        """Take a request in. The lock is held."""
        raise NotImplementedError

    def is_full(self):
        return len(self.pending) >= self.max_batch_size

    def handle(self, batch):
        try:
            results = self.run(batch)
        except Exception as error:
            self.on_error(batch, error)
        else:
            self.on_results(batch, results)

    def run(self, batch):
        return self.emit(items_of(batch))

    def on_error(self, batch, error):
        self.fail(batch, error)

    def on_results(self, batch, results):
        if len(results) == len(batch):
            self.answer(batch, results)
        else:
            self.on_miscount(batch, results)

    def on_miscount(self, batch, results):
        self.fail(batch, ValueError(f"{len(results)} results for {len(batch)} requests"))

    def answer(self, batch, results):
        for request, result in zip(batch, results, strict=False):
            with suppress(InvalidStateError):  # Its caller may give up at any moment.
                request.answer.set_result(result)

    def fail(self, batch, error):
        for request in batch:
            with suppress(InvalidStateError):
                request.answer.set_exception(error)

    def close(self):
        with self.lock:
            self.closed = True
            self.finish()
        self.join()

    def finish(self):
        """See off what is pending, and tell the threads to end. The lock is held."""
        raise NotImplementedError

    def join(self):
        while self.threads:
            self.threads.pop().join()


class WorkerBatcher(ThreadedBatcher):
    """A condition and one worker, which cuts a batch only when it is free to handle it."""

    def prepare(self):
        self.changed = threading.Condition(self.lock)

    def launch(self):
        self.spawn(self.work)

    def add(self, request):
        self.pending.append(request)
        self.wake()

    def wake(self):
        self.changed.notify()

    def work(self):
        while batch := self.next_batch():
            self.handle(batch)

    def next_batch(self):
        with self.lock:
            while not self.is_ready():
                self.changed.wait(self.patience())
            return self.take()

    def deadline(self):
        return self.pending[0].arrived + self.wait_s

    def patience(self):
        return max(0, self.deadline() - time.monotonic()) if self.pending else None

    def is_ready(self):
        return self.closed or self.is_full() or self.patience() == 0

    def batch_size(self):
        return self.max_batch_size

    def take(self):
        batch = self.pending[: self.batch_size()]
        del self.pending[: len(batch)]
        return batch

    def finish(self):
        self.wake()


class EventBatcher(WorkerBatcher):
    """The worker takes no lock. It clears an event before it looks, so it misses nothing."""

    def prepare(self):
        self.wake_up = threading.Event()

    def wake(self):
        self.wake_up.set()

    def next_batch(self):
        while True:
            self.wake_up.clear()
            if self.is_ready():
                return self.take()
            self.wake_up.wait(self.patience())


class OnDemandBatcher(WorkerBatcher):
    """The worker ends when nothing is pending, and the next arrival starts another."""

    flush_planned = False

    def launch(self):
        pass

    def wake(self):
        super().wake()
        if self.pending and not self.flush_planned:
            self.flush_planned = True
            self.spawn(self.work)

    def work(self):
        while self.stays_on():
            self.handle(self.next_batch())

    def stays_on(self):
        with self.lock:
            self.flush_planned = bool(self.pending)
            return self.flush_planned


class QueueBatcher(ThreadedBatcher):
    """One worker that reads a queue with timeouts, and runs the handler itself."""

    def prepare(self):
        self.queue = queue.Queue()
        self.stopping = False

    def launch(self):
        self.spawn(self.work)

    def add(self, request):
        self.queue.put(request)

    def read(self, timeout):
        return self.queue.get(timeout=timeout)

    def work(self):
        while not self.stopping and (first := self.read(None)) is not STOP:
            batch = [first]
            with suppress(queue.Empty):
                self.fill(batch)
            self.handle(batch)

    def fill(self, batch):
        while self.wants_more(batch):
            request = self.read(max(0, self.time_left(batch)))
            if request is STOP:
                self.stopping = True
                return
            batch.append(request)

    def wants_more(self, batch):
        return len(batch) < self.max_batch_size

    def time_left(self, batch):
        return batch[0].arrived + self.wait_s - time.monotonic()

    def finish(self):
        self.add(STOP)


class TimerBatcher(ThreadedBatcher):
    """A `threading.Timer` and a thread for each batch. A generation tells stale timers apart."""

    def prepare(self):
        self.generation = 0
        self.timer = None

    def add(self, request):
        self.pending.append(request)
        if self.is_full():
            self.on_full()
        elif len(self.pending) == 1:
            self.arm()

    def delay(self):
        return self.wait_s

    def arm(self):
        self.timer = threading.Timer(self.delay(), self.on_timer, [self.generation])
        self.timer.daemon = True
        self.timer.start()
        self.threads.append(self.timer)

    def disarm(self):
        self.generation += 1
        if self.timer is not None:
            self.timer.cancel()

    def on_full(self):
        self.flush()

    def on_timer(self, generation):
        with self.lock:
            if generation == self.generation:
                self.flush()

    def take(self):
        self.disarm()
        batch, self.pending = self.pending, []
        return batch

    def flush(self):
        if batch := self.take():
            self.dispatch(batch)

    def dispatch(self, batch):
        self.spawn(self.handle, batch)

    def finish(self):
        self.flush()


class RelayBatcher(TimerBatcher):
    """One thread keeps time and another starts handlers, so nobody waits with the lock held."""

    def prepare(self):
        super().prepare()
        self.alarms = queue.Queue()
        self.outbox = queue.Queue()
        self.finished = threading.Event()

    def launch(self):
        self.spawn(self.keep_time)
        self.spawn(self.send)

    def arm(self):
        self.alarms.put((time.monotonic() + self.delay(), self.generation))

    def keep_time(self):
        # Deadlines only grow, so sleeping out a stale one never delays the next.
        for deadline, generation in iter(self.alarms.get, STOP):
            self.sleep_until(deadline)
            self.on_timer(generation)

    def sleep_until(self, deadline):
        self.finished.wait(max(0, deadline - time.monotonic()))

    def dispatch(self, batch):
        self.outbox.put(batch)

    def send(self):
        for batch in iter(self.outbox.get, STOP):
            self.process(batch)

    def process(self, batch):
        self.spawn(self.handle, batch)

    def finish(self):
        super().finish()
        self.finished.set()
        self.alarms.put(STOP)
        self.outbox.put(STOP)
