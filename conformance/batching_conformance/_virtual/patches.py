"""Patching the standard library for virtual time.

Some of the names are private, here and in `locks` and `event_loop`. The tests try each of them on
every supported version of Python.
"""

import _thread
import asyncio
import concurrent.futures.thread
import logging
import queue
import selectors
import subprocess
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from types import FunctionType, ModuleType
from typing import Any

from batching_conformance._virtual import real_waits, waits
from batching_conformance._virtual.files import is_own_file
from batching_conformance._virtual.locks import Lock, RLock, SimpleQueue
from batching_conformance._virtual.rebind import Rebinder
from batching_conformance._virtual.stand_ins import REPLACEMENTS
from batching_conformance._virtual.waits import Observer
from batching_conformance._virtual.world import MEMBERS, LetGo, Member, current

# The same object up to Python 3.12, and a function and a class after that.
_LOCK_MAKERS = (_thread.allocate_lock, threading.Lock)
_REBINDER = Rebinder(
    *REPLACEMENTS,
    *((maker, Lock) for maker in _LOCK_MAKERS),
    (_thread.RLock, RLock),
    (queue.SimpleQueue, SimpleQueue),
)


@contextmanager
def patched(observer: Observer) -> Iterator[None]:
    methods: list[tuple[Any, str, Callable[..., Any]]] = [
        (threading.Thread, "start", partial(waits.start, observer)),
        (threading.Thread, "join", waits.join),
        (selectors.DefaultSelector, "select", partial(waits.select, observer)),
        (asyncio.BaseEventLoop, "call_at", _call_at),
        (ThreadPoolExecutor, "submit", partial(_submit, observer)),
        (asyncio.BaseEventLoop, "call_soon_threadsafe", partial(_call_soon_threadsafe, observer)),
        (subprocess.Popen, "communicate", waits.in_real_time),
        (subprocess.Popen, "wait", waits.in_real_time),
        *real_waits.watched(observer),
    ]
    if hasattr(selectors, "PollSelector"):
        methods.append((selectors.PollSelector, "select", partial(waits.select, observer)))
    with ExitStack() as stack:
        stack.enter_context(_REBINDER.applied())
        stack.enter_context(waits.VirtualClocks().in_charge())
        for owner, name, replacement in methods:
            stack.enter_context(replaced_for_members(owner, name, replacement))
        stack.enter_context(_locks_wrapped([concurrent.futures.thread, logging]))
        yield


def replaced_for_members(
    owner: Any, name: str, replacement: Callable[..., Any]
) -> AbstractContextManager[None]:
    """Have a method call ``replacement(me, real, ...)``, but only in threads that take turns."""
    real = getattr(owner, name)

    def method(*args: Any, **kwargs: Any) -> Any:
        if (me := current()) is not None:
            try:
                return replacement(me, real, *args, **kwargs)
            except LetGo:
                me.world.leave(me)
        return real(*args, **kwargs)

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


def existing_locks_wrapped(module: ModuleType) -> AbstractContextManager[None]:
    """Replace the real locks that a module, its classes or its own objects hold already.

    A thread that blocked on one of those would keep its turn, and nobody could release the lock.
    """
    return _locks_wrapped([module, *filter(_is_own_object, vars(module).values())])


@contextmanager
def _locks_wrapped(owners: Iterable[object]) -> Iterator[None]:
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
    if type(value) is FunctionType or not type(value).__dictoffset__:
        return False
    kind = value if issubclass(type(value), type) else type(value)
    module = sys.modules.get(getattr(kind, "__module__", ""))
    is_frozen = getattr(getattr(kind, "__dataclass_params__", None), "frozen", False)
    return not is_frozen and is_own_file(getattr(module, "__file__", None) or "<built-in>")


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
        observer.note_unsupported("calls into an event loop that runs in real time")
    return real(loop, *args, **kwargs)


def borrow(pool: ThreadPoolExecutor) -> dict[str, object]:
    """Give a pool new threads and a new queue for one case. Returns what `give_back` needs.

    A module-level pool outlives the case, whose threads are ended. It must not count on them later.
    """
    fresh = {
        "_work_queue": SimpleQueue(),
        "_idle_semaphore": threading.Semaphore(0),
        "_threads": set(),
        "_shutdown_lock": Lock(),
    }
    own = {name: getattr(pool, name) for name in fresh}
    vars(pool).update(fresh)
    return own


def give_back(pool: ThreadPoolExecutor, own: dict[str, object]) -> None:
    vars(pool).update(own)


def threads_of(pools: Iterable[ThreadPoolExecutor]) -> set[threading.Thread]:
    return {thread for pool in pools for thread in pool._threads}


def entry_point(thread: threading.Thread) -> Any:
    """The function that a thread runs, before it has started."""
    target = getattr(thread, "_target", None) or thread.run
    if isinstance(thread, threading.Timer):
        target = thread.function
    while isinstance(target, partial):
        target = target.func
    return getattr(target, "__func__", target)
