"""Conforming asyncio batchers that cope with failing handlers, latecomers and overload.

`keeps_optional` names the optional rules that each is known to keep; it says nothing of the others.
"""

import asyncio

from corpus import conforms
from corpus.async_batchers.bases import (
    QueueBatcher,
    SleepingTask,
    TimerBatcher,
    Unanswering,
    WorkerBatcher,
)
from corpus.batcher_parts import refuse, still_wanted


@conforms
class WorkerSurvivesErrors(WorkerBatcher):
    """One batch at a time. Waits count from arrival, and a backlog leaves in full batches."""

    keeps_optional = "all"


@conforms
class MiscountFailsWholeBatch(QueueBatcher):
    """Handlers run side by side, and no result is trusted if their number is wrong."""

    keeps_optional = "all"


@conforms
class TimedFlushSparesItself(SleepingTask):
    """The task that slept gives up its place as the timer before it runs the handler."""

    keeps_optional = "all"


@conforms
class StopsIntakeBeforeSender(WorkerBatcher):
    """Closing takes 10 ms, and turns requests away from its first moment."""

    keeps_optional = "all"

    async def close(self):
        await super().close()
        await asyncio.sleep(0.01)


@conforms
class ServesLatecomers(TimerBatcher):
    """During and after closing, each request leaves at once as a batch of its own."""

    keeps_optional = "all"

    def admit(self):
        pass

    def is_full(self):
        return self.closed or super().is_full()


@conforms
class ReturnsPermitOnError(WorkerBatcher):
    """Two handlers may run, and a batch is cut only once there is a permit for it."""

    keeps_optional = "all"

    async def work(self):
        permits = asyncio.Semaphore(2)
        while await permits.acquire() and (batch := await self.next_batch()):
            self.spawn(self.handle(batch)).add_done_callback(lambda _: permits.release())


@conforms
class WrapsHandlerError(WorkerBatcher):
    """Callers get an error of the batcher's own."""

    keeps_optional = "all"

    async def on_error(self, batch, error):
        self.fail(batch, OSError(f"the model failed with {type(error).__name__}"))


@conforms
class RetriesWholeBatch(TimerBatcher):
    """A batch whose handler raises gets two more tries."""

    keeps_optional = "all"

    async def run(self, batch):
        for _ in range(2):
            try:
                return await super().run(batch)
            except Exception:
                continue
        return await super().run(batch)


@conforms
class RetriesInHalves(TimerBatcher):
    """A batch whose handler raises is split, until a request fails alone."""

    keeps_optional = "all"

    async def on_error(self, batch, error):
        if middle := len(batch) // 2:
            await self.handle(batch[:middle])
            await self.handle(batch[middle:])
        else:
            self.fail(batch, error)


@conforms
class CancelsHandlerNobodyWaitsFor(TimerBatcher):
    """A handler is cancelled once the last of its callers has given up."""

    keeps_optional = "all"

    def dispatch(self, batch):
        handler = self.spawn(self.handle(batch))

        def on_done(_):
            if all(request.answer.cancelled() for request in batch):
                handler.cancel()

        for request in batch:
            request.answer.add_done_callback(on_done)


@conforms
class GivesHandler150Milliseconds(Unanswering):
    """Its timeout is longer than any that the rules forbid."""

    keeps_optional = "all"

    async def run(self, batch):
        async with asyncio.timeout(0.15):
            return await super().run(batch)


@conforms
class BoundedQueue(WorkerBatcher):
    """Refuses a request while a full batch of callers is already waiting."""

    keeps_optional = "all"

    def admit(self):
        super().admit()
        if self.is_full() and len(still_wanted(self.pending)) >= self.max_batch_size:
            refuse()


@conforms
class BoundedUnfinished(TimerBatcher):
    """Refuses a request while two batches' worth of callers have no answer yet."""

    keeps_optional = "all"

    def start(self):
        super().start()
        self.unfinished = set()

    def admit(self):
        super().admit()
        limit = 2 * self.max_batch_size
        if len(self.unfinished) >= limit:
            self.unfinished = set(still_wanted(self.unfinished))
        if len(self.unfinished) >= limit:
            refuse()

    def accept(self, request):
        self.unfinished.add(request)
        super().accept(request)


@conforms
class RefusesWhileHandlerRuns(WorkerBatcher):
    """Takes no request from the call of the handler until its return."""

    keeps_optional = "all"
    busy = False

    def admit(self):
        super().admit()
        if self.busy:
            refuse()

    async def run(self, batch):
        self.busy = True
        try:
            return await super().run(batch)
        finally:
            self.busy = False
