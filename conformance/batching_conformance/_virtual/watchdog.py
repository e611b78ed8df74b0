"""Noticing a thread that blocks for real, and so keeps the turn from all the others."""

import _thread
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from batching_conformance._core.abort import stack_of
from batching_conformance._virtual.world import World

_TICK_SECONDS = 0.1
# Counted in ticks and not read off a clock, so that a busy or suspended machine is no stall.
_STALL_TICKS = 20


@contextmanager
def watching(world: World, on_stall: Callable[[], None]) -> Iterator[None]:
    """Call ``on_stall`` whenever the running thread has been idle in real time for two seconds."""
    stop = _thread.allocate_lock()
    stop.acquire()

    def watch() -> None:
        ticks, switches, cpu_seconds = 0, world.switches, time.process_time()
        while not stop.acquire(timeout=_TICK_SECONDS):
            before = switches, cpu_seconds
            switches, cpu_seconds = world.switches, time.process_time()
            is_idle = switches == before[0] and cpu_seconds - before[1] < _TICK_SECONDS / 100
            ticks = ticks + 1 if is_idle else 0
            if ticks >= _STALL_TICKS and not _is_in_debugger(world):
                ticks = 0
                on_stall()

    thread = threading.Thread(target=watch, name="pytest-batching watchdog", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.release()
        thread.join()


def _is_in_debugger(world: World) -> bool:
    frame = sys._current_frames().get(world.running.thread.ident or 0)
    debugger = getattr(sys.modules.get("bdb"), "__file__", None)
    return any(file == debugger for file, _, _ in stack_of(frame))
