"""streamz's `partition`. A stream answers nobody, so `submit` returns None."""

from contextlib import asynccontextmanager
from operator import attrgetter

from streamz import Stream

from batching_conformance import declare


@declare(keys=True)
@asynccontextmanager
async def adapter(max_batch_size, max_wait_ms, emit):
    source = Stream(asynchronous=True)  # Otherwise streamz runs a loop on a thread of its own.
    batches = source.partition(max_batch_size, timeout=max_wait_ms / 1000, key=attrgetter("key"))
    batches.map(list).sink(emit)

    async def submit(item):
        await source.emit(item)

    yield submit
    # No destroy(): a partial batch leaves on its timer, and needs the sink to be there still.
    source.stop()
