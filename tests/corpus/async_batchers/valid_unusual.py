"""Conforming asyncio batchers that use threads, task groups or the clock in unusual ways."""

import asyncio
import threading

from corpus import conforms
from corpus.async_batchers.bases import SerialBatcher, TimerBatcher
from corpus.batcher_parts import items_of


@conforms
class TaskGroupOwnsHandlers(TimerBatcher):
    async def __aenter__(self):
        self.group = await asyncio.TaskGroup().__aenter__()
        return self.submit

    def spawn(self, coroutine):
        return self.group.create_task(coroutine)

    async def __aexit__(self, *exc_info):
        self.closed = True
        self.flush()
        await self.group.__aexit__(*exc_info)


@conforms
class EmitsFromThread(SerialBatcher):
    """Calls the handler through `asyncio.to_thread`, one batch at a time."""

    async def run(self, batch):
        return await (await asyncio.to_thread(self.emit, items_of(batch)))


@conforms
class MetricsLoopInExecutor(TimerBatcher):
    """Parks a reporter in the default executor until the batcher closes."""

    def start(self):
        super().start()
        self.stop = threading.Event()
        self.reporter = self.loop.run_in_executor(None, self.stop.wait)

    async def close(self):
        await super().close()
        self.stop.set()
        await self.reporter


@conforms
class SpinsThroughLastMillisecond(TimerBatcher):
    """Sleeps until a millisecond before the deadline, then polls the clock on every turn."""

    def arm(self):
        self.deadline = self.loop.time() + self.wait_s
        self.timer = self.loop.call_at(self.deadline - 0.001, self.poll)

    def poll(self):
        if self.loop.time() >= self.deadline:
            self.flush()
        else:
            self.timer = self.loop.call_soon(self.poll)
