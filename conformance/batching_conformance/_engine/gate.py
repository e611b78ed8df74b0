"""The checks of one implementation."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Generic

from batching_conformance._abort import NotFound, Unusable
from batching_conformance._engine.bench import Bench, Standard
from batching_conformance._engine.contract import Case, Check, Contract, Relaxation, Scope
from batching_conformance._engine.diagnosis import Diagnosis
from batching_conformance._engine.findings import FindingWriter
from batching_conformance._engine.mix_ups import mix_up
from batching_conformance._engine.outcome import Finding, Outcome
from batching_conformance._engine.replay import Saved, replay
from batching_conformance._engine.sampling import Sampler
from batching_conformance._engine.subject import Subject
from batching_conformance._gc import collector_paused
from batching_conformance._runners.base import Runner

# The one item of an implementation that could not be started.
LOAD = "load"


class Gate(Generic[Case]):
    """Any subset of the checks can run, in any order. After a hang, the rest fail unrun.

    ``accepted`` maps the known failures to their reasons. With ``saved``, only those cases run.
    """

    def __init__(
        self,
        subject: Subject,
        runner: Runner,
        sampler: Sampler,
        timeout: float,
        accepted: Mapping[str, str],
        saved: Sequence[Saved] | None = None,
    ) -> None:
        self.subject, self.accepted, self._sampler = subject, accepted, sampler
        self.contract: Contract[Case] = subject.kind.contract()
        self.bench = Bench(self.contract, runner, timeout)
        self._write = FindingWriter(subject, self.contract, timeout)
        self._diagnosis = Diagnosis(self.bench, self._write)
        self._saved = saved
        self._obstacle: str | None = None
        self.load_error: str | None = None
        self.scope = Scope()

    def open(self) -> None:
        """Start the implementation, and learn what applies to it. Raises `NotFound`."""
        try:
            self.bench.runner.start()
            if self.subject.wire is not None:
                self.scope = Scope(self.subject.wire.not_applicable)
            elif self.contract.survey is not None:
                self.scope = self.contract.survey(self.bench)
        except NotFound:
            raise
        except Unusable as error:
            self.refuse(str(error).strip())
        self.bench.baseline = self._standard(())

    def refuse(self, reason: str) -> None:
        """In place of `open`, for an implementation that is known not to start."""
        self.load_error = reason

    def close(self) -> None:
        self.bench.close()

    @property
    def check_ids(self) -> list[str]:
        if self.load_error is not None:
            return [LOAD]
        if self._saved is not None:
            return list(dict.fromkeys(s.rule for s in self._saved if s.applies_to(self.bench)))
        return [check.id for check in self._checks()]

    @property
    def is_dangerous(self) -> bool:
        """Whether it was seen to crash or hang, and would take pytest's process along."""
        return self.load_error is not None or self._diagnosis.death is not None

    @property
    def hint(self) -> str | None:
        return mix_up(self.subject.kind, self.bench.runner.parameters)

    def run(self, check_id: str) -> Outcome:
        cases, work = self.bench.cases, self.bench.work
        try:
            with collector_paused():
                outcome = self._outcome(check_id)
        except Unusable as error:
            self._obstacle = str(error).strip()
            outcome = Outcome(check_id, "failed", error=self._obstacle)
        return replace(outcome, cases=self.bench.cases - cases, work=self.bench.work - work)

    def _outcome(self, check_id: str) -> Outcome:
        if self.load_error is not None:
            return Outcome(check_id, "failed", error=self.load_error)
        if self._obstacle is not None:
            return Outcome(check_id, "not run", error=self._obstacle)
        if self._diagnosis.has_hung:
            return Outcome(check_id, "not run", finding=self._diagnosis.death)
        if self._saved is not None:
            return self._replay(check_id, self._saved)
        check = next(check for check in self._checks() if check.id == check_id)
        cases = self.bench.cases
        if finding := self._search(check, self.accepted):
            return Outcome(check_id, "failed", finding=finding)
        if check is self.contract.traffic and self.bench.cases == cases:
            error = "none of your trace could be used, at this effort and with these known failures"
            return Outcome(check_id, "failed", error=error)
        if check_id in self.accepted:
            return self._confirm_known_failure(check)
        claim = check.claim(self._sampler) if check.claim else None
        return Outcome(check_id, "passed", claim=claim)

    def _checks(self) -> list[Check[Case]]:
        rules = [rule for rule in self.contract.rules if rule.id not in self.scope.not_applicable]
        traffic = self.contract.traffic if self._sampler.traffic else None
        return [*rules, *self.contract.searches, *filter(None, [traffic])]

    def _standard(self, accepted: Iterable[str]) -> Standard[Case]:
        waived = {*accepted, *self.scope.not_applicable}
        relaxations = [r.relaxation for r in self.contract.rules if r.id in waived and r.relaxation]
        if self.subject.wire is not None:
            relaxations.append(Relaxation("only what can cross the wire", self.subject.wire.narrow))
        return Standard(tuple(relaxations))

    def _search(self, check: Check[Case], accepted: Iterable[str]) -> Finding | None:
        """A finding from the examples, of the check's own rule if possible; else from the rest."""
        waived = frozenset(accepted)
        first = None
        for finding in self._findings(check, [e.case for e in check.examples], waived):
            if finding.rule == check.id or finding is self._diagnosis.death:
                return finding
            first = first or finding
        generated = check.generate(replace(self._sampler, stream=check.id))
        return first or next(self._findings(check, generated, waived), None)

    def _findings(
        self, check: Check[Case], cases: Iterable[Case], accepted: frozenset[str]
    ) -> Iterator[Finding]:
        standard = self._standard(accepted)
        for seen in self.bench.search(cases, standard, prefer=check.id):
            if finding := self._diagnosis.explain(check.id, seen, standard, accepted):
                yield finding

    def _confirm_known_failure(self, own: Check[Case]) -> Outcome:
        """Some check must still find the rule broken, with or without the other known failures."""
        others = self.accepted.keys() - {own.id}
        for accepted in dict.fromkeys([frozenset(), frozenset(others)]):
            for check in (own, *(check for check in self._checks() if check is not own)):
                finding = self._search(check, accepted)
                if finding is None:
                    continue
                is_death = finding is self._diagnosis.death
                if is_death and finding.rule in self.accepted:
                    # The checks proper did not meet it, so a relaxation keeps its input away.
                    self._diagnosis.forget_death()
                if own.id in (finding.rule, finding.symptom):
                    return Outcome(own.id, "known", finding=finding)
                if (is_death or check is own) and finding.rule not in self.accepted:
                    return Outcome(own.id, "failed", finding=finding)
        error = (
            f"{own.id} is listed as a known failure, but it holds: remove the stale entry, "
            f"or write IMPL::{own.id} if it is meant for another implementation"
        )
        return Outcome(own.id, "failed", error=error)

    def _replay(self, rule: str, all_saved: Sequence[Saved]) -> Outcome:
        standard = self._standard(self.accepted.keys() - {rule})
        for saved in all_saved:
            is_due = saved.rule == rule and saved.applies_to(self.bench)
            if is_due and (witness := replay(saved, self.bench, standard)):
                is_known = rule in self.accepted and not witness.found.is_fatal
                return Outcome(rule, "known" if is_known else "failed", self._write(rule, witness))
        return Outcome(rule, "passed")
