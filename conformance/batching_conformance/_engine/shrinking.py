"""Greedy shrinking."""

from collections.abc import Callable

from batching_conformance._engine.bench import Bench
from batching_conformance._engine.contract import Case, Counterexample

BUDGET = 450_000
# Past a case too dear to try, a cheap one may follow. But making each costs time as well.
_MOST_PASSED_OVER = 40

Trial = Callable[[Case], Counterexample[Case] | None]


def shrink(
    found: Counterexample[Case], trial: Trial[Case], bench: Bench[Case]
) -> Counterexample[Case]:
    """Take the first simpler case that still fails, again and again, within a budget."""
    contract, limit = bench.contract, bench.cost + BUDGET
    tried, passed_over = set(), 0
    while True:
        complexity = contract.complexity(found.case)
        for case in contract.simplify(found):
            if bench.cost + contract.cost(case) > limit:
                passed_over += 1
                if passed_over > _MOST_PASSED_OVER:
                    return found
                continue
            # The complexity tells apart cases that compare equal, as 10 does to 10.0.
            candidate = case, contract.complexity(case)
            if candidate in tried or not candidate[1] < complexity:
                continue
            tried.add(candidate)
            simpler = trial(case)
            if simpler is not None and simpler.mismatch.rule == found.mismatch.rule:
                found = simpler
                break
        else:
            return found
