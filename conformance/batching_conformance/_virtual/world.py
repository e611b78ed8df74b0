"""Real threads that run one at a time, on a clock that moves only when all of them wait.

The running thread has the *turn*. Wherever it would block, it calls `World.wait`, which picks the
next thread and hands the turn on. So the same code always runs in the same order, however busy the
machine is. An event loop is just one more thread, whose ``select`` waits here too.

Only the thread that has the turn touches a `World`. Any other goes through `World.post`.
"""

import _thread
import heapq
import itertools
import math
import threading
from collections import deque
from collections.abc import Callable
from typing import Any, Protocol

from batching_conformance._virtual.clock import SHORT_WAIT_NS, Clock
from batching_conformance._virtual.stand_ins import real_sleep

# Timers this close together fire in one instant, so that their threads can race.
_ONE_INSTANT_NS = 2000
# Taking a lock or reading a clock counts as this much of an empty turn of an event loop.
_OPERATION = 0.1
# How often pollers get to see what other threads did, before the clock moves on for them.
_LOOKS_PER_INSTANT = 2
# A thread that swallows this many SystemExits is left waiting for good.
_MOST_EXITS = 20


class Stuck(SystemExit):
    """Raised in the main thread when the time limit passes. asyncio lets only such errors through."""


class Tracer(Protocol):
    def follow(self, member: "Member") -> None:
        """Start to trace the calling thread."""

    def before_lock(self, member: "Member") -> None: ...


class Member:
    """A thread that takes turns."""

    def __init__(self, world: "World", thread: threading.Thread, name: str) -> None:
        self.world, self.thread, self.name = world, thread, name
        # Locked while it is not this thread's turn.
        self.turn = _thread.allocate_lock()
        self.turn.acquire()
        # The number of the wait that it is in, if any, and whether `wake` ended the last one.
        self.waiting: int | None = None
        self.was_woken = False
        # Whether it runs before others whose timers fire in the same instant.
        self.goes_first = False
        self.tracer: Tracer | None = None
        self.is_doomed = self.has_ended = False
        self.exits_raised = 0
        self.joiners: list[Member] = []


# By thread identifier.
MEMBERS: dict[int, Member] = {}


def current() -> Member | None:
    """The calling thread, if it takes turns. Any other thread lives in real time."""
    return MEMBERS.get(_thread.get_ident())


