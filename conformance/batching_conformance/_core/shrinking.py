"""The shrinker: it takes the first simpler case that still fails, again and again.

Simpler means, above all, involving plainer parts of the rules. So a situation that is still in the
shrunk case is one that the failure needs, and the failure can be named after it.
"""

import json
from collections.abc import Collection, Iterator
from itertools import islice
from typing import Any, Generic

from batching_conformance._core.contract import Contract, Counterexample, Trial
from batching_conformance._core.executor import Executor
from batching_conformance._core.moves import simpler
from batching_conformance._core.rules import Case, Part, Situation
from batching_conformance._core.scope import Scope

BUDGET = 450_000
# After a candidate that the budget cannot pay for, a cheap one may follow. But the search for one
# has to end, since making each candidate takes time too.
_MOST_UNAFFORDABLE = 40


def shrink(
    found: Counterexample[Case], trial: Trial[Case], executor: Executor[Case], scope: Scope[Case]
) -> Counterexample[Case]:
    """The simplest failure that `BUDGET` pays for. ``trial`` plays and judges one case."""
    shrinker = _Shrinker(trial, executor, scope)
    while simpler_failure := shrinker.step(found):
        found = simpler_failure
    return found


class _Shrinker(Generic[Case]):
    def __init__(self, trial: Trial[Case], executor: Executor[Case], scope: Scope[Case]) -> None:
        self._trial, self._executor, self._scope = trial, executor, scope
        self._contract = executor.contract
        self._limit = executor.cost + BUDGET
        self._unaffordable = 0
        # By repr, which tells 10 from 10.0.
        self._tried: set[str] = set()
        # Those of the last failure, since they take long to find in a long case.
        self._situations: set[Situation[Any]] | None = None

    def step(self, found: Counterexample[Case]) -> Counterexample[Case] | None:
        """The first simpler case that still fails."""
        contract, scope = self._contract, self._scope
        if self._situations is None:
            self._situations = scope.situations_of(found.case)
        aspects = scope.aspects_of(found)
        to_beat = self._order(found.case, *self._situations, *aspects)
        for candidate in self._worth_a_look(self._candidates(found, self._situations)):
            if (case := _as_saved(candidate, contract, scope)) is None:
                continue
            situations = scope.situations_of(case)
            if self._order(case, *situations, *aspects) >= to_beat or not scope.admits(case):
                # Even to look at a long case takes time.
                self._limit -= min(contract.work(case), contract.cost(case))
                continue
            failure = self._trial(case)
            if failure and self._order(case, *situations, *scope.aspects_of(failure)) < to_beat:
                self._situations = situations
                return failure
        return None

    def _order(self, case: Case, *parts: Part) -> tuple[Any, ...]:
        return self._scope.ranks(parts), self._contract.complexity(case), len(repr(case))

    def _candidates(
        self, found: Counterexample[Case], situations: Collection[Situation[Any]]
    ) -> Iterator[Case]:
        """The contract's first move, the case without each situation, and then all other moves."""
        moves = iter(self._contract.simplify(found))
        yield from islice(moves, 1)
        for situation in sorted(situations, key=lambda one: self._scope.ranks([one]), reverse=True):
            if (rest := self._contract.without(found.case, [situation])) is not None:
                yield rest
        yield from moves
        if self._contract.is_well_formed is not None:
            yield from simpler(found.case)

    def _worth_a_look(self, candidates: Iterator[Case]) -> Iterator[Case]:
        """Those that are new, and that the budget pays for."""
        for place, case in enumerate(candidates):
            # The first move cuts off what follows the failure, which is worth overspending on.
            limit = self._limit if place else self._limit + BUDGET
            if self._executor.cost + self._contract.cost(case) > limit:
                self._unaffordable += 1
                if self._unaffordable > _MOST_UNAFFORDABLE:
                    return
            elif (text := repr(case)) not in self._tried:
                self._tried.add(text)
                yield case


def _as_saved(case: Case, contract: Contract[Case], scope: Scope[Case]) -> Case | None:
    """The case as a replay would read it from a report, or None if it is not well formed."""
    try:
        case = contract.from_json(json.loads(json.dumps(contract.to_json(case))))
    except ValueError:
        return None
    if contract.is_well_formed is not None and not contract.is_well_formed(case):
        return None
    return scope.adapted(case)
