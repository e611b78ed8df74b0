"""Patching the standard library for virtual time.

Some of the names are private. Those are all in this file, and the tests try each of them on every
supported version of Python.
"""

import _thread
import asyncio
import concurrent.futures.thread
import logging
import queue
import selectors
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from types import ModuleType
from typing import Any, Protocol

from batching_conformance._virtual import real_waits
from batching_conformance._virtual.files import is_own_file
from batching_conformance._virtual.locks import Lock, RLock, SimpleQueue, check_timeout
from batching_conformance._virtual.rebind import Rebinder
from batching_conformance._virtual.stand_ins import REPLACEMENTS, ClockSource, real_sleep
from batching_conformance._virtual.world import MEMBERS, Member, current

# The same object up to Python 3.12, and a function and a class after that.
_LOCK_MAKERS = (_thread.allocate_lock, threading.Lock)
_REBINDER = Rebinder(
    *REPLACEMENTS,
    *((maker, Lock) for maker in _LOCK_MAKERS),
    (_thread.RLock, RLock),
    (queue.SimpleQueue, SimpleQueue),
)
_real_start = threading.Thread.start
# The longest sleep that the real one takes, and the longest wait of an event loop's.
_MOST_SLEEP, _MOST_SELECT = 2**63 // 10**9, 24 * 3600
_LOOPS_OWN = vars(asyncio.base_events)
POOL_STATE = ("_work_queue", "_idle_semaphore", "_threads", "_shutdown_lock")


class Observer(real_waits.Witness, Protocol):
    """Who hears of what the patches see."""

    def adopt(self, thread: threading.Thread) -> Member: ...

    def note_error(self, error: BaseException) -> None: ...

    def note_pool(self, pool: ThreadPoolExecutor) -> None: ...


class _VirtualClocks(ClockSource):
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
        if not isinstance(seconds, float | int):
            real_sleep(seconds * 0)  # Which other kinds of number it takes depends on the version.
        me.world.wait(me, float(seconds))


@contextmanager
def patched(observer: Observer) -> Iterator[None]:
    methods: list[tuple[Any, str, Callable[..., Any]]] = [
        (threading.Thread, "start", partial(_start, observer)),
        (threading.Thread, "join", _join),
        (selectors.DefaultSelector, "select", partial(_select, observer)),
        (asyncio.BaseEventLoop, "call_at", _call_at),
        (ThreadPoolExecutor, "submit", partial(_submit, observer)),
        (asyncio.BaseEventLoop, "call_soon_threadsafe", partial(_call_soon_threadsafe, observer)),
        (subprocess.Popen, "communicate", _in_real_time),
        (subprocess.Popen, "wait", _in_real_time),
        *real_waits.watched(observer),
    ]
    if hasattr(selectors, "PollSelector"):
        methods.append((selectors.PollSelector, "select", partial(_select, observer)))
    with ExitStack() as stack:
        stack.enter_context(_REBINDER.applied())
        stack.enter_context(_VirtualClocks().in_charge())
        for owner, name, replacement in methods:
            stack.enter_context(replaced_for_members(owner, name, replacement))
        for module in (concurrent.futures.thread, logging):
            stack.enter_context(existing_locks_wrapped(module))
        yield


def replaced_for_members(
    owner: Any, name: str, replacement: Callable[..., Any]
) -> AbstractContextManager[None]:
    """Have a method call ``replacement(me, real, ...)``, but only in threads that take turns."""
    real = getattr(owner, name)

    def method(*args: Any, **kwargs: Any) -> Any:
        me = current()
        return real(*args, **kwargs) if me is None else replacement(me, real, *args, **kwargs)

    # A class may keep a module's function as an attribute, which then must not bind.
    return _replaced(owner, name, method if isinstance(owner, type) else partial(method))


@contextmanager
def _replaced(owner: Any, name: str, value: object) -> Iterator[None]:
    was_own, before = name in vars(owner), getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        if was_own:
            setattr(owner, name, before)
        else:
            delattr(owner, name)


@contextmanager
def existing_locks_wrapped(module: ModuleType) -> Iterator[None]:
    """Replace the real locks that a module, its classes or its own objects hold already.

    A thread that blocked on one of those would keep its turn, and nobody could release the lock.
    """
    owners = [module, *filter(_is_own_object, vars(module).values())]
    wrappers: dict[int, object] = {}
    with ExitStack() as stack:
        for owner in owners:
            for name, value in list(vars(owner).items()):
                if type(value) is _thread.LockType:
                    wrapper = wrappers.setdefault(id(value), Lock(value))
                elif type(value) is _thread.RLock:
                    wrapper = wrappers.setdefault(id(value), _reentrant_lock())
                else:
                    continue
                stack.enter_context(_replaced(owner, name, wrapper))
        yield


def _reentrant_lock() -> object:
    lock = RLock()
    lock._block = Lock(_thread.allocate_lock())  # as a wrapper, it counts as no case's own
    return lock


