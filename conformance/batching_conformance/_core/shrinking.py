"""The shrinker: it takes the first simpler case that still fails, again and again.

Simpler means, above all, involving plainer parts of the rules. So a situation that is still in the
shrunk case is one that the failure needs, and the failure can be named after it.
"""

import json
from collections.abc import Iterator
from typing import Any

from batching_conformance._core.contract import Contract, Counterexample, Trial
from batching_conformance._core.executor import Executor
from batching_conformance._core.moves import simpler
from batching_conformance._core.rules import Case, Part
from batching_conformance._core.scope import Scope

BUDGET = 450_000
# After a candidate that the budget cannot pay for, a cheap one may follow. But the search for one
# has to end, since making each candidate takes time too.
_MOST_UNAFFORDABLE = 40


def shrink(
    found: Counterexample[Case], trial: Trial[Case], executor: Executor[Case], scope: Scope[Case]
) -> Counterexample[Case]:
    """The simplest failure that `BUDGET` pays for. ``trial`` plays and judges one case."""
    contract = executor.contract
    limit = executor.cost + BUDGET
    # By repr, which tells 10 from 10.0.
    tried: set[str] = set()
    unaffordable = 0

    def order(case: Case, *parts: Part) -> tuple[Any, ...]:
        return scope.ranks(parts), contract.complexity(case), len(repr(case))

    while True:
        aspects = scope.aspects_of(found)
        to_beat = order(found.case, *scope.situations_of(found.case), *aspects)
        for candidate in _candidates(found, contract, scope):
            if executor.cost + contract.cost(candidate) > limit:
                unaffordable += 1
                if unaffordable > _MOST_UNAFFORDABLE:
                    return found
                continue
            if (text := repr(candidate)) in tried:
                continue
            tried.add(text)
            if (case := _as_saved(candidate, contract, scope)) is None:
                continue
            situations = scope.situations_of(case)
            if order(case, *situations, *aspects) >= to_beat or not scope.admits(case):
                continue
            failure = trial(case)
            if failure and order(case, *situations, *scope.aspects_of(failure)) < to_beat:
                found = failure
                break
        else:
            return found


def _candidates(
    found: Counterexample[Case], contract: Contract[Case], scope: Scope[Case]
) -> Iterator[Case]:
    """The case without each situation, the most unusual first; then after each move."""
    situations = scope.situations_of(found.case)
    for situation in sorted(situations, key=lambda one: scope.ranks([one]), reverse=True):
        if (rest := contract.without(found.case, [situation])) is not None:
            yield rest
    yield from contract.simplify(found)
    if contract.is_well_formed is not None:
        yield from simpler(found.case)


def _as_saved(case: Case, contract: Contract[Case], scope: Scope[Case]) -> Case | None:
    """The case as a replay would read it from a report, or None if it is not well formed."""
    try:
        case = contract.from_json(json.loads(json.dumps(contract.to_json(case))))
    except ValueError:
        return None
    if contract.is_well_formed is not None and not contract.is_well_formed(case):
        return None
    return scope.adapted(case)
