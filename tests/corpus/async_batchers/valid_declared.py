"""Asyncio batchers that keep what they declare about their timer and their results."""

import asyncio
import logging
import math
from collections import deque

from batching_conformance import declare
from corpus import conforms
from corpus.async_batchers.bases import Batcher, TimerBatcher, WorkerBatcher
from corpus.async_batchers.timer_bases import (
    ChunkingTicker,
    Debouncer,
    Drainer,
    Eager,
    Poller,
    Ticker,
)

log = logging.getLogger(__name__)


@conforms
@declare(timer="idle")
class Debounces(Debouncer):
    """A batch leaves once the traffic has paused for the whole wait."""


@conforms
@declare(timer="idle")
class DebouncesUpToACap(Debouncer):
    """However steady the traffic, nobody waits more than two and a half waits."""

    def delay(self):
        cap = self.pending[0].arrived + 2.5 * self.wait_s
        return min(self.wait_s, cap - self.loop.time())


@conforms
@declare(timer="periodic")
class TicksSteadily(Ticker):
    """The tick takes no notice of full batches."""


@conforms
@declare(timer="periodic")
class Throttles(TimerBatcher):
    """The wait runs from the last batch, so the first request after a lull leaves at once."""

    last_sent = -math.inf

    def delay(self):
        return max(0, self.last_sent + self.wait_s - self.loop.time())

    def dispatch(self, batch):
        self.last_sent = self.loop.time()
        super().dispatch(batch)


@conforms
@declare(timer="periodic", full_batch_waits=True)
class SendsOnlyAtTheTick(ChunkingTicker):
    """Full batches wait for the tick too."""


@conforms
@declare(full_batch_waits=True)
class FullBatchSitsOutItsWait(Batcher):
    """A batch is scheduled when it is opened, and filling it does not hurry it."""

    def start(self):
        self.scheduled = deque()

    def accept(self, request):
        if not self.scheduled or len(self.scheduled[-1]) == self.max_batch_size:
            self.scheduled.append([])
            self.spawn(self.send_at(request.arrived + self.wait_s))
        self.scheduled[-1].append(request)

    async def send_at(self, deadline):
        await asyncio.sleep(deadline - self.loop.time())
        # Timers of one instant fire in any order, so each takes the oldest batch.
        await self.handle(self.scheduled.popleft())


@conforms
@declare(timer="adaptive")
class WaitsOnlyBehindAHandler(Eager):
    """An idle model gets what there is."""


@conforms
@declare(timer="adaptive")
class WaitFollowsTraffic(TimerBatcher):
    """Waits as long as a batch should take to fill at the recent rate, up to the limit."""

    gap_s = 0.0
    last_arrival = None

    def accept(self, request):
        if self.last_arrival is not None:
            self.gap_s += 0.3 * (request.arrived - self.last_arrival - self.gap_s)
        self.last_arrival = request.arrived
        super().accept(request)

    def delay(self):
        return min(self.wait_s, self.gap_s * (self.max_batch_size - 1))


@conforms
@declare(timer="none")
class SendsOnTheNextTurn(TimerBatcher):
    """A batch is what came in one turn of the loop, as in a data loader."""

    def arm(self):
        self.timer = self.loop.call_soon(self.on_timer)


@conforms
@declare(timer="none")
class DrainsWhenFree(Drainer):
    """Batches form only behind a running handler."""


@conforms
@declare(tolerance_ms=1)
class PollsWithinItsTolerance(Poller):
    """It polls once a millisecond, and so uses nearly all that it declares."""


@conforms
@declare(tolerance_ms=2.5)
class RoundsToTheNearestSlot(TimerBatcher):
    """A timer wheel with slots of 4 ms fires up to 2 ms early or late."""

    def arm(self):
        slot = round((self.loop.time() + self.wait_s) / 0.004)
        self.timer = self.loop.call_at(slot * 0.004, self.on_timer)


@conforms
@declare(results=False)
class WaitsUntilWritten(WorkerBatcher):
    """`submit` ends when the write has been tried, and says nothing of how it went."""

    async def submit(self, item):
        answer = self.enqueue(item).answer
        try:
            await answer
        except Exception:
            log.debug("a write failed", exc_info=True)


@conforms
@declare(results=True)
class CallersGiveUpAfterThirtySeconds(TimerBatcher):
    """As a server's request timeout does."""

    async def submit(self, item):
        async with asyncio.timeout(30):
            return await super().submit(item)
