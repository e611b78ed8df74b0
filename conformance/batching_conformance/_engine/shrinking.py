"""Greedy shrinking."""

from collections.abc import Callable

from batching_conformance._engine.bench import Bench
from batching_conformance._engine.contract import Case, Counterexample

BUDGET = 500_000

Trial = Callable[[Case], Counterexample[Case] | None]


def shrink(
    found: Counterexample[Case], trial: Trial[Case], bench: Bench[Case]
) -> Counterexample[Case]:
    """Take the first simpler case that still fails, again and again, within a budget."""
    contract, limit = bench.contract, bench.cost + BUDGET
    tried = set()
    while True:
        complexity = contract.complexity(found.case)
        for case in contract.simplify(found):
            # The complexity tells apart cases that compare equal, as 10 does to 10.0.
            candidate = case, contract.complexity(case)
            if candidate in tried or not candidate[1] < complexity:
                continue
            # A case too dear to try is passed over: a cheap one may follow.
            if bench.cost + contract.cost(case) > limit:
                continue
            tried.add(candidate)
            simpler = trial(case)
            if simpler is not None and simpler.mismatch.rule == found.mismatch.rule:
                found = simpler
                break
        else:
            return found
