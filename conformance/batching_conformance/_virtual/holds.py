"""Pre-emption: holding one thread at one point, while the others go as far as they can."""

import linecache
import os
import sys
from collections import Counter
from collections.abc import Callable, Sequence
from types import FrameType
from typing import Any, NamedTuple

from batching_conformance._core.abort import KIT_FOLDER
from batching_conformance._virtual.files import is_own_file
from batching_conformance._virtual.world import Member, World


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
    # What happened before the thread went on: for each other thread, the lines that it ran.
    meanwhile: dict[str, list[tuple[str, int]]]


class Holder:
    """Traces the threads of one case, holds them where it is told to, and lists other points.

    A point is listed only if another thread could run there, since a hold would change nothing
    otherwise. Only the points after the last hold are listed.
    """

    def __init__(self, world: World, holds: Sequence[Hold]) -> None:
        self._world, self._due = world, set(holds)
        self._visits: Counter[tuple[str, str, int]] = Counter()
        self._locks: Counter[Hold] = Counter()
        self._holding: list[Held] = []
        self._main_trace = sys.gettrace()
        self.points: list[Hold] = []
        self.held: list[Held] = []

    def follow(self, member: Member) -> None:
        def on_line(frame: FrameType, event: str, argument: object) -> Any:
            if member.tracer is not self:
                return None
            if event == "line":
                self._before_line(member, frame)
            return on_line

        def on_call(frame: FrameType, event: str, argument: object) -> Callable[..., Any] | None:
            code = frame.f_code
            # An import holds a real lock, on which another thread would block for good.
            return on_line if is_own_file(code.co_filename) and code.co_name != "<module>" else None

        member.tracer = self
        sys.settrace(on_call)
        # A thread from an earlier case is in the middle of its functions.
        frame = None if member is self._world.main else sys._getframe()
        while frame is not None:
            frame.f_trace, frame = on_call(frame, "call", None), frame.f_back

    def stop(self) -> None:
        for member in self._world.members:
            member.tracer = None
        sys.settrace(self._main_trace)

    def before_lock(self, member: Member) -> None:
        # Two frames up is whoever called Lock.acquire. Look for the line that led there.
        frame: FrameType | None = sys._getframe(2)
        while frame is not None and not is_own_file(frame.f_code.co_filename):
            if frame.f_code.co_filename.startswith(KIT_FOLDER):
                return
            frame = frame.f_back
        if frame is not None and frame.f_trace is not None:
            place = _place(member, frame)
            point = Hold(*place, self._visits[place])
            self._locks[point] += 1
            self._reach(member, point._replace(lock=self._locks[point]), frame)

    def _before_line(self, member: Member, frame: FrameType) -> None:
        place = _place(member, frame)
        self._visits[place] += 1
        for held in self._holding:
            held.meanwhile.setdefault(member.name, []).append(place[1:])
        self._reach(member, Hold(*place, self._visits[place]), frame)

    def _reach(self, member: Member, point: Hold, frame: FrameType) -> None:
        if point in self._due:
            self._due.remove(point)
            self._hold(member, point, frame.f_code.co_filename)
        elif not self._due and self._world.has_company():
            self.points.append(point)

    def _hold(self, member: Member, point: Hold, path: str) -> None:
        source = linecache.getline(path, point.line).strip()
        held = Held(point, self._world.clock.now_ns, source, {})
        self.held.append(held)
        self._holding.append(held)
        try:
            self._world.step_aside(member, self._world.held)
        finally:
            self._holding.remove(held)


def _place(member: Member, frame: FrameType) -> tuple[str, str, int]:
    return member.name, os.path.basename(frame.f_code.co_filename), frame.f_lineno
