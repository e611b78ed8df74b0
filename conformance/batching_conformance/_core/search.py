"""Running the checks in turn, and going on around each fault that turns up."""

import contextlib
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from operator import attrgetter
from typing import Any, Generic

from batching_conformance._core.abort import Unusable
from batching_conformance._core.confirmation import Trials
from batching_conformance._core.diagnosis import Diagnosis, Fault
from batching_conformance._core.rules import Case, Check, Rule
from batching_conformance._core.sampling import Sampler
from batching_conformance._core.scan import MOST_DEFERRED, Failure, Report, Scan
from batching_conformance._core.scope import Scope
from batching_conformance._core.suggesting import first_that_holds
from batching_conformance._core.workers import Workers

# How often a fault may spoil a case although its part is left out. Each time costs a restart.
_MOST_SPOILED, _MOST_SPOILED_IF_HEAVY = 20, 1


@dataclass
class Tally(Generic[Case]):
    """What came of one check. ``faults`` are those of any rule that it was the first to meet."""

    faults: list[Fault[Case]] = field(default_factory=list)
    # The broken rules that took cases away, and whether that left any that matter to the check.
    limited_by: set[str] = field(default_factory=set)
    has_judged: bool = False
    # The broken rule that made it pointless to go on, in this check or in an earlier one.
    halted_by: str | None = None
    # A failure that no rule accounts for. It also keeps the later checks from running.
    error: str | None = None
    has_run: bool = True
    claim: str | None = None
    cases: int = 0
    work: int = 0


