"""Conforming asyncio batchers that hand some of their work to threads.

Batches reach `emit` through one thread at a time, so their order is never left to chance.
`keeps_optional` names the optional rules that each is known to keep.
"""

import asyncio
import logging
import queue
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from logging.handlers import QueueHandler, QueueListener

from corpus import conforms
from corpus.async_batchers.bases import TimerBatcher, WorkerBatcher
from corpus.async_batchers.thread_bases import ThreadTimed
from corpus.batcher_parts import LoopThread, items_of
from corpus.threaded_batchers import bases as threaded

SHARED_POOL = ThreadPoolExecutor(2, thread_name_prefix="shared-decoders")


@conforms
class PoolWithInitializer(TimerBatcher):
    """The model exists only on the thread of the pool that loaded it."""

    keeps_optional = "all"

    def start(self):
        super().start()
        self.device = threading.local()
        self.pool = ThreadPoolExecutor(1, thread_name_prefix="model", initializer=self.load)

    def load(self):
        self.device.model = self.emit

    def predict(self, items):
        return self.device.model(items)

    async def run(self, batch):
        return await (await self.loop.run_in_executor(self.pool, self.predict, items_of(batch)))

    async def close(self):
        await super().close()
        self.pool.shutdown()


@conforms
class WorkerCallsToThread(WorkerBatcher):
    """One batch at a time goes through `asyncio.to_thread`."""

    keeps_optional = "all"

    async def run(self, batch):
        return await (await asyncio.to_thread(self.emit, items_of(batch)))


@conforms
class LoadsModelInThread(TimerBatcher):
    """Entering takes a quarter of a second, which a thread spends in `time.sleep`."""

    keeps_optional = "all"

    async def __aenter__(self):
        await asyncio.to_thread(time.sleep, 0.25)
        return self.submit


@conforms
class ModelSleepsInThread(TimerBatcher):
    """Batches leave on time, and their results take 3 ms more on a thread."""

    keeps_optional = "all"

    async def run(self, batch):
        results = await super().run(batch)
        await asyncio.to_thread(time.sleep, 0.003)
        return results


@conforms
class DecodesInSharedPool(TimerBatcher):
    """Results pass through a pool that all instances use, whose threads outlive them."""

    keeps_optional = "all"

    async def run(self, batch):
        return await self.loop.run_in_executor(SHARED_POOL, list, await super().run(batch))


@conforms
class IdleLogListener(WorkerBatcher):
    """A `QueueListener` hears one record, and then waits for as long as the batcher is open."""

    keeps_optional = "all"

    def start(self):
        super().start()
        records = queue.SimpleQueue()
        self.listener = QueueListener(records, logging.NullHandler())
        self.listener.start()
        log = logging.Logger("batcher")
        log.addHandler(QueueHandler(records))
        log.info("waiting up to %s ms", self.max_wait_ms)

    async def close(self):
        await super().close()
        self.listener.stop()


@conforms
class ThreadingTimerKeepsDeadline(ThreadTimed):
    """The loop has no timer of its own."""

    keeps_optional = "all"


@conforms
class ExecutorKeepsDeadline(TimerBatcher):
    """A job in the default executor waits out the deadline, on an event that ends it sooner."""

    keeps_optional = "all"

    def arm(self):
        self.timer = threading.Event()
        self.spawn(self.flush_unless(self.timer))

    def disarm(self):
        if self.timer is not None:
            self.timer.set()
            self.timer = None

    async def flush_unless(self, gone):
        await self.loop.run_in_executor(None, gone.wait, self.wait_s)
        if not gone.is_set():
            self.flush()


@conforms
class LoopOnItsOwnThread:
    """The batcher lives on a second loop, which is also where it awaits the handler."""

    keeps_optional = "all"

    def __init__(self, max_batch_size, max_wait_ms, emit):
        self.arguments = max_batch_size, max_wait_ms, emit
        self.closed = False

    async def __aenter__(self):
        self.home = LoopThread()
        self.inner = await asyncio.wrap_future(self.home.build(TimerBatcher, *self.arguments))
        return self.submit

    async def submit(self, item):
        if self.closed:
            raise RuntimeError("the batcher is closed")
        return await asyncio.wrap_future(self.home.run(self.inner.submit(item)))

    async def __aexit__(self, *exc_info):
        self.closed = True
        await asyncio.wrap_future(self.home.run(self.inner.close()))
        await asyncio.to_thread(self.home.stop)


@conforms
@asynccontextmanager
async def wraps_threaded_batcher(max_batch_size, max_wait_ms, emit):
    """A worker thread forms the batches, and blocks while the loop runs the handler."""
    loop = asyncio.get_running_loop()

    async def handler(items):
        return await emit(items)

    def blocking_handler(items):
        return asyncio.run_coroutine_threadsafe(handler(items), loop).result()

    batcher = threaded.WorkerBatcher(max_batch_size, max_wait_ms, blocking_handler)
    batcher.launch()
    try:
        yield lambda item: asyncio.wrap_future(batcher.submit(item))
    finally:
        await asyncio.to_thread(batcher.close)


wraps_threaded_batcher.keeps_optional = "all"


class TimedOffLoop(TimerBatcher):
    """A subclass's `ring_later` has a thread call `ring` once the wait is over."""

    def arm(self):
        self.timer = alarm = self.loop.create_future()
        self.ring_later(alarm)

    def on_alarm(self, alarm):
        if alarm is self.timer:
            self.on_timer()

    def ring(self, alarm):
        with suppress(RuntimeError):  # The loop may have closed meanwhile.
            self.loop.call_soon_threadsafe(self.on_alarm, alarm)


@conforms
class UsesThreadingTimer(TimedOffLoop):
    """A timer that has become stale still rings, and is ignored."""

    def ring_later(self, alarm):
        thread = threading.Timer(self.wait_s, self.ring, [alarm])
        thread.daemon = True
        thread.start()
        alarm.add_done_callback(lambda _: thread.cancel())


@conforms
class UsesLongLivedThread(TimedOffLoop):
    """One thread serves every instance, so only the first use starts a thread."""

    alarms = queue.SimpleQueue()
    thread = None

    def ring_later(self, alarm):
        if UsesLongLivedThread.thread is None:
            UsesLongLivedThread.thread = threading.Thread(target=self.keep_time, daemon=True)
            UsesLongLivedThread.thread.start()
        self.alarms.put((time.monotonic() + self.wait_s, self, alarm))

    @classmethod
    def keep_time(cls):
        while True:
            deadline, batcher, alarm = cls.alarms.get()
            while not alarm.cancelled() and (left_s := deadline - time.monotonic()) > 0:
                time.sleep(min(left_s, 0.01))
            batcher.ring(alarm)


@conforms
class SleepsInExecutor(TimerBatcher):
    """The deadline is a `time.sleep` in the default executor, which nothing can cut short."""

    def arm(self):
        self.timer = self.spawn(self.sleep_then_flush())

    async def sleep_then_flush(self):
        await self.loop.run_in_executor(None, time.sleep, self.wait_s)
        self.on_timer()
