"""From a failing case to its cause: shrink it, confirm it, and name the part that it needs."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Generic

from batching_conformance._core.abort import Unusable
from batching_conformance._core.confirmation import Reproduction, Trials
from batching_conformance._core.contract import Counterexample, Suggestion
from batching_conformance._core.rules import Case, Check, Part, Rule

LEAK = "state leaks from one case to the next, so no rule is named"


@dataclass(frozen=True, eq=False)
class Fault(Generic[Case]):
    """A broken rule and what shows it. With no ``part``, even the plainest case fails."""

    rule: str
    part: Part | None
    reproduction: Reproduction[Case]
    hint: str = ""
    suggestion: Suggestion | None = None


class Diagnosis(Generic[Case]):
    """Explains the failures that the checks of one implementation meet."""

    def __init__(self, trials: Trials[Case]) -> None:
        self._trials, self._scope = trials, trials.scope
        self._contract = trials.scope.contract
        # The first fault of each broken rule.
        self.faults: dict[str, Fault[Case]] = {}
        # A fault that needs earlier cases or luck can spoil any case, so it is named only once.
        self._erratic: Fault[Case] | None = None
        self._optional: Rule[Case] | None = None

    def explain(
        self, seen: Counterexample[Case], recent: Sequence[Case], check: Check[Case]
    ) -> Fault[Case]:
        """``recent`` are the cases that the same process played before this one."""
        self._optional = check if isinstance(check, Rule) and check.is_optional else None
        if seen.is_fatal:
            fault = self._name(self._reproduce_death(seen, recent))
        elif self._contract.leak_advice is not None:
            fault = self._name(self._reproduce_alone(seen))
        else:
            fault = self._explain_mismatch(seen, recent)
        self.faults.setdefault(fault.rule, fault)
        return fault

    def _explain_mismatch(self, seen: Counterexample[Case], recent: Sequence[Case]) -> Fault[Case]:
        if self._erratic and not self._fails_afresh(seen):
            return self._erratic
        shrunk = self._trials.shrink(seen, self._trials.unless_fatal)
        fault = self._name(Reproduction(shrunk))
        if fault.rule in self.faults:
            return fault  # No second test is shown for a rule, so spare the restart.
        reproduction = self._trials.confirm(shrunk)
        if self._erratic and not (reproduction and reproduction.stands_alone):
            return self._erratic
        reproduction = (
            reproduction
            or self._trials.with_history(seen, shrunk, recent)
            or self._trials.by_chance(shrunk)
        )
        if reproduction.stands_alone:
            return self._name(reproduction, self._hint(reproduction.found))
        if reproduction.found.mismatch.abort and reproduction.found.mismatch.abort.kind != "raised":
            self._require_it_again(reproduction)
        self._erratic = self._name(reproduction)
        return self._erratic

    def _reproduce_alone(self, seen: Counterexample[Case]) -> Reproduction[Case]:
        """In a new process, where no earlier case can be the cause."""
        afresh = partial(self._trials.afresh, ())
        found = afresh(self._trials.shrink(seen, self._trials.unless_fatal).case)
        if found is None:
            # What a real fault left behind may have misled the shrinker.
            if (found := afresh(seen.case)) is None:
                raise self._leak(seen)
            found = self._trials.shrink(found, afresh)
        self._trials.executor.restart()
        return Reproduction(found)

    def _leak(self, seen: Counterexample[Case]) -> Unusable:
        explanation, timeline = self._contract.explain(seen)
        lines = [
            LEAK,
            f"This case passes in a new process. After earlier cases, {explanation}",
            *(f"  {line}" for line in timeline),
            self._contract.leak_advice or "",
        ]
        return Unusable("\n".join(lines))

    def _fails_afresh(self, seen: Counterexample[Case]) -> bool:
        return self._trials.afresh((), seen.case) is not None

    def _require_it_again(self, reproduction: Reproduction[Case]) -> None:
        """In pytest's own process, a plugin's interruption looks like the implementation's."""
        if not self._trials.afresh(reproduction.earlier, reproduction.found.case):
            raise _accident(reproduction.found)

    def _reproduce_death(
        self, seen: Counterexample[Case], recent: Sequence[Case]
    ) -> Reproduction[Case]:
        def dies_alike(earlier: Sequence[Case], case: Case) -> Counterexample[Case] | None:
            found = self._trials.afresh(earlier, case)
            abort = found and found.mismatch.abort
            return found if abort and abort.kind == seen.mismatch.abort.kind else None

        with self._trials.executor.impatient():
            for earlier in ((), (seen.case,), tuple(recent)):
                if dies_alike(earlier, seen.case):
                    break
            else:
                raise _accident(seen)
            if earlier and self._contract.leak_advice is not None:
                raise self._leak(seen)
            shrunk = self._trials.shrink(seen, lambda case: dies_alike(earlier, case))
        return Reproduction(shrunk, earlier)

    def _name(self, reproduction: Reproduction[Case], hint: str = "") -> Fault[Case]:
        if self._optional is not None:
            # All other rules have had their turn, and an optional one must not make them fail.
            return Fault(self._optional.id, self._optional.parts[0], reproduction, hint)
        part = self._contract.shared_state if reproduction.earlier else None
        part = part or self._scope.last_part(reproduction.found)
        return Fault(self._scope.rule_of(part).id, part, reproduction, hint)

    def _hint(self, found: Counterexample[Case]) -> str:
        return self._contract.hint(found, self._trials.unless_fatal) if self._contract.hint else ""


def _accident(seen: Counterexample[Case]) -> Unusable:
    abort = seen.mismatch.abort
    return Unusable(
        f"it {abort.what}, but not when the same cases were played again, so no rule is named\n"
        + abort.details
    )
