"""Threaded batchers that are right until a thread is pre-empted.

Each goes wrong when one thread is held before the line marked "Held here", while the others go on.
Those with `needs_effort` survive any one such hold, and need two. A trace has a wait of 10 ms, and
gives the size limit N and when a, b and c arrive.
"""

import threading
import time
from collections import deque
from concurrent.futures import Future

from corpus import breaks
from corpus.batcher_parts import Request
from corpus.threaded_batchers.bases import (
    EventBatcher,
    OnDemandBatcher,
    RelayBatcher,
    TimerBatcher,
    WorkerBatcher,
)
from corpus.threaded_batchers.service_bases import (
    ServiceConditionBatcher,
    ServiceQueueBatcher,
    ServiceTimerBatcher,
)


@breaks("no-empty-batch", "never-early", "deadline-reset")
class TimerChecksThenLocks(RelayBatcher):
    """N=2; 0, 10: b takes the batch between the timer's check and its flush."""

    def on_timer(self, generation):
        if generation == self.generation:
            with self.lock:  # Held here.
                self.dispatch(self.take())


@breaks("deadline-reset", "never-early")
class CancelledTimerFiresAnyway(TimerBatcher):
    """N=2; 0, 10, 10: `cancel` is too late for a timer that has begun, and c leaves at once."""

    def on_timer(self, generation):
        with self.lock:  # Held here.
            self.flush()


@breaks("deadline-reset", "never-early")
class ArmsAfterUnlocking(RelayBatcher):
    """N=2; 0, 0, 5: b sends a's batch off, so the alarm that a then sets rings for c."""

    def accept(self, request):
        with self.lock:
            self.admit()
            self.pending.append(request)
            if self.is_full():
                self.flush()
            opened = len(self.pending) == 1
        if opened:
            self.arm()  # Held here.


@breaks("exactly-once", "shutdown")
class SwapsOutsideLock(WorkerBatcher):
    """N=2; 0, 10: b is put on a list that the worker is about to replace."""

    def next_batch(self):
        with self.lock:
            while not self.is_ready():
                self.changed.wait(self.patience())
            batch = self.pending[: self.max_batch_size]
            rest = self.pending[self.max_batch_size :]
        self.pending = rest  # Held here.
        return batch


@breaks("exactly-once", "shutdown")
class CopiesThenRemoves(RelayBatcher):
    """N=2; 0, 10: b sends [ab] off after the timer has copied [a], so a leaves twice."""

    def on_timer(self, generation):
        with self.lock:
            batch = list(self.pending) if generation == self.generation else []
        if batch:
            with self.lock:  # Held here.
                self.dispatch(batch)
                for request in self.take():
                    if request not in batch:
                        self.add(request)


@breaks("size-limit")
class AppendsThenLocksAgainToFlush(RelayBatcher):
    """N=2; 0, 0, 0: c joins a batch that b has filled but not yet sent."""

    def on_full(self):
        pass

    def accept(self, request):
        super().accept(request)
        with self.lock:  # Held here.
            if self.is_full():
                self.flush()


@breaks("never-late", "full-batch", "exactly-once", "shutdown")
class LooksBeforeLocking(WorkerBatcher):
    """N=2; 0, 10: b's notification comes after the worker has looked and before it waits."""

    def next_batch(self):
        if not (self.pending or self.closed):
            with self.lock:  # Held here.
                self.changed.wait()
        return super().next_batch()


@breaks("full-batch")
class ClearsEventAfterLooking(EventBatcher):
    """N=2; 0, 0: the worker wipes out b's signal, and sleeps until a's deadline."""

    def next_batch(self):
        while True:
            self.wake_up.clear()
            if self.is_ready():
                return self.take()
            if self.pending:
                self.wake_up.clear()  # Held here.
            self.wake_up.wait(self.patience())


@breaks("exactly-once", "never-late", "full-batch", "own-result", "shutdown")
class TakesLocksInBothOrders(WorkerBatcher):
    """N=2; 0, 10: b holds the queue and wants the gauge; the worker, the other way round."""

    def prepare(self):
        super().prepare()
        self.gauge_lock = threading.Lock()
        self.depth = 0

    def add(self, request):
        with self.gauge_lock:
            self.depth += 1
        super().add(request)

    def handle(self, batch):
        super().handle(batch)
        with self.gauge_lock:
            self.refresh_gauge()  # Held here.

    def refresh_gauge(self):
        with self.lock:
            self.depth = len(self.pending)


class Ticketed(WorkerBatcher):
    """Files results under the ticket that a subclass's `next_ticket` gave each request."""

    def prepare(self):
        super().prepare()
        self.issued = 0
        self.filed = {}

    def accept(self, request):
        request.ticket = self.next_ticket()
        super().accept(request)

    def answer(self, batch, results):
        for request, result in zip(batch, results, strict=True):
            self.filed.setdefault(request.ticket, result)
        super().answer(batch, [self.filed[request.ticket] for request in batch])


@breaks("own-result")
class CountsTicketsWithoutLock(Ticketed):
    """N=2; 0, 0: both callers draw the same ticket, and so get the same result."""

    def next_ticket(self):
        ticket = self.issued
        self.issued = ticket + 1  # Held here.
        return ticket


@breaks("own-result")
class SignalsBeforeStoring(WorkerBatcher):
    """N=1; 0: the blocked caller wakes, and finds no result yet."""

    def prepare(self):
        super().prepare()
        self.results = {}

    def submit(self, item):
        done = super().submit(item)
        done.result()
        return self.results.pop(done)

    def answer(self, batch, results):
        for request, result in zip(batch, results, strict=True):
            request.answer.set_result(None)
            self.results[request.answer] = result  # Held here.


