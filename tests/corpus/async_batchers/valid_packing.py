"""Conforming asyncio batchers with a budget or keys, which use what the rules leave free."""

from batching_conformance import Rejected, declare
from corpus import conforms
from corpus.async_batchers.packing_bases import (
    LanePump,
    LaneWorker,
    PatientPump,
    TimerPerKey,
    Withdrawing,
)
from corpus.async_batchers.timer_bases import Drainer, Ticker
from corpus.packing import Lanes, Packing, Padded, RunningTotals


@conforms
@declare(weights="sum")
class LeavesAtItsBudget(TimerPerKey):
    """A batch at its budget leaves at once, and so does an oversized request."""


@conforms
@declare(weights="sum")
class WaitsAtItsBudget(RunningTotals, TimerPerKey):
    """A batch at or over its budget stays until its deadline, or until the next request comes."""


@conforms
@declare(weights="sum", keys=True)
class CutsOnlyAtTheDeadline(PatientPump):
    """A request that does not fit sends nothing, and keeps its own deadline."""


@conforms
@declare(weights="padded", keys=True)
class PadsToTheLongest(Padded, LaneWorker):
    """One model serves every key, and pads its batches."""


@conforms
@declare(weights="padded")
class FailsOversizedRequests(Padded, TimerPerKey):
    """The caller of a request that can never fit gets an error through its future."""

    def accept(self, request):
        if self.fits([request]):
            super().accept(request)
        else:
            self.fail([request], ValueError("the request is too large"))


@conforms
@declare(weights="sum")
class FlushesAndRejectsOversized(TimerPerKey):
    """It makes room first, and only then finds that the request can never fit."""

    def append(self, key, request):
        if not self.fits([request]):
            raise Rejected("the request is too large")
        super().append(key, request)


@conforms
@declare(weights="sum", keys=True)
class WithdrawsFromItsLane(Withdrawing):
    """A caller who gives up frees its share of the budget."""


@conforms
@declare(keys=True)
class AnotherKeySendsTheBatch(TimerPerKey):
    """Only one batch is ever open."""

    def accept(self, request):
        if request.item.key not in self.lanes:
            self.flush_all()
        super().accept(request)


@conforms
@declare(keys=True)
class OneCountAndTimerForAllKeys(TimerPerKey):
    """Everything leaves together, split by key, with the keys in reverse order."""

    def accept(self, request):
        super().accept(request)
        if sum(map(len, self.lanes.values())) >= self.max_batch_size:
            self.flush_all()

    def on_timer(self, key, batch):
        self.flush_all()

    def flush_all(self):
        for key in sorted(self.lanes, reverse=True):
            self.flush(key)


@conforms
@declare(keys=True)
class SendsOldestKeyToMakeRoom(TimerPerKey):
    """At most 16 keys are open. A further one sends the oldest batch early."""

    def append(self, key, request):
        if key not in self.lanes and len(self.lanes) == 16:
            self.flush(next(iter(self.lanes)))
        super().append(key, request)


@conforms
@declare(timer="idle", weights="sum", keys=True)
class AnyKeyRestartsTheWait(LanePump):
    """Partial batches leave only when the traffic of all keys has paused."""

    def put(self, request):
        self.last_arrival = request.arrived
        super().put(request)

    def due_at(self, lane):
        return self.last_arrival + self.wait_s


@conforms
@declare(timer="periodic", full_batch_waits=True, weights="sum", keys=True)
class TickEmptiesEveryLane(Lanes, Ticker):
    """Nothing leaves between ticks."""

    def accept(self, request):
        self.put(request)

    def flush(self):
        while self.lanes:
            self.dispatch(self.pop(next(iter(self.lanes))))


@conforms
@declare(timer="none", weights="padded", keys=True)
class DrainsRunsOfOneKey(Padded, Packing, Drainer):
    """One queue and no timer. A batch ends at the first request that cannot join it."""

    def take(self):
        batch = [self.pending.pop(0)]
        while self.pending and len(batch) < self.max_batch_size:
            head = self.pending[0]
            if head.item.key != batch[0].item.key or not self.fits([*batch, head]):
                break
            batch.append(self.pending.pop(0))
        return batch
