"""Keeping the threads of a case on one processor, where handing the turn on is cheaper.

Only one of them runs at a time, so nothing is lost, and no other processor has to be woken.
"""

import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from batching_conformance._virtual.world import Member

if sys.platform == "linux":
    import ctypes

    class OneCpu:
        """The choice lasts for one case, so that the kernel can move two workers apart."""

        def __init__(self) -> None:
            self._all_cpus, self._policy = os.sched_getaffinity(0), os.sched_getscheduler(0)
            self._current_cpu = ctypes.PyDLL(None).sched_getcpu
            self.is_pinned = False

        def pin(self, members: Iterable[Member]) -> None:
            """Move these to the calling thread's processor. Threads that they start follow."""
            self.is_pinned, cpu = True, self._current_cpu()
            # Otherwise a thread that is woken runs at once, only to find the GIL still taken.
            policy = os.SCHED_BATCH if self._policy == os.SCHED_OTHER else self._policy
            for member in members:
                if member.cpu != cpu:
                    member.cpu = cpu
                    _schedule(member, {cpu} & self._all_cpus, policy)

        def unpin(self, member: Member) -> None:
            if self.is_pinned:
                self.is_pinned, member.cpu = False, None
                _schedule(member, self._all_cpus, self._policy)

        def get_affinity(self, me: Member, real: Any, pid: int) -> Any:
            """In place of ``os.sched_getaffinity``, by which a batcher may size its pool."""
            return set(self._all_cpus) if pid in (0, os.getpid()) else real(pid)

    def _schedule(member: Member, cpus: set[int], policy: int) -> None:
        with suppress(OSError):  # A sandbox may forbid it.
            os.sched_setaffinity(member.thread.native_id or 0, cpus)
            os.sched_setscheduler(member.thread.native_id or 0, policy, os.sched_param(0))
