"""batched's `dynamically`, whose callers block."""

from contextlib import contextmanager

import batched


@contextmanager
def adapter(max_batch_size, max_wait_ms, emit):
    @batched.dynamically(batch_size=max_batch_size, timeout_ms=max_wait_ms)
    def submit(items):
        return emit(items)

    yield submit
    submit.shutdown()
