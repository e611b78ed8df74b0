"""Writing the JSON report."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from batching_conformance._reports.verdict import RunInfo, Verdict

FORMAT = 1


def to_json(verdicts: Sequence[Verdict], run: RunInfo) -> str:
    report = {
        "format": FORMAT,
        "versions": run.versions(),
        "effort": run.effort,
        "seed": run.seed,
        "implementations": list(map(_implementation, verdicts)),
    }
    return json.dumps(report, indent=2) + "\n"


def _implementation(verdict: Verdict) -> dict[str, Any]:
    subject = verdict.subject
    statuses = {outcome.check: outcome.status for outcome in verdict.outcomes}
    return {
        "name": subject.name,
        "contract": subject.contract,
        "command" if subject.is_program else "target": subject.target,
        "verdict": verdict.word,
        "broken_rules": [finding.rule for finding in verdict.findings],
        "known_failures": verdict.known_failures,
        "not_applicable": verdict.unjudged,
        "errors": verdict.errors,
        "notes": list(verdict.notes),
        "checked": {
            "cases": verdict.cases,
            f"{subject.kind.contract().unit}s": verdict.work,
            "holds_for": verdict.claims,
        },
        "checks": {check: statuses.get(check, "not run") for check in verdict.planned},
        "failures": [
            {key: value for key, value in asdict(finding).items() if key != "symptom"}
            for finding in verdict.findings
        ],
    }
