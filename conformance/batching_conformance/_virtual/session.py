"""Virtual time as a driver sees it: a session that spans cases, and an episode for each case."""

import _thread
import gc
import logging
import math
import os
import re
import sys
import threading
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any, ClassVar

from batching_conformance._core.collector import collector_paused
from batching_conformance._core.runner import do_nothing
from batching_conformance._text import one_line
from batching_conformance._virtual import one_cpu, patches, real_waits
from batching_conformance._virtual.clock import Clock
from batching_conformance._virtual.files import has_own_line, own_line
from batching_conformance._virtual.holds import Hold, Holder
from batching_conformance._virtual.jobs import JobRunner, Jobs
from batching_conformance._virtual.leftovers import Leftovers
from batching_conformance._virtual.locks import Lock
from batching_conformance._virtual.stand_ins import require_real_clocks, wall_clock_redirected
from batching_conformance._virtual.watchdog import watching
from batching_conformance._virtual.world import MEMBERS, Member, World, current, end_by_force

# Patches hold for the whole process, so the user's threads take turns at having a session.
_ONE_SESSION = _thread.allocate_lock()
# A free-threaded Python has no young generation, so each collection goes through the whole heap.
_CASES_PER_COLLECTION = 200 if "free-threading" in sys.version else 1


@dataclass
class Episode:
    """What virtual time saw during one case."""

    world: World
    jobs: Jobs
    holder: Holder | None = None
    # The threads that the case started, each with the function that it runs.
    started: dict[Member, object] = field(default_factory=dict)
    # Those of them that were still alive at its end.
    left: dict[Member, object] = field(default_factory=dict)
    errors: list[BaseException] = field(default_factory=list)
    # Something that virtual time cannot follow, and whether the case surely depended on it.
    unsupported_reason: str | None = None
    is_surely_unsupported: bool = False
    # Whether it used a thread or a lock that is older than the case.
    used_shared_state: bool = False

    def trace(self, holds: Sequence[Hold], lists_points: bool) -> None:
        self.world.tracer = self.holder = Holder(self.world, holds, lists_points)
        self.holder.follow(self.world.main)

    def points(self) -> list[Hold]:
        if self.holder is None:
            return []
        files = (getattr(code, "co_filename", "") for code in self.started.values())
        return self.holder.points(files)

    def waiting_threads(self) -> list[str]:
        """Where in the batcher's code each thread of the case is now, its own threads first."""
        frames, members = sys._current_frames(), self.world.members
        own = [member for member in members if member in self.started]
        callers = [member for member in members if isinstance(member, JobRunner)]
        places = ((m.name, frames.get(m.thread.ident or 0)) for m in (*own, *callers))
        return [f"{name} waits at {own_line(at)}" for name, at in places if has_own_line(at)]


