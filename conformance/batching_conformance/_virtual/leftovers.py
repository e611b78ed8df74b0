"""Threads that are still alive when the case that started them ends.

Such a thread may be the one batcher's, which its adapter did not stop, and should then be ended.
Or it is a worker that all batchers share, started on first use, and must be kept.
"""

import gc
import logging
import sys
import threading
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from types import ModuleType

from batching_conformance._virtual.patches import entry_point
from batching_conformance._virtual.world import Member, World

# Once so many cases have each left a thread that runs one function, it is no shared worker.
_CASES_TO_TELL = 12
_MOST_OBJECTS = 100_000


class Leftovers:
    """Tells them apart over the many cases of a session, by whether they are started again.

    That is worth doing early, since a leftover that polls slows every later case.
    """

    def __init__(self) -> None:
        # Each with the function that it runs.
        self.threads: dict[Member, object] = {}
        self._look_private: set[Member] = set()
        self._cases_that_started: Counter[object] = Counter()
        self._cases_that_left: Counter[object] = Counter()

    def add(self, case: object, started: Iterable[object], left: dict[Member, object]) -> None:
        """``started`` has the function of each thread that the case started."""
        self._cases_that_started.update(set(started))
        self._cases_that_left.update(set(left.values()))
        self.threads |= left
        for member in left:
            if self._may_be_shared(member) and not looks_shared(member.thread, case, None):
                self._look_private.add(member)

    def not_shared(self, alive: Collection[Member]) -> list[Member]:
        self.threads = {one: function for one, function in self.threads.items() if one in alive}
        self._look_private.intersection_update(alive)
        return [member for member in self.threads if not self._may_be_shared(member)]

    def _may_be_shared(self, member: Member) -> bool:
        function = self.threads[member]
        if member in self._look_private and self._cases_that_started[function] > 1:
            return False
        return self._cases_that_left[function] <= _CASES_TO_TELL

    def give_up_name(self, name: str) -> None:
        """A hold names its thread, so no thread of an earlier case may go by the same name."""
        for member in self.threads:
            if member.name == name:
                member.name = f"an earlier case's {name}"


def looks_shared(thread: threading.Thread, case: object, home: ModuleType | None) -> bool:
    """Tells them apart after a single case, by what refers to what.

    A shared worker has no way to the ``case``, as a batcher has through its handler. Or else a
    module holds it: ``home``, which is the adapter's, or the one that defines what the thread runs.
    """
    if not _leads_to([thread], lambda one: one is case):
        return True
    function = entry_point(thread)
    owner = getattr(getattr(thread, "_target", None), "__self__", thread)
    roots: list[object] = []
    for module in filter(None, (home, sys.modules.get(getattr(function, "__module__", "")))):
        for value in list(vars(module).values()):
            if not isinstance(value, type):
                roots.append(value)
            elif value.__module__ == module.__name__:
                roots += vars(value).values()
    return _leads_to(roots, lambda one: one is thread or one is owner)


def _leads_to(roots: Iterable[object], is_goal: Callable[[object], bool]) -> bool:
    pending = list(roots)
    # Through modules, classes and loggers, everything leads to everything.
    seen = {id(getattr(module, "__dict__", None)) for module in list(sys.modules.values())}
    dead_ends = (ModuleType, type, logging.Logger, Member, World)
    while pending and len(seen) < _MOST_OBJECTS:
        one = pending.pop()
        if is_goal(one):
            return True
        if id(one) not in seen and not issubclass(type(one), dead_ends):
            seen.add(id(one))
            pending += gc.get_referents(one)
    return False
