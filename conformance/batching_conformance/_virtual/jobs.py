"""Threads for the kit's own short jobs, such as a caller's.

To the implementation each job is a thread of its own. But starting a thread costs as much as a
whole small case, so one that has finished its job is kept for the next.
"""

import threading
from collections.abc import Callable
from contextvars import Context

from batching_conformance._virtual.waits import start_in_real_time
from batching_conformance._virtual.world import Member, World

_MOST_KEPT = 24


class JobRunner(Member):
    """A thread that takes turns while it has a job, and none between jobs."""

    job: Callable[[], object] | None = None
    priority = 2


class Jobs:
    """Hands out jobs, each to a kept thread or else to a new one."""

    def __init__(self, world: World, before_start: Callable[[], None]) -> None:
        self._world, self._before_start = world, before_start
        self.kept: list[JobRunner] = []

    def start(self, name: str, job: Callable[[], object], delay: float) -> None:
        """Run ``job`` in ``delay`` seconds. With no delay, it is the next thread to run."""
        self._before_start()
        world = self._world
        runner = self.kept.pop() if self.kept else self._new_runner()
        runner.name, runner.job, runner.tracer = name, job, None
        world.members.append(runner)
        if delay > 0:
            world.add_waiter(runner, delay)
        else:
            world.ready.appendleft(runner)

    def close(self) -> None:
        while self.kept:
            runner = self.kept.pop()
            runner.turn.release()
            runner.thread.join()

    def _new_runner(self) -> JobRunner:
        thread = threading.Thread(
            target=lambda: self._serve(runner), name="pytest-batching caller", daemon=True
        )
        runner = JobRunner(self._world, thread, "")
        start_in_real_time(thread)
        return runner

    def _serve(self, me: JobRunner) -> None:
        is_kept = True
        while is_kept:
            me.turn.acquire()
            if me.job is None:
                return
            try:
                self._world.begin(me)
                Context().run(me.job)
            except SystemExit:
                pass
            finally:
                me.job = None
                is_kept = not me.must_exit and len(self.kept) < _MOST_KEPT
                is_kept = is_kept and me in self._world.members
                if is_kept:
                    self.kept.append(me)
                self._world.end(me, is_thread_kept=is_kept)
