"""The one value that the terminal, the reports and the exit status are all derived from."""

import platform
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from typing import Literal

from batching_conformance._engine.outcome import Finding, Outcome
from batching_conformance._engine.subject import Subject


@dataclass(frozen=True)
class Verdict:
    """``planned`` is every check of the implementation; ``outcomes``, those that ran.

    ``lapses`` are ways in which the run fell short of what was asked for.
    """

    subject: Subject
    planned: Sequence[str]
    outcomes: Sequence[Outcome]
    lapses: Sequence[str] = ()
    accepted: Mapping[str, str] = field(default_factory=dict)
    not_applicable: Mapping[str, str] = field(default_factory=dict)
    notes: Sequence[str] = ()
    is_replay: bool = False

    @property
    def word(self) -> Literal["conforms", "known-failures", "fails", "partial"]:
        if self.lapses or any(outcome.failed for outcome in self.outcomes):
            return "fails"
        if self.is_replay or len(self.outcomes) < len(self.planned):
            return "partial"
        return "known-failures" if self.known_failures else "conforms"

    @property
    def findings(self) -> list[Finding]:
        """One for each broken rule, the likeliest cause first."""
        best: dict[str, Finding] = {}
        for outcome in self.outcomes:
            finding = outcome.finding if outcome.failed else None
            if finding and (finding.rule not in best or outcome.check == finding.rule):
                best[finding.rule] = finding
        precedence = self.subject.kind.contract().precedence
        return [best[rule] for rule in sorted(best, key=precedence.index)]

    def followers(self, rule: str) -> list[str]:
        """The other checks whose failure this rule explains."""
        failed = (outcome for outcome in self.outcomes if outcome.failed and outcome.check != rule)
        return [o.check for o in failed if o.finding is not None and o.finding.rule == rule]

    @property
    def known_failures(self) -> dict[str, str]:
        return {o.check: self.accepted[o.check] for o in self.outcomes if o.status == "known"}

    @property
    def unjudged(self) -> dict[str, str]:
        """A rule with no check of its own can still be found broken by another's."""
        broken = {finding.rule for finding in self.findings}
        return {rule: why for rule, why in self.not_applicable.items() if rule not in broken}

    @property
    def errors(self) -> list[str]:
        failures = (outcome.error for outcome in self.outcomes if outcome.error)
        return list(dict.fromkeys([*failures, *self.lapses]))

    @property
    def claims(self) -> list[str]:
        return [outcome.claim for outcome in self.outcomes if outcome.claim]

    @property
    def cases(self) -> int:
        return sum(outcome.cases for outcome in self.outcomes)

    @property
    def work(self) -> int:
        return sum(outcome.work for outcome in self.outcomes)


@dataclass(frozen=True)
class RunInfo:
    effort: str
    seed: int

    def versions(self) -> dict[str, str]:
        packages = ("pytest-batching", "pytest", "hypothesis")
        return {name: version(name) for name in packages} | {"python": platform.python_version()}
