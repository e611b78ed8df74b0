"""Conforming schedulers, written as oddly as the contract allows."""

import heapq
import itertools
import logging
import threading
import time
from collections import deque
from dataclasses import dataclass, field
from datetime import datetime
from fractions import Fraction
from time import perf_counter
from types import SimpleNamespace

from corpus import conforms
from corpus.schedulers.base import Scheduler


@conforms
class ComparesAge(Scheduler):
    def due(self):
        return self.now() - self.started >= self.wait


@conforms
class ComparesDeadline(Scheduler):
    def due(self):
        return self.now() >= self.started + self.wait


@conforms
class ComparesCutoff(Scheduler):
    def due(self):
        return self.now() - self.wait >= self.started


@conforms
class ExactArithmetic(Scheduler):
    def due(self):
        return Fraction(self.now()) - Fraction(self.started) >= Fraction(self.wait)


class EveryForm(Scheduler):
    def verdicts(self):
        now, started, wait = self.now(), self.started, self.wait
        exact = Fraction(now) - Fraction(started) >= Fraction(wait)
        return now - started >= wait, now >= started + wait, now - wait >= started, exact


@conforms
class DueByEarliestForm(EveryForm):
    def due(self):
        return any(self.verdicts())


@conforms
class DueByLatestForm(EveryForm):
    def due(self):
        return all(self.verdicts())


@conforms
def closures(max_batch_size, max_wait_ms, now_ms):
    entries = []

    def drain():
        batch = [request_id for _, request_id in entries]
        entries.clear()
        return batch or None

    def add(request_id):
        entries.append((now_ms(), request_id))
        return drain() if len(entries) == max_batch_size else None

    def flush_due():
        return drain() if entries and now_ms() >= entries[0][0] + max_wait_ms else None

    return SimpleNamespace(add=add, flush_due=flush_due, flush_all=drain)


@conforms
def generator(max_batch_size, max_wait_ms, now_ms):
    def serve():
        reply, held, since = None, [], None
        while True:
            call, argument = yield reply
            if call == "add":
                since = since if held else now_ms()
                held.append(argument)
                release = len(held) == max_batch_size
            else:
                release = held and (call == "all" or now_ms() - since >= max_wait_ms)
            reply, held = (held, []) if release else (None, held)

    server = serve()
    next(server)
    return SimpleNamespace(
        add=lambda request_id: server.send(("add", request_id)),
        flush_due=lambda: server.send(("due", None)),
        flush_all=lambda: server.send(("all", None)),
    )


@conforms
def star_arguments(*args, **kwargs):
    return Scheduler(*args, **kwargs)


@conforms
class BatchNeverEqual(Scheduler):
    class Batch(list):
        def __eq__(self, other):
            return False

        def __ne__(self, other):
            return True

    def emit(self):
        return self.Batch(super().emit())


@conforms
class BatchRefusesComparison(Scheduler):
    class Batch(list):
        def __eq__(self, other):
            raise TypeError("batches are not comparable")

        __ne__ = __eq__

    def emit(self):
        return self.Batch(super().emit())


@conforms
class BatchWithMetadata(Scheduler):
    class Batch(list):
        def __init__(self, items, opened):
            super().__init__(items)
            self.opened = opened

        def __repr__(self):
            return f"<batch of {len(self)}>"

    def emit(self):
        return self.Batch(super().emit(), self.started)


@conforms
class FalsyWhileEmpty(Scheduler):
    def __len__(self):
        return len(self.pending)


@conforms
class RefusesInspection(Scheduler):
    def refuse(self, *args):
        raise TypeError("a scheduler is not a value")

    __bool__ = __eq__ = __ne__ = __hash__ = __repr__ = __reduce_ex__ = refuse


@conforms
class AllInstancesEqual(Scheduler):
    def __eq__(self, other):
        return True

    def __hash__(self):
        return 0


@conforms
class WallClockMetrics(Scheduler):
    def start(self):
        super().start()
        self.opened = (time.time(), time.monotonic_ns(), perf_counter(), datetime.now())

    def emit(self):
        self.real_seconds_waited = perf_counter() - self.opened[2]
        return super().emit()


@conforms
class SharedMetrics(Scheduler):
    """The class counts batches across instances, and no result depends on the count."""

    batches = 0

    def emit(self):
        type(self).batches += 1
        return super().emit()


@conforms
class LogsReprOfIds(Scheduler):
    def store(self, request_id):
        logging.getLogger(__name__).debug("queued %s", repr(request_id))
        super().store(request_id)


@conforms
class PrintsWithoutNewline(Scheduler):
    def flush_all(self):
        print('{"flushing":', len(self.pending), end=" ")
        return super().flush_all()


@conforms
class ReadsClockConstantly(Scheduler):
    def setup(self):
        self.built = self.now()

    def now(self):
        return max(self.clock() for _ in range(3))

    def add(self, request_id):
        self.now()
        return super().add(request_id)

    def flush_all(self):
        self.now()
        return super().flush_all()


