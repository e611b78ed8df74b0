"""Conforming asyncio batchers in the style of services, with what those do around their model."""

import asyncio
import contextlib
import logging
import random
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from batching_conformance import Rejected, Unsupported
from corpus import conforms
from corpus.async_batchers.bases import TimerBatcher, WorkerBatcher
from corpus.async_batchers.service_bases import (
    ServiceEventBatcher,
    ServiceQueueBatcher,
    ServiceTimerBatcher,
)
from corpus.batcher_parts import BatcherClosedError

log = logging.getLogger(__name__)
_POOL = ThreadPoolExecutor(max_workers=2, thread_name_prefix="decode")


@conforms
class PlainSubmitTimer(ServiceTimerBatcher):
    """submit is a plain function that returns a future, and batches overlap."""

    keeps_optional = "all"

    def submit(self, item):
        return self.accept(item)


@conforms
class OneBatchAtATime(ServiceQueueBatcher):
    """A single worker that leaves out callers who gave up."""

    keeps_optional = "all"

    async def process(self, batch):
        live = [request for request in batch if not request.future.cancelled()]
        self.metrics["abandoned"] += len(batch) - len(live)
        if live:
            await super().process(live)


@conforms
class BlockingClientInThread(ServiceEventBatcher):
    """Runs a blocking client with to_thread; the client calls back into the loop."""

    keeps_optional = ("steady-clock",)

    async def call(self, items):
        return await asyncio.to_thread(self._predict, items)

    def _predict(self, items):
        return asyncio.run_coroutine_threadsafe(super().call(items), self.loop).result()


@conforms
class PostProcessesInSharedPool(ServiceTimerBatcher):
    """Post-processes the results in a module-level thread pool."""

    keeps_optional = ("steady-clock",)

    async def call(self, items):
        raw = await self.handler(items)
        return await self.loop.run_in_executor(_POOL, list, raw)


@conforms
class RetriesWithBackoff(ServiceTimerBatcher):
    """Tries a failed batch up to three times."""

    keeps_optional = ("steady-clock",)
    BACKOFF_S = (0.005, 0.02)

    async def call(self, items):
        for pause in self.BACKOFF_S:
            try:
                return await self.handler(list(items))
            except Exception as error:
                self.metrics["retries"] += 1
                log.debug("retrying in %s s after %r", pause, error)
            await asyncio.sleep(pause)
        return await self.handler(items)


@conforms
class ShedsWhenQueueIsFull(ServiceEventBatcher):
    """Rejects a request while two batches' worth of live requests are queued."""

    keeps_optional = "all"

    def enqueue(self, request):
        limit = 2 * self.size
        if len(self.buffer) >= limit and sum(not r.future.done() for r in self.buffer) >= limit:
            self.metrics["shed"] += 1
            raise Rejected
        super().enqueue(request)


@conforms
class FailsPendingOnClose(ServiceTimerBatcher):
    """Closing lets running batches finish and gives the other callers an error."""

    keeps_optional = "all"

    async def stop(self):
        self.disarm()
        abandoned, self.pending = self.pending, []
        self.fail(abandoned, BatcherClosedError())
        await asyncio.gather(*self.tasks, return_exceptions=True)


@dataclass
class _Group:
    items: list = field(default_factory=list)
    sealed: asyncio.Event = field(default_factory=asyncio.Event)
    task: asyncio.Task | None = None


