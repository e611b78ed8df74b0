"""Virtual time as a driver sees it: a session that spans cases, and an episode for each case."""

import _thread
import logging
import math
import re
import sys
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import ClassVar

from batching_conformance._core.collector import collector_paused
from batching_conformance._text import one_line
from batching_conformance._virtual import patches, real_waits
from batching_conformance._virtual.clock import Clock
from batching_conformance._virtual.files import has_own_line, own_line
from batching_conformance._virtual.holds import Hold, Holder
from batching_conformance._virtual.jobs import JobRunner, Jobs
from batching_conformance._virtual.locks import Lock
from batching_conformance._virtual.stand_ins import require_real_clocks, wall_clock_redirected
from batching_conformance._virtual.watchdog import watching
from batching_conformance._virtual.world import MEMBERS, Member, World, current

# A thread that outlives its case may be shared by all instances, and needed again. But once so many
# cases have each left one behind that runs the same function, it belongs to one instance.
_CASES_TO_TELL = 12
# Patches hold for the whole process, so the user's threads take turns at having a session.
_ONE_SESSION = _thread.allocate_lock()


@dataclass
class Episode:
    """What virtual time saw during one case."""

    world: World
    jobs: Jobs
    holder: Holder | None = None
    # The threads that the case started, each with the function that it runs.
    started: dict[Member, object] = field(default_factory=dict)
    names: Counter[str] = field(default_factory=Counter)
    errors: list[BaseException] = field(default_factory=list)
    # Something that virtual time cannot follow, and whether the case surely depended on it.
    outside: str | None = None
    is_surely_outside: bool = False
    # Whether it used a thread or a lock that is older than the case.
    used_shared_state: bool = False
    # The threads that it left behind: for the function that each runs, its name.
    left: dict[object, str] = field(default_factory=dict)
    pools: set[ThreadPoolExecutor] = field(default_factory=set)
    cleanup: ExitStack = field(default_factory=ExitStack)

    def trace(self, holds: Sequence[Hold], lists_points: bool) -> None:
        self.world.tracer = self.holder = Holder(self.world, holds, lists_points)
        self.holder.follow(self.world.main)

    def points(self) -> list[Hold]:
        files = (getattr(code, "co_filename", "") for code in self.started.values())
        return self.holder.points(files) if self.holder else []

    def waiting_threads(self) -> list[str]:
        """Where in the batcher's code each thread of the case is now, its own threads first."""
        frames, members = sys._current_frames(), self.world.members
        own = [member for member in members if member in self.started]
        callers = [member for member in members if isinstance(member, JobRunner)]
        places = ((m.name, frames.get(m.thread.ident or 0)) for m in (*own, *callers))
        return [f"{name} waits at {own_line(at)}" for name, at in places if has_own_line(at)]