@breaks("own-result", "shutdown")
class RegistersAfterQueueing(WorkerBatcher):
    """N=1; 0: the batch is answered before its caller has said where the answer should go."""

    def submit(self, item):
        request = Request(item, time.monotonic())
        self.accept(request)
        request.answer = Future()  # Held here.
        return request.answer


@breaks("own-result")
class HandlersShareAnAttribute(RelayBatcher):
    """N=1; 0, 0: two handlers leave their results in the same place."""

    def answer(self, batch, results):
        self.results = results
        super().answer(batch, self.results)  # Held here.


@breaks("cancellation")
class ChecksCancelledThenAnswers(RelayBatcher):
    """N=2; 0, 1, with a cancelled at 1: answering a raises, and b is never answered."""

    def answer(self, batch, results):
        for request, result in zip(batch, results, strict=True):
            if not request.answer.cancelled():
                request.answer.set_result(result)  # Held here.


@breaks("shutdown")
class ClosingOvertakesTimedFlush(RelayBatcher):
    """N=2; 0, with a stop at 10: the sender ends while the timer has [a] in its hands."""

    def on_timer(self, generation):
        with self.lock:
            batch = self.take() if generation == self.generation else []
        if batch:
            self.dispatch(batch)  # Held here.


@breaks("shutdown")
class NotifiesBeforeSettingClosed(WorkerBatcher):
    """The worker wakes, sees no reason to stop and waits again, so closing never returns."""

    def close(self):
        with self.lock:
            self.wake()
        self.closed = True  # Held here.
        self.join()


@breaks("after-close", "shutdown")
class ChecksClosedBeforeLocking(WorkerBatcher):
    """N=2; 0, with a stop at 0: a is let in, and queued once the worker has gone."""

    def accept(self, request):
        self.admit()
        with self.lock:  # Held here.
            self.add(request)


@breaks("own-result")
class GuardsTicketsWithAFlag(Ticketed):
    """N=2; 0, 0: a has seen the flag down, b raises it and reads the counter, and a goes on."""

    needs_effort = "thorough"

    def prepare(self):
        super().prepare()
        self.lowered = threading.Condition()
        self.drawing = False

    def next_ticket(self):
        with self.lowered:
            self.lowered.wait_for(lambda: not self.drawing)
        self.drawing = True  # Held here, a.
        ticket = self.issued
        self.issued = ticket + 1  # Held here, b.
        with self.lowered:
            self.drawing = False
            self.lowered.notify_all()
        return ticket


@breaks("exactly-once", "own-result", "shutdown")
class FallsBackOnASharedBuffer(WorkerBatcher):
    """N=3; 0, 0, 0: while a has the guarded buffer, c overwrites b in the spare one."""

    needs_effort = "thorough"

    def prepare(self):
        super().prepare()
        self.buffer_lock = threading.Lock()

    def submit(self, item):
        return super().submit(self.stage(item))

    def stage(self, item):
        if self.buffer_lock.acquire(blocking=False):
            self.buffer = item  # Held here, a.
            staged = self.buffer
            self.buffer_lock.release()
            return staged
        self.spare = item
        return self.spare  # Held here, b.


@breaks("never-late", "full-batch", "exactly-once", "own-result", "deadline-reset")
class LostWakeUp(ServiceConditionBatcher):
    """Looks for work before it takes the lock, and can miss a notification."""

    def await_work(self):
        if not self.jobs:
            with self.ready:
                if not self.closed:
                    self.ready.wait()


@breaks("exactly-once", "own-result")
class SwapsBufferWithoutLock(ServiceConditionBatcher):
    """A job that arrives between the copy and the swap is lost."""

    def take(self):
        snapshot = list(self.jobs)
        batch = snapshot[: self.settings.size]
        self.jobs = deque(snapshot[self.settings.size :])
        return batch


@breaks("size-limit", "never-early", "deadline-reset")
class ReleasesLockBeforeSealing(ServiceTimerBatcher):
    """Another caller can join a full batch before it is sealed."""

    def submit(self, item):
        with self.lock:
            job = self.new_job(item)
            self.pending.append(job)
            full = len(self.pending) >= self.settings.size
            if not full and self.timer is None:
                self.arm()
        if full:
            with self.lock:
                self.seal()
        return job.future


@breaks("own-result")
class RegistersWaiterAfterEnqueue(ServiceQueueBatcher):
    """The worker can answer before the caller is in the table of waiters."""

    def start(self):
        self.waiters = {}
        super().start()

    def submit(self, item):
        reply = Future()
        reply.set_running_or_notify_cancel()
        with self.gate:
            job = self.new_job(item)
            self.inbox.put(job)
        self.waiters[job] = reply
        return reply

    def resolve(self, batch, results):
        for job, result in zip(batch, results, strict=True):
            if (reply := self.waiters.pop(job, None)) is not None:
                reply.set_result(result)

    def fail(self, batch, error):
        for job in batch:
            if (reply := self.waiters.pop(job, None)) is not None:
                reply.set_exception(error)


@breaks("deadline-reset", "never-early")
class TrustsTimerCancel(ServiceTimerBatcher):
    """A timer that has already fired cannot be cancelled, and flushes the next batch."""

    def expire(self, generation):
        with self.lock:
            self.seal()


@breaks("exactly-once", "never-late", "no-stall")
class SignsOffAfterItHasDecidedToRetire(OnDemandBatcher):
    """N=3; 0, 30010: the worker has idled for 30 s, and b finds it still listed."""

    def stays_on(self):
        with self.lock:
            self.changed.wait_for(lambda: self.pending or self.closed, timeout=30)
            if self.pending:
                return True
        self.flush_planned = False  # Held here.
        return False
