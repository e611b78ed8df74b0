"""Asyncio batchers with one fault each, in how they keep a budget. B is that budget."""

from batching_conformance import declare
from corpus import breaks
from corpus.async_batchers.packing_bases import (
    LanePump,
    LaneWorker,
    PatientPump,
    TimerPerKey,
    Withdrawing,
)
from corpus.packing import RunningTotals


@breaks("weight-limit", "exactly-once")
@declare(weights="sum")
class RefusesAnExactFit(TimerPerKey):
    """B=4; one of weight 4 is taken for too large."""

    def accept(self, request):
        if request.item.weight >= self.budget:
            raise ValueError("the request is too large")
        super().accept(request)


@breaks("weight-limit")
@declare(weights="sum")
class SplitsAnExactFit(LanePump):
    """B=4; weights 2, 2 leave apart."""

    def fits(self, batch):
        return self.weigh(batch) < self.budget


@breaks("weight-limit")
@declare(weights="sum")
class BudgetSendsButDoesNotCap(TimerPerKey):
    """B=3; weights 2, 2 leave together."""

    def has_room(self, key, request):
        return True


@breaks("weight-limit")
@declare(weights="padded")
class PadsToTheNewest(TimerPerKey):
    """B=6; weights 3, 1, 1 leave together, though they pad to 9."""

    def weigh(self, batch):
        return len(batch) * batch[-1].item.weight


@breaks("weight-limit")
@declare(weights="sum")
class ForgetsWeightThatOverflowed(RunningTotals, TimerPerKey):
    """B=4; weights 3, 3, 3: b opens the next batch with a total of 0, so c joins it."""

    def put(self, request):
        overflows = not self.has_room(request.item.key, request) and bool(self.lanes)
        super().put(request)
        if overflows and request.item.weight <= self.budget:
            self.reset_total(request.item.key)


@breaks("deadline-reset", "never-early", "weight-limit")
@declare(weights="sum")
class TimedFlushKeepsTheTotal(RunningTotals, TimerPerKey):
    """B=4; 0, 15, 16 of weights 2, 2, 1: a still counts, so c sends b early."""

    def on_timer(self, key, batch):
        total = self.totals[key]
        super().on_timer(key, batch)
        self.totals[key] = total


@breaks("never-late", "deadline-reset", "weight-limit")
@declare(weights="sum")
class LeftoverWaitsAgain(PatientPump):
    """N=3, B=4; 0, 1 of weights 3, 3: [b]@20."""

    def pop(self, key):
        batch = super().pop(key)
        for request in self.lanes.get(key, ()):
            request.arrived = self.loop.time()
        return batch


@breaks("fifo", "weight-limit")
@declare(weights="sum")
class FillsGapsWithLaterRequests(PatientPump):
    """N=4, B=4; weights 3, 3, 1: [ac], [b]."""

    def cut(self, lane):
        batch = lane[:1]
        for request in lane[1 : self.max_batch_size]:
            if self.fits([*batch, request]):
                batch.append(request)
        return batch


@breaks("oversized", "exactly-once", "no-stall")
@declare(weights="sum")
class PutsOversizedBackForEver(LanePump):
    """N=2, B=4; 0, 1 of weights 5, 1: a never fits, and b is stuck behind it."""

    def cut(self, lane):
        return super().cut(lane) if self.fits(lane[:1]) else []

    def due_at(self, lane):
        return super().due_at(lane) if self.fits(lane[:1]) else self.loop.time() + 1


@breaks("oversized", "fifo")
@declare(weights="sum")
class OversizedJumpsTheQueue(TimerPerKey):
    """B=4; weights 1, 5: [b], [a]."""

    def accept(self, request):
        if self.fits([request]):
            super().accept(request)
        else:
            self.dispatch([request])


@breaks("no-empty-batch", "oversized")
@declare(weights="sum")
class MakesRoomInAnEmptyBatch(RunningTotals, TimerPerKey):
    """An oversized request that comes first sends the batch before it, which is empty."""

    def on_overflow(self, key):
        if key not in self.lanes:
            self.dispatch([])
        super().on_overflow(key)


@breaks("cancellation", "weight-limit")
@declare(weights="sum")
class RefundsARequestThatStillLeaves(RunningTotals, Withdrawing):
    """B=4; weights 3, 3, and a gives up between them: its weight is freed, but [ab] leaves."""

    def withdraw(self, key, request):
        self.totals[key] -= request.item.weight


@breaks("weight-limit", "shutdown")
@declare(weights="sum")
class ClosingIgnoresTheBudget(PatientPump):
    """N=3, B=4; weights 3, 3 are pending at closing, and leave together."""

    def fits(self, batch):
        return self.closed or super().fits(batch)


@breaks("weight-limit")
@declare(weights="sum")
class CatchesUpPastTheBudget(LaneWorker):
    """Requests that a slow handler has made overdue are cut by their number alone."""

    def cut(self, lane):
        if self.loop.time() > self.due_at(lane) + 0.001:
            return lane[: self.max_batch_size]
        return super().cut(lane)


@breaks("handler-error", "weight-limit")
@declare(weights="sum")
class FailureLosesTheHeldOverRequest(LaneWorker):
    """The request that did not fit is in a local variable, which the error path starts afresh."""

    def pop(self, key):
        batch = super().pop(key)
        was_cut_short = len(batch) < self.max_batch_size and key in self.lanes
        self.held_over = self.lanes[key][0] if was_cut_short else None
        return batch

    async def on_error(self, batch, error):
        await super().on_error(batch, error)
        if self.held_over is not None:
            key = self.held_over.item.key
            self.lanes[key].remove(self.held_over)
            if not self.lanes[key]:
                del self.lanes[key]


@breaks("weight-limit", "cancellation")
@declare(weights="padded")
class PadsToTheNewestAfterACancellation(Withdrawing):
    """B=12; weights 3, 1, 1, and c gives up: the width is taken from b, so too many join."""

    def start(self):
        self.widths = {}

    def weigh(self, batch):
        newest = batch[-1].item
        return len(batch) * max(self.widths.get(newest.key, 0), newest.weight)

    def append(self, key, request):
        super().append(key, request)
        self.widths[key] = max(self.widths.get(key, 0), request.item.weight)

    def flush(self, key):
        self.widths.pop(key, None)
        super().flush(key)

    def withdraw(self, key, request):
        super().withdraw(key, request)
        if key in self.lanes:
            self.widths[key] = self.lanes[key][-1].item.weight
