"""Turning a failure seen once into one that a new process will show again.

A case can fail because of what earlier cases left behind, or by chance. A test made of that
case alone would pass, so each failure is confirmed, and enlarged until it stands on its own.
"""

from collections.abc import Sequence
from functools import partial
from itertools import chain
from typing import Generic, NamedTuple

from batching_conformance._core.contract import Counterexample, Trial
from batching_conformance._core.executor import Executor
from batching_conformance._core.moves import deletions
from batching_conformance._core.rules import Case
from batching_conformance._core.scope import Scope
from batching_conformance._core.shrinking import BUDGET, shrink

_CONFIRMATIONS = 8
_MOST_WORK_IN_A_TEST = 2_000_000


class Reproduction(NamedTuple, Generic[Case]):
    """``found`` fails after the ``earlier`` cases, within ``repeats`` runs of them all."""

    found: Counterexample[Case]
    earlier: tuple[Case, ...] = ()
    repeats: int = 1

    @property
    def stands_alone(self) -> bool:
        return not self.earlier and self.repeats == 1


class Trials(NamedTuple, Generic[Case]):
    """The ways to try a case again: once, many times, or in a new process."""

    executor: Executor[Case]
    scope: Scope[Case]

    def once(self, case: Case) -> Counterexample[Case] | None:
        return self._series([case])[0]

    def unless_fatal(self, case: Case) -> Counterexample[Case] | None:
        """A crash met while shrinking is another bug, which a check will come to."""
        found = self.once(case)
        return None if found and found.is_fatal else found

    def afresh(self, earlier: Sequence[Case], case: Case) -> Counterexample[Case] | None:
        self.executor.restart()
        if earlier:
            self.executor.play(earlier)
        return self.once(case)

    def shrink(self, found: Counterexample[Case], trial: Trial[Case]) -> Counterexample[Case]:
        return shrink(found, trial, self.executor, self.scope)

    def confirm(self, found: Counterexample[Case]) -> Reproduction[Case] | None:
        """Play it several times in a new process. None if it does not fail there at once."""
        self.executor.restart()
        runs = self._series([found.case] * self._affordable(found.case, _CONFIRMATIONS, work=5000))
        if runs[0] is None:
            return None
        return Reproduction(runs[0]) if all(runs) else self.by_chance(runs[0])

    def with_history(
        self, seen: Counterexample[Case], shrunk: Counterexample[Case], recent: Sequence[Case]
    ) -> Reproduction[Case] | None:
        """Find earlier cases after which it fails every time."""
        attempts = [
            ((shrunk.case,), shrunk.case),
            ((), seen.case),
            ((seen.case,), seen.case),
            (tuple(recent), seen.case),
        ]
        checks = 3
        if self.executor.restarts_slowly:
            attempts, checks = attempts[-1:], 0
        for earlier, case in attempts:
            found = self.afresh(earlier, case)
            if found and all(self._fails_alike(earlier, found) for _ in range(checks)):
                return self._shrink_history(found, earlier)
        return None

    def by_chance(self, found: Counterexample[Case]) -> Reproduction[Case]:
        """Repeat it so often that a rare failure will hardly be missed."""
        found = self.shrink(found, self._repeatedly)
        # It was met once in all the work so far, so thirty times as much is ample.
        runs = max(30 * self.executor.cost // self.executor.contract.cost(found.case), 1000)
        repeats = self._affordable(found.case, runs, _MOST_WORK_IN_A_TEST)
        return Reproduction(found, repeats=max(repeats, 2))

    def _series(self, cases: Sequence[Case]) -> list[Counterexample[Case] | None]:
        return [
            None if observed is None else self.scope.judge(case, observed).found
            for case, observed in zip(cases, self.executor.play(cases), strict=False)
        ]

    def _repeatedly(self, case: Case) -> Counterexample[Case] | None:
        runs = self._series([case] * self._affordable(case, 300, work=10_000))
        return next(filter(None, runs), None)

    def _fails_alike(self, earlier: Sequence[Case], found: Counterexample[Case]) -> bool:
        again = self.afresh(earlier, found.case)
        if again is None:
            return False
        if found.mismatch.abort is None:
            return bool(again.mismatch == found.mismatch)
        # The words of an error, and the output before it, may hold a time or a process id.
        return again.mismatch.abort is not None

    def _shrink_history(
        self, found: Counterexample[Case], earlier: tuple[Case, ...]
    ) -> Reproduction[Case]:
        limit = self.executor.cost + 2 * BUDGET
        has_shrunk = True
        while has_shrunk and len(earlier) > 1:
            has_shrunk = False
            for fewer in chain([earlier[-1:]], deletions(earlier)):
                if self.executor.cost >= limit:
                    break
                if self.afresh(fewer, found.case):
                    earlier, has_shrunk = fewer, True
                    break
        found = self.shrink(found, partial(self.afresh, earlier))
        if len(earlier) == 1 and self.afresh([found.case], found.case):
            earlier = (found.case,)
        return Reproduction(found, earlier)

    def _affordable(self, case: Case, runs: int, work: int) -> int:
        return max(1, min(runs, work // self.executor.contract.cost(case)))
