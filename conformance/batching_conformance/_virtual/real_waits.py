"""Noticing the ways to wait that virtual time cannot follow: processes and real I/O.

Most of them still work, in real time, and a run that used one is doubted only if its timing looks
wrong. But a process that works beside the batcher can never be judged, so a case may start none.
"""

import asyncio
import multiprocessing.process
import select
import selectors
import socket
import subprocess
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, Protocol

from batching_conformance._virtual.world import Member

WAITS_FOR_IO, _STARTS_A_PROCESS = "waits for real I/O", "starts a process"


class Witness(Protocol):
    def note_outside(self, what: str, *, is_certain: bool) -> bool: ...


def watched(witness: Witness) -> Iterator[tuple[Any, str, Callable[..., Any]]]:
    """Owners, the names of their functions, and what to call in place of each."""

    def doubt(
        what: str, is_due: Callable[..., object], me: Member, real: Any, *args: Any, **kwargs: Any
    ) -> Any:
        if is_due(*args, **kwargs):
            witness.note_outside(what, is_certain=False)
        return real(*args, **kwargs)

    def refuse(me: Member, real: Any, *args: Any, **kwargs: Any) -> Any:
        if witness.note_outside(_STARTS_A_PROCESS, is_certain=True):
            raise RuntimeError("virtual time cannot follow a process")
        return real(*args, **kwargs)

    yield multiprocessing.process.BaseProcess, "start", refuse
    yield asyncio.BaseEventLoop, "subprocess_exec", refuse
    yield asyncio.BaseEventLoop, "subprocess_shell", refuse
    yield subprocess.Popen, "__init__", partial(doubt, _STARTS_A_PROCESS, _always)
    waits = partial(doubt, WAITS_FOR_IO)
    yield select, "select", partial(waits, lambda read, write, error, timeout=None: timeout != 0)
    for name in ("accept", "recv", "recv_into", "recvfrom"):
        yield socket.socket, name, partial(waits, _is_blocking)
    # An event loop waits far from the line that made it, so these are where to point.
    yield asyncio.BaseEventLoop, "create_connection", partial(waits, _always)
    yield selectors.DefaultSelector, "register", partial(waits, _is_not_the_first)
    if hasattr(selectors, "PollSelector"):
        yield selectors.PollSelector, "register", partial(waits, _always)


def _always(*args: object, **kwargs: object) -> bool:
    return True


def _is_not_the_first(selector: selectors.BaseSelector, *args: object, **kwargs: object) -> bool:
    """An event loop always watches one socket of its own, through which other threads wake it."""
    return bool(selector.get_map())


def _is_blocking(sock: socket.socket, *args: object, **kwargs: object) -> bool:
    return sock.getblocking()
