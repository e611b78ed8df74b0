"""Asyncio batchers with one fault each, in when a partial batch leaves."""

import math
import threading
import time
from datetime import timedelta

from corpus import breaks, misjudged
from corpus.async_batchers.bases import QueueBatcher, TimerBatcher
from corpus.async_batchers.service_bases import ServiceQueueBatcher, ServiceTimerBatcher
from corpus.async_batchers.thread_bases import Pooled, ThreadTimed


@breaks("never-early")
class FixedWindow(TimerBatcher):
    """Another design: it flushes on a grid that starts with the batcher."""

    def start(self):
        super().start()
        self.started = self.loop.time()

    def delay(self):
        return self.wait_s and self.wait_s - (self.loop.time() - self.started) % self.wait_s


@breaks("never-early")
class FlushesWhenTrafficPauses(QueueBatcher):
    """Another design: it keeps the deadline, but also gives up after a quiet half of the wait."""

    def time_left(self, batch):
        return min(super().time_left(batch), self.wait_s / 2)


@breaks("never-early")
class RoundsWaitDown(TimerBatcher):
    def delay(self):
        return int(self.max_wait_ms) / 1000


@breaks("never-early")
class DropsWholeSecondsOfWait(TimerBatcher):
    def delay(self):
        return timedelta(milliseconds=self.max_wait_ms).microseconds / 1e6


@misjudged("no wait is that long, since a batcher may fail a caller after 30 s")
@breaks("never-early")
class CapsWaitAtAMinute(TimerBatcher):
    def delay(self):
        return min(self.wait_s, 60)


@breaks("never-early")
class CapsBatchAt256(TimerBatcher):
    def is_full(self):
        return len(self.pending) >= min(self.max_batch_size, 256)


@breaks("never-late")
class IdleTimeout(QueueBatcher):
    """Another design: a partial batch leaves once nothing has arrived for the whole wait."""

    def time_left(self, batch):
        return self.wait_s


@breaks("never-late", "exactly-once")
class TakesMillisecondsForSeconds(TimerBatcher):
    """So late that a watcher may fairly call the batch lost."""

    def delay(self):
        return self.max_wait_ms


@breaks("never-late")
class RoundsWaitUp(TimerBatcher):
    def delay(self):
        return math.ceil(self.max_wait_ms) / 1000


@breaks("never-late")
class TakesZeroWaitForUnset(TimerBatcher):
    def delay(self):
        return self.wait_s or 0.005


@breaks("deadline-reset")
class CarriesUnusedWaitForward(TimerBatcher):
    unused_s = 0

    def on_full(self):
        if self.timer is not None:
            self.unused_s = self.timer.when() - self.loop.time()
        self.flush()

    def delay(self):
        unused_s, self.unused_s = self.unused_s, 0
        return self.wait_s + unused_s


@breaks("deadline-reset")
class ShortensWaitAfterTimeout(TimerBatcher):
    def on_timer(self):
        self.wait_s = self.max_wait_ms / 2000
        self.flush()


@breaks("deadline-reset", "never-early")
class SubtractsLastHandlerTime(TimerBatcher):
    """The effect of a slow handler lasts beyond the next idle moment."""

    handler_s = 0

    async def handle(self, batch):
        started = self.loop.time()
        await super().handle(batch)
        self.handler_s = self.loop.time() - started

    def delay(self):
        return max(0, self.wait_s - self.handler_s)


@breaks("never-early")
class ChargesElapsedTimeAgain(QueueBatcher):
    """N=4; 0, 3, 6 gives [abc]@7."""

    def time_left(self, batch):
        return self.wait_s - sum(request.arrived - batch[0].arrived for request in batch)


@breaks("deadline-reset")
class WaitsFromPreviousBatch(TimerBatcher):
    """N=2; 0, 12 gives [b]@20."""

    last_dispatch = None

    def dispatch(self, batch):
        self.last_dispatch = self.loop.time()
        super().dispatch(batch)

    def delay(self):
        if self.last_dispatch is None:
            return self.wait_s
        return max(0, self.last_dispatch + self.wait_s - self.loop.time())


@breaks("never-late")
class EachReadWaitsTheWholeLimit(QueueBatcher):
    """N=3; 0, 3 gives [ab]@13."""

    def wants_more(self, batch):
        return super().wants_more(batch) and self.time_left(batch) > 0

    async def read(self, timeout):
        return await super().read(self.wait_s)


@breaks("deadline-reset")
class SizeFlushLeavesTimerArmed(TimerBatcher):
    """N=2; 0, 1, 5 gives [c]@10."""

    def on_full(self):
        self.timer = None
        self.flush()


@breaks("never-late")
class EachArrivalRestartsTimer(TimerBatcher):
    """N=4; 0, 6, 12 gives [abc]@22."""

    def accept(self, request):
        self.disarm()
        super().accept(request)


@breaks("deadline-reset", "never-early")
class DropsTimerWithoutCancelling(ServiceTimerBatcher):
    """The timer of a full batch stays armed and flushes the next batch."""

    def disarm(self):
        self.timer = None


@breaks("never-late")
class TimeoutPerItem(ServiceQueueBatcher):
    """Each arrival gets a whole new wait."""

    def deadline(self, batch):
        return batch[-1].deadline


@breaks("never-early")
class LeavesWhenQueueIsEmpty(ServiceQueueBatcher):
    """Takes what is queued and never waits for more."""

    def deadline(self, batch):
        return self.loop.time()


@breaks("never-late", "deadline-reset", "exactly-once", "own-result")
class OverflowGetsNoTimer(ServiceTimerBatcher):
    """Defers a full flush by one loop turn and arms no timer for what is left over."""

    def enqueue(self, request):
        self.pending.append(request)
        if len(self.pending) % self.size == 0:
            self.disarm()
            self.loop.call_soon(self.flush_full)
        elif len(self.pending) == 1:
            self.timer = self.loop.call_later(self.wait_s, self.flush)

    def flush_full(self):
        while len(self.pending) >= self.size:
            self.spawn(self.pending[: self.size])
            del self.pending[: self.size]

    def flush(self):
        self.flush_full()
        super().flush()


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


@breaks("never-late", "full-batch")
class PreprocessesBeforeEmitting(Pooled):
    """Each batch spends 3 ms on the thread before the handler sees it."""

    def predict(self, items):
        time.sleep(0.003)
        return super().predict(items)


@breaks("deadline-reset", "never-early")
class TimerThreadOutlivesItsBatch(ThreadTimed):
    """A size flush forgets the timer without stopping it, so it rings for the next batch."""

    def disarm(self):
        self.timer = None

    def on_alarm(self, timer):
        self.flush()


@breaks("never-late", "exactly-once")
class TimerThreadDoesNotWakeLoop(ThreadTimed):
    """It uses `call_soon` from another thread, so the flush waits until something else happens."""

    def ring(self):
        self.loop.call_soon(self.on_alarm, threading.current_thread())
