"""aiomisc's `aggregate`. The callers' own tasks run the batches, so there is nothing to stop."""

from contextlib import asynccontextmanager

from aiomisc import aggregate

from batching_conformance import Unsupported


@asynccontextmanager
async def adapter(max_batch_size, max_wait_ms, emit):
    if max_wait_ms == 0:
        raise Unsupported("aiomisc needs a wait above 0")

    @aggregate(leeway_ms=max_wait_ms, max_count=max_batch_size)
    async def submit(*items):
        return await emit(list(items))

    yield submit
