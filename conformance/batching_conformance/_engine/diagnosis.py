"""From a failing case to a finding: shrink it, confirm it, and name its rule."""

from collections.abc import Callable, Collection
from typing import Generic

from batching_conformance._abort import Unusable
from batching_conformance._engine.bench import Bench, Standard
from batching_conformance._engine.contract import Case, Counterexample
from batching_conformance._engine.outcome import Finding
from batching_conformance._engine.shrinking import shrink
from batching_conformance._engine.witness import Trials, Witness

_MOST_SET_ASIDE = 20


class Diagnosis(Generic[Case]):
    """Remembers its findings, since one bug fails many checks and restarts are dear."""

    def __init__(self, bench: Bench[Case], write: Callable[[str, Witness[Case]], Finding]) -> None:
        self._bench, self._write = bench, write
        self._confirmed: dict[tuple[str, str | None], Finding] = {}
        self._unsteady: Finding | None = None
        self._set_aside_count = 0
        self.death: Finding | None = None
        self.has_hung = False

    def explain(
        self,
        check: str,
        seen: Counterexample[Case],
        standard: Standard[Case],
        accepted: Collection[str],
    ) -> Finding | None:
        """The finding behind a counterexample, or None if an accepted rule accounts for it."""
        recent = tuple(self._bench.recent)
        trials = Trials(self._bench, standard, seen.mismatch.rule)
        if seen.is_fatal:
            self.has_hung |= seen.mismatch.abort.kind == "hung"
            self.death = self.death or self._explain_death(seen, recent, trials)
            return self.death
        shrunk = shrink(seen, self._unless_fatal(trials.once), self._bench)
        rule, shown = self._bench.contract.blame(shrunk, self._bench)
        if rule in accepted:
            return self._set_aside(rule, shown, allowance=self._bench.cases // 5)
        # A rule's own check confirms its own case, so what it shows does not depend on the others.
        key = rule, shown.mismatch.rule
        if key not in self._confirmed or rule == check:
            witness = trials.confirm(shown)
            if witness is None:
                return self._explain_unsteady(seen, shrunk, recent, trials, accepted)
            self._confirmed[key] = self._write(rule, witness)
        return self._confirmed[key]

    def forget_death(self) -> None:
        self.death, self.has_hung = None, False

    def _unless_fatal(
        self, trial: Callable[[Case], Counterexample[Case] | None]
    ) -> Callable[[Case], Counterexample[Case] | None]:
        """A crash met on the way is another bug, which its own checks will report."""

        def guarded(case: Case) -> Counterexample[Case] | None:
            found = trial(case)
            return None if found and found.is_fatal else found

        return guarded

    def _explain_death(
        self, seen: Counterexample[Case], recent: tuple[Case, ...], trials: Trials[Case]
    ) -> Finding:
        def dies_alike(case: Case, earlier: tuple[Case, ...] = ()) -> Counterexample[Case] | None:
            found = trials.afresh(earlier, case)
            abort = found and found.mismatch.abort
            return found if abort and abort.kind == seen.mismatch.abort.kind else None

        with self._bench.impatient():
            histories = ((), (seen.case,), recent)
            earlier = next((cases for cases in histories if dies_alike(seen.case, cases)), None)
            if earlier is None:
                return self._name(trials.repeated(seen))
            shrunk = shrink(seen, lambda case: dies_alike(case, earlier), self._bench)
            return self._name(Witness(shrunk, earlier))

    def _name(self, witness: Witness[Case]) -> Finding:
        contract = self._bench.contract
        if witness.earlier and contract.leftover_rule:
            return self._write(contract.leftover_rule, witness)
        rule, shown = contract.blame(witness.found, self._bench)
        is_steady = not witness.earlier and witness.repeats == 1
        return self._write(rule, Witness(shown) if is_steady else witness)

    def _explain_unsteady(
        self,
        seen: Counterexample[Case],
        shrunk: Counterexample[Case],
        recent: tuple[Case, ...],
        trials: Trials[Case],
        accepted: Collection[str],
    ) -> Finding | None:
        """It does not fail alone in a fresh process: it needs earlier cases, or luck."""
        if self._unsteady is None:
            witness = trials.with_history(seen, shrunk, recent) or trials.by_chance(shrunk)
            self._unsteady = self._name(witness)
        if self._unsteady.rule not in accepted:
            return self._unsteady
        return self._set_aside(self._unsteady.rule, seen, allowance=0)

    def _set_aside(self, rule: str, found: Counterexample[Case], allowance: int) -> Finding | None:
        """Pass over a failure of an accepted rule that its relaxation did not foresee.

        The rest of that case goes unjudged, so this may happen to a few cases, but not to most.
        """
        self._set_aside_count += 1
        if self._set_aside_count > _MOST_SET_ASIDE + allowance:
            sentence, _ = self._bench.contract.explain(found)
            raise Unusable(
                f"accepting {rule} leaves too little to judge, for too many cases fail in a way "
                f"that it does not relax: {sentence}"
            )
        return None
