"""Sound asyncio batchers whose wait does not run from the oldest request.

What is declared is left to a subclass.
"""

from batching_conformance import Unsupported
from corpus.async_batchers.bases import Batcher, TimerBatcher


class Debouncer(TimerBatcher):
    """Each arrival restarts the wait."""

    def accept(self, request):
        self.disarm()
        super().accept(request)


class Ticker(TimerBatcher):
    """Sends what it has at a fixed tick, and a full batch at once."""

    def start(self):
        if self.wait_s == 0:
            raise Unsupported("the interval must be positive")
        super().start()
        self.schedule()

    def arm(self):
        """The tick is always running."""

    def schedule(self):
        self.tick = self.loop.call_later(self.delay(), self.on_tick)

    def on_tick(self):
        self.flush()
        self.schedule()

    async def close(self):
        self.tick.cancel()
        await super().close()


class ChunkingTicker(Ticker):
    """Sends only at the tick, in as many batches as that takes."""

    def is_full(self):
        return False

    def take(self):
        batch = self.pending[: self.max_batch_size]
        del self.pending[: len(batch)]
        return batch

    def flush(self):
        while batch := self.take():
            self.dispatch(batch)


class Poller(Ticker):
    """Looks at the age of the oldest request every `poll_s`."""

    poll_s = 0.001

    def delay(self):
        return self.poll_s

    def is_due(self):
        return self.loop.time() - self.pending[0].arrived >= self.wait_s - 1e-6

    def on_tick(self):
        if self.pending and self.is_due():
            self.flush()
        self.schedule()


class Eager(TimerBatcher):
    """Waits only while a handler is running, and then no longer than the limit."""

    running = 0

    def delay(self):
        return self.wait_s if self.running else 0

    async def handle(self, batch):
        self.running += 1
        await super().handle(batch)
        self.running -= 1
        if not self.running:
            self.flush()


class Drainer(Batcher):
    """Has no timer. One task at a time works off what has gathered."""

    def start(self):
        self.pending = []
        self.draining = False

    def accept(self, request):
        self.pending.append(request)
        if not self.draining:
            self.draining = True
            self.spawn(self.drain())

    async def drain(self):
        while self.pending:
            await self.handle(self.take())
        self.draining = False

    def batch_size(self):
        return self.max_batch_size

    def take(self):
        batch = self.pending[: self.batch_size()]
        del self.pending[: len(batch)]
        return batch
