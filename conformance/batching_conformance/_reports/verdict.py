"""The one value that the terminal, the reports and the exit status are all derived from."""

import platform
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from typing import Any, Literal

from batching_conformance._core.results import Finding, Outcome, Status
from batching_conformance._core.subject import Subject


@dataclass(frozen=True)
class Verdict:
    """All that a run has to say about one implementation.

    ``planned`` is every check of it, and ``outcomes`` are those whose items ran. ``lapses`` are
    the reasons to fail it for checks that did not run, as when a conftest skipped them.
    """

    subject: Subject
    planned: Sequence[str]
    outcomes: Sequence[Outcome]
    lapses: Sequence[str] = ()
    accepted: Mapping[str, str] = field(default_factory=dict)
    not_applicable: Mapping[str, str] = field(default_factory=dict)
    notes: Sequence[str] = ()
    # The checks that only give advice. The verdict's word does not depend on them.
    advisory: Collection[str] = ()
    is_replay: bool = False
    effort: str = "gate"
    seed: int = 0
    tolerance_ms: float | None = None
    declared: Mapping[str, Any] = field(default_factory=dict)

    @property
    def word(self) -> Literal["conforms", "known-failures", "fails", "partial"]:
        if self.lapses or any(outcome.is_red for outcome in self.outcomes):
            return "fails"
        missing = set(self.planned).difference(outcome.check for outcome in self.outcomes)
        if self.is_replay or missing.difference(self.advisory):
            return "partial"
        return "known-failures" if self.known_failures else "conforms"

    @property
    def statuses(self) -> dict[str, Status]:
        """The status of every planned check."""
        ran = {outcome.check: outcome.status for outcome in self.outcomes}
        for finding in self.findings:
            # In a replay, a rule's own cases may pass while another rule's break it.
            if ran.get(finding.rule) == "passed":
                ran[finding.rule] = "failed"
        return {check: ran.get(check, "not run") for check in self.planned}

    @property
    def findings(self) -> list[Finding]:
        """One for each broken rule. The plainest comes first, since it is the likeliest cause."""
        red = (outcome for outcome in self.outcomes if outcome.is_red)
        found = {finding.rule: finding for outcome in red for finding in outcome.findings}
        return [found[rule.id] for rule in self.subject.contract.rules if rule.id in found]

    @property
    def suggested(self) -> dict[str, Any] | None:
        """The keywords of a declaration under which a broken rule would hold."""
        return next((finding.suggested for finding in self.findings if finding.suggested), None)

    @property
    def advice(self) -> dict[str, str]:
        """What went wrong under each optional rule that is broken."""
        advice = {}
        for outcome in self.outcomes:
            if outcome.status == "advice":
                what = outcome.findings[0].explanation if outcome.findings else outcome.error
                advice[outcome.check] = (what or "").partition("\n")[0]
        return advice

    @property
    def known_failures(self) -> dict[str, str]:
        return {o.check: self.accepted[o.check] for o in self.outcomes if o.status == "known"}

    @property
    def limited_by(self) -> dict[str, list[str]]:
        """For each check that held only in part or was blocked, the rules that limited it."""
        limited = (o for o in self.outcomes if o.limited_by and o.status in ("passed", "not run"))
        return {outcome.check: list(outcome.limited_by) for outcome in limited}

    @property
    def unjudged(self) -> dict[str, str]:
        """The rules that are not applicable, less any that another rule's check found broken."""
        broken = {finding.rule for finding in self.findings}
        return {rule: why for rule, why in self.not_applicable.items() if rule not in broken}

    @property
    def errors(self) -> list[str]:
        failures = (outcome.error for outcome in self.outcomes if outcome.error and outcome.is_red)
        return list(dict.fromkeys([*failures, *self.lapses]))

    @property
    def claims(self) -> list[str]:
        """What was covered in full. A check makes no claim while any rule is broken."""
        if self.word == "fails":
            return []
        return [outcome.claim for outcome in self.outcomes if outcome.claim]

    @property
    def cases(self) -> int:
        return sum(outcome.cases for outcome in self.outcomes)

    @property
    def work(self) -> int:
        return sum(outcome.work for outcome in self.outcomes)


def versions() -> dict[str, str]:
    packages = ("pytest-batching", "pytest", "hypothesis")
    return {name: version(name) for name in packages} | {"python": platform.python_version()}
