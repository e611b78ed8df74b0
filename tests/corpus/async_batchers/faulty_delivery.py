"""Asyncio batchers with one fault each, in what leaves, in what order, or who gets its result."""

import asyncio
import itertools
import math
import time
from collections import deque

from corpus import breaks
from corpus.async_batchers.bases import SerialBatcher, TimerBatcher, WorkerBatcher
from corpus.async_batchers.service_bases import ServiceEventBatcher, ServiceTimerBatcher
from corpus.async_batchers.thread_bases import Pooled
from corpus.batcher_parts import items_of, refuse, still_wanted


@breaks("exactly-once")
class TimerFlushKeepsRequests(TimerBatcher):
    def on_timer(self):
        self.timer = None
        self.dispatch(list(self.pending))


@breaks("exactly-once")
class LosesArrivalsDuringHandler(TimerBatcher):
    async def handle(self, batch):
        await super().handle(batch)
        self.take()


@breaks("exactly-once")
class RetriesSlowHandler(TimerBatcher):
    async def handle(self, batch):
        first_try = self.spawn(super().handle(batch))
        await asyncio.wait([first_try], timeout=max(self.wait_s, 0.001))
        if not first_try.done():
            await super().handle(batch)


@breaks("exactly-once")
class BacklogOverflowsSilently(SerialBatcher):
    def start(self):
        super().start()
        self.backlog = deque(maxlen=2)


@breaks("fifo")
class EmitsNewestFirst(TimerBatcher):
    def take(self):
        return super().take()[::-1]


@breaks("fifo")
class SortsById(TimerBatcher):
    def take(self):
        return sorted(super().take(), key=lambda request: str(request.item))


@breaks("fifo")
class BacklogIsAStack(SerialBatcher):
    def next_batch(self):
        return self.backlog.pop()


@breaks("no-dedupe")
class EmitsEqualIdsOnce(TimerBatcher):
    async def run(self, batch):
        distinct = list(dict.fromkeys(items_of(batch)))
        results = dict(zip(distinct, await self.emit(distinct), strict=True))
        return [results[request.item] for request in batch]


@breaks("no-dedupe")
class AnswersRepeatsFromCache(TimerBatcher):
    def start(self):
        super().start()
        self.cache = {}

    async def submit(self, item):
        if item not in self.cache:
            self.cache[item] = await super().submit(item)
        return self.cache[item]


@breaks("own-result")
class ReversesResults(TimerBatcher):
    def answer(self, batch, results):
        super().answer(batch, list(results)[::-1])


@breaks("own-result")
class AssumesHandlersFinishInOrder(TimerBatcher):
    def start(self):
        super().start()
        self.unanswered = deque()

    def dispatch(self, batch):
        self.unanswered.extend(batch)
        super().dispatch(batch)

    def answer(self, batch, results):
        super().answer([self.unanswered.popleft() for _ in batch], results)

    def fail(self, batch, error):
        super().fail([self.unanswered.popleft() for _ in batch], error)


@breaks("own-result", "no-dedupe")
class FindsCallersById(TimerBatcher):
    """Of equal IDs in one batch, all are emitted but only the last is answered."""

    def answer(self, batch, results):
        callers = {request.item: request for request in batch}
        super().answer([callers[request.item] for request in batch], results)


@breaks("exactly-once")
class RefusesEverything(TimerBatcher):
    """With no request accepted, no other rule has anything to object to."""

    def admit(self):
        super().admit()
        refuse()


@breaks("exactly-once")
class RefusesWhileIdle(TimerBatcher):
    """A rate limit: it refuses within 2 ms of the last request, however little there is to do."""

    last_admitted = -math.inf

    def admit(self):
        super().admit()
        if self.loop.time() - self.last_admitted < 0.002:
            refuse()
        self.last_admitted = self.loop.time()


@breaks("exactly-once")
class RefusesOneTooSoon(WorkerBatcher):
    """It refuses the request that would fill a batch."""

    def admit(self):
        super().admit()
        if self.pending and len(self.pending) + 1 >= self.max_batch_size:
            refuse()


@breaks("exactly-once")
class EmitsRefusedRequest(WorkerBatcher):
    """It may refuse when it does, but by then the request is in the queue."""

    def accept(self, request):
        super().accept(request)
        if len(still_wanted(self.pending)) > self.max_batch_size:
            refuse()


