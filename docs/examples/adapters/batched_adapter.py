"""batched's `aio.dynamically`. It has no way to stop: its task runs until the loop ends."""

from contextlib import asynccontextmanager

from batched import aio


@asynccontextmanager
async def adapter(max_batch_size, max_wait_ms, emit):
    # The handler must be `async def`, or batched would call it on a thread.
    @aio.dynamically(batch_size=max_batch_size, timeout_ms=max_wait_ms)
    async def submit(items):
        return await emit(items)

    yield submit
