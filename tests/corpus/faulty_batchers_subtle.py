"""Asyncio batchers whose fault needs a long history or a rare order of events."""

import asyncio

from corpus import breaks
from corpus.batcher_bases import (
    SerialBatcher,
    TimerBatcher,
    items_of,
    still_wanted,
)


@breaks("cancellation")
class AbandonedBatchLeaksPermit(TimerBatcher):
    """Loses one of 32 permits whenever all the callers of a batch have given up."""

    def start(self):
        super().start()
        self.permits = asyncio.Semaphore(32)

    async def handle(self, batch):
        await self.permits.acquire()
        if not still_wanted(batch):
            return
        results = self.emit(items_of(batch))
        self.permits.release()
        self.answer(batch, await results)


@breaks("cancellation")
class WithdrawsByStaleIndex(TimerBatcher):
    """Withdraws by position at arrival, which an earlier withdrawal has shifted."""

    async def submit(self, item):
        i = len(self.pending)
        request = self.enqueue(item)
        try:
            return await request.answer
        except asyncio.CancelledError:
            if request in self.pending and i < len(self.pending):
                del self.pending[i]
            raise


@breaks("cancellation")
class CancelledBacklogBatchStopsWorker(SerialBatcher):
    async def work_off(self, first):
        await self.handle(first)
        while self.backlog:
            batch = self.next_batch()
            if not still_wanted(batch):
                break
            await self.handle(batch)
        self.busy = False


@breaks("cancellation", "shutdown")
class ClosingTripsOverCancelledCaller(TimerBatcher):
    async def close(self):
        for request in self.take():
            request.answer.set_exception(RuntimeError("closed"))
        await super().close()


@breaks("cancellation")
class ChecksCancelledOneHopBeforeAnswering(TimerBatcher):
    """Picks the live callers, yields once, and then answers them without looking again."""

    async def handle(self, batch):
        results = await self.emit(items_of(batch))
        live = [
            (request, result)
            for request, result in zip(batch, results, strict=True)
            if not request.answer.done()
        ]
        await asyncio.sleep(0)
        for request, result in live:
            request.answer.set_result(result)


@breaks("never-late", "deadline-reset")
class WaitDoubledAfterTenFullBatches(TimerBatcher):
    """Expects a batch to fill after ten full ones in a row, and gives it longer."""

    streak = 0

    def on_full(self):
        self.streak += 1
        self.flush()

    def on_timer(self):
        self.streak = 0
        self.flush()

    def delay(self):
        return self.wait_s * (2 if self.streak >= 10 else 1)


@breaks("never-early", "deadline-reset")
class FirstAfterLongIdleLeavesAtOnce(TimerBatcher):
    """Expects no company for the first request after a quiet minute."""

    last = None

    def flush(self):
        self.last = self.loop.time()
        super().flush()

    def delay(self):
        return (
            0
            if self.last is not None and self.loop.time() - self.last > max(60, 100 * self.wait_s)
            else self.wait_s
        )


@breaks("never-early", "deadline-reset")
class TimerGenerationWrapsAt256(TimerBatcher):
    """Never cancels a timer, and tells stale ones by a generation of eight bits."""

    generation = 0

    def arm(self):
        self.timer = self.loop.call_later(self.wait_s, self.fire, self.generation)

    def disarm(self):
        self.timer = None
        self.generation = (self.generation + 1) % 256

    def fire(self, generation):
        if generation == self.generation:
            self.flush()


@breaks("exactly-once")
class ClearsListAfterYielding(TimerBatcher):
    """At the deadline it copies the list, yields, and then clears it of what came meanwhile too."""

    def on_timer(self):
        self.spawn(self.flush_when_quiet(self.timer))

    async def flush_when_quiet(self, timer):
        await asyncio.sleep(0)
        batch = list(self.pending)
        await asyncio.sleep(0)
        if self.timer is timer:
            self.take()
            self.dispatch(batch)