@conforms
class ReadsClockOnlyIfItMatters(Scheduler):
    def start(self):
        if self.size > 1 and self.wait:
            super().start()

    def due(self):
        return not self.wait or super().due()


@conforms
class LatchesDueOnArrival(Scheduler):
    """Notes in `add` that the deadline has passed, and acts on it at the next poll."""

    def start(self):
        super().start()
        self.overdue = False

    def store(self, request_id):
        self.overdue = self.due()
        super().store(request_id)

    def due(self):
        return self.overdue or super().due()


@conforms
class CopiesImmutableIds(Scheduler):
    def store(self, request_id):
        kind = type(request_id)
        if kind is str:
            request_id = "".join(list(request_id))
        elif kind in (bytes, tuple):
            request_id = kind(list(request_id))
        elif kind is int:
            request_id = int(hex(request_id), 16)
        elif kind is float and request_id == request_id:
            request_id = float.fromhex(request_id.hex())
        super().store(request_id)


@conforms
class KeepsEmittedLists(Scheduler):
    """Holds on to recent batches, and never reads or changes them."""

    def setup(self):
        self.recent = deque(maxlen=8)

    def emit(self):
        self.recent.append(self.pending)
        return super().emit()


@conforms
class CopiesQueueOnEveryAdd(Scheduler):
    def store(self, request_id):
        self.pending = [*self.pending, request_id]


@conforms
class HeapBySequenceNumber(Scheduler):
    def setup(self):
        self.sequence = itertools.count()

    def store(self, request_id):
        heapq.heappush(self.pending, (next(self.sequence), request_id))

    def emit(self):
        return [heapq.heappop(self.pending)[1] for _ in range(len(self.pending))]


@conforms
class LinkedListWithSlots:
    __slots__ = ("clock", "deadline", "length", "size", "tail", "wait")

    def __init__(self, max_batch_size, max_wait_ms, now_ms):
        self.size, self.wait, self.clock = max_batch_size, max_wait_ms, now_ms
        self.tail, self.length = None, 0

    def add(self, item, /):
        if self.tail is None:
            self.deadline = self.clock() + self.wait
        self.tail, self.length = (item, self.tail), self.length + 1
        return self.flush_all() if self.length == self.size else None

    def flush_due(self):
        return None if self.tail is None or self.clock() < self.deadline else self.flush_all()

    def flush_all(self):
        batch, self.length = [], 0
        while self.tail is not None:
            item, self.tail = self.tail
            batch.append(item)
        return batch[::-1] or None


@conforms
@dataclass
class GrowingRing:
    max_batch_size: int
    max_wait_ms: float
    now_ms: object
    slots: list = field(default_factory=lambda: [None], init=False)
    head: int = field(default=0, init=False)
    count: int = field(default=0, init=False)

    def contents(self):
        return [self.slots[(self.head + i) % len(self.slots)] for i in range(self.count)]

    def add(self, request_id):
        if self.count == len(self.slots):
            self.slots, self.head = self.contents() + [None] * self.count, 0
        self.slots[(self.head + self.count) % len(self.slots)] = (self.now_ms(), request_id)
        self.count += 1
        return self.flush_all() if self.count == self.max_batch_size else None

    def flush_due(self):
        due = self.count and self.now_ms() - self.slots[self.head][0] >= self.max_wait_ms
        return self.flush_all() if due else None

    def flush_all(self):
        batch = [request_id for _, request_id in self.contents()]
        self.head, self.count = (self.head + self.count) % len(self.slots), 0
        return batch or None


@conforms
class LockingProxy:
    """The three methods exist only through `__getattr__`."""

    def __init__(self, max_batch_size, max_wait_ms, now_ms):
        self._inner = Scheduler(max_batch_size, max_wait_ms, now_ms)
        self._lock = threading.Lock()

    def __getattr__(self, name):
        if name not in ("add", "flush_due", "flush_all"):
            raise AttributeError(name)

        def locked(*args):
            with self._lock:
                return getattr(self._inner, name)(*args)

        return locked


@conforms
class OptionalExtras(Scheduler):
    """The default clock is the wall clock, and is unused once one is given."""

    def __init__(self, max_batch_size=8, max_wait_ms=5, now_ms=None, name="", *, on_emit=None):
        clock = (lambda: time.monotonic() * 1000) if now_ms is None else now_ms
        super().__init__(max_batch_size, max_wait_ms, clock)

    def add(self, request_id, *, tenant=None):
        return super().add(request_id)

    def flush_due(self, force=False):
        return self.flush_all() if force else super().flush_due()

    def close(self):
        raise NotImplementedError


@conforms
class ValidatesPreconditions(Scheduler):
    latest = float("-inf")

    def setup(self):
        if self.size < 1 or not 0 <= self.wait < float("inf") or not callable(self.clock):
            raise ValueError("arguments outside the preconditions")

    def now(self):
        now = self.clock()
        if not self.latest <= now < float("inf"):
            raise ValueError("the clock must be finite and must not run backwards")
        self.latest = now
        return now


@conforms
class ClockCastToFloat(Scheduler):
    """Float precision is all that the rules ask for."""

    def now(self):
        return float(self.clock())
