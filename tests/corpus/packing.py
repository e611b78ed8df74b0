"""Two ways to keep keys apart and batches within a budget, for asyncio and for threads alike."""

import math

# A timer may fire this much before its deadline, as floats are rounded.
SLACK_S = 1e-6


class Packing:
    """Knows what may share a batch. It comes before a batcher among a class's bases."""

    def __init__(self, max_batch_size, max_wait_ms, emit, max_batch_weight=math.inf):
        self.budget = max_batch_weight
        # The pending requests of each key, oldest first. No lane is empty.
        self.lanes = {}
        super().__init__(max_batch_size, max_wait_ms, emit)

    def key_of(self, request):
        return request.item.key

    def weigh(self, batch):
        return sum(request.item.weight for request in batch)

    def fits(self, batch):
        return self.weigh(batch) <= self.budget


class Padded:
    """Weighs a batch as a model does that pads each request to the longest."""

    def weigh(self, batch):
        return len(batch) * max(request.item.weight for request in batch)


class Lanes(Packing):
    """Requests queue by key, and a batch is cut from a lane only when it is about to leave."""

    def put(self, request):
        self.lanes.setdefault(self.key_of(request), []).append(request)

    def due_at(self, lane):
        return lane[0].arrived + self.wait_s

    def next_due(self):
        return min(self.due_at(lane) for lane in self.lanes.values())

    def lane_is_full(self, lane):
        return len(lane) >= self.max_batch_size or not self.fits(lane)

    def pop_ready(self, now):
        """A batch from the first lane that is full or due, or an empty list."""
        for key, lane in self.lanes.items():
            if self.closed or self.lane_is_full(lane) or self.due_at(lane) <= now + SLACK_S:
                return self.pop(key)
        return []

    def pop(self, key):
        batch = self.cut(self.lanes[key])
        for request in batch:
            self.lanes[key].remove(request)
        if not self.lanes[key]:
            del self.lanes[key]
        return batch

    def cut(self, lane):
        batch = lane[:1]
        for request in lane[1 : self.max_batch_size]:
            if not self.fits([*batch, request]):
                break
            batch.append(request)
        return batch


class OpenBatches(Packing):
    """Each key has one open batch and one timer. A subclass has `call_later` and `dispatch`."""

    def __init__(self, *args, **kwargs):
        self.timers = {}
        super().__init__(*args, **kwargs)

    def put(self, request):
        key = self.key_of(request)
        if not self.has_room(key, request):
            self.on_overflow(key)
        self.append(key, request)
        if self.is_complete(key):
            self.flush(key)
        elif key not in self.timers:
            self.arm(key)

    def has_room(self, key, request):
        return key not in self.lanes or self.fits([*self.lanes[key], request])

    def on_overflow(self, key):
        self.flush(key)

    def append(self, key, request):
        self.lanes.setdefault(key, []).append(request)

    def is_complete(self, key):
        batch = self.lanes[key]
        return len(batch) >= self.max_batch_size or self.weigh(batch) >= self.budget

    def arm(self, key):
        self.timers[key] = self.call_later(self.wait_s, self.on_timer, key, self.lanes[key])

    def disarm(self, key):
        if timer := self.timers.pop(key, None):
            timer.cancel()

    def on_timer(self, key, batch):
        if self.lanes.get(key) is batch:
            self.flush(key)

    def flush(self, key):
        self.disarm(key)
        if batch := self.lanes.pop(key, None):
            self.dispatch(batch)

    def flush_all(self):
        for key in list(self.lanes):
            self.flush(key)


class RunningTotals(OpenBatches):
    """Keeps the weight of each open batch up to date, so that it need not add it up again."""

    def __init__(self, *args, **kwargs):
        self.totals = {}
        super().__init__(*args, **kwargs)

    def has_room(self, key, request):
        return self.totals.get(key, 0) + request.item.weight <= self.budget

    def append(self, key, request):
        super().append(key, request)
        self.totals[key] = self.totals.get(key, 0) + request.item.weight

    def is_complete(self, key):
        return len(self.lanes[key]) >= self.max_batch_size

    def flush(self, key):
        self.reset_total(key)
        super().flush(key)

    def reset_total(self, key):
        self.totals.pop(key, None)
