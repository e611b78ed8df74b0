"""The lock that stands in for ``threading.Lock``, and the two other things that wait in C.

``Condition``, ``Event``, ``Semaphore``, ``Timer``, ``Queue`` and futures are all written in Python
on top of locks, so they follow.
"""

import _queue
import _thread
import queue
import threading
from collections import deque
from functools import partial
from typing import Any

from batching_conformance._virtual.world import MEMBERS, LetGo, Member, current

# The standard library's own versions in Python, which it uses where those in C are missing.
_PythonRLock: Any = threading._PyRLock  # type: ignore[attr-defined]
_PythonSimpleQueue: Any = queue._PySimpleQueue  # type: ignore[attr-defined]


def check_timeout(blocking: bool, timeout: float) -> None:
    """Raise what a real lock raises for these arguments. A free one checks them, and goes on."""
    _thread.allocate_lock().acquire(blocking, timeout)


class Lock:
    """Wraps a real lock, so it still works for a thread in real time, and after the run."""

    __slots__ = ("__weakref__", "_made_in", "_real", "_waiters")
    # To tell which of the batcher's locks outlive the case that they were made in.
    case_number = 0

    def __init__(self, real: Any = None) -> None:
        self._real: Any = real or _thread.allocate_lock()
        self._waiters: deque[Member] | None = None
        self._made_in = None if real else Lock.case_number

    def acquire(self, blocking: bool = True, timeout: float = -1) -> bool:
        me = MEMBERS.get(_thread.get_ident())  # `current`, without the cost of a call
        if me is None:
            return bool(self._real.acquire(blocking, timeout))
        if timeout != -1:
            check_timeout(blocking, timeout)
        if me.tracer is not None and blocking:
            me.tracer.before_lock(me)
        if self._made_in != Lock.case_number and self._made_in is not None:
            me.world.used_older_lock = True
        me.world.note_operation(me)
        if self._real.acquire(False):
            return True
        if not blocking or timeout == 0:
            return False
        try:
            return self._wait(me, None if timeout == -1 else timeout)
        except LetGo:
            me.world.leave(me)
        return bool(self._real.acquire(blocking, timeout))

    def release(self) -> None:
        if not self._waiters:
            self._real.release()
        elif current() is None:
            self._waiters[0].world.posted.append(partial(Lock.release, self))
        else:
            # Straight to the first in line, or a thread that polls would always take it back.
            first = self._waiters.popleft()
            first.world.wake(first)

    def locked(self) -> bool:
        return bool(self._real.locked())

    __enter__ = acquire
    # Without it, a `Condition` finds that out by trying to take the lock, at each wait and notify.
    _is_owned = locked

    def __exit__(self, *exc_info: object) -> None:
        self.release()

    def _at_fork_reinit(self) -> None:
        self._real._at_fork_reinit()
        self._waiters = None

    def _wait(self, me: Member, timeout: float | None) -> bool:
        if self._waiters is None:
            self._waiters = deque()
        waiters = self._waiters
        waiters.append(me)
        try:
            me.world.wait(me, timeout)
        except BaseException:
            if me in waiters:
                waiters.remove(me)
            else:
                self.release()
            raise
        if me not in waiters:
            return True
        waiters.remove(me)
        return False


class RLock(_PythonRLock):  # type: ignore[misc]
    """Like the one in C, it checks a timeout even if it has no need to wait."""

    def acquire(self, blocking: bool = True, timeout: float = -1) -> bool:
        if timeout != -1:
            check_timeout(blocking, timeout)
        return bool(super().acquire(blocking, timeout))


class SimpleQueue(_PythonSimpleQueue):  # type: ignore[misc]
    """Like the one in C, it checks a timeout even if it has no need to wait."""

    def get(self, block: bool = True, timeout: float | None = None) -> Any:
        if timeout is not None:
            real = _queue.SimpleQueue[None]()
            real.put(None)
            real.get(block, timeout)
        return super().get(block, timeout)
