"""Asyncio batchers that keep the optional rules too, and parts for mixing a loop with threads."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress

from corpus.async_batchers.bases import Batcher, TimerBatcher
from corpus.batcher_parts import items_of, still_wanted


class Careful(Batcher):
    """Tells callers of a handler that failed or miscounted, and turns latecomers away."""

    closed = False

    def enqueue(self, item):
        self.admit()
        return super().enqueue(item)

    def admit(self):
        if self.closed:
            raise RuntimeError("the batcher is closed")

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

    def fail(self, batch, error):
        for request in still_wanted(batch):
            request.answer.set_exception(error)

    async def close(self):
        self.closed = True
        await super().close()


class CarefulTimer(Careful, TimerBatcher):
    """A list and `call_later`, with handlers side by side."""


class CarefulWorker(Careful):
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


class Unanswering(CarefulTimer):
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


class ThreadTimed(CarefulTimer):
    """A `threading.Timer` keeps the deadline, and hands the flush back to the loop."""

    def start(self):
        super().start()
        self.timers = []

    def arm(self):
        self.timer = threading.Timer(self.wait_s, self.ring)
        self.timer.daemon = True
        self.timer.start()
        self.timers.append(self.timer)

    def ring(self):
        self.loop.call_soon_threadsafe(self.on_alarm, threading.current_thread())

    def on_alarm(self, timer):
        if timer is self.timer:
            self.flush()

    async def close(self):
        await super().close()
        for timer in self.timers:
            timer.cancel()
            timer.join()


class Pooled(CarefulTimer):
    """Calls the handler on the one thread of a pool, whose initializer loads the model."""

    def start(self):
        super().start()
        self.device = threading.local()
        self.pool = ThreadPoolExecutor(1, initializer=self.load)

    def load(self):
        self.device.model = self.emit

    def executor(self):
        return self.pool

    def predict(self, items):
        return self.device.model(items)

    async def run(self, batch):
        job = self.loop.run_in_executor(self.executor(), self.predict, items_of(batch))
        return await (await job)

    async def close(self):
        await super().close()
        self.pool.shutdown()


@asynccontextmanager
async def behind_asyncio(batcher):
    """Give a threaded batcher callers that await."""
    batcher.launch()
    try:
        yield lambda item: asyncio.wrap_future(batcher.submit(item))
    finally:
        await asyncio.to_thread(batcher.close)
