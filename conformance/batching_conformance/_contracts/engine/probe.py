"""A few runs before the checks, to learn an engine's design and which rules apply to it."""

from collections.abc import Callable
from typing import Any

from batching_conformance._contracts.engine.case import Request, Run, Workload
from batching_conformance._contracts.engine.cases.scaling import LARGEST_WINDOW, stretched
from batching_conformance._contracts.engine.limits import fitted
from batching_conformance._core.contract import Applicability

# Any engine can be built for this one, since it has no limit that would have to suit a block.
PLAINEST = Workload((Request("a", (1, 2), 2),), 2)
# If an engine ever copies slots, it does here: a prefix hit ends inside a block, the cache runs
# out, and a prompt comes again after others have evicted it.
_CROWDED = Workload(
    (
        Request("a", (1,) * 6, 5),
        Request("b", (1,) * 6 + (2,), 5, add_at=1),
        Request("c", (3,) * 10, 2, add_at=2),
        Request("d", (4,) * 10, 2, add_at=2),
        Request("e", (1,) * 7, 1, add_at=2),
    ),
    max_batch_size=2,
    kv_tokens=16,
)
_LONG_ANSWER = Workload((Request("a", (1,), 32),), 1)


def probe(play: Callable[[Workload], Any]) -> Applicability:
    unlimited = play(PLAINEST)
    if not isinstance(unlimited, Run):
        return Applicability()  # The checks will report the crash.
    design = unlimited.design
    limited = play(fitted(stretched(_CROWDED, design), design))
    if not isinstance(limited, Run):
        limited = unlimited
    has_state = unlimited.has_state or limited.has_state
    has_copies = any(step.copies for step in (*unlimited.steps, *limited.steps))

    rounds = 1
    if any(len(step.calls) > 1 for step in limited.steps):
        rounds = _rounds(play(fitted(_LONG_ANSWER, design)))

    not_applicable = {}
    # An engine may keep track of slots only when its cache has a limit.
    if not limited.has_slots:
        not_applicable["kv-limit"] = "its rows have no slots"
        if not unlimited.has_slots and not has_state:
            not_applicable["own-context"] = "its rows have no slots"
    if not unlimited.can_abort:
        not_applicable["abort"] = "the engine has no abort()"
    notes = []
    if (design.window or 0) > LARGEST_WINDOW:
        notes.append(
            f"no case reaches past its window; gate it with one of {LARGEST_WINDOW:,} or less"
        )
    return Applicability(
        not_applicable,
        notes=notes,
        design=design._replace(copies_or_has_state=has_copies or has_state, rounds=rounds),
        declared=design.declared,
    )


def _rounds(run: Any) -> int:
    if not isinstance(run, Run):
        return 1
    return max(1, *(len(step.calls) for step in run.steps))
