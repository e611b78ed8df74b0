"""async-batcher's `AsyncBatcher`, with its default of one batch at a time."""

from contextlib import asynccontextmanager

from async_batcher.batcher import AsyncBatcher

from batching_conformance import Unsupported, declare


@declare(timer="idle")
@asynccontextmanager
async def adapter(max_batch_size, max_wait_ms, emit):
    if max_batch_size == 1:
        raise Unsupported("async-batcher needs a batch size above 1")

    class Batcher(AsyncBatcher):
        async def process_batch(self, batch):
            return await emit(batch)

    batcher = Batcher(max_batch_size=max_batch_size, max_queue_time=max_wait_ms / 1000)
    yield batcher.process
    await batcher.stop()
