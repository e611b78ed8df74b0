"""From what the checks found to what each item says.

An item speaks of its own rule, whichever check came upon the fault. So it passes only once all
the checks have run.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import Generic, NamedTuple

from batching_conformance._core.diagnosis import Fault
from batching_conformance._core.results import Finding, Outcome
from batching_conformance._core.rules import Case, Check, Rule
from batching_conformance._core.search import Tally

_TOO_LITTLE = "accepting {} leaves too little to judge"
_NO_TRAFFIC = "none of your trace could be used, at this effort and with these known failures"


class Outcomes(NamedTuple, Generic[Case]):
    """Reads the tallies of the checks, and the faults by rule. It plays no case."""

    checks: Mapping[str, Check[Case]]
    tallies: Mapping[str, Tally[Case]]
    faults: Mapping[str, Fault[Case]]
    accepted: Collection[str]
    advisory: Collection[str]
    write: Callable[[Fault[Case]], Finding]

    def of(self, check_id: str) -> Outcome:
        tally = self.tallies[check_id]
        outcome = self._failure(check_id, tally) or self._without_failure(check_id, tally)
        if check_id in self.advisory and outcome.status == "failed":
            outcome = replace(outcome, status="advice")
        return replace(outcome, cases=tally.cases, work=tally.work)

    def _failure(self, check_id: str, tally: Tally[Case]) -> Outcome | None:
        rules = self._unexcused([fault.rule for fault in tally.faults])
        # A search fails with what it was the first to find, as it may be the only item of a run.
        # A rule's item speaks for another rule only if that one has no item.
        if isinstance(self.checks[check_id], Rule):
            rules = [rule for rule in rules if rule not in self.checks]
        error = tally.error if tally.has_run else None
        if check_id in self.faults:
            if check_id in self.accepted and not (rules or error):
                return Outcome(check_id, "known", self._findings([check_id]))
            if check_id not in self.accepted:
                rules.insert(0, check_id)
        if rules or error:
            return Outcome(check_id, "failed", self._findings(rules), error)
        return None

    def _without_failure(self, check_id: str, tally: Tally[Case]) -> Outcome:
        if not tally.has_run:
            return Outcome(check_id, "not run", error=tally.error)
        limited_by = self._limits(check_id, tally)
        if check_id == self._first_search() and (blockers := self._blockers_of_most_rules()):
            return Outcome(check_id, "failed", error=_TOO_LITTLE.format(", ".join(blockers)))
        if tally.halted_by or (limited_by and not tally.has_judged):
            return self._blocked(check_id, tally, limited_by)
        if not tally.cases and check_id == "trace":
            return Outcome(check_id, "failed", error=_NO_TRAFFIC)
        if check_id in self.accepted:
            return Outcome(check_id, "failed", error=self._stale(check_id), limited_by=limited_by)
        if limited_by:
            return Outcome(check_id, "passed", limited_by=limited_by)
        return Outcome(check_id, "passed", claim=tally.claim)

    def _limits(self, check_id: str, tally: Tally[Case]) -> list[str]:
        """The broken rules beside which a check holds only in part."""
        check, causes = self.checks[check_id], {*tally.limited_by, tally.halted_by}
        if isinstance(check, Rule):
            causes.update(check.overlaps)
        else:
            # A search says that all rules hold.
            causes.update(rule for rule in self.faults if rule not in self.advisory)
        return [rule for rule in self.faults if rule in causes]

    def _blocked(self, check_id: str, tally: Tally[Case], limited_by: list[str]) -> Outcome:
        findings = self._findings(self._unexcused(limited_by))
        if findings or tally.halted_by is None or tally.halted_by in self.advisory:
            return Outcome(check_id, "not run", findings, limited_by=limited_by)
        # Accepting a rule must not switch the gate off.
        error = _TOO_LITTLE.format(tally.halted_by)
        return Outcome(check_id, "not run", error=error, limited_by=limited_by)

    def _stale(self, rule: str) -> str:
        problem = f"{rule} is listed as a known failure, but no fault goes by that name"
        if others := self._unexcused(list(self.faults)):
            return f"{problem}: remove the stale entry, or name {' or '.join(others)} in its place"
        return (
            f"{problem}: remove the stale entry, "
            f"or write IMPL::{rule} if it is meant for another implementation"
        )

    def _blockers_of_most_rules(self) -> list[str]:
        """The known failures that leave more than half of the rules with nothing to judge."""
        rules = list(self.checks)[: list(self.checks).index(self._first_search())]
        blocked = [r for r in rules if not self.tallies[r].has_judged and r not in self.faults]
        blockers = sorted({cause for rule in blocked for cause in self.tallies[rule].limited_by})
        is_most = 2 * len(blocked) > len(rules)
        return blockers if is_most and all(rule in self.accepted for rule in blockers) else []

    def _first_search(self) -> str:
        return next(name for name, check in self.checks.items() if not isinstance(check, Rule))

    def _unexcused(self, rules: Sequence[str]) -> list[str]:
        return [rule for rule in rules if rule not in self.accepted and rule not in self.advisory]

    def _findings(self, rules: Sequence[str]) -> list[Finding]:
        return [self.write(self.faults[rule]) for rule in rules]
