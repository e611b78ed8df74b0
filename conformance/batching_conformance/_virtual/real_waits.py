"""Noticing the ways to wait that virtual time cannot follow: processes and real I/O.

They still work, in real time. A run that used one is doubted only if its timing looks wrong.
"""

import multiprocessing.process
import select
import selectors
import socket
import subprocess
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from batching_conformance._virtual.world import Member

# It is told what the calling thread does, and whether that settles the matter.
Note = Callable[[str, bool], None]
WAITS_FOR_IO = "waits for real I/O"


def watched(note: Note) -> Iterator[tuple[Any, str, Callable[..., Any]]]:
    """Owners, their functions' names, and what to call in place of each."""

    def watch(
        what: str, is_due: Callable[..., object], me: Member, real: Any, *args: Any, **kwargs: Any
    ) -> Any:
        if is_due(*args, **kwargs):
            # A pool or a queue of processes has threads of its own, which block for good.
            note(what, isinstance(args[0], multiprocessing.process.BaseProcess))
        return real(*args, **kwargs)

    starts, waits = partial(watch, "starts a process"), partial(watch, WAITS_FOR_IO)
    yield multiprocessing.process.BaseProcess, "start", partial(starts, _always)
    yield subprocess.Popen, "__init__", partial(starts, _always)
    yield select, "select", partial(waits, lambda read, write, error, timeout=None: timeout != 0)
    yield selectors.DefaultSelector, "register", partial(waits, _is_not_the_first)
    for name in ("accept", "recv", "recv_into", "recvfrom"):
        yield socket.socket, name, partial(waits, _is_blocking)


def _always(*args: object, **kwargs: object) -> bool:
    return True


def _is_not_the_first(selector: selectors.BaseSelector, *args: object, **kwargs: object) -> bool:
    """An event loop always watches one socket of its own, through which other threads wake it."""
    return bool(selector.get_map())


def _is_blocking(sock: socket.socket, *args: object, **kwargs: object) -> bool:
    return sock.getblocking()
