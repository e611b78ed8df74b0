"""Asyncio batchers with one fault each, in the way that they use threads."""

import asyncio
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from corpus import breaks
from corpus.batcher_bases import items_of
from corpus.careful_bases import CarefulTimer, ThreadTimed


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


@breaks("exactly-once", "own-result")
class PoolIsAlreadyShutDown(Pooled):
    """The `with` block that warms the pool up also ends it."""

    async def __aenter__(self):
        with self.pool:
            await self.loop.run_in_executor(self.pool, int)
        return self.submit


@breaks("exactly-once", "own-result")
class UsesDefaultExecutorByMistake(Pooled):
    """The handler runs on a thread where no model was loaded."""

    def executor(self):
        return None


@breaks("never-late", "full-batch")
class PreprocessesBeforeEmitting(Pooled):
    """Each batch spends 3 ms on the thread before the handler sees it."""

    def predict(self, items):
        time.sleep(0.003)
        return super().predict(items)


@breaks("own-result")
class ThreadsShareOutputBuffer(CarefulTimer):
    """Of two batches that are decoded within 3 ms, both get the results of the later one."""

    def decode(self, results):
        self.output = results
        time.sleep(0.003)
        return self.output

    async def run(self, batch):
        return await asyncio.to_thread(self.decode, await super().run(batch))


@breaks("deadline-reset", "never-early")
class TimerThreadOutlivesItsBatch(ThreadTimed):
    """A size flush forgets the timer without stopping it, so it rings for the next batch."""

    def disarm(self):
        self.timer = None

    def on_alarm(self, timer):
        self.flush()


@breaks("never-late", "exactly-once")
class TimerThreadDoesNotWakeLoop(ThreadTimed):
    """It uses `call_soon` from another thread, so the flush waits until something else happens."""

    def ring(self):
        self.loop.call_soon(self.on_alarm, threading.current_thread())


@breaks("shutdown")
class ClosingEndsPoolBeforeFlushing(Pooled):
    """The pool goes first. The last batch cannot be put on it, and its callers are not told."""

    async def on_error(self, batch, error):
        if not self.closed:
            await super().on_error(batch, error)

    async def close(self):
        self.pool.shutdown()
        await super().close()
