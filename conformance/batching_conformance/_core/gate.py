"""The checks of one implementation, and the outcome of each."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Generic

from batching_conformance._core.abort import NotFound, Unusable
from batching_conformance._core.collector import collector_paused
from batching_conformance._core.confirmation import Reproduction
from batching_conformance._core.contract import Applicability, Contract
from batching_conformance._core.diagnosis import Fault
from batching_conformance._core.executor import Executor
from batching_conformance._core.mix_ups import mix_up
from batching_conformance._core.outcomes import Outcomes
from batching_conformance._core.replay import Saved, replay
from batching_conformance._core.results import Finding, Outcome
from batching_conformance._core.rules import Case, Check, Part, Rule, run_order
from batching_conformance._core.runner import Runner
from batching_conformance._core.sampling import Sampler
from batching_conformance._core.scope import Scope
from batching_conformance._core.search import Search, Tally
from batching_conformance._core.subject import Subject
from batching_conformance._real_time import monotonic

# The one item of an implementation that could not be started.
LOAD = "load"


@dataclass(frozen=True)
class Expectations:
    """What the user asks of one implementation, beyond its contract."""

    # The known failures, each with its reason.
    accepted: Mapping[str, str] = field(default_factory=dict)
    # The optional rules that count as any other.
    required: Collection[str] = ()
    # If given, only these cases are played.
    saved: Sequence[Saved] | None = None


class Gate(Generic[Case]):
    """Checks one implementation. The plugin calls `open` once, and `run` for each item.

    The checks always take place in one order, since each goes around what the earlier ones found.
    `run` first catches up on those that its item depends on. So an item has the same outcome
    alone, in any order, and in any xdist worker.
    """

    def __init__(
        self,
        subject: Subject,
        executor: Executor[Case],
        sampler: Sampler,
        expectations: Expectations,
        write: Callable[[Fault[Case]], Finding],
    ) -> None:
        self.subject, self.expectations = subject, expectations
        self.contract: Contract[Case] = executor.contract
        self._executor, self._sampler, self._write = executor, sampler, write
        self.applicability = Applicability()
        self.load_error: str | None = None
        self._tallies: dict[str, Tally[Case]] = {}
        # Kept for the next attempt, since a fault that was found is left out from then on.
        self._interrupted: dict[str, Tally[Case]] = {}
        self._set_up_search()

    def open(self) -> None:
        """Start the implementation, and learn what applies to it. Raises `NotFound`."""
        began = monotonic()
        try:
            self._executor.runner.start()
            if wire := self.subject.wire:
                self.applicability = Applicability(wire.not_applicable, wire.cannot_carry)
            elif self.contract.probe is not None:
                self.applicability = self.contract.probe(self._executor.play_one)
        except NotFound:
            raise
        except Unusable as error:
            self.load_error = str(error).strip()
        self._executor.start_seconds = monotonic() - began
        self._set_up_search()

    def close(self) -> None:
        self._executor.close()

    @property
    def runner(self) -> Runner:
        return self._executor.runner

    @property
    def check_ids(self) -> list[str]:
        if self.load_error is not None:
            return [LOAD]
        if self.expectations.saved is None:
            return [check.id for check in self._checks]
        return list(dict.fromkeys(saved.rule for saved in self._replayable())) or self._load_only()

    @property
    def advisory(self) -> set[str]:
        """The optional rules whose failure is only advice."""
        if self.expectations.saved is not None:
            return set()
        optional = {rule.id for rule in self.contract.rules if rule.is_optional}
        return optional.difference(self.expectations.required, self.expectations.accepted)

    @property
    def is_dangerous(self) -> bool:
        """Whether it was seen to crash or hang, and would take pytest's process along."""
        faults = self._search.diagnosis.faults.values()
        return self.load_error is not None or any(f.reproduction.found.is_fatal for f in faults)

    @property
    def hint(self) -> str | None:
        return mix_up(self.subject.kind, self.runner.parameters)

    def run(self, check_id: str) -> Outcome:
        if self.load_error is not None:
            return Outcome(check_id, "failed", error=self.load_error)
        try:
            with collector_paused():
                if self.expectations.saved is not None:
                    return self._replay(check_id)
                return self._outcome(check_id)
        except Unusable as error:
            return Outcome(check_id, "failed", error=str(error).strip())
        except BaseException:
            # Interrupted, as by pytest-timeout. The reply that is still due must not be taken for
            # the next one's.
            self._executor.restart()
            raise

    def _set_up_search(self) -> None:
        skipped, optional = self.applicability.not_applicable, self.applicability.optional
        self._sampler = replace(self._sampler, design=self.applicability.design)
        self.contract = replace(
            self.contract,
            rules=[
                replace(r, is_optional=True) if r.id in optional else r for r in self.contract.rules
            ],
            searches=[s for s in self.contract.searches if s.id not in self.applicability.needless],
        )
        inapplicable: list[Part] = list(self.applicability.left_out)
        for rule in self.contract.rules:
            inapplicable += rule.situations if rule.id in skipped else ()
        self._scope = Scope(
            self.contract,
            inapplicable,
            self.expectations.accepted,
            self._sampler.tolerance_ms,
            self.applicability.design,
        )
        rules = [rule for rule in run_order(self.contract.rules) if rule.id not in skipped]
        traffic = [self.contract.traffic] if self.contract.traffic and self._sampler.traffic else []
        # Optional rules go last, so that what their cases do to a process cannot fail the others.
        self._checks: list[Check[Case]] = [
            *(rule for rule in rules if not rule.is_optional),
            *self.contract.searches,
            *traffic,
            *(rule for rule in rules if rule.is_optional),
        ]
        ids = [check.id for check in self._checks]
        self._search = Search(self._executor, self._scope, self._sampler, ids)

    def _outcome(self, check_id: str) -> Outcome:
        outcomes = Outcomes(
            self._checks, self._tallies, self.expectations.accepted, self.advisory, self._write
        )
        for check in self._checks:
            if check.id == check_id or check.id not in self._interrupted:
                self._catch_up(check)
            if outcomes.is_settled(check_id, by=check.id):
                break
        rule = self.contract.rule(check_id)
        if rule and outcomes.seems_stale(rule):
            found = self._search.shared_fault(rule, self.expectations.accepted)
            if found is None and outcomes.of(check_id).limited_by:
                found = self._search.hidden_fault(rule)
            if found is not None:
                finding = self._write(Fault(rule.id, None, Reproduction(found)))
                return Outcome(check_id, "known", [finding])
        return outcomes.of(check_id)

    def _catch_up(self, check: Check[Case]) -> None:
        if check.id in self._tallies:
            return
        tally = self._interrupted.get(check.id, Tally())
        earlier = (t for name, t in self._tallies.items() if name not in self.advisory)
        if obstacle := next((t.error for t in earlier if t.error), None):
            tally.error, tally.has_run = obstacle, False
        else:
            self._interrupted[check.id] = tally
            try:
                self._search.run(check, tally)
            except Unusable as error:
                tally.error = str(error).strip()
                self._executor.restart()
            del self._interrupted[check.id]
        self._tallies[check.id] = tally

    def _replayable(self) -> list[Saved]:
        return [
            saved
            for saved in self.expectations.saved or ()
            if saved.fits(self._scope.unbroken(None))
        ]

    def _load_only(self) -> list[str]:
        """A report may hold no case for an implementation, because it did not even load."""
        return [] if self.expectations.saved else [LOAD]

    def _replay(self, rule_id: str) -> Outcome:
        rule = self.contract.rule(rule_id)
        if not isinstance(rule, Rule):
            return Outcome(rule_id, "passed")
        saved = [one for one in self._replayable() if one.rule == rule_id]
        return replay(
            rule, saved, self._executor, self._scope, self.expectations.accepted, self._write
        )
