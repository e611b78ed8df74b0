"""What a check comes to. These are plain data, so that they can travel from an xdist worker."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

Status = Literal["passed", "failed", "known", "advice", "not run"]


@dataclass(frozen=True)
class Finding:
    """One bug. ``cases`` are in the contract's JSON form, and the last of them fails."""

    rule: str
    sentence: str
    explanation: str
    timeline: str
    details: str
    reproducer: str
    cases: list[Any]
    repeats: int
    # The keywords of a declaration under which the rule would hold.
    suggested: dict[str, Any] | None = None
    # A shell command that shows it again. Readers get that in place of the test, which runs it.
    command: str | None = None


@dataclass(frozen=True)
class Outcome:
    """How one check ended.

    A check that passed holds only in part if it is ``limited_by`` other rules. One that was not
    run is blocked by them, and then has the findings of those that are not known failures.
    ``error`` is a failure that no rule accounts for.
    """

    check: str
    status: Status
    findings: Sequence[Finding] = ()
    error: str | None = None
    limited_by: Sequence[str] = ()
    claim: str | None = None
    cases: int = 0
    work: int = 0

    @property
    def is_red(self) -> bool:
        """Whether it fails the gate."""
        if self.status == "not run":
            return bool(self.findings or self.error)
        return self.status == "failed"
