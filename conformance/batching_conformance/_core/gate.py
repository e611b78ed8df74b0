"""The checks of one implementation, and the outcome of each."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any, Generic, NamedTuple

from batching_conformance._core.abort import NotFound, Unusable, ended_the_process
from batching_conformance._core.collector import few_collections
from batching_conformance._core.contract import Applicability, Contract
from batching_conformance._core.diagnosis import Fault
from batching_conformance._core.mix_ups import mix_up
from batching_conformance._core.outcomes import Outcomes
from batching_conformance._core.replay import Saved, replay
from batching_conformance._core.results import Finding, Outcome
from batching_conformance._core.rules import Case, run_order
from batching_conformance._core.runner import Runner, do_nothing
from batching_conformance._core.sampling import Sampler
from batching_conformance._core.scope import Scope
from batching_conformance._core.search import Search
from batching_conformance._core.subject import Subject
from batching_conformance._core.workers import Workers
from batching_conformance._real_time import monotonic

# The one item of an implementation that could not be started.
LOAD = "load"


class Expectations(NamedTuple):
    """What the user asks of one implementation, beyond its contract."""

    # The known failures, each with its reason.
    accepted: Mapping[str, str] = {}
    # The optional rules that count as any other.
    required: Collection[str] = ()
    # If given, only these cases are played.
    saved: Sequence[Saved] | None = None


class Gate(Generic[Case]):
    """Checks one implementation. The plugin calls `open` once, and `run` for each item.

    Any check may find any rule broken, so `run` goes on through the checks until its item's rule
    is found broken or all have run. They always take place in one order. So an item has the same
    outcome alone, in any order, and in any xdist worker.
    """

    def __init__(
        self,
        subject: Subject,
        workers: Workers[Case],
        sampler: Sampler,
        expectations: Expectations,
        write: Callable[[Fault[Case]], Finding],
    ) -> None:
        self.subject, self.expectations = subject, expectations
        self.contract: Contract[Case] = workers.first.contract
        self._workers, self._executor = workers, workers.first
        self._sampler, self._write = sampler, write
        self.applicability = Applicability()
        self.load_error: str | None = None
        # The cases of the probe, each with what was observed.
        self._probed: list[tuple[Case, Any]] = []
        self._set_up_search()

    def open(self) -> None:
        """Start the implementation, and learn what applies to it. Raises `NotFound`."""
        began = monotonic()
        try:
            self._executor.runner.start()
            if self.contract.probe is not None:
                self.applicability = self.contract.probe(self._play_for_probe)
            elif wire := self.subject.wire:
                self.applicability = Applicability(wire.not_applicable, wire.cannot_carry)
        except NotFound:
            raise
        except Unusable as error:
            self.load_error = str(error).strip()
        self._executor.start_seconds = monotonic() - began
        self._set_up_search()
        if self._probed and self.load_error is None:
            self._search.note_first_use(*self._probed[0])

    def close(self) -> None:
        """End its processes. A later `run` starts them again."""
        self._workers.close()

    @property
    def runner(self) -> Runner:
        return self._executor.runner

    @property
    def check_ids(self) -> list[str]:
        if self.load_error is not None:
            return [LOAD]
        if self.expectations.saved is None:
            return list(self._checks)
        if not self.expectations.saved:
            return [LOAD]  # The report has no case for it, because it did not even load.
        return list(dict.fromkeys(saved.rule for saved in self._replayable()))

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
        faults = self._search.faults.values()
        return self.load_error is not None or any(f.reproduction.found.is_fatal for f in faults)

    @property
    def hint(self) -> str | None:
        return mix_up(self.subject.kind, self.runner.parameters)

    def why_not_applicable(self, rule_id: str) -> str | None:
        if rule_id in self.applicability.needless:
            return self.applicability.not_applicable.get(rule_id, "nothing in its design needs it")
        return self.applicability.not_applicable.get(rule_id)

    def run(self, check_id: str, announce: Callable[[str], object] = do_nothing) -> Outcome:
        """The outcome of one item. ``announce`` is told of each check as it begins."""
        if self.load_error is not None:
            return Outcome(check_id, "failed", error=self.load_error)
        try:
            with few_collections(self.contract.driver.is_heavy):
                if self.expectations.saved is not None:
                    return self._replay(check_id)
                return self._outcome(check_id, announce)
        except Unusable as error:
            return Outcome(check_id, "failed", error=str(error).strip())
        except BaseException:
            # Interrupted, as by pytest-timeout. The reply that is still due must not be taken for
            # the next one's.
            self._executor.restart()
            raise

    def _play_for_probe(self, case: Case) -> Any:
        """Under the user's tolerance, which may call for longer waits."""
        observed = self._executor.play_one(self._scope.adapted(case) or case)
        self._probed.append((case, observed))
        return observed

    def _set_up_search(self) -> None:
        """Fit the contract to what the probe found, and put its checks in order."""
        found = self.applicability
        rules = [
            replace(rule, is_optional=True) if rule.id in found.optional else rule
            for rule in self.contract.rules
        ]
        self.contract = replace(self.contract, rules=rules)
        skipped = {*found.not_applicable, *found.needless}
        inapplicable = [s for rule in rules if rule.id in skipped for s in rule.situations]
        self._scope = Scope(
            self.contract,
            [*found.left_out, *inapplicable],
            self._sampler.tolerance_ms,
            found.design,
        )
        traffic = self.contract.traffic if self._sampler.traffic else None
        # Optional rules go last, so that what their cases do to a process cannot fail the others.
        checks = [
            *(rule for rule in run_order(rules) if not rule.is_optional),
            *self.contract.searches,
            *filter(None, [traffic]),
            *(rule for rule in run_order(rules) if rule.is_optional),
        ]
        self._checks = {check.id: check for check in checks if check.id not in skipped}
        self._search = Search(
            list(self._checks.values()),
            self._scope,
            replace(self._sampler, design=found.design),
            self.expectations.accepted,
            self._workers,
        )

    def _outcome(self, check_id: str, announce: Callable[[str], object]) -> Outcome:
        search, accepted, advisory = self._search, self.expectations.accepted, self.advisory
        while search.to_come and not (check_id in search.tallies and check_id in search.faults):
            announce(search.to_come[0].id)
            search.advance(advisory)
        outcomes = Outcomes(
            self._checks, search.tallies, search.faults, accepted, advisory, self._write
        )
        outcome = outcomes.of(check_id)
        is_clean = not outcome.is_red and advisory.issuperset(search.faults)
        if is_clean and check_id == self.contract.searches[0].id:
            self._require_no_crash_in_probe()
        return outcome

    def _require_no_crash_in_probe(self) -> None:
        """The probe leaves a crash for the checks to report, and may have missed the design."""
        for _, observed in self._probed:
            if ended_the_process(observed):
                what = f"it {observed.what} before the checks, but in none of them"
                raise Unusable(f"{what}, so no rule is named\n{observed.details}")

    def _replayable(self) -> list[Saved]:
        return [saved for saved in self.expectations.saved or () if saved.fits(self._scope)]

    def _replay(self, rule_id: str) -> Outcome:
        rule = self.contract.rule(rule_id)
        if rule is None:  # It is LOAD, and the implementation has loaded.
            return Outcome(rule_id, "passed")
        saved = [one for one in self._replayable() if one.rule == rule_id]
        return replay(
            rule, saved, self._executor, self._scope, self.expectations.accepted, self._write
        )
