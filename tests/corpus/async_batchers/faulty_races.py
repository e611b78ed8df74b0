"""Asyncio batchers with a worker thread, which are right until a thread is pre-empted."""

from corpus import breaks
from corpus.async_batchers.thread_bases import behind_asyncio
from corpus.threaded_batchers.bases import EventBatcher


class _SlicesWithoutLock(EventBatcher):
    def take(self):
        batch = self.pending[: self.max_batch_size]
        self.pending = self.pending[self.max_batch_size :]  # Held here.
        return batch


@breaks("exactly-once", "shutdown")
def worker_thread_slices_without_lock(max_batch_size, max_wait_ms, emit):
    """N=2; 0, 10: b comes between the worker's two slices, and is in neither."""
    return behind_asyncio(_SlicesWithoutLock(max_batch_size, max_wait_ms, emit.blocking))


class _ClearsLate(EventBatcher):
    def next_batch(self):
        while not self.is_ready():
            patience = self.patience()
            self.wake_up.clear()  # Held here.
            self.wake_up.wait(patience)
        return self.take()


@breaks("never-late", "no-stall", "full-batch", "deadline-reset", "shutdown", "exactly-once")
def worker_thread_misses_the_loops_signal(max_batch_size, max_wait_ms, emit):
    """The loop sets the event just before the worker clears it, and the worker sleeps on."""
    return behind_asyncio(_ClearsLate(max_batch_size, max_wait_ms, emit.blocking))
