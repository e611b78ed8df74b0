"""Conforming threaded batchers with a budget or keys, which use what the rules leave free."""

from batching_conformance import Rejected, declare
from corpus import conforms
from corpus.packing import Padded, RunningTotals
from corpus.threaded_batchers.packing_bases import LaneSender, PatientSender, TimerPerKey


@conforms
@declare(weights="sum", keys=True)
class AccumulatesByPartition(LaneSender):
    """As a message producer does. A request that does not fit sends the batch before it."""


@conforms
@declare(weights="padded")
class PadsAtTheDeadline(Padded, PatientSender):
    """A request that does not fit sends nothing, and keeps its own deadline."""


@conforms
@declare(weights="sum", keys=True)
class OpensABatchForEachKey(RunningTotals, TimerPerKey):
    """Keys have their own totals and timers, and their handlers run side by side."""


@conforms
@declare(weights="sum")
class RejectsOversizedAtTheDoor(LaneSender):
    """Even when it is idle."""

    def add(self, request):
        if not self.fits([request]):
            raise Rejected("the request is too large")
        super().add(request)


@conforms
@declare(weights="sum")
class FailsOversizedInItsTurn(PatientSender):
    """An oversized request waits like any other, and gets an error in place of the handler."""

    def run(self, batch):
        if not self.fits(batch):
            raise ValueError("the request is too large")
        return super().run(batch)


@conforms
@declare(weights="sum", keys=True)
class OneBudgetForAllKeys(TimerPerKey):
    """When the open batches together reach the budget, the heaviest leaves."""

    def add(self, request):
        super().add(request)
        weights = {key: self.weigh(lane) for key, lane in self.lanes.items()}
        if sum(weights.values()) >= self.budget:
            self.flush(max(weights, key=weights.get))


@conforms
@declare(timer="idle", keys=True)
class DebouncesEachKey(LaneSender):
    """A key's batch leaves when that key's traffic has paused."""

    def due_at(self, lane):
        return lane[-1].arrived + self.wait_s


@conforms
@declare(timer="none", weights="sum", keys=True)
class ServesKeysInTurn(LaneSender):
    """It has no timer, and a key that was served goes to the back."""

    def lane_is_full(self, lane):
        return True

    def pop(self, key):
        self.lanes[key] = self.lanes.pop(key)
        return super().pop(key)
