"""Sound asyncio batchers with a budget and keys. What is declared is left to a subclass."""

import asyncio
import math
from contextlib import suppress

from corpus.async_batchers.bases import Batcher
from corpus.packing import Lanes, OpenBatches


class TimerPerKey(OpenBatches, Batcher):
    """An open batch and a `call_later` for each key. Handlers run side by side."""

    def accept(self, request):
        self.put(request)

    def call_later(self, delay, callback, *args):
        return self.loop.call_later(delay, callback, *args)

    async def close(self):
        self.flush_all()
        await super().close()


class Withdrawing(TimerPerKey):
    """Takes a request out of its open batch when the caller gives up."""

    async def submit(self, item):
        request = self.enqueue(item)
        try:
            return await request.answer
        except asyncio.CancelledError:
            if request in self.lanes.get(item.key, ()):
                self.withdraw(item.key, request)
            raise

    def withdraw(self, key, request):
        self.lanes[key].remove(request)
        if not self.lanes[key]:
            self.flush(key)


class LanePump(Lanes, Batcher):
    """One timer, set for the earliest deadline of any lane. Handlers run side by side."""

    timer = None

    def accept(self, request):
        self.put(request)
        self.pump(-math.inf)

    def on_timer(self):
        self.pump(self.loop.time())

    def pump(self, now):
        while batch := self.pop_ready(now):
            self.dispatch(batch)
        if self.timer is not None:
            self.timer.cancel()
        if self.lanes and not self.closed:
            self.timer = self.loop.call_at(self.next_due(), self.on_timer)

    async def close(self):
        self.closed = True
        self.on_timer()
        await super().close()


class PatientPump(LanePump):
    """Weight alone never sends a batch. It only decides where one is cut."""

    def lane_is_full(self, lane):
        return len(lane) >= self.max_batch_size


class LaneWorker(Lanes, Batcher):
    """One task serves all lanes, a batch at a time."""

    def start(self):
        self.changed = asyncio.Event()
        self.spawn(self.work())

    def accept(self, request):
        self.put(request)
        self.changed.set()

    async def work(self):
        while self.lanes or not self.closed:
            if batch := self.pop_ready(self.loop.time()):
                await self.handle(batch)
                continue
            self.changed.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout_at(self.next_due() if self.lanes else None):
                    await self.changed.wait()

    async def close(self):
        self.changed.set()
        await super().close()
