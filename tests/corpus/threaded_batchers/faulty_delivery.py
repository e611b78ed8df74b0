"""Threaded batchers with one fault each, in what leaves, in what order, or who gets its result."""

import math
import threading
import time
from collections import deque

from corpus import breaks
from corpus.batcher_parts import refuse
from corpus.threaded_batchers.bases import QueueBatcher, TimerBatcher, WorkerBatcher
from corpus.threaded_batchers.service_bases import ServiceConditionBatcher, ServiceTimerBatcher


@breaks("exactly-once", "shutdown")
class WipesQueueAfterBatch(WorkerBatcher):
    """N=1; 0, 1, with a handler of 5 ms: b is never emitted."""

    def handle(self, batch):
        super().handle(batch)
        with self.lock:
            self.pending.clear()


@breaks("exactly-once")
class TimedFlushKeepsLastRequest(TimerBatcher):
    """A partial batch leaves its last request behind, to be emitted again with the next."""

    def prepare(self):
        super().prepare()
        self.left_behind = []

    def dispatch(self, batch):
        if len(batch) < self.max_batch_size:
            batch, self.left_behind = self.left_behind + batch, batch[-1:]
        super().dispatch(batch)


@breaks("fifo")
class PopsFromTheWrongEnd(WorkerBatcher):
    """Each batch has the right requests, newest first."""

    def take(self):
        return super().take()[::-1]


@breaks("fifo")
class ServesNewestBacklogFirst(WorkerBatcher):
    """With two full batches behind a slow handler, the second overtakes the first."""

    def take(self):
        size = self.max_batch_size
        if len(self.pending) < 2 * size or self.closed:
            return super().take()
        batch = self.pending[size : 2 * size]
        del self.pending[size : 2 * size]
        return batch


@breaks("no-dedupe")
class EmitsEqualIdsOnce(QueueBatcher):
    """Callers with equal IDs share one place in the batch, and one result."""

    def handle(self, batch):
        groups = {}
        for request in batch:
            groups.setdefault(request.item, []).append(request)
        self.twins = {group[0]: group for group in groups.values()}
        super().handle(list(self.twins))

    def answer(self, batch, results):
        for request, result in zip(batch, results, strict=True):
            super().answer(self.twins[request], [result] * len(self.twins[request]))

    def fail(self, batch, error):
        super().fail([twin for request in batch for twin in self.twins[request]], error)


@breaks("own-result")
class BlockingCallersGetFirstResult(WorkerBatcher):
    """Everyone in a batch reads position 0."""

    def submit(self, item):
        return super().submit(item).result()

    def answer(self, batch, results):
        super().answer(batch, results[:1] * len(batch))


@breaks("own-result")
class AssumesHandlersFinishInOrder(TimerBatcher):
    """Results go to the longest waiting callers, though a quick handler can pass a slow one."""

    def prepare(self):
        super().prepare()
        self.unanswered = deque()

    def dispatch(self, batch):
        self.unanswered.extend(batch)
        super().dispatch(batch)

    def answer(self, batch, results):
        with self.lock:
            oldest = [self.unanswered.popleft() for _ in batch]
        super().answer(oldest, results)

    def fail(self, batch, error):
        with self.lock:
            oldest = [self.unanswered.popleft() for _ in batch]
        super().fail(oldest, error)


@breaks("own-result", "handler-finishes")
class AbandonsHandlerAfter50Milliseconds(TimerBatcher):
    """A thread cannot be cancelled, so it gives the callers an error and drops the results."""

    def handle(self, batch):
        watchdog = threading.Timer(0.05, self.fail, [batch, TimeoutError("the handler is slow")])
        watchdog.daemon = True
        watchdog.start()
        super().handle(batch)
        watchdog.cancel()
        watchdog.join()


@breaks("exactly-once")
class RefusesEverything(WorkerBatcher):
    """With no request accepted, no other rule has anything to object to."""

    def admit(self):
        super().admit()
        refuse()


@breaks("exactly-once")
class RefusesWhileIdle(WorkerBatcher):
    """It refuses for 5 ms after each batch, though the handler has returned."""

    rested_at = -math.inf

    def handle(self, batch):
        super().handle(batch)
        self.rested_at = time.monotonic() + 0.005

    def admit(self):
        super().admit()
        if time.monotonic() < self.rested_at:
            refuse()


@breaks("exactly-once")
class TimedBatchesNeverFreeTheirPlaces(WorkerBatcher):
    """Only a full batch is taken off its count, so in the end it refuses with nothing to do."""

    places_taken = 0

    def admit(self):
        super().admit()
        if self.places_taken >= self.max_batch_size:
            refuse()
        self.places_taken += 1

    def take(self):
        if self.is_full():
            self.places_taken -= self.max_batch_size
        return super().take()


@breaks("exactly-once")
class EmitsRefusedRequest(WorkerBatcher):
    """It may refuse when it does, but by then the request is in the queue."""

    def add(self, request):
        super().add(request)
        if len(self.pending) > self.max_batch_size:
            refuse()


@breaks("fifo")
class BuildsBatchBackwards(ServiceConditionBatcher):
    """Moves jobs into the batch with insert at the front."""

    def take(self):
        batch = []
        with self.ready:
            while self.jobs and len(batch) < self.settings.size:
                batch.insert(0, self.jobs.popleft())
        return batch


@breaks("no-dedupe", "exactly-once")
class CoalescesEqualItems(ServiceTimerBatcher):
    """Sends equal items once and shares the result."""

    def call(self, items):
        unique = list(dict.fromkeys(items))
        answers = dict(zip(unique, super().call(unique), strict=True))
        return [answers[item] for item in items]


@breaks("exactly-once", "own-result")
class BoundedDequeDropsOldest(ServiceConditionBatcher):
    """Bounds its queue with maxlen, which drops the oldest job in silence."""

    def new_buffer(self):
        return deque(maxlen=2 * self.settings.size)


@breaks("own-result")
class NoneMeansNotYetAnswered(WorkerBatcher):
    """A result of None is never passed on, so its caller hangs."""

    def answer(self, batch, results):
        for request, result in zip(batch, results, strict=True):
            if result is not None:
                super().answer([request], [result])
