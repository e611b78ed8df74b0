"""Asyncio batchers with one fault each, in how they keep keys apart. x and y are keys."""

import zlib

from batching_conformance import declare
from corpus import breaks
from corpus.async_batchers.packing_bases import LanePump, LaneWorker, TimerPerKey, Withdrawing
from corpus.packing import RunningTotals


@breaks("one-key")
@declare(keys=True)
class TwoModelsShareABatch(TimerPerKey):
    """N=2; 0, 1 with two keys: [ab]."""

    def key_of(self, request):
        return "default"


@breaks("one-key", "no-hidden-limits")
@declare(keys=True)
class HashesKeysIntoShards(TimerPerKey):
    """Keys that fall in the same one of 64 shards share a batch."""

    def key_of(self, request):
        return zlib.crc32(request.item.key.encode()) % 64


@breaks("exactly-once", "no-hidden-limits", "no-stall", "one-key")
@declare(keys=True)
class EvictsAKeyWithItsRequests(TimerPerKey):
    """The table holds 128 keys. One more evicts the oldest, whose callers hang."""

    def append(self, key, request):
        if key not in self.lanes and len(self.lanes) == 128:
            oldest = next(iter(self.lanes))
            self.disarm(oldest)
            del self.lanes[oldest]
        super().append(key, request)


@breaks("no-stall", "never-late", "one-key")
@declare(keys=True)
class OnlyTheFirstKeyGetsATimer(TimerPerKey):
    """N=2; 0, 1 with two keys: a timer is running, so b gets none, and that one sends only a."""

    def arm(self, key):
        if not self.timers:
            super().arm(key)


@breaks("never-late", "deadline-reset", "one-key")
@declare(keys=True)
class FullBatchRestartsEveryKeysWait(TimerPerKey):
    """N=2; 0, 4, 5 with keys x, y, y: [a]@15."""

    def flush(self, key):
        was_full = len(self.lanes.get(key, ())) == self.max_batch_size
        super().flush(key)
        if was_full:
            for other in self.lanes:
                self.disarm(other)
                self.arm(other)


@breaks("no-stall", "never-late", "deadline-reset", "one-key")
@declare(keys=True)
class ReturningKeyFindsItsSenderGone(TimerPerKey):
    """A sweep retires the timer of a key that paused for 20 waits while others were served.

    The key stays in the table, so it gets no new timer when it comes back.
    """

    def start(self):
        self.last_seen = {}
        self.retired = set()

    def accept(self, request):
        self.last_seen[request.item.key] = request.arrived
        for key, seen in self.last_seen.items():
            if key not in self.lanes and request.arrived - seen > 20 * self.wait_s:
                self.retired.add(key)
        super().accept(request)

    def arm(self, key):
        if key not in self.retired:
            super().arm(key)


@breaks("never-late", "deadline-reset", "one-key")
@declare(weights="sum", keys=True)
class TrustsTheFirstLaneToBeOldest(LanePump):
    """B=4; 0, 1, 5 with keys x, y, x and weights 3, 1, 3: x stays first with c, so [b]@15."""

    def next_due(self):
        return self.due_at(next(iter(self.lanes.values())))


@breaks("weight-limit", "one-key")
@declare(weights="sum", keys=True)
class OneKeysBatchResetsEveryTotal(RunningTotals, TimerPerKey):
    """B=4; 0, 5, 11 with keys x, y, y, each of weight 3: [a]@10 clears y's total, so [bc]."""

    def reset_total(self, key):
        self.totals.clear()


@breaks("shutdown", "one-key")
@declare(keys=True)
class ClosingMergesTheKeys(TimerPerKey):
    """What is pending at closing is cut by size alone."""

    def flush_all(self):
        rest = [request for lane in self.lanes.values() for request in lane]
        self.lanes.clear()
        for start in range(0, len(rest), self.max_batch_size):
            self.dispatch(rest[start : start + self.max_batch_size])


@breaks("handler-error", "one-key")
@declare(keys=True)
class FailureOfOneKeyFailsTheOthers(LaneWorker):
    """When a batch of x fails, the pending callers of y get its error too."""

    async def on_error(self, batch, error):
        await super().on_error(batch, error)
        for key in self.lanes.keys() - {batch[0].item.key}:
            self.fail(self.lanes.pop(key), error)


@breaks("cancellation", "one-key")
@declare(keys=True)
class EmptiedLaneCancelsEveryTimer(Withdrawing):
    """N=2; 0, 1 with two keys, and a gives up: b has lost its timer."""

    def withdraw(self, key, request):
        super().withdraw(key, request)
        if key not in self.lanes:
            for other in list(self.timers):
                self.disarm(other)
