"""Three sound scheduler designs."""

import logging
import threading
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

log = logging.getLogger(__name__)
Clock = Callable[[], float]


@dataclass(frozen=True, slots=True, eq=False)
class Entry:
    request_id: Any
    enqueued_at: float


class DequeScheduler:
    """Keeps a timestamp for each request, behind a lock."""

    def __init__(self, max_batch_size: int, max_wait_ms: float, now_ms: Clock) -> None:
        if max_batch_size < 1 or max_wait_ms < 0:
            raise ValueError("the size must be positive and the wait not negative")
        self._size = max_batch_size
        self._wait = max_wait_ms
        self._now = now_ms
        self._queue: deque[Entry] = deque()
        self._lock = threading.RLock()
        self.metrics: Counter[str] = Counter()

    def __len__(self) -> int:
        return len(self._queue)

    def add(self, request_id: Any) -> list | None:
        with self._lock:
            self._queue.append(Entry(request_id, self._now()))
            self.metrics["added"] += 1
            return self._drain("size") if self._is_full() else None

    def flush_due(self) -> list | None:
        with self._lock:
            return self._drain("timeout") if self._queue and self._is_due() else None

    def flush_all(self) -> list | None:
        with self._lock:
            return self._drain("forced") if self._queue else None

    def _is_full(self) -> bool:
        return len(self._queue) >= self._size

    def _is_due(self) -> bool:
        return self._now() - self._queue[0].enqueued_at >= self._wait

    def _drain(self, reason: str) -> list:
        batch = [entry.request_id for entry in self._queue]
        self._queue.clear()
        self.metrics[reason] += 1
        log.debug("batch of %d left: %s", len(batch), reason)
        return batch


@dataclass
class Policy:
    max_batch_size: int = 32
    max_wait_ms: float = 10.0


@dataclass
class Window:
    closes_at: float
    members: list = field(default_factory=list)


class WindowScheduler:
    """Opens a window at the first arrival and hands over its list."""

    def __init__(self, max_batch_size: int, max_wait_ms: float, now_ms: Clock) -> None:
        self.policy = self._make_policy(max_batch_size, max_wait_ms)
        self.clock = now_ms
        self.window: Window | None = None
        self.windows_closed = 0

    def _make_policy(self, size: int, wait_ms: float) -> Policy:
        return Policy(size, wait_ms)

    def _open(self) -> Window:
        return Window(self.clock() + self.policy.max_wait_ms)

    def _close(self) -> list | None:
        window, self.window = self.window, None
        if window is None:
            return None
        self.windows_closed += 1
        return window.members

    def add(self, request_id: Any) -> list | None:
        if self.window is None:
            self.window = self._open()
        self.window.members.append(request_id)
        if len(self.window.members) >= self.policy.max_batch_size:
            return self._close()
        return None

    def flush_due(self) -> list | None:
        if self.window is not None and self.clock() >= self.window.closes_at:
            return self._close()
        return None

    def flush_all(self) -> list | None:
        return self._close()


class SlotScheduler:
    """Reuses its slots from one batch to the next."""

    def __init__(self, max_batch_size: int, max_wait_ms: float, now_ms: Clock) -> None:
        self.capacity = max_batch_size
        self.linger_ms = max_wait_ms
        self.now_ms = now_ms
        self.slots: list = []
        self.used = 0
        self.first_at: float | None = None

    def _start_timer(self) -> None:
        if self.first_at is None:
            self.first_at = self.now_ms()

    def _collect(self) -> list:
        return self.slots[: self.used]

    def _release(self) -> list:
        batch = self._collect()
        self.slots[: self.used] = [None] * self.used
        self.used = 0
        self.first_at = None
        return batch

    def add(self, request_id: Any) -> list | None:
        self._start_timer()
        if self.used == len(self.slots):
            self.slots.append(None)
        self.slots[self.used] = request_id
        self.used += 1
        return self._release() if self.used == self.capacity else None

    def flush_due(self) -> list | None:
        if self.used and self.now_ms() >= self.first_at + self.linger_ms:
            return self._release()
        return None

    def flush_all(self) -> list | None:
        return self._release() if self.used else None
