"""batched's `aio.dynamically`. It has no way to stop: its task runs until the loop ends.

Its timeout is a tick. What is left over from a full batch waits for a second tick, so the adapter
makes a tick half of the wait.
"""

from contextlib import asynccontextmanager

from batched import aio
from batched.aio.batch_generator import AsyncBatchItem

from batching_conformance import declare


class WeighedItem(AsyncBatchItem):
    def __len__(self):
        return self.content.weight


@declare(timer="adaptive", full_batch_waits=True, weights="sum")
@asynccontextmanager
async def adapter(max_batch_size, max_wait_ms, emit, max_batch_weight):
    # The handler must be `async def`, or batched would call it on a thread.
    @aio.dynamically(
        batch_size=max_batch_size,
        timeout_ms=max_wait_ms / 2,
        max_batch_length=max_batch_weight,
        batch_item_cls=WeighedItem,
    )
    async def submit(items):
        return await emit(items)

    yield submit
