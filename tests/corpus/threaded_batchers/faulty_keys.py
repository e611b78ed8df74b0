"""Threaded batchers with one fault each, in how they keep keys apart. x and y are keys."""

from batching_conformance import declare
from corpus import breaks
from corpus.threaded_batchers.packing_bases import LaneSender, TimerPerKey


@breaks("one-key")
@declare(keys=True)
class TopsUpFromAnotherKey(LaneSender):
    """N=3; 0, 1 with two keys: a batch that leaves at its deadline is filled with what there is."""

    def pop(self, key):
        batch = super().pop(key)
        for other, lane in list(self.lanes.items()):
            if len(batch) + len(lane) <= self.max_batch_size:
                batch += self.lanes.pop(other)
        return batch


@breaks("never-late", "one-key")
@declare(keys=True)
class SleepsUntilTheLatestKeyIsDue(LaneSender):
    """N=2; 0, 4 with two keys: [a]@14."""

    def next_due(self):
        return max(self.due_at(lane) for lane in self.lanes.values())


@breaks("shutdown", "one-key")
@declare(keys=True)
class ClosingFlushesOneKey(TimerPerKey):
    """Every timer is cancelled, and only the first key's batch leaves."""

    def finish(self):
        for key in list(self.timers):
            self.disarm(key)
        if self.lanes:
            self.flush(next(iter(self.lanes)))
        self.lanes.clear()


@breaks("handler-error", "one-key")
@declare(keys=True)
class FailedKeyStaysPaused(LaneSender):
    """A key is paused after a failure if others are waiting, and nothing resumes it."""

    paused = frozenset()

    def on_error(self, batch, error):
        with self.lock:
            if self.lanes.keys() - {batch[0].item.key}:
                self.paused |= {batch[0].item.key}
        super().on_error(batch, error)

    def put(self, request):
        if request.item.key not in self.paused:
            super().put(request)


@breaks("exactly-once", "shutdown", "own-result")
@declare(keys=True)
class LooksUpItsLaneBeforeLocking(LaneSender):
    """N=2; 0, 0 with one key: both callers find no lane, and the second replaces the first's."""

    def accept(self, request):
        key = request.item.key
        is_new = key not in self.lanes
        with self.lock:  # Held here.
            self.admit()
            if is_new:
                self.lanes[key] = []
            self.add(request)
