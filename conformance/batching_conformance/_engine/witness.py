"""Turning a failure seen once into one that a fresh process will show again.

A case can fail because of what earlier cases left behind, or by chance. A test made of that
case alone would pass, so each is confirmed, and enlarged until it stands on its own.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Generic

from batching_conformance._engine.bench import Bench, Standard
from batching_conformance._engine.contract import Case, Counterexample
from batching_conformance._engine.moves import deletions
from batching_conformance._engine.shrinking import BUDGET, shrink

_CONFIRMATIONS = 8
_MOST_WORK_IN_A_TEST = 2_000_000


@dataclass(frozen=True)
class Witness(Generic[Case]):
    """``found`` fails after the ``earlier`` cases, within ``repeats`` runs of them all."""

    found: Counterexample[Case]
    earlier: tuple[Case, ...] = ()
    repeats: int = 1


@dataclass(frozen=True)
class Trials(Generic[Case]):
    """Ways to try a case, under one standard, looking for one rule's mismatch if it has a name."""

    bench: Bench[Case]
    standard: Standard[Case]
    rule: str | None

    def series(self, cases: Sequence[Case]) -> list[Counterexample[Case] | None]:
        observations = self.bench.observe_all(cases)
        return [
            self.bench.assess(case, observed, self.standard, self.rule)
            for case, observed in zip(cases, observations, strict=False)
        ]

    def once(self, case: Case) -> Counterexample[Case] | None:
        return self.series([case])[0] if self.standard.narrow(case) == case else None

    def repeatedly(self, case: Case) -> Counterexample[Case] | None:
        runs = self._affordable(case, 300, work=10_000)
        allowed = self.standard.narrow(case) == case
        return next(filter(None, self.series([case] * runs)), None) if allowed else None

    def afresh(self, earlier: Sequence[Case], case: Case) -> Counterexample[Case] | None:
        self.bench.restart()
        if earlier:
            self.bench.observe_all(earlier)
        return self.once(case)

    def confirm(self, found: Counterexample[Case]) -> Witness[Case] | None:
        """Run it several times in a fresh process. None if it never fails there by itself."""
        self.bench.restart()
        runs = self.series([found.case] * self._affordable(found.case, _CONFIRMATIONS, work=5000))
        failures = list(filter(None, runs))
        if len(failures) == len(runs):
            return Witness(failures[0])
        return self.by_chance(failures[0]) if runs[0] else None

    def with_history(
        self, seen: Counterexample[Case], shrunk: Counterexample[Case], recent: Sequence[Case]
    ) -> Witness[Case] | None:
        """Find earlier cases after which it fails every time."""
        for earlier, case in (
            ((shrunk.case,), shrunk.case),
            ((), seen.case),
            ((seen.case,), seen.case),
            (tuple(recent), seen.case),
        ):
            found = self.afresh(earlier, case)
            if found and all(self._fails_alike(earlier, found) for _ in range(3)):
                return self._shrink_afresh(Witness(found, earlier))
        return None

    def by_chance(self, found: Counterexample[Case]) -> Witness[Case]:
        return self.repeated(shrink(found, self.repeatedly, self.bench))

    def repeated(self, found: Counterexample[Case]) -> Witness[Case]:
        # The search met it once in this much work, so thirty times as much will hardly miss it.
        runs = max(30 * self.bench.work // max(self.bench.contract.weigh(found.case), 1), 1000)
        return Witness(found, repeats=self._affordable(found.case, runs, _MOST_WORK_IN_A_TEST))

    def _fails_alike(self, earlier: Sequence[Case], found: Counterexample[Case]) -> bool:
        again = self.afresh(earlier, found.case)
        if again is None or found.mismatch.abort is None:
            return again is not None and again.mismatch == found.mismatch
        # The words of an error, and the output before it, may hold a time or a process id.
        return again.mismatch.abort is not None

    def _shrink_afresh(self, witness: Witness[Case]) -> Witness[Case]:
        earlier, limit = witness.earlier, self.bench.cost + 2 * BUDGET
        while len(earlier) > 1 and self.bench.cost < limit:
            options = chain([earlier[-1:]], deletions(earlier))
            fewer = (rest for rest in options if self.bench.cost < limit)
            rest = next((rest for rest in fewer if self.afresh(rest, witness.found.case)), None)
            if rest is None:
                break
            earlier = rest
        found = shrink(witness.found, lambda case: self.afresh(earlier, case), self.bench)
        if len(earlier) == 1 and self.afresh([found.case], found.case):
            earlier = (found.case,)
        return replace(witness, found=found, earlier=earlier)

    def _affordable(self, case: Case, runs: int, work: int) -> int:
        return max(1, min(runs, work // self.bench.contract.cost(case)))