class Session:
    """One stretch of virtual time, during which the process is patched.

    A driver opens an `episode` for each case. The patches report here, as their `Observer`. The
    worker has one session for its whole life, from before it imports the implementation, so threads
    that the import starts take turns too. `run_batcher` has one for each case.
    """

    active: ClassVar["Session | None"] = None

    def __init__(self, world: World, undo: ExitStack, pins_threads: bool) -> None:
        """``undo`` takes the patches that are made on the way."""
        self._world, self._undo = world, undo
        self._jobs = Jobs(world, before_start=self._pin_threads)
        self._episode: Episode | None = None
        self._episodes, self._is_between_cases = 0, False
        self._leftovers = Leftovers()
        # How many threads have had each name, in this case or outside any.
        self._case_names, self._module_names = Counter[str](), Counter[str]()
        # Pools that the import has used keep their threads, which may have loaded a model. Any
        # other gets new ones for each case.
        self._warm_pools: set[ThreadPoolExecutor] = set()
        self._borrowed_pools: dict[ThreadPoolExecutor, dict[str, object]] = {}
        self._watched_modules: set[str] = set()
        # Something that runs in real time, and on which any case may depend.
        self.unsupported_reason: str | None = None
        self._cpu: Any = None
        if pins_threads and sys.platform == "linux":
            self._cpu = one_cpu.OneCpu()
            self._patch(os, "sched_getaffinity", self._cpu.get_affinity)

    @contextmanager
    def episode(self, slack: int, on_switch: Callable[[], None]) -> Iterator[Episode]:
        """One case. ``slack`` is for `Clock.restart`; ``on_switch`` hears that it is not hung."""
        episode = self._begin(slack, on_switch)
        try:
            with collector_paused():
                try:
                    yield episode
                finally:
                    self._end(episode)
        finally:
            self._episode, self._is_between_cases = None, True
            while self._borrowed_pools:
                patches.give_back(*self._borrowed_pools.popitem())
            if self._cpu is not None:
                self._cpu.unpin(self._world.main)
        # asyncio looks through all the tasks in the process, so dead ones would slow each case.
        if self._episodes % _CASES_PER_COLLECTION == 0:
            gc.collect(0)

    def let_go(self, shared: Collection[Member]) -> None:
        """End all other threads, and have these go on in real time. No case may follow."""
        self._kill([member for member in self._world.members[1:] if member not in shared])
        self._world.let_go(shared)

    def end_spinning_thread(self) -> None:
        """For a thread that was interrupted while it waited for the session's main thread."""
        self._world.end_spinning_thread()

    def close(self) -> None:
        try:
            self._kill(self._world.members[1:])
        finally:
            Session.active = None
            MEMBERS.clear()
            self._jobs.close()

    def adopt(self, thread: threading.Thread) -> Member:
        """A thread is about to start."""
        function, episode = patches.entry_point(thread), self._episode
        name, names = f"thread {_stable_name(thread, function)}", self._case_names
        if episode is None:
            name, names = f"module {name}", self._module_names
        names[name] += 1
        member = Member(self._world, thread, f"{name} #{names[name]}".removesuffix(" #1"))
        if episode is not None:
            episode.started[member] = getattr(function, "__code__", type(function))
            self._leftovers.give_up_name(member.name)
            self._pin_threads()
        return member

    def note_error(self, error: BaseException) -> None:
        if self._episode is not None:
            self._episode.errors.append(error)

    def note_pool(self, pool: ThreadPoolExecutor) -> None:
        if self._episode is None:
            self._warm_pools.add(pool)
        elif pool not in self._borrowed_pools and pool not in self._warm_pools:
            self._borrowed_pools[pool] = patches.borrow(pool)

    def note_unsupported(self, what: str, *, is_certain: bool = False, lasts: bool = False) -> bool:
        """The calling thread does what virtual time cannot follow. False if no case is on.

        If it ``lasts``, later cases may depend on it too, without showing it.
        """
        if (episode := self._episode) is None:
            return False
        if not episode.is_surely_unsupported and (is_certain or not episode.unsupported_reason):
            me = current()
            name = me.name if me else f"the thread {threading.current_thread().name!r}"
            episode.unsupported_reason = f"{name} {what}, at {own_line(sys._getframe())}"
            episode.is_surely_unsupported = is_certain
        if lasts:
            self.unsupported_reason = episode.unsupported_reason
        return True

    def on_stall(self) -> None:
        """The running thread blocks for real. Expel it, or else one that it may be waiting for."""
        world, episode, stalled = self._world, self._episode, self._world.running
        if self._is_between_cases or world.is_idle or (stalled is world.main and not world.ready):
            return
        frame = sys._current_frames().get(stalled.thread.ident or 0)
        reason = f"{stalled.name} blocks in real time, at {own_line(frame)}"
        expelled = world.ready[0] if stalled is world.main else stalled
        if episode is not None and (expelled in episode.started or isinstance(expelled, JobRunner)):
            episode.unsupported_reason, episode.is_surely_unsupported = reason, True
        else:
            # It came with the import, as a metrics server does, and may never matter.
            self.unsupported_reason = reason
        world.expel(expelled)
        if expelled is stalled:
            world.hand_on()

    def _begin(self, slack: int, on_switch: Callable[[], None]) -> Episode:
        world, self._is_between_cases = self._world, False
        for module in real_waits.other_timers_imported() - self._watched_modules:
            self._watched_modules.add(module)
            self._patch(*real_waits.watched_timers(module, self))
        if world.ready:
            world.step_aside(world.main, world.held)  # Let the import's threads get to their waits.
        older = set(world.members[1:])
        if older:
            world.clock.skip_to_whole_second()
            self._pin_threads()
        else:
            world.forget_timers()
            world.clock.rewind()
        world.clock.restart(slack, older_threads=len(older))
        episode = Episode(world, self._jobs, unsupported_reason=self.unsupported_reason)
        self._episode, self._episodes = episode, self._episodes + 1
        self._case_names.clear()
        Lock.case_number += 1
        world.used_older_lock = False

        def note_switch() -> None:
            on_switch()
            if world.running in older:
                episode.used_shared_state = True

        world.on_switch = note_switch if older else on_switch
        return episode

    def _end(self, episode: Episode) -> None:
        world = self._world
        world.limit_ns, world.on_switch = math.inf, do_nothing
        world.clock.undo_wall_steps()
        if episode.holder is not None:
            episode.holder.stop()
        episode.used_shared_state |= world.used_older_lock
        if len(world.members) > 1:
            world.step_aside(world.main, world.held)  # Some have been told to end already.
        elif not episode.started:
            return
        borrowed = patches.threads_of(self._borrowed_pools)
        warm = patches.threads_of(self._warm_pools)
        to_end = []
        for member in world.members:
            if isinstance(member, JobRunner) or member.thread in borrowed:
                to_end.append(member)
            elif member in episode.started and member.thread not in warm:
                episode.left[member] = episode.started[member]
        self._leftovers.add(episode, episode.started.values(), episode.left)
        self._kill(to_end + self._leftovers.not_shared(world.members))

    def _kill(self, members: list[Member]) -> None:
        if not members:
            return
        # A pool logs it as a critical error when one of its threads is ended.
        logger = logging.getLogger("concurrent.futures")
        was_disabled, logger.disabled = logger.disabled, True
        try:
            self._world.kill(members)
        finally:
            logger.disabled = was_disabled

    def _patch(self, owner: object, name: str, replacement: Callable[..., Any]) -> None:
        self._undo.enter_context(patches.replaced_for_members(owner, name, replacement))

    def _pin_threads(self) -> None:
        if self._cpu is not None and not self._cpu.is_pinned:
            self._cpu.pin([*self._world.members, *self._jobs.kept])


