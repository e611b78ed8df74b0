"""Simpler workloads to try in place of a failing one."""

import math
from collections.abc import Callable, Iterator
from typing import Any

from batching_conformance._contracts.simulator.case import Group, Workload, is_exact, work_in
from batching_conformance._core.contract import Counterexample
from batching_conformance._core.moves import deletions, reductions, replaced

_MOST_TO_POLISH = 12


def complexity(workload: Workload) -> tuple[Any, ...]:
    groups = workload.groups
    return (
        sum(group.copies for group in groups),
        sum(group.copies > 1 for group in groups),
        work_in(workload),
        sum(group.arrival > 0 for group in groups),
        workload.size,
        type(workload.step) is int,
        (workload.step != 1, workload.step.as_integer_ratio()[0], abs(math.log2(workload.step))),
        sum(group.arrival.as_integer_ratio()[1] + (type(group.arrival) is int) for group in groups),
        sum(group.arrival + group.gap for group in groups),
    )


def simplify(found: Counterexample[Workload]) -> Iterator[Workload]:
    return filter(is_exact, _candidates(found.case))


def _each(workload: Workload, change: Callable[[Group], Group]) -> Workload:
    return workload._replace(groups=tuple(map(change, workload.groups)))


def _candidates(workload: Workload) -> Iterator[Workload]:
    groups, step = workload.groups, workload.step
    if not groups:
        yield from (Workload((Group(0.0, 1),), 1, 1.0), Workload((), 1, 1.0))
        return
    yield workload._replace(again=False)
    yield workload._replace(keys_reversed=False)
    yield workload._replace(step=float(step))
    in_order = workload._replace(groups=tuple(sorted(groups, key=lambda g: g.arrival)))
    yield from (_each(one, lambda g: g._replace(id=None)) for one in (in_order, workload))
    yield in_order
    yield from (workload._replace(groups=fewer) for fewer in deletions(groups))
    yield from _rescaled(workload)
    for least, most in ((1, 1), (1, 3), (1, 2**60)):
        yield _each(workload, lambda g: g._replace(tokens=min(max(g.tokens, least), most)))  # noqa: B023
    yield from (workload._replace(size=size) for size in reductions(workload.size, 1))
    if len(groups) > _MOST_TO_POLISH:
        return
    for index, group in enumerate(groups):
        for simpler in _simpler_groups(group, step):
            changed = workload._replace(groups=replaced(groups, index, simpler))
            # A smaller batch fills with fewer requests.
            yield changed._replace(size=max(workload.size - group.copies + simpler.copies, 1))
            yield changed
        rest = groups[:index] + groups[index + 1 :]
        if rest and workload.size > 1:
            yield workload._replace(groups=rest, size=workload.size - 1)
        if 1 < group.copies <= _MOST_TO_POLISH:
            singles = (
                Group(group.arrival + n * group.gap, *group[1:3]) for n in range(group.copies)
            )
            yield workload._replace(groups=(*groups[:index], *singles, *groups[index + 1 :]))
        if group.tokens > 1:  # a shorter request, and what comes after it that much sooner
            for tokens in reductions(group.tokens, 1):
                saved, after = (group.tokens - tokens) * step, group.arrival
                sooner = _each(workload, lambda g: _sooner(g, saved, after))  # noqa: B023
                yield sooner._replace(
                    groups=replaced(sooner.groups, index, group._replace(tokens=tokens))
                )


def _sooner(group: Group, by: float, after: float) -> Group:
    return (
        group._replace(arrival=max(group.arrival - by, after)) if group.arrival > after else group
    )


def _rescaled(workload: Workload) -> Iterator[Workload]:
    step, first = workload.step, min(group.arrival for group in workload.groups)
    for origin in (first, first - step):
        yield _each(workload, lambda g: g._replace(arrival=g.arrival - max(origin, 0.0)))  # noqa: B023
    for new_step in (1.0, 0.5, 2**-5, 2**-6):
        for grain, snap in (
            (1, round),
            (2, math.ceil),
            (4, math.floor),
            (4, math.ceil),
            (64, round),
        ):

            def moved(time: float) -> float:
                return float(snap(time / step * grain) / grain * new_step)  # noqa: B023

            rescaled = _each(
                workload, lambda g: g._replace(arrival=moved(g.arrival), gap=moved(g.gap))
            )
            yield rescaled._replace(step=new_step)


def _simpler_groups(group: Group, step: float) -> Iterator[Group]:
    yield from (group._replace(copies=copies) for copies in reductions(group.copies, 1))
    yield from (group._replace(tokens=tokens) for tokens in (1, 2, *reductions(group.tokens, 3)))
    yield group._replace(gap=0)
    yield group._replace(arrival=float(group.arrival))
    steps, remainder = divmod(group.arrival, step)
    for fewer in (*reductions(int(steps), 0), int(steps)):
        for part in (0.0, step / 2, remainder):
            yield group._replace(arrival=fewer * step + part)