@conforms
@contextlib.asynccontextmanager
async def shared_task_per_batch(max_batch_size, max_wait_ms, emit):
    """Callers share one shielded task for each batch and pick their result by index."""
    loop = asyncio.get_running_loop()
    tasks = set()
    current = previous = None
    closed = False

    def seal(group):
        nonlocal current
        if current is group:
            current = None
        group.sealed.set()

    async def run(group, timer, turn, my_turn_over):
        await group.sealed.wait()
        timer.cancel()
        if turn is not None:
            await turn.wait()
        my_turn_over.set()
        results = list(await emit(list(group.items)))
        if len(results) != len(group.items):
            raise ValueError("wrong number of results")
        return results

    def reap(task):
        tasks.discard(task)
        if not task.cancelled() and task.exception() is not None:
            log.debug("batch failed: %r", task.exception())

    async def submit(item):
        nonlocal current, previous
        if closed:
            raise BatcherClosedError
        if current is None:
            current = _Group()
            timer = loop.call_later(max_wait_ms / 1000, seal, current)
            # Each batch waits for the one before it to reach the handler.
            turn, previous = previous, asyncio.Event()
            current.task = loop.create_task(run(current, timer, turn, previous))
            tasks.add(current.task)
            current.task.add_done_callback(reap)
        group, index = current, len(current.items)
        group.items.append(item)
        if len(group.items) == max_batch_size:
            seal(group)
        return (await asyncio.shield(group.task))[index]

    try:
        yield submit
    finally:
        closed = True
        if current is not None:
            seal(current)
        await asyncio.gather(*tasks, return_exceptions=True)


shared_task_per_batch.keeps_optional = "all"


@conforms
@contextlib.asynccontextmanager
async def fire_and_forget_shipper(max_batch_size, max_wait_ms, emit):
    """Ships events and answers nobody; it needs a wait above 0."""
    if max_wait_ms == 0:
        raise Unsupported("the flush interval must be positive")
    loop = asyncio.get_running_loop()
    events = []
    timer = None
    closed = False

    def ship():
        nonlocal events, timer
        if timer is not None:
            timer.cancel()
        batch, events, timer = events, [], None
        if batch:
            emit(batch)

    def submit(item):
        nonlocal timer
        if closed:
            raise BatcherClosedError
        events.append(item)
        if len(events) >= max_batch_size:
            ship()
        elif timer is None:
            timer = loop.call_later(max_wait_ms / 1000, ship)

    try:
        yield submit
    finally:
        closed = True
        ship()


fire_and_forget_shipper.keeps_optional = "all"


@conforms
class ModelBlocksTheLoop(WorkerBatcher):
    """The model sleeps for 7 ms on the loop itself, so that callers cannot even submit."""

    keeps_optional = "all"

    async def run(self, batch):
        try:
            return await super().run(batch)
        finally:
            time.sleep(0.007)


@conforms
class SerialModelInThread(WorkerBatcher):
    """One batch at a time, each of which then takes 30 ms more on a thread."""

    keeps_optional = "all"

    async def run(self, batch):
        try:
            return await super().run(batch)
        finally:
            await asyncio.to_thread(time.sleep, 0.03)


@conforms
class RetriesWithJitter(WorkerBatcher):
    """The one worker tries a batch three times, and backs off for a random while in between."""

    keeps_optional = "all"

    async def run(self, batch):
        for attempt in range(2):
            try:
                return await super().run(batch)
            except Exception:
                await asyncio.sleep(random.uniform(0.5, 1.5) * 2**attempt)
        return await super().run(batch)


@conforms
class RequeuesFailedBatch(WorkerBatcher):
    """A failed batch goes back to the front once, and may leave again with newer requests."""

    keeps_optional = "all"

    async def on_error(self, batch, error):
        self.fail([request for request in batch if hasattr(request, "has_failed")], error)
        again = [request for request in batch if not hasattr(request, "has_failed")]
        for request in again:
            request.has_failed = True
        self.pending[:0] = again


@conforms
class TimesOutAfterAFifthOfASecond(TimerBatcher):
    """A handler that takes longer is cancelled, and its callers get an error."""

    keeps_optional = "all"

    async def run(self, batch):
        async with asyncio.timeout(0.2):
            return await super().run(batch)


@conforms
class CallersWaitForRoom(WorkerBatcher):
    """A semaphore lets in two batches' worth of callers at a time."""

    keeps_optional = ("steady-clock",)

    def start(self):
        super().start()
        self.room = asyncio.Semaphore(2 * self.max_batch_size)

    async def submit(self, item):
        async with self.room:
            return await super().submit(item)
