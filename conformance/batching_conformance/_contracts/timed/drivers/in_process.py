"""Virtual time for a batcher that was imported before it began, as in the user's own test.

The gate's worker imports a batcher in virtual time, so all its threads and locks take turns. Here
those that came with the import do not, and those that a run starts end with it.
"""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from types import ModuleType
from typing import Any, NamedTuple

from batching_conformance._contracts.timed.run import Run
from batching_conformance._core.abort import stack_of
from batching_conformance._virtual.files import own_line
from batching_conformance._virtual.patches import existing_locks_wrapped
from batching_conformance._virtual.session import Episode, Session, virtual_time


class _Left(NamedTuple):
    """A thread that a case left behind, although all had gone well."""

    adapter: object
    function: object
    name: str
    session: Session


# By the identity of the adapter and of what the thread runs.
_LEFT: dict[tuple[int, int], _Left] = {}


@contextmanager
def session_for(adapter: Any) -> Iterator[Session]:
    """The session that is under way, or else one for this run alone."""
    is_new = Session.active is None
    home = sys.modules.get(getattr(adapter, "__module__", "")) if is_new else None
    with virtual_time() as session, existing_locks_wrapped(home) if home else nullcontext():
        if home:
            session.doubt = _older_thread_in(home)
        yield session


def with_shared_threads(run: Run, adapter: Any, session: Session, episode: Episode) -> Run:
    """Add what the run shows of threads that all of a batcher's instances share."""
    left = {} if run.clock.waiting_threads else episode.left
    for function in episode.started.values():
        _LEFT.pop((id(adapter), id(function)), None)
    for function, name in left.items():
        _LEFT[id(adapter), id(function)] = _Left(adapter, function, name, session)
    # These ended with an earlier session, and the batcher has not started them again.
    missed = (
        one for one in _LEFT.values() if one.adapter is adapter and one.session is not session
    )
    doubts = (f"the batcher may need {one.name}, which ended with an earlier run" for one in missed)
    return run._replace(
        clock=run.clock._replace(
            unsupported_reason=run.clock.unsupported_reason or next(doubts, None)
        ),
        traits=run.traits._replace(needs_isolation=episode.used_shared_state or bool(left)),
    )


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
