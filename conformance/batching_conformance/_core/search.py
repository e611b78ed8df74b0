"""Running one check: playing its cases, and going on around each fault that turns up."""

from collections import Counter, deque
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from typing import Any, Generic

from batching_conformance._core.confirmation import Trials
from batching_conformance._core.contract import Counterexample
from batching_conformance._core.diagnosis import Diagnosis, Fault
from batching_conformance._core.executor import Executor
from batching_conformance._core.rules import Case, Check, Rule
from batching_conformance._core.sampling import Sampler
from batching_conformance._core.scope import Scope

_REMEMBERED_CASES = 200
_MOST_HANDED_ON = 5
_MOST_SECOND_LOOKS = 20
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
    """Runs checks one after another. What a check finds broken is left out of those after it."""

    def __init__(
        self, executor: Executor[Case], scope: Scope[Case], sampler: Sampler, checks: Iterable[str]
    ) -> None:
        self._executor, self._scope, self._sampler = executor, scope, sampler
        self._contract = executor.contract
        self.diagnosis = Diagnosis(Trials(executor, scope))
        self._recent: deque[Case] = deque(maxlen=_REMEMBERED_CASES)
        self._still_to_come = set(checks)
        # For each rule whose turn has not come yet, the failures that showed one of its aspects.
        # They are kept whole, with the cases before them, since they may not happen twice.
        self._handed_on: dict[str, list[tuple[Counterexample[Case], tuple[Case, ...]]]] = {}
        self._spoiled = 0
        self._halted_by: str | None = None

    def run(self, check: Check[Case], tally: Tally[Case]) -> None:
        """Fill in ``tally``, which keeps what was found even if this raises `Unusable`."""
        self._still_to_come.discard(check.id)
        sampler = self._sampler_for(check)
        self._take_over(check, tally)
        cases = _cases_of(check, sampler)
        while self._halted_by is None and self._has_parts_left(check):
            unjudged: deque[Case] = deque()
            seen = self._next_failure(check, cases, unjudged, tally)
            if seen is None:
                break
            if not self._go_around(check, seen, tuple(self._recent), tally):
                unjudged.popleft()
            if _ends_here(check, tally, self._scope.accepted):
                check = replace(check, claim=None)
                tally.limited_by.add(tally.faults[-1].rule)
                break
            # The failing case is tried again, since a second fault may hide behind the first.
            cases = chain(unjudged, cases)
        self._scope.note_checked(check.id)
        tally.halted_by = self._halted_by
        if isinstance(check, Rule):
            tally.limited_by.update(filter(None, map(self._scope.cause, check.parts)))
        if check.claim is not None and self._halted_by is None:
            tally.claim = check.claim(sampler)

    def shared_fault(
        self, rule: Rule[Case], others: Collection[str]
    ) -> Counterexample[Case] | None:
        """A failure that is named after one of ``others``, but breaks ``rule`` too."""
        for fault in self.diagnosis.faults.values():
            found = fault.reproduction.found
            situations = self._scope.situations_of(found.case) if rule.is_blanket else ()
            parts = {*self._scope.aspects_of(found), *situations}
            if fault.rule in others and parts.intersection(rule.parts):
                return found
        return None

    def hidden_fault(self, rule: Rule[Case]) -> Counterexample[Case] | None:
        """A failure that involves ``rule``, among the cases that other rules took from it."""
        scope = self._scope.unbroken(self._scope.tolerance_ms)
        trials, beyond = Trials(self._executor, scope), scope.beyond(rule)
        fitted = (
            scope.fit(case, beyond, set()) for case in _cases_of(rule, self._sampler_for(rule))
        )
        failures = filter(None, (trials.once(case) for case in fitted if case is not None))
        for seen in islice(failures, _MOST_SECOND_LOOKS):
            if seen.is_fatal or set(rule.parts).intersection(scope.aspects_of(seen)):
                return seen
            shrunk = trials.shrink(seen, trials.once)
            if set(rule.parts).intersection(scope.situations_of(shrunk.case)):
                return shrunk
        return None

    def _sampler_for(self, check: Check[Case]) -> Sampler:
        beyond = self._scope.beyond(check)

        def observe(case: Case) -> Any:
            fitted = self._scope.fit(case, beyond, set())
            return None if fitted is None else self._executor.play_one(fitted)

        return replace(
            self._sampler, stream=check.id, observe=observe, avoid=beyond, counts=Counter()
        )

    def _has_parts_left(self, check: Check[Case]) -> bool:
        if not isinstance(check, Rule) or not check.parts:
            return True
        return not all(map(self._scope.cause, check.parts))

    def _next_failure(
        self, check: Check[Case], cases: Iterator[Case], unjudged: deque[Case], tally: Tally[Case]
    ) -> Counterexample[Case] | None:
        """At a failure, ``unjudged`` holds its case and the later ones taken from ``cases``."""
        beyond = self._scope.beyond(check)
        own = check.situations if isinstance(check, Rule) else []

        def fitted() -> Iterator[Case]:
            for case in cases:
                if (rest := self._scope.fit(case, beyond, tally.limited_by)) is not None:
                    unjudged.append(case)
                    yield rest

        for case, observed in self._executor.stream(fitted()):
            if observed is None:
                unjudged.rotate(-1)  # Its result was lost in a crash, so it goes to the back.
                self._recent.append(case)
                continue
            tally.cases += 1
            tally.work += self._contract.work(case)
            found, cut_short_by = self._scope.judge(case, observed)
            del observed  # It can be large, and the next is loaded before the loop goes round.
            if found and not self._hand_on(found):
                return found
            if cut_short_by:
                tally.limited_by.add(cut_short_by)
            elif not tally.has_judged:
                tally.has_judged = not own or bool(self._contract.situations_in(case, own))
            unjudged.popleft()
            self._recent.append(case)
        return None

    def _hand_on(self, found: Counterexample[Case]) -> bool:
        """Leave a mismatch to the later rule whose aspect it shows, if it spoils nothing else."""
        aspects = self._scope.aspects_of(found)
        if found.mismatch.ends_case or not aspects:
            return False
        rule = self._scope.rule_of(aspects[0])
        if rule.id not in self._still_to_come:
            return False
        waiting = self._handed_on.setdefault(rule.id, [])
        if len(waiting) < _MOST_HANDED_ON:
            waiting.append((found, tuple(self._recent)))
        return True

    def _take_over(self, check: Check[Case], tally: Tally[Case]) -> None:
        """Explain the failures that earlier checks left to this one, if they still count."""
        for found, recent in self._handed_on.pop(check.id, ()):
            if self._halted_by is None and self._scope.admits(found.case):
                seen = self._scope.judge(found.case, found.observed).found
                if seen is not None:
                    self._go_around(check, seen, recent, tally)

    def _go_around(
        self,
        check: Check[Case],
        seen: Counterexample[Case],
        recent: tuple[Case, ...],
        tally: Tally[Case],
    ) -> bool:
        """Leave out the part behind a failure. False if that does not keep the failure away."""
        known = set(self.diagnosis.faults)
        fault = self.diagnosis.explain(seen, recent, check)
        if fault.rule not in known:
            fault = self.diagnosis.faults[fault.rule] = self._with_suggestion(fault)
            tally.faults.append(fault)
        if fault.part is None:
            self._halted_by = fault.rule
            return False
        if self._scope.cause(fault.part) is not None:
            tally.limited_by.add(fault.rule)
            self._spoiled += 1
            most = _MOST_SPOILED_IF_HEAVY if self._contract.driver.is_heavy else _MOST_SPOILED
            if seen.is_fatal or self._spoiled > most:
                self._halted_by = fault.rule
            return False
        rule = self._scope.rule_of(fault.part)
        # A crash or a hang is expensive, so don't look for the rule's other ways to cause one.
        for part in rule.parts if seen.is_fatal or rule.is_optional else [fault.part]:
            self._scope.leave_out(part, fault.rule)
        for part in fault.suggestion.explains if fault.suggestion else ():
            self._scope.leave_out(part, fault.rule)
        return True

    def _with_suggestion(self, fault: Fault[Case]) -> Fault[Case]:
        suggest, reproduction = self._contract.suggest, fault.reproduction
        if suggest is None or fault.rule in self._scope.accepted or not reproduction.stands_alone:
            return fault
        suggestion = suggest(reproduction.found, self._sampler, self._executor.stream)
        return replace(fault, suggestion=suggestion) if suggestion else fault


def _ends_here(check: Check[Case], tally: Tally[Case], accepted: Collection[str]) -> bool:
    """Never at a known failure, or a second fault could hide behind it in a green run."""
    cases = (f.reproduction.found.case for f in tally.faults if f.rule not in accepted)
    return check.ends_at is not None and any(map(check.ends_at, cases))


def _cases_of(check: Check[Case], sampler: Sampler) -> Iterator[Case]:
    yield from (example.case for example in check.examples)
    yield from check.generate(sampler)
