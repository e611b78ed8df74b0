"""Virtual time for a batcher that was imported before it began, as in the user's own test.

The gate's worker imports a batcher in virtual time, so all its threads and locks take turns. Here
those that came with the import do not, and those that a run starts end with it.
"""

import sys
import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from types import ModuleType
from typing import Any

from batching_conformance._core.abort import stack_of
from batching_conformance._virtual.files import own_line
from batching_conformance._virtual.patches import existing_locks_wrapped
from batching_conformance._virtual.session import Episode, Session, virtual_time

# For each adapter, by what they ran: the threads that its cases left behind, and in which session.
_LEFT: dict[str, dict[object, tuple[str, Session]]] = defaultdict(dict)


@contextmanager
def session_for(adapter: Any) -> Iterator[Session]:
    """The session that is under way, or else one for this run alone."""
    is_new = Session.active is None
    home = sys.modules.get(getattr(adapter, "__module__", "")) if is_new else None
    with virtual_time() as session, existing_locks_wrapped(home) if home else nullcontext():
        if home:
            session.doubt = _older_thread_in(home)
        yield session


def missed_thread(adapter: Any, session: Session, episode: Episode) -> str | None:
    """A thread that ended with an earlier session, which the batcher did not start again."""
    left = _LEFT[repr(adapter)]
    left.update({function: (name, session) for function, name in episode.left.items()})
    for function in set(episode.started.values()).difference(episode.left):
        left.pop(function, None)
    for name, its_session in left.values():
        if its_session is not session:
            return f"the batcher may need {name}, which ended with an earlier run"
    return None


def _older_thread_in(home: ModuleType) -> str | None:
    """A thread that the adapter's module holds, or that runs its code, in real time."""
    frames, file = sys._current_frames(), getattr(home, "__file__", None)
    for thread in threading.enumerate():
        if thread in (threading.main_thread(), threading.current_thread()):
            continue
        frame = frames.get(thread.ident or 0)
        is_held = any(value is thread for value in vars(home).values())
        if is_held or any(one[0] == file for one in stack_of(frame)):
            return f"the thread {thread.name!r} runs in real time, at {own_line(frame)}"
    return None
