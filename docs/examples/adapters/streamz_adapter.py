"""streamz's `partition`. A stream answers nobody, so `submit` returns None."""

from contextlib import asynccontextmanager

from streamz import Stream


@asynccontextmanager
async def adapter(max_batch_size, max_wait_ms, emit):
    source = Stream(asynchronous=True)  # Otherwise streamz runs a loop on a thread of its own.
    source.partition(max_batch_size, timeout=max_wait_ms / 1000).map(list).sink(emit)

    async def submit(item):
        await source.emit(item)

    yield submit
    # No destroy(): a partial batch leaves on its timer, and needs the sink to be there still.
    source.stop()
