"""Conforming asyncio batchers with habits that a gate could take for faults."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor

from corpus import conforms
from corpus.async_batchers.bases import TimerBatcher
from corpus.async_batchers.thread_bases import behind_asyncio
from corpus.batcher_parts import items_of
from corpus.threaded_batchers import bases as threaded


@conforms
class TurnsAwayEmptyIds(TimerBatcher):
    """The caller of a falsy ID gets an error, and nobody else notices."""

    def enqueue(self, item):
        if not item:
            raise ValueError("an empty ID")
        return super().enqueue(item)


@conforms
class MeasuresItsThroughput(TimerBatcher):
    """It divides by the time that the handler took, which on a real clock is never 0."""

    async def run(self, batch):
        began = time.perf_counter()
        results = await super().run(batch)
        self.items_per_second = len(batch) / (time.perf_counter() - began)
        return results


@conforms
class RunsHandlerAsATask(TimerBatcher):
    """`create_task` takes nothing but a coroutine."""

    async def run(self, batch):
        return await asyncio.create_task(self.emit(items_of(batch)))


@conforms
class BlockingModelInOwnPool(TimerBatcher):
    """The handler blocks, on the one thread of a pool."""

    def start(self):
        super().start()
        self.pool = ThreadPoolExecutor(1)

    async def run(self, batch):
        return await self.loop.run_in_executor(self.pool, self.emit.blocking, items_of(batch))

    async def close(self):
        await super().close()
        self.pool.shutdown()


@conforms
def blocking_worker_behind_asyncio(max_batch_size, max_wait_ms, emit):
    """A worker thread forms the batches and runs the handler. Only the callers are on the loop."""
    return behind_asyncio(threaded.WorkerBatcher(max_batch_size, max_wait_ms, emit.blocking))
