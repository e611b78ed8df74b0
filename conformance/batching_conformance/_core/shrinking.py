"""Greedy shrinking. Unusual situations go first, so one that remains is needed for the failure."""

from collections.abc import Iterator
from typing import Any

from batching_conformance._core.contract import Counterexample, Trial
from batching_conformance._core.executor import Executor
from batching_conformance._core.rules import Case, Part
from batching_conformance._core.scope import Scope

BUDGET = 450_000
# After a candidate that the budget cannot pay for, a cheap one may follow. But the search for one
# has to end, since making each candidate takes time too.
_MOST_UNAFFORDABLE = 40


def shrink(
    found: Counterexample[Case], trial: Trial[Case], executor: Executor[Case], scope: Scope[Case]
) -> Counterexample[Case]:
    """Take the first simpler case that still fails, again and again, within a budget of work."""
    contract = executor.contract
    limit = executor.cost + BUDGET
    # By repr, which tells 10 from 10.0.
    tried: set[str] = set()
    unaffordable = 0

    def order(case: Case, *parts: Part) -> tuple[list[int], Any]:
        return scope.ranks(parts), contract.complexity(case)

    situations = scope.situations_of(found.case)

    def candidates() -> Iterator[Case]:
        for situation in sorted(situations, key=lambda s: scope.ranks([s]), reverse=True):
            if (rest := contract.without(found.case, [situation])) is not None:
                yield rest
        yield from contract.simplify(found)

    while True:
        aspects = scope.aspects_of(found)
        to_beat = order(found.case, *situations, *aspects)
        for case in candidates():
            if executor.cost + contract.cost(case) > limit:
                unaffordable += 1
                if unaffordable > _MOST_UNAFFORDABLE:
                    return found
                continue
            if (text := repr(case)) in tried:
                continue
            tried.add(text)
            remaining = scope.situations_of(case)
            if order(case, *remaining, *aspects) >= to_beat or not scope.admits(case):
                continue
            simpler = trial(case)
            if simpler and order(case, *remaining, *scope.aspects_of(simpler)) < to_beat:
                found, situations = simpler, remaining
                break
        else:
            return found
