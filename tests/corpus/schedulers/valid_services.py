"""Conforming schedulers in the style of services."""

import heapq
import itertools
import logging
import time
from collections import OrderedDict, deque
from dataclasses import dataclass, field
from fractions import Fraction
from types import SimpleNamespace
from typing import Any

from corpus import conforms
from corpus.schedulers.service_bases import Clock, DequeScheduler, SlotScheduler, WindowScheduler

log = logging.getLogger(__name__)


@conforms
class InstrumentedDeque(DequeScheduler):
    """Records wall-clock flush times for a dashboard."""

    def __init__(self, max_batch_size, max_wait_ms, now_ms, *, name="default"):
        super().__init__(max_batch_size, max_wait_ms, now_ms)
        self.name = name
        self.recent = deque(maxlen=16)

    def _drain(self, reason):
        started = time.perf_counter()
        batch = super()._drain(reason)
        self.recent.append((time.time(), len(batch), time.perf_counter() - started))
        return batch


class Batch(list):
    """A list that knows its sequence number."""

    sequence = 0


@conforms
class NumberedWindows(WindowScheduler):
    """Emits a list subclass that carries a sequence number."""

    def _close(self):
        members = super()._close()
        if members is None:
            return None
        batch = Batch(members)
        batch.sequence = self.windows_closed
        return batch


@conforms
class ExactSlots(SlotScheduler):
    """Reuses slots and compares times as fractions."""

    def flush_due(self):
        if not self.used:
            return None
        waited = Fraction(self.now_ms()) - Fraction(self.first_at)
        return self._release() if waited >= Fraction(self.linger_ms) else None


@dataclass(order=True)
class _Job:
    due_at: float
    sequence: int
    payload: Any = field(compare=False)


@conforms
@dataclass
class DeadlineHeap:
    """A dataclass over a heap, with a counter to break ties."""

    max_batch_size: int
    max_wait_ms: float
    now_ms: Clock = field(repr=False)
    _heap: list = field(default_factory=list, init=False, repr=False)
    _sequence: Any = field(default_factory=itertools.count, init=False, repr=False)

    def add(self, request_id):
        job = _Job(self.now_ms() + self.max_wait_ms, next(self._sequence), request_id)
        heapq.heappush(self._heap, job)
        return self.flush_all() if len(self._heap) >= self.max_batch_size else None

    def flush_due(self):
        if self._heap and self._heap[0].due_at <= self.now_ms():
            return self.flush_all()
        return None

    def flush_all(self):
        return [heapq.heappop(self._heap).payload for _ in range(len(self._heap))] or None


@conforms
def make_closure_scheduler(max_batch_size, max_wait_ms, now_ms):
    """A factory whose state lives in a closure."""
    ledger = OrderedDict()
    tickets = itertools.count()

    def flush_all():
        batch = [request_id for request_id, _ in ledger.values()]
        ledger.clear()
        return batch or None

    def add(request_id):
        ledger[next(tickets)] = (request_id, now_ms())
        log.debug("queued %r", request_id)
        return flush_all() if len(ledger) == max_batch_size else None

    def flush_due():
        if not ledger:
            return None
        _, since = next(iter(ledger.values()))
        return flush_all() if now_ms() - max_wait_ms >= since else None

    return SimpleNamespace(add=add, flush_due=flush_due, flush_all=flush_all)


@dataclass(frozen=True)
class _State:
    items: tuple = ()
    since: float = 0.0


@conforms
class ImmutableReducer:
    """Replaces a frozen state on each event."""

    __slots__ = ("_clock", "_size", "_state", "_wait")

    def __init__(self, max_batch_size, max_wait_ms, now_ms):
        self._size, self._wait, self._clock = max_batch_size, max_wait_ms, now_ms
        self._state = _State()

    def _commit(self, state, emit):
        self._state = _State() if emit else state
        return list(state.items) if emit and state.items else None

    def add(self, request_id):
        old = self._state
        state = _State((*old.items, request_id), old.since if old.items else self._clock())
        return self._commit(state, len(state.items) == self._size)

    def flush_due(self):
        return self._commit(self._state, self._clock() - self._state.since >= self._wait)

    def flush_all(self):
        return self._commit(self._state, True)


@conforms
class CompactedJournal:
    """Appends to a journal, moves a cursor, and compacts now and then."""

    COMPACT_AFTER = 64

    def __init__(self, max_batch_size, max_wait_ms, now_ms):
        self.settings = {"size": max_batch_size, "wait_ms": max_wait_ms}
        self._now_ms = now_ms
        self._journal = []
        self._cursor = 0

    @property
    def depth(self):
        return len(self._journal) - self._cursor

    def add(self, request_id):
        self._journal.append((self._now_ms(), request_id))
        return self.flush_all() if self.depth >= self.settings["size"] else None

    def flush_due(self):
        if not self.depth:
            return None
        waited = self._now_ms() - self._journal[self._cursor][0]
        return None if waited < self.settings["wait_ms"] else self.flush_all()

    def flush_all(self):
        batch = [request_id for _, request_id in self._journal[self._cursor :]]
        self._cursor = len(self._journal)
        if self._cursor >= self.COMPACT_AFTER:
            self._journal, self._cursor = [], 0
        return batch or None