def _is_own_object(value: object) -> bool:
    kind = value if issubclass(type(value), type) else type(value)
    module = sys.modules.get(getattr(kind, "__module__", ""))
    is_frozen = getattr(getattr(kind, "__dataclass_params__", None), "frozen", False)
    has_attributes = bool(type(value).__dictoffset__) and not is_frozen
    return has_attributes and is_own_file(getattr(module, "__file__", None) or "<built-in>")


def _start(observer: Observer, me: Member, real: Any, thread: threading.Thread) -> None:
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


def start_in_real_time(thread: threading.Thread) -> None:
    """Starting waits for the new thread to come alive, which it does without a turn."""
    _in_real_time(MEMBERS[_thread.get_ident()], _real_start, thread)


def _in_real_time(me: Member, real: Any, *args: Any, **kwargs: Any) -> Any:
    """Make a call that really waits. Like computing, it keeps the turn and takes no time."""
    del MEMBERS[_thread.get_ident()]
    try:
        return real(*args, **kwargs)
    finally:
        if me in me.world.members:  # If it took too long, it has been expelled.
            MEMBERS[_thread.get_ident()] = me


def _join(me: Member, real: Any, thread: threading.Thread, timeout: float | None = None) -> None:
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


def _select(
    observer: Observer, me: Member, real: Any, selector: Any, timeout: float | None = None
) -> Any:
    if timeout is not None and not timeout <= _MOST_SELECT:
        _in_real_time(me, _check_select_timeout, real, selector, timeout)
    world = me.world
    # An event loop always watches one socket of its own, through which other threads wake it.
    has_sockets = len(selector.get_map()) > 1
    if has_sockets:
        observer.note_outside(real_waits.WAITS_FOR_IO, is_certain=False)
    elif len(world.members) == 1:
        # Alone, nothing can wake it early, and there is nobody to let go first.
        if timeout == 0:
            world.on_switch()
            world.note_operation(me, turns=1)
        else:
            world.wait(me, timeout)
        return []
    if timeout == 0 or not real(selector, 0):
        world.selecting[me] = partial(real, selector, 0)
        try:
            world.wait(me, timeout)
        finally:
            del world.selecting[me]
    else:
        world.note_operation(me)
    return real(selector, 0)


def _check_select_timeout(real: Any, selector: Any, timeout: float) -> None:
    """Raise what such a selector raises for this timeout, by asking one that need not wait."""
    near, far = socket.socketpair()
    with near, far, type(selector)() as ready:
        ready.register(near, selectors.EVENT_WRITE)
        real(ready, timeout)


def _call_at(me: Member, real: Any, loop: Any, when: float, *args: Any, **kwargs: Any) -> Any:
    handle = real(loop, when, *args, **kwargs)
    me.world.clock.add_loop_timer(when)
    return handle


def _submit(
    observer: Observer, me: Member, real: Any, pool: Any, /, *args: Any, **kwargs: Any
) -> Any:
    observer.note_pool(pool)
    return real(pool, *args, **kwargs)


def _call_soon_threadsafe(
    observer: Observer, me: Member, real: Any, loop: Any, *args: Any, **kwargs: Any
) -> Any:
    if loop._thread_id is not None and loop._thread_id not in MEMBERS:
        observer.note_outside("calls into an event loop that runs in real time", is_certain=False)
    return real(loop, *args, **kwargs)


@contextmanager
def pool_borrowed(pool: Any) -> Iterator[None]:
    """Give a pool new threads and a new queue for one case.

    A module-level pool outlives the case, whose threads are ended. It must not count on them later.
    """
    fresh = (SimpleQueue(), threading.Semaphore(0), set[threading.Thread](), Lock())
    with ExitStack() as stack:
        for name, value in zip(POOL_STATE, fresh, strict=True):
            stack.enter_context(_replaced(pool, name, value))
        yield


def threads_of(pool: ThreadPoolExecutor) -> Iterable[threading.Thread]:
    return pool._threads


def entry_point(thread: threading.Thread) -> Any:
    """The function that a thread runs, before it has started."""
    target = getattr(thread, "_target", None) or thread.run
    if isinstance(thread, threading.Timer):
        target = thread.function
    while isinstance(target, partial):
        target = target.func
    return getattr(target, "__func__", target)


def _loop_time() -> float:
    """Like ``time.monotonic``. The loop's own readings are exact, so equal delays make a tie."""
    if (me := current()) is None:
        return time.monotonic()
    me.world.note_operation(me)
    if sys._getframe(1).f_globals is _LOOPS_OWN:
        return me.world.clock.now_ns / 1e9
    return me.world.clock.read() / 1e9


def new_event_loop() -> asyncio.AbstractEventLoop:
    """A stock loop that waits in a selector, on Windows too."""
    loop = asyncio.SelectorEventLoop()
    # It would fire timers this much early, which is 15.6 ms on Windows before Python 3.13.
    loop._clock_resolution = 1e-9  # type: ignore[attr-defined]
    vars(loop)["time"] = _loop_time
    return loop
