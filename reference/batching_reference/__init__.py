"""Reference implementations of request batching, on the standard library alone."""

from batching_reference._clock import FakeClock
from batching_reference._scheduler import BatchScheduler

__all__ = ["BatchScheduler", "FakeClock"]
