"""Noticing the ways to wait that virtual time cannot follow: processes and real I/O.

Most of them still work, in real time, and a run that used one is unsupported only if its timing
looks wrong. But a process that works beside the batcher can never be judged, so a case may start
none.
"""

import asyncio
import multiprocessing.process
import select
import selectors
import socket
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from batching_conformance._virtual.waits import WAITS_FOR_IO, Observer
from batching_conformance._virtual.world import Member

_STARTS_A_PROCESS = "starts a process"
_real_select = select.select
# Libraries that wait for their timers in native code: a module, a class, a method that shows it.
_OTHER_TIMERS = {
    "trio": ("CancelScope", "__enter__"),
    "gevent.hub": ("Hub", "__init__"),
    "uvloop": ("Loop", "run_forever"),
    "multiprocessing.synchronize": ("Condition", "wait"),
}


def watched(observer: Observer) -> Iterator[tuple[Any, str, Callable[..., Any]]]:
    """Owners, the names of their functions, and what to call in place of each."""

    def note(
        what: str, is_due: Callable[..., object], me: Member, real: Any, *args: Any, **kwargs: Any
    ) -> Any:
        if is_due(*args, **kwargs):
            observer.note_unsupported(what)
        return real(*args, **kwargs)

    def refuse(me: Member, real: Any, *args: Any, **kwargs: Any) -> Any:
        if observer.note_unsupported(_STARTS_A_PROCESS, is_certain=True):
            raise RuntimeError("virtual time cannot follow a process")
        return real(*args, **kwargs)

    yield multiprocessing.process.BaseProcess, "start", refuse
    yield asyncio.BaseEventLoop, "subprocess_exec", refuse
    yield asyncio.BaseEventLoop, "subprocess_shell", refuse
    yield subprocess.Popen, "__init__", partial(note, _STARTS_A_PROCESS, _always)
    waits = partial(note, WAITS_FOR_IO)
    yield select, "select", partial(waits, lambda read, write, error, timeout=None: timeout != 0)
    yield socket.socket, "accept", partial(waits, _would_wait_to_accept)
    for name in ("recv", "recv_into", "recvfrom"):
        yield socket.socket, name, partial(waits, _is_blocking)
    # An event loop waits far from the line that made it, so these are where to point.
    yield asyncio.BaseEventLoop, "create_connection", partial(waits, _always)
    yield selectors.DefaultSelector, "register", partial(waits, _is_not_the_first)
    if hasattr(selectors, "PollSelector"):
        yield selectors.PollSelector, "register", partial(waits, _always)


def other_timers_imported() -> set[str]:
    return _OTHER_TIMERS.keys() & sys.modules.keys()


def watched_timers(module: str, observer: Observer) -> tuple[Any, str, Callable[..., Any]]:
    """Like one of `watched`, for one of `other_timers_imported`."""

    def note(me: Member, real: Any, *args: Any, **kwargs: Any) -> Any:
        observer.note_unsupported(f"uses {library}, whose timers run in real time", lasts=True)
        return real(*args, **kwargs)

    library = module.partition(".")[0]
    owner, method = _OTHER_TIMERS[module]
    return getattr(sys.modules[module], owner), method, note


def _would_wait_to_accept(sock: socket.socket) -> bool:
    """On Windows ``socketpair`` accepts a connection that it has just made, for each event loop."""
    if not sock.getblocking():
        return False
    with suppress(OSError, ValueError):
        return not _real_select([sock], [], [], 0.05)[0]
    return True


def _always(*args: object, **kwargs: object) -> bool:
    return True


def _is_not_the_first(selector: selectors.BaseSelector, *args: object, **kwargs: object) -> bool:
    """An event loop always watches one socket of its own, through which other threads wake it."""
    return bool(selector.get_map())


def _is_blocking(sock: socket.socket, *args: object, **kwargs: object) -> bool:
    return sock.getblocking()
