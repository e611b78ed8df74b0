"""Types for implementers to check against."""

from collections.abc import Callable
from typing import Any, Protocol, runtime_checkable


@runtime_checkable
class Scheduler(Protocol):
    """Each method returns the batch that it emits, or None."""

    def add(self, request_id: Any, /) -> list[Any] | None: ...

    def flush_due(self) -> list[Any] | None: ...

    def flush_all(self) -> list[Any] | None: ...


class SchedulerImplementation(Protocol):
    """What ``--batching-impl`` names: a class or a function that builds a `Scheduler`."""

    def __call__(
        self, max_batch_size: int, max_wait_ms: float, now_ms: Callable[[], float]
    ) -> Scheduler: ...
