"""What a thread that takes turns does in place of a call that waits, or starts a thread.

Most functions here take that thread and the real function, and then the call's own arguments.
"""

import _thread
import socket
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from selectors import EVENT_WRITE
from typing import Any, Protocol

from batching_conformance._virtual.locks import check_timeout
from batching_conformance._virtual.stand_ins import ClockSource, real_sleep
from batching_conformance._virtual.world import MEMBERS, LetGo, Member, current

WAITS_FOR_IO = "waits for real I/O"
# In seconds: the longest that `time.sleep` takes, and a wait that any selector takes.
_MOST_SLEEP, _SAFE_SELECT = 2**63 // 10**9, 24 * 3600
_real_start = threading.Thread.start


class Observer(Protocol):
    """Hears of what the patches see. It is the `Session`."""

    def adopt(self, thread: threading.Thread) -> Member: ...

    def note_error(self, error: BaseException) -> None: ...

    def note_pool(self, pool: ThreadPoolExecutor) -> None: ...

    def note_unsupported(
        self, what: str, *, is_certain: bool = False, lasts: bool = False
    ) -> bool: ...


class VirtualClocks(ClockSource):
    """Virtual time for the threads that take turns, and the real time for all others."""

    def monotonic_ns(self, real_ns: int) -> int:
        if (me := current()) is None:
            return real_ns
        me.world.note_operation(me)
        return me.world.clock.read()

    def wall_ns(self, real_ns: int) -> int:
        if (me := current()) is None:
            return real_ns
        me.world.note_operation(me)
        return me.world.clock.read_wall()

    def sleep(self, seconds: float) -> None:
        me = current()
        if me is None or not hasattr(seconds, "__float__") or not 0 <= seconds <= _MOST_SLEEP:
            real_sleep(seconds)  # which also raises the usual error for a wrong argument
            return
        if not isinstance(seconds, (float, int)):
            real_sleep(seconds * 0)  # Which other kinds of number it takes depends on the version.
        try:
            me.world.wait(me, float(seconds))
        except LetGo:
            me.world.leave(me)
            real_sleep(seconds)


def in_real_time(me: Member, real: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Make a call that really waits. Like computing, it keeps the turn and takes no time."""
    del MEMBERS[_thread.get_ident()]
    try:
        return real(*args, **kwargs)
    finally:
        if me in me.world.members:  # If it took too long, it has been expelled.
            MEMBERS[_thread.get_ident()] = me


def start_in_real_time(thread: threading.Thread) -> None:
    """Starting waits for the new thread to come alive, which it does without a turn."""
    in_real_time(MEMBERS[_thread.get_ident()], _real_start, thread)


def start(observer: Observer, me: Member, real: Any, thread: threading.Thread) -> None:
    if thread.ident is not None:
        real(thread)  # It raises the error for starting twice.
    member, run = observer.adopt(thread), thread.run

    def run_in_turns() -> None:
        nonlocal run
        try:
            member.turn.acquire()
            member.world.begin(member)
            run()
        except SystemExit:
            pass
        except BaseException as error:
            if member.is_let_go:
                raise
            observer.note_error(error)
        finally:
            del run, vars(thread)["run"]
            member.world.end(member)

    # A thread that cannot be ended must not keep the interpreter from exiting.
    thread.daemon = True
    vars(thread)["run"] = run_in_turns
    start_in_real_time(thread)
    me.world.members.append(member)
    me.world.ready.append(member)


def join(me: Member, real: Any, thread: threading.Thread, timeout: float | None = None) -> None:
    other = next((member for member in me.world.members if member.thread is thread), None)
    if other is None or other is me:
        real(thread, timeout)
        return
    if timeout is not None:
        timeout = max(timeout, 0)
        check_timeout(True, timeout)
    other.joiners.append(me)
    try:
        has_ended = me.world.wait(me, timeout)
    finally:
        other.joiners.remove(me)
    if has_ended:
        real(thread)


def select(
    observer: Observer, me: Member, real: Any, selector: Any, timeout: float | None = None
) -> Any:
    if timeout is not None and not timeout <= _SAFE_SELECT:
        in_real_time(me, _check_select_timeout, real, selector, timeout)
    # An event loop always watches one socket of its own, through which other threads wake it.
    if len(selector.get_map()) > 1:
        observer.note_unsupported(WAITS_FOR_IO)
    wait_until_readable(me, partial(real, selector, 0), timeout)
    return real(selector, 0)


def wait_until_readable(
    me: Member, is_readable: Callable[[], object], timeout: float | None
) -> None:
    """With a timeout of 0, as in each turn of a busy event loop, the other threads go first."""
    world = me.world
    if timeout == 0 and len(world.members) == 1:
        world.on_switch()
        world.note_operation(me, turns=1)
    elif timeout != 0 and is_readable():
        world.note_operation(me)
    else:
        world.selecting[me] = is_readable
        try:
            world.wait(me, timeout)
        finally:
            del world.selecting[me]


def _check_select_timeout(real: Any, selector: Any, timeout: float) -> None:
    """Raise what such a selector raises for this timeout, by asking one that need not wait."""
    near, far = socket.socketpair()
    with near, far, type(selector)() as ready:
        ready.register(near, EVENT_WRITE)
        real(ready, timeout)
