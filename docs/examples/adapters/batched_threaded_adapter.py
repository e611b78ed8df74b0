"""batched's `dynamically`, whose callers block. As on asyncio, a tick is half of the wait."""

from contextlib import contextmanager

import batched

from batching_conformance import declare


@declare(timer="adaptive", full_batch_waits=True)
@contextmanager
def adapter(max_batch_size, max_wait_ms, emit):
    @batched.dynamically(batch_size=max_batch_size, timeout_ms=max_wait_ms / 2)
    def submit(items):
        return emit(items)

    yield submit
    submit.shutdown()
