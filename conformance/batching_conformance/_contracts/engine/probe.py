"""Two runs before the checks, to learn whether an engine has ``abort`` and shows its slots."""

from collections.abc import Callable
from typing import Any

from batching_conformance._contracts.engine.case import Request, Run, Workload
from batching_conformance._core.contract import Applicability

_REQUESTS = (Request("a", (1, 2), 2),)


def probe(play: Callable[[Workload], Any]) -> Applicability:
    not_applicable = {}
    # An engine may keep track of slots only when its cache has a limit.
    run = play(Workload(_REQUESTS, 2, 8, 16))
    if not isinstance(run, Run):
        return Applicability()  # The checks will report the crash.
    if not run.has_slots:
        unlimited = play(Workload(_REQUESTS, 2))
        if isinstance(unlimited, Run) and not unlimited.has_slots:
            not_applicable = dict.fromkeys(("kv-limit", "own-context"), "its rows have no slots")
    if not run.can_abort:
        not_applicable["abort"] = "the engine has no abort()"
    return Applicability(not_applicable)