class Session:
    """Patches the process, and keeps the threads that outlive a case.

    The worker has one session for its whole life, from before it imports the implementation.
    """

    active: ClassVar["Session | None"] = None

    def __init__(self, world: World) -> None:
        self._world, self.jobs = world, Jobs(world)
        self._episode: Episode | None = None
        self._leftovers: dict[Member, object] = {}
        self._cases_that_left: Counter[object] = Counter()
        # Those that the import has used. They keep their threads, which may have loaded a model.
        self._warm_pools: set[ThreadPoolExecutor] = set()
        self._names: Counter[str] = Counter()
        # A thread in real time, on which any case may depend.
        self.doubt: str | None = None
        self._is_between_cases = False
        self._watched_modules: set[str] = set()
        self._patches = ExitStack()

    @contextmanager
    def episode(self, slack: int, on_switch: Callable[[], None]) -> Iterator[Episode]:
        """One case. ``slack`` is for `Clock.restart`; ``on_switch`` hears that it is not hung."""
        world, self._is_between_cases = self._world, False
        if world.ready:
            world.step_aside(world.main, world.held)  # Let the import's threads get to their waits.
        if len(world.members) == 1:
            world.forget_timers()
            world.clock.rewind()
        else:
            world.clock.skip_to_whole_second()
        world.clock.restart(slack, pollers=len(world.members) - 1)
        self._watch_other_timers()
        episode = self._episode = Episode(world, self.jobs, outside=self.doubt)
        older = set(world.members[1:])
        Lock.era, world.used_older_lock = Lock.era + 1, False

        def note_switch() -> None:
            on_switch()
            if world.running in older:
                episode.used_shared_state = True

        world.on_switch = note_switch if older else on_switch
        try:
            with episode.cleanup, collector_paused():
                try:
                    yield episode
                finally:
                    self._end(episode)
        finally:
            self._episode, self._is_between_cases = None, True

    def adopt(self, thread: threading.Thread) -> Member:
        function = patches.entry_point(thread)
        name = f"thread {_stable_name(thread, function)}"
        if self._episode is None:
            name = f"module {name}"
        names = self._episode.names if self._episode else self._names
        names[name] += 1
        member = Member(self._world, thread, f"{name} #{names[name]}".removesuffix(" #1"))
        if self._episode is not None:
            self._episode.started[member] = getattr(function, "__code__", type(function))
            # A hold names its thread, so no leftover of an earlier case may go by the same name.
            for older in self._leftovers:
                if older.name == member.name:
                    older.name = f"an earlier case's {older.name}"
        return member

    def note_error(self, error: BaseException) -> None:
        if self._episode is not None:
            self._episode.errors.append(error)

    def note_pool(self, pool: ThreadPoolExecutor) -> None:
        episode = self._episode
        if episode is None:
            self._warm_pools.add(pool)
        elif pool not in episode.pools and pool not in self._warm_pools:
            episode.pools.add(pool)
            episode.cleanup.enter_context(patches.pool_borrowed(pool))

    def note_outside(self, what: str, *, is_certain: bool) -> bool:
        """The calling thread does what virtual time cannot follow. False if no case is on."""
        if (episode := self._episode) is None:
            return False
        if not episode.is_surely_outside and (is_certain or not episode.outside):
            me = current()
            name = me.name if me else f"the thread {threading.current_thread().name!r}"
            episode.outside = f"{name} {what}, at {own_line(sys._getframe())}"
            episode.is_surely_outside = is_certain
        return True

    def note_other_timers(self, what: str) -> None:
        """The calling thread sets up another library's timers, which later cases may use too."""
        self.note_outside(what, is_certain=False)
        if self._episode is not None:
            self.doubt = self._episode.outside

    def _watch_other_timers(self) -> None:
        for module in real_waits.other_timers_imported() - self._watched_modules:
            self._watched_modules.add(module)
            patch = real_waits.watched_timers(module, self)
            self._patches.enter_context(patches.replaced_for_members(*patch))

    def on_stall(self) -> None:
        """The running thread blocks for real. It goes free, or else one that it may wait for."""
        world, episode, stalled = self._world, self._episode, self._world.running
        if self._is_between_cases or world.is_idle or (stalled is world.main and not world.ready):
            return
        frame = sys._current_frames().get(stalled.thread.ident or 0)
        what = f"{stalled.name} blocks in real time, at {own_line(frame)}"
        freed = world.ready[0] if stalled is world.main else stalled
        if episode is not None and (freed in episode.started or isinstance(freed, JobRunner)):
            episode.outside, episode.is_surely_outside = what, True
        else:
            # It came with the import, as a metrics server does, and may never matter.
            self.doubt = what
        world.expel(freed)
        if freed is stalled:
            world.hand_on()

    def close(self) -> None:
        with self._patches:
            self._kill(self._world.members[1:])

    def _end(self, episode: Episode) -> None:
        world = self._world
        world.limit_ns, world.on_switch = math.inf, tuple
        world.clock.undo_wall_steps()
        if episode.holder is not None:
            episode.holder.stop()
        episode.used_shared_state |= world.used_older_lock
        if len(world.members) == 1:
            return
        world.step_aside(world.main, world.held)  # Some threads have been told to end already.
        pooled = {thread for pool in episode.pools for thread in patches.threads_of(pool)}
        warm = {thread for pool in self._warm_pools for thread in patches.threads_of(pool)}
        alive = [m for m in world.members if m in episode.started and m.thread not in warm]
        doomed = [m for m in world.members if isinstance(m, JobRunner) or m.thread in pooled]
        left = {member: episode.started[member] for member in alive if member not in doomed}
        self._cases_that_left.update(set(left.values()))
        self._leftovers |= left
        episode.left = {left[m]: m.name for m in left if not isinstance(m.thread, threading.Timer)}
        for member, function in list(self._leftovers.items()):
            if member not in world.members:
                del self._leftovers[member]
            elif self._cases_that_left[function] > _CASES_TO_TELL:
                doomed.append(member)
        self._kill(doomed)

    def _kill(self, members: list[Member]) -> None:
        # A pool logs it as a critical error when one of its threads is ended.
        logger = logging.getLogger("concurrent.futures")
        was_disabled, logger.disabled = logger.disabled, True
        try:
            self._world.kill(members)
        finally:
            logger.disabled = was_disabled


def _stable_name(thread: threading.Thread, function: object) -> str:
    """Its own name without the counts in it, which earlier cases raise; or else what it runs."""
    named = re.fullmatch(r"(\D+?)[-_ \d]*", thread.name)
    if named and named[1] != "Thread":
        return one_line(named[1])
    name = getattr(function, "__name__", "run")
    return type(thread).__name__ if name == "run" else name


@contextmanager
def virtual_time() -> Iterator[Session]:
    """The session that is under way, or else a new one that lasts as long as the block."""
    if Session.active is not None and current() is not None:
        yield Session.active
        return
    require_real_clocks()
    with _ONE_SESSION, wall_clock_redirected():
        world = World(Clock())
        session = Session(world)
        with watching(world, session.on_stall), patches.patched(session):
            Session.active, MEMBERS[_thread.get_ident()] = session, world.main
            try:
                yield session
            finally:
                session.close()
                Session.active = None
                MEMBERS.clear()
                session.jobs.close()
