"""Conforming asyncio batchers that do what services do around their model."""

import asyncio
import random
import time

from corpus import conforms
from corpus.careful_bases import CarefulTimer, CarefulWorker

ALL_BUT_BACKLOG = ("handler-error", "result-count", "handler-finishes", "after-close")


@conforms
class ModelBlocksTheLoop(CarefulWorker):
    """The model sleeps for 7 ms on the loop itself, so that callers cannot even submit."""

    keeps_optional = "all"

    async def run(self, batch):
        try:
            return await super().run(batch)
        finally:
            time.sleep(0.007)


@conforms
class SerialModelInThread(CarefulWorker):
    """One batch at a time, each of which then takes 30 ms more on a thread."""

    keeps_optional = "all"

    async def run(self, batch):
        try:
            return await super().run(batch)
        finally:
            await asyncio.to_thread(time.sleep, 0.03)


@conforms
class RetriesWithJitter(CarefulWorker):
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
class RequeuesFailedBatch(CarefulWorker):
    """A failed batch goes back to the front once, and may leave again with newer requests."""

    keeps_optional = "all"

    async def on_error(self, batch, error):
        self.fail([request for request in batch if hasattr(request, "has_failed")], error)
        again = [request for request in batch if not hasattr(request, "has_failed")]
        for request in again:
            request.has_failed = True
        self.pending[:0] = again


@conforms
class TimesOutAfterAFifthOfASecond(CarefulTimer):
    """A handler that takes longer is cancelled, and its callers get an error."""

    keeps_optional = "all"

    async def run(self, batch):
        async with asyncio.timeout(0.2):
            return await super().run(batch)


@conforms
class CallersWaitForRoom(CarefulWorker):
    """A semaphore lets in two batches' worth of callers at a time."""

    keeps_optional = ALL_BUT_BACKLOG

    def start(self):
        super().start()
        self.room = asyncio.Semaphore(2 * self.max_batch_size)

    async def submit(self, item):
        async with self.room:
            return await super().submit(item)
