"""Virtual time for a batcher that was imported before it began, as in the user's own test.

The gate's worker imports a batcher in virtual time, so all its threads and locks take turns. Here
those that came with the import do not. Those that a run starts end with it, but for a worker that
all batchers share. That goes on in real time, so a later run cannot follow it either.
"""

import random
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from types import ModuleType
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from batching_conformance._core.abort import stack_of
from batching_conformance._virtual.files import own_line
from batching_conformance._virtual.leftovers import looks_shared
from batching_conformance._virtual.patches import existing_locks_wrapped
from batching_conformance._virtual.session import Episode, Session, virtual_time


class _SharedWorker(NamedTuple):
    # The module of the adapter that started it, and the function that it runs.
    home: ModuleType | None
    function: object


_LET_GO: WeakKeyDictionary[threading.Thread, _SharedWorker] = WeakKeyDictionary()


@contextmanager
def own_session(adapter: Any, episodes: list[Episode]) -> Iterator[Session]:
    """A session for one scenario. The caller adds to ``episodes`` each that it plays."""
    home = _home_of(adapter)
    with ExitStack() as stack:
        stack.callback(random.setstate, random.getstate())  # Each episode is seeded.
        session = stack.enter_context(virtual_time())
        if home is not None:
            stack.enter_context(existing_locks_wrapped(home))
            session.unsupported_reason = _older_thread_in(home)
        yield session
        # One that runs the same function as an earlier one is no shared worker after all.
        earlier = set(_workers_alive().values())
        shared = {
            member: _SharedWorker(home, function)
            for episode in episodes
            for member, function in episode.left.items()
            if (home, function) not in earlier and looks_shared(member.thread, episode, home)
        }
        session.let_go(shared)
        _LET_GO.update({member.thread: worker for member, worker in shared.items()})


def worker_in_real_time(adapter: Any, episode: Episode) -> str | None:
    """Names a shared worker that an earlier run started, and that this one did not start anew."""
    if not _LET_GO:
        return None
    for thread, worker in _workers_alive().items():
        if worker.home is _home_of(adapter) and worker.function not in episode.started.values():
            return f"the thread {thread.name!r}, which an earlier run started, runs in real time"
    return None


def _home_of(adapter: Any) -> ModuleType | None:
    return sys.modules.get(getattr(adapter, "__module__", ""))


def _workers_alive() -> dict[threading.Thread, _SharedWorker]:
    return {thread: worker for thread, worker in _LET_GO.items() if thread.is_alive()}


def _older_thread_in(home: ModuleType) -> str | None:
    """A thread that the adapter's module holds, or that runs its code, in real time."""
    frames, file = sys._current_frames(), getattr(home, "__file__", None)
    for thread in threading.enumerate():
        if thread in (threading.main_thread(), threading.current_thread()) or thread in _LET_GO:
            continue
        frame = frames.get(thread.ident or 0)
        is_held = any(value is thread for value in vars(home).values())
        if is_held or any(one[0] == file for one in stack_of(frame)):
            return f"the thread {thread.name!r} runs in real time, at {own_line(frame)}"
    return None
