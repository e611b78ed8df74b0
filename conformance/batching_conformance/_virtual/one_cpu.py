"""Keeping threads that take turns on one processor, where handing the turn on is far cheaper."""

import ctypes
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress


@contextmanager
def on_one_cpu() -> Iterator[None]:
    """For the calling thread and all that it starts. It changes only the speed."""
    with ExitStack() as stack:
        if sys.platform == "linux":
            with suppress(OSError):  # A sandbox may forbid it.
                cpus = os.sched_getaffinity(0)
                os.sched_setaffinity(0, {ctypes.CDLL(None).sched_getcpu()} & cpus)
                stack.callback(os.sched_setaffinity, 0, cpus)
                # Otherwise a thread that is woken runs at once, only to find the GIL still taken.
                if os.sched_getscheduler(0) == os.SCHED_OTHER:
                    os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
                    stack.callback(os.sched_setscheduler, 0, os.SCHED_OTHER, os.sched_param(0))
        yield
