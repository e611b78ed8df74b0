"""The reference scheduler."""

from collections.abc import Callable
from typing import Generic, TypeVar

from batching_reference._arguments import require_count, require_finite

Id = TypeVar("Id")


class BatchScheduler(Generic[Id]):
    """Groups request IDs into batches, by a size limit and a wait limit.

    It has no timer and no lock: the caller polls :meth:`flush_due`, from one thread at a time.
    ``now_ms`` returns the time in milliseconds, and must never go back.
    """

    def __init__(
        self, max_batch_size: int, max_wait_ms: float, now_ms: Callable[[], float]
    ) -> None:
        self._max_batch_size = require_count("max_batch_size", max_batch_size, minimum=1)
        self._max_wait_ms = require_finite("max_wait_ms", max_wait_ms, minimum=0)
        if not callable(now_ms):
            raise TypeError(f"now_ms must be a callable that returns the time, not {now_ms!r}")
        self._now_ms = now_ms
        self._pending: list[Id] = []
        self._deadline_ms: float | None = None

    @property
    def deadline_ms(self) -> float | None:
        """The first clock reading at which the pending batch is due; None if nothing pends."""
        return self._deadline_ms

    def add(self, request_id: Id) -> list[Id] | None:
        """Queue a request, and return the batch if that fills it."""
        if not self._pending:
            self._deadline_ms = self._read_clock() + self._max_wait_ms
        self._pending.append(request_id)
        if len(self._pending) >= self._max_batch_size:
            return self.flush_all()
        return None

    def flush_due(self) -> list[Id] | None:
        """Return all that is pending, if the oldest request has waited ``max_wait_ms``."""
        # Not now - arrival >= wait: in floats, that can be false at the very deadline.
        if self._deadline_ms is not None and self._read_clock() >= self._deadline_ms:
            return self.flush_all()
        return None

    def flush_all(self) -> list[Id] | None:
        """Return all that is pending, due or not."""
        if not self._pending:
            return None
        batch, self._pending, self._deadline_ms = self._pending, [], None
        return batch

    def _read_clock(self) -> float:
        now = self._now_ms()
        return now if type(now) is int else require_finite("the result of now_ms()", now)
