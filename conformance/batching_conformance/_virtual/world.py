"""Real threads that run one at a time, on a clock that moves only when all of them wait.

The running thread has the *turn*. Wherever it would block, it calls `World.wait`, which picks the
next thread and hands the turn on. So the same code always runs in the same order, however busy the
machine is. An event loop is just one more thread, whose ``select`` waits here too.

Only the thread that has the turn changes a `World`. Any other leaves its request in ``posted``.
"""

import _thread
import sys
import threading
from collections import deque
from collections.abc import Callable, Collection
from contextlib import suppress
from types import FrameType
from typing import Any, Protocol

from batching_conformance._core.runner import do_nothing
from batching_conformance._virtual.clock import Clock
from batching_conformance._virtual.files import is_own_file
from batching_conformance._virtual.queues import Queues, Waiter
from batching_conformance._virtual.stand_ins import real_sleep

# Taking a lock or reading a clock counts as this much of an empty turn of an event loop.
_OPERATION = 0.1
# A thread that swallows so many SystemExits gets one in its except clause. If it swallows many
# more, it is left waiting for good.
_PLAIN_EXITS, _MOST_EXITS = 5, 20
# How long a thread gets to end, or to hand the turn on, before it is made to.
_PATIENCE_SECONDS = 0.05
_real_join = threading.Thread.join


class Stuck(SystemExit):
    """Raised in the main thread at the time limit. asyncio lets only such errors through."""


class LetGo(BaseException):
    """Raised where a thread waits, if it is to `World.leave` and make that wait in real time."""


class Tracer(Protocol):
    def follow(self, member: "Member") -> None:
        """Start to trace the calling thread."""

    def before_lock(self, member: "Member") -> None: ...


class Member(Waiter):
    """A thread that takes turns."""

    def __init__(self, world: "World", thread: threading.Thread, name: str) -> None:
        self.world, self.thread, self.name = world, thread, name
        # Locked while it is not this thread's turn.
        self.turn = _thread.allocate_lock()
        self.turn.acquire()
        self.tracer: Tracer | None = None
        # It gets a SystemExit at each wait, or a `LetGo` at the one that it is in.
        self.must_exit = self.is_let_go = False
        self.exits_raised = 0
        self.joiners: list[Member] = []
        # The processor that it is pinned to.
        self.cpu: int | None = None


# By thread identifier.
MEMBERS: dict[int, Member] = {}


def current() -> Member | None:
    """The calling thread, if it takes turns. Any other thread lives in real time."""
    return MEMBERS.get(_thread.get_ident())


