"""Keeping the garbage collector out of the way."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    """For a stretch in which no finalizer may run at a moment of the collector's choosing."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@contextmanager
def few_collections(is_heavy: bool) -> Iterator[None]:
    """Cases and results are many small containers without cycles. Scanning them doubles a run.

    A heavy implementation keeps the usual pace, since its garbage is too large to pile up.
    """
    thresholds = gc.get_threshold()
    if not is_heavy:
        gc.set_threshold(100_000)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
