"""What a check comes to."""

from dataclasses import dataclass
from typing import Any, Literal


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
    # A further rule that the same case breaks, as a consequence.
    symptom: str | None = None


@dataclass(frozen=True)
class Outcome:
    """How one check ended. ``error`` is a failure that no rule accounts for."""

    check: str
    status: Literal["passed", "failed", "known", "not run"]
    finding: Finding | None = None
    error: str | None = None
    claim: str | None = None
    cases: int = 0
    work: int = 0

    @property
    def failed(self) -> bool:
        return self.status in ("failed", "not run")
