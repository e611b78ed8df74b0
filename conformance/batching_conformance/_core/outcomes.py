"""From what the checks found to what each item says. An item speaks of its own rule."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import Generic

from batching_conformance._core.diagnosis import Fault
from batching_conformance._core.results import Finding, Outcome
from batching_conformance._core.rules import Case, Check, Rule
from batching_conformance._core.search import Tally

_STALE = (
    "{0} is listed as a known failure, but it holds: remove the stale entry, "
    "or write IMPL::{0} if it is meant for another implementation"
)
_TOO_LITTLE = "accepting {} leaves too little to judge"
_NO_TRAFFIC = "none of your trace could be used, at this effort and with these known failures"


class Outcomes(Generic[Case]):
    """Reads the tallies of the checks that have run. It plays no case.

    Each item is settled at a fixed point in the order of checks, and knows nothing of what is
    found after that. A fault that turns up later is reported by a search.
    """

    def __init__(
        self,
        checks: Sequence[Check[Case]],
        tallies: Mapping[str, Tally[Case]],
        accepted: Collection[str],
        advisory: Collection[str],
        write: Callable[[Fault[Case]], Finding],
    ) -> None:
        self._checks = {check.id: check for check in checks}
        self._places = {check.id: place for place, check in enumerate(checks)}
        self._tallies, self._accepted, self._advisory = tallies, accepted, advisory
        self._write = write

    def is_settled(self, check_id: str, by: str) -> bool:
        """Whether an item's outcome is known once the check ``by`` has run."""
        place = self._places[by]
        if place < self._usual_end(check_id):
            return False
        # A known failure is stale only if no check at all meets it.
        return check_id not in self._accepted or check_id in self._faults(place)

    def seems_stale(self, rule: Rule[Case]) -> bool:
        """Whether a known failure was not met. Another broken rule may be hiding it."""
        outcome = self.of(rule.id)
        return rule.id in self._accepted and outcome.status == "failed" and not outcome.findings

    def of(self, check_id: str) -> Outcome:
        tally = self._tallies[check_id]
        outcome = replace(self._judge(check_id, tally), cases=tally.cases, work=tally.work)
        if check_id in self._advisory and outcome.status == "failed":
            return replace(outcome, status="advice")
        return outcome

    def _judge(self, check_id: str, tally: Tally[Case]) -> Outcome:
        check = self._checks[check_id]
        end = len(self._checks) if check_id in self._accepted else self._usual_end(check_id)
        faults = self._faults(end)
        if check_id in self._accepted and check_id in faults and not tally.error:
            return Outcome(check_id, "known", [self._write(faults[check_id])])
        reported = [fault for fault in faults.values() if self._reporter(fault) == check_id]
        if reported or (tally.error and tally.has_run):
            return Outcome(check_id, "failed", list(map(self._write, reported)), tally.error)
        if tally.error:
            return Outcome(check_id, "not run", error=tally.error)
        overlaps = check.overlaps if isinstance(check, Rule) else ()
        causes = {*tally.limited_by, *overlaps, tally.halted_by}
        limited_by = [rule for rule in faults if rule in causes and rule != check_id]
        if check_id == self._first_search() and (blockers := self._blockers_of_most_rules()):
            return Outcome(check_id, "failed", error=_TOO_LITTLE.format(", ".join(blockers)))
        if tally.halted_by or (limited_by and not tally.has_judged):
            return self._blocked(check_id, limited_by, faults)
        if not tally.cases and check_id == "trace":
            return Outcome(check_id, "failed", error=_NO_TRAFFIC)
        if check_id in self._accepted:
            return Outcome(check_id, "failed", error=_STALE.format(check_id), limited_by=limited_by)
        return Outcome(check_id, "passed", limited_by=limited_by, claim=tally.claim)

    def _blocked(
        self, check_id: str, limited_by: list[str], faults: Mapping[str, Fault[Case]]
    ) -> Outcome:
        excused = {*self._accepted, *self._advisory}
        findings = [self._write(faults[rule]) for rule in limited_by if rule not in excused]
        halted_by = self._tallies[check_id].halted_by
        if findings or halted_by is None or halted_by in self._advisory:
            return Outcome(check_id, "not run", findings, limited_by=limited_by)
        # Accepting a rule must not switch the gate off.
        error = _TOO_LITTLE.format(halted_by)
        return Outcome(check_id, "not run", error=error, limited_by=limited_by)

    def _blockers_of_most_rules(self) -> list[str]:
        """The known failures that leave more than half of the rules with nothing to judge."""
        rules = list(self._checks)[: self._places[self._first_search()]]
        tallies = [self._tallies[rule] for rule in rules if rule in self._tallies]
        blocked = [t for t in tallies if not t.has_judged and not t.faults]
        blockers = sorted({rule for tally in blocked for rule in tally.limited_by})
        is_most = 2 * len(blocked) > len(rules)
        return blockers if is_most and all(rule in self._accepted for rule in blockers) else []

    def _usual_end(self, check_id: str) -> int:
        """The place of the last check that an item waits for."""
        check = self._checks[check_id]
        names = [check_id, *(check.overlaps if isinstance(check, Rule) else ())]
        return max(self._places[name] for name in names if name in self._places)

    def _faults(self, end: int) -> dict[str, Fault[Case]]:
        """The faults that the checks up to a place met, by rule."""
        return {
            fault.rule: fault
            for check_id in list(self._checks)[: end + 1]
            for fault in self._tallies.get(check_id, Tally()).faults
        }

    def _reporter(self, fault: Fault[Case]) -> str | None:
        """The one item that a fault turns red."""
        if fault.rule in self._accepted:
            return None
        finder = next(name for name, tally in self._tallies.items() if fault in tally.faults)
        if fault.rule not in self._checks:
            return finder
        if self._places[finder] <= self._usual_end(fault.rule):
            return fault.rule
        return self._first_search() if isinstance(self._checks[finder], Rule) else finder

    def _first_search(self) -> str:
        return next(name for name, check in self._checks.items() if not isinstance(check, Rule))