class World(Queues[Member]):
    """The threads that take turns: how they join, hand the turn on, and end."""

    def __init__(self, clock: Clock) -> None:
        super().__init__(clock)
        self.main = self.running = Member(self, threading.current_thread(), "the main thread")
        self.members = [self.main]
        # Those that were members when an interruption, such as Ctrl-C, ended the taking of turns.
        self.abandoned: list[Member] = []
        self.tracer: Tracer | None = None
        self.on_switch: Callable[[], object] = do_nothing
        self.switches = 0
        self.used_older_lock = False
        self._ended: Member | None = None
        self._is_stuck = False

    def wait(self, me: Member, timeout: float | None = None) -> bool:
        """Block until `wake`, and return True; or for ``timeout`` seconds, and return False."""
        self.add_waiter(me, timeout)
        self._switch(me)
        if me.is_let_go:
            raise LetGo
        return me.was_woken

    def step_aside(self, me: Member, queue: deque[Member]) -> None:
        """Wait in ``yielding`` or ``held`` until the threads ahead of it can do no more."""
        queue.append(me)
        self._switch(me)

    def note_operation(self, me: Member, turns: float = _OPERATION) -> None:
        """Called at each lock and clock reading, which is all that shows of a thread that spins."""
        if self.clock.spin(turns):
            self.add_poller(me)
            self._switch(me)

    def begin(self, me: Member) -> None:
        """The first thing that a thread does, once it has its first turn."""
        if me in self.members:
            MEMBERS[_thread.get_ident()] = me
            self._resume(me)
        elif me.must_exit:
            raise SystemExit

    def end(self, me: Member, *, is_thread_kept: bool = False) -> None:
        """The last thing that a thread does."""
        if MEMBERS.pop(_thread.get_ident(), None) is None:
            self.posted.append(lambda: self._wake_joiners(me))
            return
        self.members.remove(me)
        self._wake_joiners(me)
        if not is_thread_kept:
            self._ended = me
        self.hand_on()

    def leave(self, me: Member) -> None:
        """Give up the turn for good, and go on in real time."""
        self.expel(me)
        self.hand_on()

    def hand_on(self) -> None:
        """Give the turn to the next thread, for one that will not come back for it."""
        self.running = self.pop_next() or self._give_up()
        self.running.turn.release()

    def expel(self, member: Member) -> None:
        """A thread that has the turn, or is ready for it, takes no more turns."""
        self.members.remove(member)
        MEMBERS.pop(member.thread.ident or 0, None)
        if member in self.ready:
            self.ready.remove(member)
            member.turn.release()

    def kill(self, members: list[Member]) -> None:
        """Raise SystemExit in each of these threads where it waits, and let them all unwind."""
        for member in members:
            member.must_exit = True
            self.make_ready(member)
        while any(member in self.members for member in members):
            self.step_aside(self.main, self.held)

    def let_go(self, members: Collection[Member]) -> None:
        """Have these threads go on in real time, but for any that is spinning and not waiting."""
        for member in members:
            if member.waiting is not None and member not in self.pollers:
                member.is_let_go = True
                self.make_ready(member)
        if self.ready:
            self.step_aside(self.main, self.held)

    def end_spinning_thread(self) -> None:
        """Raise SystemExit in the running thread, if it keeps the turn. Any thread may ask."""
        switches = self.switches
        real_sleep(_PATIENCE_SECONDS)
        if self.switches == switches:
            _raise_exit_in(self.running)

    def _wake_joiners(self, member: Member) -> None:
        for joiner in member.joiners:
            self.wake(joiner)

    def _give_up(self) -> Member:
        """The time limit has passed, so the main thread is to run and raise `Stuck`."""
        self._is_stuck, self.on_switch = True, do_nothing
        self.make_ready(self.main)
        return self.ready.pop()

    def _switch(self, me: Member) -> None:
        if me.must_exit:
            self.make_ready(me)
        self.running = following = self.pop_next() or self._give_up()
        if following is not me:
            self.others_ran = True
            try:
                following.turn.release()
                me.turn.acquire()
            except BaseException:  # Ctrl-C, while another thread has the turn
                self._abandon()
                raise
        self._resume(me)

    def _resume(self, me: Member) -> None:
        self.switches += 1
        if self._ended is not None:
            # Its last references go now, which can run anyone's finalisers.
            ended, self._ended = self._ended, None
            _real_join(ended.thread, 1)
        if me.tracer is not self.tracer and self.tracer is not None:
            self.tracer.follow(me)
        if self._is_stuck and me is self.main:
            self._is_stuck = False
            raise Stuck
        if not me.must_exit:
            self.on_switch()
            return
        me.exits_raised += 1
        if me.exits_raised > _MOST_EXITS and me in self.members:
            self.leave(me)
            me.turn.acquire()
        if me.exits_raised > _PLAIN_EXITS:
            _exit_at_next_own_line()
        raise SystemExit

    def _abandon(self) -> None:
        """Give up taking turns, and have all the other threads end."""
        MEMBERS.clear()
        self.abandoned, self.members = self.members[1:], [self.main]
        for member in self.abandoned:
            member.must_exit = True
            if member is self.running:
                _raise_exit_in(member)  # It may be spinning, and so never come to a wait.
            else:
                with suppress(RuntimeError):  # It has just been given the turn.
                    member.turn.release()


def end_by_force(members: list[Member]) -> list[Member]:
    """For up to a second, keep raising SystemExit in these threads. Returns those that live on."""
    for _ in range(20):
        if members:
            _real_join(members[0].thread, _PATIENCE_SECONDS)
        members = [member for member in members if member.thread.is_alive()]
        for member in members:
            _raise_exit_in(member)
    return members


def _raise_exit_in(member: Member) -> None:
    """It takes effect at the thread's next line of Python, so not during a call into C."""
    import ctypes  # It is slow to import, and seldom needed.

    thread_id = ctypes.c_ulong(member.thread.ident or 0)
    ctypes.pythonapi.PyThreadState_SetAsyncExc(thread_id, ctypes.py_object(SystemExit))


def _exit_at_next_own_line() -> None:
    def trace(frame: FrameType, event: str, argument: object) -> Any:
        if event == "line":
            raise SystemExit
        return None if event == "call" else trace

    frame: FrameType | None = sys._getframe()
    while frame is not None:
        if is_own_file(frame.f_code.co_filename):
            frame.f_trace = trace
        frame = frame.f_back
    sys.settrace(trace)
