"""The shrinker's moves that take a knowledge of workloads: those that change several things."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import product
from typing import Any

from batching_conformance._contracts.simulator.case import Group, Workload, work_in
from batching_conformance._core.contract import Counterexample
from batching_conformance._core.moves import reductions, replaced

_FEW = 12
# The grids that arrivals are moved onto: parts of a step, and which way to round.
_GRIDS: Sequence[tuple[int, Callable[[float], int]]] = (
    (1, round),
    (2, math.ceil),
    (4, math.floor),
    (4, math.ceil),
    (64, round),
)


def complexity(workload: Workload) -> tuple[Any, ...]:
    """Workloads that are easier to read sort first."""
    groups, step = workload.groups, workload.step
    return (
        sum(group.copies for group in groups),
        sum(group.copies > 1 for group in groups),
        work_in(workload),
        sum(group.arrival > 0 for group in groups),
        workload.size,
        (type(step) is int, step != 1, step.as_integer_ratio()[0], abs(math.log2(step))),
        sum(group.arrival.as_integer_ratio()[1] + (type(group.arrival) is int) for group in groups),
        sum(group.arrival + group.gap for group in groups),
    )


def simplify(found: Counterexample[Workload]) -> Iterator[Workload]:
    workload, groups = found.case, found.case.groups
    yield Workload((Group(0.0, 1),), 1, 1.0)
    if not groups:
        return
    in_order = sorted(groups, key=lambda group: group.arrival)
    yield _with(workload, (group._replace(id=None) for group in in_order))
    yield _with(workload, (group._replace(id=None) for group in groups))
    yield _with(workload, in_order)
    for most in (1, 3):
        yield _with(workload, (g._replace(tokens=min(max(g.tokens, 1), most)) for g in groups))
    first = in_order[0].arrival
    for origin in (first, max(first - workload.step, 0.0)):
        yield _with(workload, (g._replace(arrival=g.arrival - origin) for g in groups))
    for step, (parts, snap) in product((1.0, 0.5, 2**-5, 2**-6), _GRIDS):
        yield _on_grid(workload, step, parts, snap)
    if len(groups) <= _FEW:
        for index in range(len(groups)):
            yield from _with_less_of(workload, index)


def _with(workload: Workload, groups: Iterable[Group]) -> Workload:
    return workload._replace(groups=tuple(groups))


def _on_grid(workload: Workload, step: float, parts: int, snap: Callable[..., int]) -> Workload:
    def moved(time: float) -> float:
        return snap(time / workload.step * parts) / parts * step

    groups = (g._replace(arrival=moved(g.arrival), gap=moved(g.gap)) for g in workload.groups)
    return _with(workload, groups)._replace(step=step)


def _with_less_of(workload: Workload, index: int) -> Iterator[Workload]:
    groups, group = workload.groups, workload.groups[index]
    before, after = groups[:index], groups[index + 1 :]
    # A smaller batch fills with fewer requests.
    for copies in reductions(group.copies, 0):
        rest = [group._replace(copies=copies)] if copies else []
        size = max(workload.size - group.copies + copies, 1)
        yield _with(workload, (*before, *rest, *after))._replace(size=size)
    if 1 < group.copies <= _FEW:
        times = (group.arrival + n * group.gap for n in range(group.copies))
        yield _with(
            workload, (*before, *(Group(at, group.tokens, group.id) for at in times), *after)
        )
    # A shorter request, and what comes after it that much sooner.
    for tokens in reductions(group.tokens, 1):
        saved = (group.tokens - tokens) * workload.step
        sooner = tuple(
            g._replace(arrival=max(g.arrival - saved, min(g.arrival, group.arrival)))
            for g in groups
        )
        yield _with(workload, replaced(sooner, index, group._replace(tokens=tokens)))
