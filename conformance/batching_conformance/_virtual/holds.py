"""Pre-emption: holding one thread at one point, while the others go as far as they can."""

import linecache
import os
import sys
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from types import CodeType, FrameType
from typing import Any, NamedTuple

from batching_conformance._core.abort import KIT_FOLDER
from batching_conformance._virtual import locks
from batching_conformance._virtual.files import has_own_line, is_installed, is_own_file, own_line
from batching_conformance._virtual.world import Member, World

# A thread's name, a file's name and a line.
_Place = tuple[str, str, int]
_LOCKS = vars(locks)


class Hold(NamedTuple):
    """A point at which a thread is held: before a line of the implementation, or within it.

    ``visit`` counts how often that thread has come to that line. With ``lock=2``, the thread is
    held inside the line, just before the second lock that the line takes.
    """

    thread: str
    file: str
    line: int
    visit: int = 1
    lock: int = 0


class Held(NamedTuple):
    """A hold that took place."""

    hold: Hold
    at_ns: int
    source: str
    # The functions that each other thread ran before this one went on, as an ordered set.
    meanwhile: dict[str, dict[str, None]]
    # Where each of those threads then waited, unless it had ended.
    stopped_at: dict[str, str]


class Holder:
    """Traces the threads of one case, holds them where it is told to, and may list other points.

    A point is listed only if another thread could run there, since a hold would change nothing
    otherwise. Only the points after the last hold are listed. Of installed code, the lines count
    only in folders that take a lock or run a thread: the rest is libraries that the batcher calls.
    """

    def __init__(self, world: World, holds: Sequence[Hold], lists_points: bool) -> None:
        self._world, self._due, self._lists_points = world, set(holds), lists_points
        self._visits: dict[_Place, int] = {}
        self._locks: dict[tuple[_Place, int], int] = {}
        self._holding: list[Held] = []
        self._files = {hold.file for hold in holds}
        self._lines = {hold.line for hold in holds}
        self._points: list[tuple[Hold, str]] = []
        self._files_with_locks: set[str] = set()
        self.held: list[Held] = []
        # A thread that will run no more of the implementation's code while holds count.
        self.bystander: Member | None = None

    def points(self, thread_files: Iterable[str]) -> list[Hold]:
        """``thread_files`` define the functions that the case's threads were started with."""
        folders = set(map(os.path.dirname, (*self._files_with_locks, *thread_files)))
        return [
            point
            for point, path in self._points
            if not is_installed(path) or os.path.dirname(path) in folders
            # To be held at the lock of a with statement is to be held before its line.
            if not (point.lock == 1 and _source(path, point.line).startswith("with "))
        ]

    def follow(self, member: Member) -> None:
        """Trace the calling thread from now on, unless there is no need to yet."""
        is_named = any(hold.thread == member.name for hold in self._due)
        if not (is_named or self._holding or self._lists_points):
            return

        def on_line(frame: FrameType, event: str, argument: object) -> Any:
            if member.tracer is not self:
                return None
            if event == "line" and (
                frame.f_lineno in self._lines or self._holding or self._lists_points
            ):
                self._before_line(member, frame)
            return on_line

        def on_call(frame: FrameType, event: str, argument: object) -> Callable[..., Any] | None:
            if member.tracer is not self:
                sys.settrace(before)
                return None
            code = frame.f_code
            # An import holds a real lock, on which another thread would block for good.
            if not is_own_file(code.co_filename) or code.co_name == "<module>":
                return None
            if self._holding:
                self._note_running(member, code)
            return (
                on_line if self._lists_points or _name_of(code.co_filename) in self._files else None
            )

        member.tracer, before = self, sys.gettrace()
        sys.settrace(on_call)
        # It may be in the middle of its functions. The main thread's include the user's own test.
        frame = None if member is self._world.main else sys._getframe()
        while frame is not None:
            is_own = is_own_file(frame.f_code.co_filename) and frame.f_code.co_name != "<module>"
            frame.f_trace = on_line if is_own else None
            frame = frame.f_back

    def stop(self) -> None:
        """Each thread gets its earlier trace function back at its next call."""
        self._world.tracer = None
        for member in self._world.members:
            member.tracer = None

    def before_lock(self, member: Member) -> None:
        # Two frames up is whoever called Lock.acquire. Look for the line that led there, but
        # leave alone the locks that the kit takes for itself.
        frame: FrameType | None = sys._getframe(2)
        while frame is not None and not is_own_file(frame.f_code.co_filename):
            if frame.f_code.co_filename.startswith(KIT_FOLDER) and frame.f_globals is not _LOCKS:
                return
            frame = frame.f_back
        if frame is not None and frame.f_trace is not None:
            place = member.name, _name_of(frame.f_code.co_filename), frame.f_lineno
            visit = self._visits.get(place, 0)
            self._files_with_locks.add(frame.f_code.co_filename)
            self._locks[place, visit] = lock = self._locks.get((place, visit), 0) + 1
            self._reach(member, (*place, visit, lock), frame)

    def _before_line(self, member: Member, frame: FrameType) -> None:
        place = member.name, _name_of(frame.f_code.co_filename), frame.f_lineno
        self._visits[place] = visit = self._visits.get(place, 0) + 1
        if self._holding:
            self._note_running(member, frame.f_code)
        self._reach(member, (*place, visit, 0), frame)

    def _note_running(self, member: Member, code: CodeType) -> None:
        for held in self._holding:
            held.meanwhile.setdefault(member.name, {})[code.co_name] = None

    def _reach(
        self, member: Member, point: tuple[str, str, int, int, int], frame: FrameType
    ) -> None:
        if point in self._due:
            self._hold(member, Hold(*point), frame.f_code.co_filename)
        elif self._lists_points and not self._due and self._world.another_can_run(self.bystander):
            self._points.append((Hold(*point), frame.f_code.co_filename))

    def _hold(self, member: Member, point: Hold, path: str) -> None:
        self._due.remove(point)
        held = Held(point, self._world.clock.now_ns, _source(path, point.line), {}, {})
        self.held.append(held)
        self._holding.append(held)
        try:
            self._world.step_aside(member, self._world.held)
        finally:
            self._holding.remove(held)
        frames = sys._current_frames()
        for other in self._world.members:
            at = frames.get(other.thread.ident or 0)
            if other.name in held.meanwhile and other is not self._world.main and has_own_line(at):
                held.stopped_at[other.name] = own_line(at)
        if not (self._due or self._holding or self._lists_points):
            self.stop()  # Tracing is slow, and nothing is left to trace for.


def _source(path: str, line: int) -> str:
    return linecache.getline(path, line).strip()


# Without its folder, so that a hold means the same on another machine.
_name_of = cache(os.path.basename)
