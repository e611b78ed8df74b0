"""Threaded batchers with one fault each, in how they keep a budget. B is that budget."""

from batching_conformance import declare
from corpus import breaks
from corpus.packing import Padded
from corpus.threaded_batchers.packing_bases import LaneSender, PatientSender, TimerPerKey


@breaks("weight-limit")
@declare(weights="padded")
class SumsThoughItPads(LaneSender):
    """B=4; weights 3, 1 leave together, though they pad to 6."""


@breaks("weight-limit", "never-early")
@declare(weights="sum")
class PadsThoughItSums(Padded, LaneSender):
    """B=4; weights 3, 1 leave apart."""


@breaks("weight-limit", "exactly-once", "own-result")
@declare(weights="sum")
class DropsAnExactFit(LaneSender):
    """B=4; one of weight 4 is neither small enough to queue nor large enough to refuse."""

    def add(self, request):
        if request.item.weight > self.budget:
            raise ValueError("the request is too large")
        if request.item.weight < self.budget:
            super().add(request)


@breaks("no-stall", "never-late", "deadline-reset", "weight-limit")
@declare(weights="sum")
class OverflowOpensABatchWithNoTimer(TimerPerKey):
    """N=3, B=4; weights 3, 3: the old timer is still in the table, so b gets none."""

    def on_overflow(self, key):
        self.dispatch(self.lanes.pop(key))


@breaks("oversized", "exactly-once", "own-result")
@declare(weights="sum")
class OversizedFailsThoseBeforeIt(TimerPerKey):
    """B=4; weights 1, 5: a gets b's error, and is never emitted."""

    def add(self, request):
        if self.fits([request]):
            super().add(request)
            return
        self.disarm(request.item.key)
        batch = [*self.lanes.pop(request.item.key, ()), request]
        self.fail(batch, ValueError("the batch is too large"))


@breaks("oversized", "weight-limit")
@declare(weights="sum")
class FirstRequestIsFreeIfOversized(PatientSender):
    """B=4; weights 5, 1: a is let in so that it cannot block the queue, and b joins it."""

    def fits(self, batch):
        return super().fits(batch if super().fits(batch[:1]) else batch[1:])


@breaks("shutdown", "weight-limit")
@declare(weights="sum")
class ClosingSendsOnlyWhatFits(PatientSender):
    """N=3, B=4; weights 3, 3 are pending at closing. A short batch is taken for the last."""

    def work(self):
        while batch := self.next_batch():
            self.handle(batch)
            if self.was_last:
                return

    def pop(self, key):
        batch = super().pop(key)
        self.was_last = self.closed and len(batch) < self.max_batch_size
        return batch


@breaks("weight-limit")
@declare(weights="sum")
class WeighsThenLocksAgainToAppend(TimerPerKey):
    """N=3, B=4; 0, 0 of weights 3, 3: both callers find room, and then both append."""

    def accept(self, request):
        key = request.item.key
        with self.lock:
            if not self.has_room(key, request):
                self.flush(key)
        with self.lock:  # Held here.
            self.admit()
            self.append(key, request)
            if self.is_complete(key):
                self.flush(key)
            elif key not in self.timers:
                self.arm(key)