def _stable_name(thread: threading.Thread, function: object) -> str:
    """Its own name without the counts in it, which earlier cases raise; or else what it runs."""
    named = re.fullmatch(r"(\D+?)[-_ \d]*", thread.name)
    if named and named[1] != "Thread":
        return one_line(named[1])
    name = getattr(function, "__name__", "run")
    return type(thread).__name__ if name == "run" else name


@contextmanager
def virtual_time(*, pins_threads: bool = False) -> Iterator[Session]:
    """The session that is under way, or else a new one that lasts as long as the block.

    ``pins_threads`` is for speed. It is not for the user's own process, since threads that native
    code starts meanwhile stay on one processor for good.
    """
    if Session.active is not None and current() is not None:
        yield Session.active
        return
    require_real_clocks()
    world = World(Clock())
    try:
        with _ONE_SESSION, wall_clock_redirected(), ExitStack() as undo:
            session = Session(world, undo, pins_threads)
            undo.enter_context(watching(world, session.on_stall))
            undo.enter_context(patches.patched(session))
            undo.callback(session.close)
            Session.active, MEMBERS[_thread.get_ident()] = session, world.main
            yield session
    except BaseException as interruption:
        for member in end_by_force(world.abandoned):
            at = own_line(sys._current_frames().get(member.thread.ident or 0))
            interruption.add_note(f"{member.name} could not be ended, and is still at {at}")
        raise