class Search(Generic[Case]):
    """Takes one implementation through its checks, always in the same order.

    A check is scanned up to a failure. The failure is diagnosed, the part behind it is left out of
    the scope, and the scan goes on from the same case, since a second fault may hide behind the
    first. The gate calls `advance` for each check, and reads `tallies` and `faults`.
    """

    def __init__(
        self,
        checks: Sequence[Check[Case]],
        scope: Scope[Case],
        sampler: Sampler,
        accepted: Collection[str],
        workers: Workers[Case],
    ) -> None:
        self._checks, self._scope, self._sampler = checks, scope, sampler
        self._accepted, self._workers, self._executor = accepted, workers, workers.first
        self._contract = scope.contract
        self._trials = Trials(workers.first, scope)
        self._diagnosis = Diagnosis(self._trials)
        # Of the checks that have ended.
        self.tallies: dict[str, Tally[Case]] = {}
        # It outlives an interruption, since a fault that was found is left out from then on.
        self._tally: Tally[Case] = Tally()
        self._deferred: dict[str, list[Failure[Case]]] = defaultdict(list)
        self._first_use: tuple[Case, Any] | None = None
        self._spoiled = 0
        self._halted_by: str | None = None
        self._error: str | None = None

    @property
    def faults(self) -> dict[str, Fault[Case]]:
        """The first fault of each broken rule."""
        return self._diagnosis.faults

    @property
    def to_come(self) -> Sequence[Check[Case]]:
        return self._checks[len(self.tallies) :]

    def note_first_use(self, case: Case, observed: Any) -> None:
        """The probe's first case. A fault that needs a new process shows there and nowhere else."""
        self._first_use = case, observed

    def advance(self, advisory: Collection[str]) -> None:
        """Run the next check. If that is interrupted, the next call begins it again."""
        check, tally = self.to_come[0], self._tally
        if self._error is not None:
            tally.error, tally.has_run = self._error, False
        else:
            try:
                self._run(check)
            except Unusable as error:
                tally.error = str(error).strip()
                self._error = None if check.id in advisory else tally.error
                self._executor.restart()
        self.tallies[check.id], self._tally = tally, Tally()

    def _run(self, check: Check[Case]) -> None:
        tally = self._tally
        for failure in self._deferred.pop(check.id, [])[:MOST_DEFERRED]:
            if self._halted_by is None and self._scope.admits(failure.case):
                self._go_around(check, failure)
        if not isinstance(check, Rule) and all(rule in self._accepted for rule in self.faults):
            self._judge_first_use(check)
        self._workers.look_ahead(map(self._scan_of, filter(self._is_worth_scanning, self.to_come)))
        start = 0
        while self._is_worth_scanning(check):
            report = self._scan(check, start)
            if report.failure is None:
                tally.claim = report.claim
                break
            is_left_out = self._go_around(check, report.failure)
            start = report.position if is_left_out else report.position + 1
            if self._ends_early(check):
                break
        tally.halted_by = self._halted_by
        if isinstance(check, Rule):
            tally.limited_by.update(filter(None, map(self._scope.cause, check.parts)))

    def _judge_first_use(self, check: Check[Case]) -> None:
        """It was played before the design was known, so only a failure in a new process counts."""
        if self._first_use is None or self._halted_by is not None:
            return
        (case, observed), self._first_use = self._first_use, None
        case = self._scope.adapted(case) or case
        with contextlib.suppress(Unusable):  # The judge cannot tell, so play it again.
            if not self._breaks_a_binding_rule(case, observed):
                return
        self._executor.restart()
        observed = self._executor.play_one(case)
        if self._breaks_a_binding_rule(case, observed):
            self._go_around(check, Failure(case, observed, recent=()))

    def _breaks_a_binding_rule(self, case: Case, observed: Any) -> bool:
        """What an optional rule judges is left to its own check."""
        found = self._scope.judge(case, observed).found
        if found is None:
            return False
        rules = map(self._scope.rule_of, self._scope.aspects_of(found))
        return not any(rule.is_optional for rule in rules)

    def _is_worth_scanning(self, check: Check[Case]) -> bool:
        parts = check.parts if isinstance(check, Rule) else ()
        is_all_left_out = bool(parts) and all(map(self._scope.cause, parts))
        return self._halted_by is None and not is_all_left_out

    def _ends_early(self, check: Check[Case]) -> bool:
        """Never at a known failure, or a second fault could hide behind it in a green run."""
        faults = [fault for fault in self._tally.faults if fault.rule not in self._accepted]
        ends_at = check.ends_at
        return ends_at is not None and any(ends_at(f.reproduction.found.case) for f in faults)

    def _scan_of(self, check: Check[Case], start: int = 0) -> Scan[Case]:
        ids = [one.id for one in self._checks]
        sampler = self._sampler
        if check is not self._contract.traffic:
            sampler = replace(sampler, traffic=())  # It is large, and would be sent for nothing.
        later = ids[ids.index(check.id) + 1 :]
        return Scan(check, self._scope.copy(), sampler, self._scope.beyond(check), later, start)

    def _scan(self, check: Check[Case], start: int) -> Report[Case]:
        reports = self._workers.scan(self._scan_of(check, start))
        for report in reports:
            self._add_to_tally(report)
        # The earlier failure is the one that a single worker would have come to.
        failed = [report for report in reports if report.failure is not None]
        return min(failed, key=attrgetter("position"), default=reports[0])

    def _add_to_tally(self, report: Report[Case]) -> None:
        for rule, failures in report.deferred.items():
            self._deferred[rule] += failures
        tally = self._tally
        tally.cases += report.cases
        tally.work += report.work
        tally.limited_by |= report.limited_by
        tally.has_judged |= report.has_judged

    def _go_around(self, check: Check[Case], failure: Failure[Case]) -> bool:
        """Leave out the part behind a failure. False if that does not keep the failure away."""
        seen = self._scope.judge(failure.case, failure.observed).found
        if seen is None:
            return False  # It was deferred, and is accounted for by now.
        self._workers.stop_looking_ahead()
        known = set(self.faults)
        fault = self._diagnosis.explain(seen, failure.recent, check)
        if fault.rule not in known:
            fault = self.faults[fault.rule] = self._with_suggestion(fault)
            self._tally.faults.append(fault)
        self._tally.limited_by.add(fault.rule)
        if fault.part is None:
            self._halted_by = fault.rule
            return False
        if self._scope.cause(fault.part) is not None:
            self._spoiled += 1
            most = _MOST_SPOILED_IF_HEAVY if self._contract.driver.is_heavy else _MOST_SPOILED
            if seen.is_fatal or self._spoiled > most:
                self._halted_by = fault.rule
            return False
        rule, parts = self._scope.rule_of(fault.part), [fault.part]
        if seen.is_fatal or rule.is_optional:
            # A crash or a hang is expensive, so don't look for the rule's other ways to cause one.
            parts += rule.parts
        if fault.suggestion is not None:
            parts += fault.suggestion.explains
        for part in parts:
            self._scope.leave_out(part, fault.rule)
        return True

    def _with_suggestion(self, fault: Fault[Case]) -> Fault[Case]:
        if fault.rule in self._accepted or not fault.reproduction.stands_alone:
            return fault
        found = fault.reproduction.found
        suggestions = self._contract.suggest(found, fault.rule)
        best = first_that_holds(suggestions, found.case, self._checks, self._sampler, self._trials)
        return replace(fault, suggestion=best) if best else fault