class World:
    """The threads that take turns, and the queues in which they wait for one."""

    def __init__(self, clock: Clock) -> None:
        self.clock = clock
        self.main = self.running = Member(self, threading.current_thread(), "the main thread")
        self.members = [self.main]
        # When the main thread gets `Stuck`. With no limit, it waits for something from outside.
        self.limit_ns: float = math.inf
        self.tracer: Tracer | None = None
        self.on_switch: Callable[[], object] = tuple
        self.switches = 0
        self.is_idle = False
        # In the order in which they get the turn: those that can run, those that let all others
        # go first, those that are held for a race, and those that poll.
        self.ready: deque[Member] = deque()
        self.yielding: deque[Member] = deque()
        self.held: deque[Member] = deque()
        self._pollers: list[Member] = []
        self._looks_left, self._others_ran = _LOOKS_PER_INSTANT, False
        # For those that wait in select: whether there is something to read.
        self.selecting: dict[Member, Callable[[], object]] = {}
        self._timers: list[tuple[int, int, Member]] = []
        self._wait_numbers = itertools.count()
        self._posted: deque[Callable[[], object]] = deque()
        self._ended: Member | None = None
        self._is_stuck = False

    def wait(self, me: Member, timeout: float | None = None) -> bool:
        """Block until `wake`, and return True; or for ``timeout`` seconds, and return False."""
        me.was_woken = False
        me.waiting = number = next(self._wait_numbers)
        if timeout is not None and timeout < math.inf:
            delay_ns = math.ceil(timeout * 1e9)
            if delay_ns <= SHORT_WAIT_NS and self.clock.spin(1):
                self._pollers.append(me)
            elif delay_ns <= 0:
                self.wake_readers()
                me.waiting = None
                self.ready.append(me)
            else:
                heapq.heappush(self._timers, (self.clock.now_ns + delay_ns, number, me))
        self._switch(me)
        return me.was_woken

    def wake(self, member: Member) -> None:
        member.was_woken = True
        self._make_ready(member)

    def step_aside(self, me: Member, queue: deque[Member]) -> None:
        """Wait in ``yielding`` or ``held`` until the threads ahead of it can do no more."""
        queue.append(me)
        self._switch(me)

    def note_operation(self, me: Member) -> None:
        """Called at each lock and clock reading, which is all that shows of a thread that spins."""
        if self.clock.spin(_OPERATION):
            me.waiting = next(self._wait_numbers)
            self._pollers.append(me)
            self._switch(me)

    def note_progress(self) -> None:
        self.clock.note_progress()
        self._looks_left = _LOOKS_PER_INSTANT

    def has_company(self) -> bool:
        """Whether any other thread could run in this instant."""
        if self.ready or self.yielding or self.held or self._pollers:
            return True
        return any(is_readable() for is_readable in self.selecting.values())

    def wake_readers(self) -> None:
        for member, is_readable in self.selecting.items():
            if member.waiting is not None and member is not self.running and is_readable():
                self.wake(member)

    def post(self, action: Callable[[], object]) -> None:
        """Have the thread with the turn do something, for one that does not take turns."""
        self._posted.append(action)

    def admit(self, member: Member) -> None:
        self.members.append(member)
        self.ready.append(member)

    def begin(self, me: Member) -> None:
        """The first thing that a new thread does."""
        me.turn.acquire()
        if me in self.members:
            MEMBERS[_thread.get_ident()] = me
            self._resume(me)
        elif me.is_doomed:
            raise SystemExit

    def end(self, me: Member) -> None:
        """The last thing that a thread does."""
        if MEMBERS.pop(_thread.get_ident(), None) is None:
            self.post(lambda: self._announce_end(me))
            return
        self.members.remove(me)
        self._announce_end(me)
        self._ended = me
        self.hand_on()

    def hand_on(self) -> None:
        """Give the turn to the next thread, for one that will not come back for it."""
        self.running = self._next()
        self.running.turn.release()

    def expel(self, member: Member) -> None:
        """Let a thread go on in real time."""
        self.members.remove(member)
        MEMBERS.pop(member.thread.ident or 0, None)
        if member in self.ready:
            self.ready.remove(member)
            member.turn.release()

    def kill(self, members: list[Member]) -> None:
        """Raise SystemExit in each of these threads where it waits, and let them all unwind."""
        for member in members:
            member.is_doomed = True
            self._make_ready(member)
        while any(member in self.members for member in members):
            self.step_aside(self.main, self.held)

    def forget_timers(self) -> None:
        self._timers.clear()

    def _announce_end(self, member: Member) -> None:
        member.has_ended = True
        for joiner in member.joiners:
            self.wake(joiner)

    def _make_ready(self, member: Member) -> None:
        if member.waiting is not None:
            member.waiting = None
            self.ready.append(member)
            if member in self._pollers:
                self._pollers.remove(member)

    def _switch(self, me: Member) -> None:
        if me.is_doomed:
            self._make_ready(me)
        self.running = following = self._next()
        if following is not me:
            self._others_ran = True
            following.turn.release()
            try:
                me.turn.acquire()
            except BaseException:  # Ctrl-C, while another thread has the turn
                self._abandon()
                raise
        self._resume(me)

    def _resume(self, me: Member) -> None:
        self.switches, self.is_idle = self.switches + 1, False
        if self._ended is not None:
            # Its last references go now, which can run anyone's finalisers.
            ended, self._ended = self._ended, None
            _real_join(ended.thread)
        if me.tracer is not self.tracer and self.tracer is not None:
            self.tracer.follow(me)
        if me is self.main and self._is_stuck:
            self._is_stuck = False
            raise Stuck
        if not me.is_doomed:
            self.on_switch()
            return
        me.exits_raised += 1
        if me.exits_raised > _MOST_EXITS and me in self.members:
            self.expel(me)
            self.hand_on()
            me.turn.acquire()
        raise SystemExit

    def _next(self) -> Member:
        while True:
            while self._posted:
                self._posted.popleft()()
            if not self.ready:
                for member, is_readable in self.selecting.items():
                    if member.waiting is not None and is_readable():
                        self.wake(member)
            for queue in (self.ready, self.yielding, self.held):
                if queue:
                    return queue.popleft()
            self._pass_time()

    def _pass_time(self) -> None:
        timers, clock = self._timers, self.clock
        while timers and timers[0][2].waiting != timers[0][1]:
            heapq.heappop(timers)
        next_timer_ns = timers[0][0] if timers else math.inf
        if self._pollers and self._others_ran and self._looks_left:
            self._looks_left -= 1
        elif clock.now_ns > self.limit_ns or (not self._pollers and next_timer_ns > self.limit_ns):
            self._is_stuck, self.on_switch = True, tuple
            self._make_ready(self.main)
            return
        elif self._pollers:
            clock.nudge(next_timer_ns)
            self._looks_left = _LOOKS_PER_INSTANT
        elif timers:
            clock.jump(timers[0][0])
        else:
            self.is_idle = True
            real_sleep(0.001)
        self._others_ran = False
        self._fire_timers()
        for poller in list(self._pollers):
            self._make_ready(poller)

    def _fire_timers(self) -> None:
        timers, due = self._timers, list[Member]()
        if not timers or timers[0][0] > self.clock.now_ns:
            return
        end_ns = self.clock.now_ns + _ONE_INSTANT_NS
        while timers and timers[0][0] <= end_ns:
            at_ns, number, member = heapq.heappop(timers)
            if member.waiting == number:
                self.clock.move_to(at_ns)
                due.append(member)
        for member in sorted(due, key=lambda member: not member.goes_first):
            self._make_ready(member)

    def _abandon(self) -> None:
        """Give up taking turns. Those that wait for one end."""
        MEMBERS.clear()
        others, self.members = self.members[1:], [self.main]
        for member in others:
            member.is_doomed = True
            if member is not self.running:
                member.turn.release()


def _real_join(thread: threading.Thread, join: Any = threading.Thread.join) -> None:
    join(thread, 1)
