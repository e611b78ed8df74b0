"""The event loop on which the asyncio driver plays a case.

A stock loop works in virtual time too, and a batcher may make its own. But it opens three files,
and asks the kernel about them in each turn, which is a fifth of the cost of a small case.
"""

import asyncio
import selectors
import sys
import time
from collections.abc import Collection
from typing import Any

from batching_conformance._virtual.clock import Clock
from batching_conformance._virtual.waits import in_real_time, wait_until_readable
from batching_conformance._virtual.world import current

_ASYNCIOS_OWN = vars(asyncio.base_events)
_real_call_at = asyncio.BaseEventLoop.call_at
# Unlike the default one, these need no file.
_PlainSelector: Any = getattr(selectors, "PollSelector", selectors.SelectSelector)
_real_select = _PlainSelector.select


class _Selector(_PlainSelector):  # type: ignore[misc]
    """Another thread wakes it by a flag, where a stock loop has a pair of sockets."""

    is_woken = False
    has_files = False

    def register(self, *args: Any, **kwargs: Any) -> Any:
        self.has_files = True
        return super().register(*args, **kwargs)

    def select(self, timeout: float | None = None) -> Any:
        if (me := current()) is not None:
            wait_until_readable(me, self._is_readable, timeout)
        self.is_woken = False
        return self._ready_files() if self.has_files else []

    def _is_readable(self) -> object:
        return self.is_woken or (self.has_files and self._ready_files())

    def _ready_files(self) -> Any:
        # On Windows it is an error to ask about no files.
        return _real_select(self, 0) if self.get_map() else []


class VirtualLoop(asyncio.SelectorEventLoop):
    """A stock loop but for how it waits and is woken. It is only for a thread that takes turns."""

    _selector: _Selector
    _ready: Collection[asyncio.Handle]
    _scheduled: Collection[asyncio.TimerHandle]
    _has_sockets = False

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        super().__init__(_Selector())
        # It would fire timers this much early, which is 15.6 ms on Windows before Python 3.13.
        self._clock_resolution = 1e-9

    def time(self) -> float:
        """Like ``time.monotonic``. The loop's own readings are exact, so equal delays tie."""
        if sys._getframe(1).f_globals is _ASYNCIOS_OWN:
            return self._clock.now_ns / 1e9
        if (me := current()) is None:
            return time.monotonic()
        me.world.note_operation(me)
        return self._clock.read() / 1e9

    def call_at(self, when: float, callback: Any, *args: Any, context: Any = None) -> Any:  # type: ignore[override]
        handle = _real_call_at(self, when, callback, *args, context=context)
        self._clock.add_loop_timer(when)
        return handle

    def has_nothing_to_wait_for(self) -> bool:
        """Whether it has no callback, timer or file, and no other thread could give it one."""
        me = current()
        if me is None or len(me.world.members) > 1 or self._ready or self._selector.has_files:
            return False
        return all(timer.cancelled() for timer in self._scheduled)

    def add_signal_handler(self, *args: Any) -> None:  # type: ignore[override]
        """A signal does arrive through the sockets, so they are made after all."""
        if not self._has_sockets and (me := current()) is not None:
            in_real_time(me, super()._make_self_pipe)  # type: ignore[misc]
            self._has_sockets = True
        super().add_signal_handler(*args)

    def _make_self_pipe(self) -> None:
        pass

    def _close_self_pipe(self) -> None:
        if self._has_sockets:
            super()._close_self_pipe()  # type: ignore[misc]

    def _write_to_self(self) -> None:
        if self._selector is not None:
            self._selector.is_woken = True
