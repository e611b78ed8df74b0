"""Asyncio batchers with one fault each, which needs an odd ID, a long life or a clock's step."""

import time

from corpus import breaks
from corpus.async_batchers.bases import TimerBatcher, WorkerBatcher


@breaks("opaque-ids")
class FiltersOutFalsyIds(TimerBatcher):
    """The filter was meant for None. The caller of "" hangs."""

    def take(self):
        return [request for request in super().take() if request.item]


@breaks("opaque-ids")
class FalsyIdFailsItsBatch(TimerBatcher):
    """IDs are checked only once they are batched, so the neighbours of "" get its error."""

    async def run(self, batch):
        if not all(request.item for request in batch):
            raise ValueError("an empty ID")
        return await super().run(batch)


@breaks("no-hidden-limits")
class WorkerRecurses(WorkerBatcher):
    """Each batch costs a frame of the stack, which runs out after about a thousand."""

    async def work(self):
        if batch := await self.next_batch():
            await self.handle(batch)
            await self.work()


@breaks("no-hidden-limits")
class TableOfBatchesFillsUp(TimerBatcher):
    """A batch is never taken out of the table of those in flight, which holds 2,000."""

    in_flight = 0

    async def run(self, batch):
        if self.in_flight == 2000:
            raise RuntimeError("too many batches in flight")
        self.in_flight += 1
        return await super().run(batch)


@breaks("no-hidden-limits", "exactly-once")
class RingDoesNotWrapWithinABatch(TimerBatcher):
    """A batch is one slice of a ring of 1,024 slots, so what lies past the ring's end is lost."""

    head = 0

    def take(self):
        batch = super().take()
        room = 1024 - self.head
        self.head = (self.head + len(batch)) % 1024
        return batch[:room]


@breaks("steady-clock")
class DeadlineOnTheWallClock(TimerBatcher):
    """N=2; 0: if the wall clock steps back at 5, a is late by the step."""

    def arm(self):
        self.deadline = time.time() + self.wait_s
        super().arm()

    def on_timer(self):
        if (left := self.deadline - time.time()) > 1e-6:
            self.timer = self.loop.call_later(left, self.on_timer)
        else:
            self.flush()