@breaks("no-dedupe", "own-result")
class WaitersKeyedById(ServiceTimerBatcher):
    """A repeated ID overwrites the earlier caller's future."""

    def start(self):
        super().start()
        self.waiters = {}

    def enqueue(self, request):
        self.waiters[request.item] = request
        super().enqueue(request)

    def resolve(self, batch, results):
        for request, result in zip(batch, results, strict=True):
            if (waiter := self.waiters.pop(request.item, None)) is not None:
                super().resolve([waiter], [result])


@breaks("fifo")
class PopsFromTheWrongEnd(ServiceEventBatcher):
    """Takes the newest requests first when more than a batch is waiting."""

    def take(self):
        newest = [self.buffer.pop() for _ in range(min(self.size, len(self.buffer)))]
        return newest[::-1]


@breaks("exactly-once", "own-result")
class ClearsBufferAfterHandler(ServiceEventBatcher):
    """Clears the buffer after the await, and loses all that was not in the batch."""

    async def serve(self):
        await self.process(list(itertools.islice(self.buffer, self.size)))
        self.buffer.clear()


@breaks("own-result")
class CallbacksBindLate(ServiceTimerBatcher):
    """The callbacks share one variable, so everybody gets the last result."""

    def resolve(self, batch, results):
        result = None

        def deliver(future):
            if not future.done():
                future.set_result(result)

        for index, request in enumerate(batch):
            result = results[index]
            self.loop.call_soon(deliver, request.future)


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


@breaks("exactly-once", "own-result")
class PoolIsAlreadyShutDown(Pooled):
    """The `with` block that warms the pool up also ends it."""

    async def __aenter__(self):
        with self.pool:
            await self.loop.run_in_executor(self.pool, int)
        return self.submit


@breaks("exactly-once", "own-result")
class UsesDefaultExecutorByMistake(Pooled):
    """The handler runs on a thread where no model was loaded."""

    def executor(self):
        return None


@breaks("own-result")
class ThreadsShareOutputBuffer(TimerBatcher):
    """Of two batches that are decoded within 3 ms, both get the results of the later one."""

    def decode(self, results):
        self.output = results
        time.sleep(0.003)
        return self.output

    async def run(self, batch):
        return await asyncio.to_thread(self.decode, await super().run(batch))


@breaks("own-result")
class ForgetsToReturnTheResult(TimerBatcher):
    """`submit` waits for its batch, and then gives None."""

    async def submit(self, item):
        await super().submit(item)


@breaks("own-result")
class FalsyResultLooksMissing(TimerBatcher):
    """A result of 0 or [] becomes an error."""

    def answer(self, batch, results):
        for request, result in zip(batch, results, strict=True):
            if result:
                super().answer([request], [result])
            else:
                self.fail([request], LookupError("no result"))


@breaks("exactly-once", "no-stall")
class RetiredWorkersStillCount(WorkerBatcher):
    """Load starts a second worker. Each retires after 30 s of silence, and neither starts again."""

    def start(self):
        self.pending, self.changed, self.stopping, self.workers = [], asyncio.Event(), False, 0

    def accept(self, request):
        super().accept(request)
        if self.workers < 2 and (not self.tasks or len(self.pending) > 8 * self.max_batch_size):
            self.workers += 1
            self.spawn(self.work())

    async def next_batch(self):
        while not (self.pending or self.stopping):
            try:
                await asyncio.wait_for(self.until(lambda: self.pending), 30)
            except TimeoutError:
                self.workers -= self.workers < 2
                return []
        return await super().next_batch()


@breaks("exactly-once", "never-late", "no-stall")
class RetiringWorkerStillCountsAsAlive(WorkerBatcher):
    """N=3; 0, 5010: b comes as the worker gives up after 5 s, and its task has not ended yet."""

    def accept(self, request):
        super().accept(request)
        if self.worker.done():
            self.worker = self.spawn(self.work())

    async def next_batch(self):
        try:
            async with asyncio.timeout(5):
                await self.until(lambda: self.pending)
        except TimeoutError:
            return []
        return await super().next_batch()
