"""Trying the declarations that a contract suggests for a fault, as the gate would."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from batching_conformance._core.confirmation import Trials
from batching_conformance._core.contract import Suggestion
from batching_conformance._core.rules import Aspect, Case, Check, Rule
from batching_conformance._core.sampling import Sampler
from batching_conformance._core.scan import Scan


def first_that_holds(
    suggestions: Iterable[Suggestion],
    failing: Case,
    checks: Sequence[Check[Case]],
    sampler: Sampler,
    trials: Trials[Case],
) -> Suggestion | None:
    """The first under which neither the ``failing`` case nor any of the checks' cases fails."""
    # Most fail on a case that another has failed on, so those are played first.
    refuting = [failing]
    for suggestion in suggestions:
        scope = trials.scope.under(suggestion.design, suggestion.depends_on)
        cases = filter(None, map(scope.adapted, reversed(refuting)))
        if any(map(trials._replace(scope=scope).once, cases)):
            continue
        sampler = replace(sampler, design=suggestion.design)
        for check in filter(_has_plain_cases, checks):
            report = trials.executor.scan(Scan(check, scope, sampler, scope.beyond(check), ()))
            if report.failure is not None:
                found = scope.judge(report.failure.case, report.failure.observed).found
                if found and found.is_fatal:
                    return None  # No declaration excuses a hang, and each try would wait it out.
                refuting.append(report.failure.case)
                break
        else:
            return suggestion
    return None


def _has_plain_cases(check: Check[Case]) -> bool:
    """A rule without an aspect is all about its situations."""
    if not isinstance(check, Rule):
        return True
    return not check.is_optional and any(isinstance(part, Aspect) for part in check.parts)
