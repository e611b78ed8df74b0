"""Asyncio batchers with one fault each, by which they break the design that they declare."""

import asyncio

from batching_conformance import declare
from corpus import breaks
from corpus.async_batchers.bases import TimerBatcher
from corpus.async_batchers.timer_bases import (
    ChunkingTicker,
    Debouncer,
    Drainer,
    Eager,
    Poller,
    Ticker,
)


@breaks("never-late")
@declare(timer="idle")
class DebouncesForTwiceTheWait(Debouncer):
    """N=3; 0, 1: once a second request has come, the pause must last two waits."""

    def delay(self):
        return self.wait_s * min(2, len(self.pending))


@breaks("no-stall", "never-late")
@declare(timer="idle")
class DebounceCancelsButNeverRearms(Debouncer):
    """N=3; 0, 1: each arrival cancels the timer, and only the first sets one."""

    def arm(self):
        if len(self.pending) == 1:
            super().arm()


@breaks("deadline-reset", "never-early")
@declare(timer="idle")
class DebounceCapOutlivesItsBatch(Debouncer):
    """N=2; 0, 1, 25: the cap of three waits that a set goes off for c."""

    def accept(self, request):
        if not self.pending:
            self.loop.call_later(3 * self.wait_s, self.flush)
        super().accept(request)


@breaks("no-stall", "never-late", "deadline-reset")
@declare(timer="periodic")
class EmptyTickIsTheLast(Ticker):
    """N=2; 15: the early return skips the next tick too."""

    def on_tick(self):
        if not self.pending:
            return
        super().on_tick()


@breaks("handler-error")
@declare(timer="periodic")
class FailedBatchStopsTheTick(Ticker):
    """Its callers get the error, but from then on only full batches leave."""

    async def on_error(self, batch, error):
        self.tick.cancel()
        await super().on_error(batch, error)


@breaks("deadline-reset", "never-early")
@declare(timer="periodic")
class FullBatchStartsASecondTick(Ticker):
    """N=2; 0, 3, 5, 11: the old tick goes on beside the new one, so [c]@10 and [d]@13."""

    def on_full(self):
        super().on_full()
        self.schedule()

    def on_tick(self):
        if not self.closed:
            super().on_tick()


@breaks("never-late", "deadline-reset")
@declare(timer="periodic")
class TickBacksOffWhenIdle(Ticker):
    """After five empty ticks it ticks half as often, and an arrival does not wake it."""

    empty_ticks = 0

    def on_tick(self):
        self.empty_ticks = 0 if self.pending else self.empty_ticks + 1
        super().on_tick()

    def delay(self):
        return self.wait_s * (2 if self.empty_ticks >= 5 else 1)


@breaks("never-late", "full-batch", "deadline-reset")
@declare(timer="periodic", full_batch_waits=True)
class OneBatchATick(ChunkingTicker):
    """N=2; 0, 1, 2: c is left for the tick at 20."""

    def on_tick(self):
        if batch := self.take():
            self.dispatch(batch)
        self.schedule()


@breaks("batches-form")
@declare(timer="adaptive")
class AlwaysFindsTheModelIdle(Eager):
    """It asks the count of running handlers before any has had a turn to raise it."""

    def is_full(self):
        return not self.running or super().is_full()


@breaks("never-late", "deadline-reset")
@declare(timer="adaptive")
class AdaptsPastTheLimit(TimerBatcher):
    """Each partial batch lengthens the wait by a quarter, from half the limit, with no ceiling."""

    share = 0.5

    def delay(self):
        return self.share * self.wait_s

    def on_timer(self):
        self.share *= 1.25
        super().on_timer()

    def on_full(self):
        self.share = 0.5
        super().on_full()


@breaks("batches-form")
@declare(timer="none")
class DrainsOneByOne(Drainer):
    """The size limit never reaches the worker, whose default is 1."""

    def batch_size(self):
        return 1


@breaks("no-stall", "never-late", "exactly-once", "deadline-reset")
@declare(timer="none")
class DrainMissesArrivalsDuringHandler(Drainer):
    """What comes while the handler runs stays until a later arrival starts another drain."""

    async def drain(self):
        batches = []
        while self.pending:
            batches.append(self.take())
        for batch in batches:
            await self.handle(batch)
        self.draining = False

    async def close(self):
        await super().close()
        await self.drain()


@breaks("never-late", "full-batch")
@declare(timer="none")
class NapsBeforeDraining(Drainer):
    """It says that it has no timer, but sleeps a millisecond to let a batch gather."""

    async def drain(self):
        await asyncio.sleep(0.001)
        await super().drain()


@breaks("never-late", "deadline-reset")
@declare(tolerance_ms=1)
class PollsPastItsTolerance(Poller):
    """It polls every 3 ms, and declares 1."""

    poll_s = 0.003


@breaks("own-result")
@declare(results=True)
class PromisesResultsButOnlyQueues(TimerBatcher):
    """`submit` does not hand the future back."""

    def submit(self, item):
        self.enqueue(item).answer.cancel()


@breaks("handler-error")
@declare(results=False)
class FailedWriteNeverReleasesCallers(TimerBatcher):
    """Callers wait only to know that the write is over, and hear of it only if it succeeds."""

    async def submit(self, item):
        await super().submit(item)

    async def on_error(self, batch, error):
        pass


@breaks("batches-form", "never-early")
class FlushesAtEachArrival(TimerBatcher):
    """Batching is switched off."""

    def arm(self):
        self.flush()


@breaks("no-stall", "never-late")
class ChecksDeadlineOnlyOnArrival(TimerBatcher):
    """It has no timer, so the last requests before a lull stay."""

    def arm(self):
        if self.loop.time() - self.pending[0].arrived >= self.wait_s:
            self.flush()
