"""Writing the JSON report."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from batching_conformance._reports.verdict import Verdict, versions

FORMAT = 1


def to_json(verdicts: Sequence[Verdict]) -> str:
    report = {
        "format": FORMAT,
        "versions": versions(),
        "effort": verdicts[0].effort,
        "seed": verdicts[0].seed,
        "implementations": list(map(_implementation, verdicts)),
    }
    return json.dumps(report, indent=2) + "\n"


def _implementation(verdict: Verdict) -> dict[str, Any]:
    subject = verdict.subject
    return {
        "name": subject.name,
        "contract": subject.kind_name,
        "command" if subject.is_program else "target": subject.target,
        "verdict": verdict.word,
        "broken_rules": [finding.rule for finding in verdict.findings],
        "known_failures": verdict.known_failures,
        "limited_by": verdict.limited_by,
        "advice": list(verdict.advice),
        "advice_details": verdict.advice,
        "not_applicable": verdict.unjudged,
        "tolerance_ms": verdict.tolerance_ms,
        "declared": dict(verdict.declared),
        "suggested": verdict.suggested,
        "errors": verdict.errors,
        "notes": list(verdict.notes),
        "checked": {
            "cases": verdict.cases,
            f"{subject.contract.unit}s": verdict.work,
            "holds_for": verdict.claims,
        },
        "checks": verdict.statuses,
        "failures": list(map(asdict, verdict.findings)),
    }
