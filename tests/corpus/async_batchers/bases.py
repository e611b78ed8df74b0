"""Conforming asyncio batchers in small steps, so that a subclass can change just one.

Each class is an adapter: called with ``(max_batch_size, max_wait_ms, emit)``, it gives an async
context manager that yields ``submit``.
"""

import asyncio
from collections import deque
from contextlib import suppress

from corpus.batcher_parts import STOP, Request, items_of, still_wanted


class Batcher:
    """Handles batches and answers callers. A subclass forms the batches, in `accept`."""

    def __init__(self, max_batch_size, max_wait_ms, emit):
        self.max_batch_size = max_batch_size
        self.max_wait_ms = max_wait_ms
        self.wait_s = max_wait_ms / 1000
        self.emit = emit
        self.loop = asyncio.get_running_loop()
        self.tasks = set()
        self.closed = False
        self.start()

    async def __aenter__(self):
        return self.submit

    async def __aexit__(self, *exc_info):
        await self.close()

    def start(self):
        """Set up the state of one design."""

    async def submit(self, item):
        return await self.enqueue(item).answer

    def enqueue(self, item):
        self.admit()
        request = Request(item, self.loop.time(), self.loop.create_future())
        self.accept(request)
        return request

    def admit(self):
        if self.closed:
            raise RuntimeError("the batcher is closed")

    def accept(self, request):
        raise NotImplementedError

    def spawn(self, coroutine):
        task = self.loop.create_task(coroutine)
        self.tasks.add(task)
        task.add_done_callback(self.tasks.discard)
        return task

    def dispatch(self, batch):
        self.spawn(self.handle(batch))

    async def handle(self, batch):
        try:
            results = await self.run(batch)
        except Exception as error:
            await self.on_error(batch, error)
        else:
            self.on_results(batch, results)

    async def run(self, batch):
        return await self.emit(items_of(batch))

    async def on_error(self, batch, error):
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
            if not request.answer.done():
                request.answer.set_result(result)

    def fail(self, batch, error):
        for request in still_wanted(batch):
            request.answer.set_exception(error)

    async def close(self):
        self.closed = True
        while self.tasks:
            await asyncio.wait(self.tasks)


class TimerBatcher(Batcher):
    """A list and `call_later`. Handlers run side by side, and closing flushes."""

    def start(self):
        self.pending = []
        self.timer = None

    def accept(self, request):
        self.pending.append(request)
        if self.is_full():
            self.on_full()
        elif self.timer is None:
            self.arm()

    def is_full(self):
        return len(self.pending) >= self.max_batch_size

    def delay(self):
        return self.wait_s

    def arm(self):
        self.timer = self.loop.call_later(self.delay(), self.on_timer)

    def disarm(self):
        if self.timer is not None:
            self.timer.cancel()
            self.timer = None

    def on_full(self):
        self.flush()

    def on_timer(self):
        self.flush()

    def take(self):
        self.disarm()
        batch = list(self.pending)
        self.pending.clear()
        return batch

    def flush(self):
        if batch := self.take():
            self.dispatch(batch)

    async def close(self):
        self.flush()
        await super().close()


class SerialBatcher(TimerBatcher):
    """Forms batches on time, but keeps them in a backlog while the handler is busy."""

    def start(self):
        super().start()
        self.backlog = deque()
        self.busy = False

    def dispatch(self, batch):
        self.backlog.append(batch)
        if not self.busy:
            self.busy = True
            self.spawn(self.work_off(self.backlog.popleft()))

    async def work_off(self, first_batch):
        await self.handle(first_batch)
        while self.backlog:
            await self.handle(self.next_batch())
        self.busy = False

    def next_batch(self):
        return self.backlog.popleft()


class Unanswering(TimerBatcher):
    """Awaits its handlers, but answers nobody."""

    def submit(self, item):
        self.enqueue(item)

    def fail(self, batch, error):
        pass


class SleepingTask(Unanswering):
    """A task sleeps until the deadline, and then runs the handler itself."""

    def arm(self):
        self.timer = self.spawn(self.flush_later())

    async def flush_later(self):
        await asyncio.sleep(self.wait_s)
        await self.handle(self.take_when_due())

    def take_when_due(self):
        self.timer = None  # Or `take` would cancel this very task.
        return self.take()


class WorkerBatcher(Batcher):
    """One worker, which cuts a batch only when it is free to handle it."""

    def start(self):
        self.pending = []
        self.changed = asyncio.Event()
        self.stopping = False
        self.worker = self.spawn(self.work())

    def accept(self, request):
        self.pending.append(request)
        self.changed.set()

    async def work(self):
        while batch := await self.next_batch():
            await self.handle(batch)

    async def next_batch(self):
        await self.until(lambda: self.pending)
        if self.pending:
            with suppress(TimeoutError):
                async with asyncio.timeout_at(self.deadline()):
                    await self.until(self.is_full)
        return self.take()

    async def until(self, condition):
        while not (self.stopping or condition()):
            self.changed.clear()
            await self.changed.wait()

    def is_full(self):
        return len(self.pending) >= self.max_batch_size

    def deadline(self):
        return self.pending[0].arrived + self.wait_s

    def batch_size(self):
        return self.max_batch_size

    def take(self):
        batch = self.pending[: self.batch_size()]
        del self.pending[: len(batch)]
        return batch

    def stop_worker(self):
        self.stopping = True
        self.changed.set()

    async def close(self):
        self.stop_worker()
        await super().close()


class QueueBatcher(Batcher):
    """A worker that reads a queue with `wait_for`."""

    def start(self):
        self.queue = asyncio.Queue()
        self.stopping = False
        self.spawn(self.work())

    def accept(self, request):
        self.queue.put_nowait(request)

    async def work(self):
        while not self.stopping and (first := await self.queue.get()) is not STOP:
            batch = [first]
            await self.fill(batch)
            await self.process(batch)

    async def fill(self, batch):
        while self.wants_more(batch):
            try:
                request = await self.read(self.time_left(batch))
            except TimeoutError:
                return
            if request is STOP:
                self.stopping = True
                return
            batch.append(request)

    def wants_more(self, batch):
        return len(batch) < self.max_batch_size

    def time_left(self, batch):
        return batch[0].arrived + self.wait_s - self.loop.time()

    async def read(self, timeout):
        return await asyncio.wait_for(self.queue.get(), timeout)

    async def process(self, batch):
        self.dispatch(batch)

    async def close(self):
        self.queue.put_nowait(STOP)
        await super().close()
