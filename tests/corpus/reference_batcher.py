"""The reference batcher behind an adapter."""

from contextlib import asynccontextmanager

from batching_reference import AsyncBatcher


@asynccontextmanager
async def adapter(max_batch_size, max_wait_ms, emit):
    async with AsyncBatcher(emit, max_batch_size, max_wait_ms) as batcher:
        yield batcher.submit
