"""Conforming asyncio batchers that hand one of their steps to a thread."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager

from corpus.async_batchers.bases import TimerBatcher
from corpus.batcher_parts import items_of


class ThreadTimed(TimerBatcher):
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


class Pooled(TimerBatcher):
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
