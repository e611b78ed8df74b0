"""Playing the cases that a report saved, exactly as they are."""

from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any, NamedTuple

from batching_conformance._core.confirmation import Reproduction, Trials
from batching_conformance._core.diagnosis import Fault
from batching_conformance._core.executor import Executor
from batching_conformance._core.results import Finding, Outcome, Status
from batching_conformance._core.rules import Aspect, Case, Rule
from batching_conformance._core.scope import Scope


class Saved(NamedTuple):
    """The cases of one finding."""

    rule: str
    cases: Sequence[Any]
    repeats: int

    def fits(self, scope: Scope[Any]) -> bool:
        """Whether the cases apply to an implementation. An odd ID does not to a program."""
        return all(case and scope.admits(case) for case in map(scope.adapted, self.cases))


def replay(
    rule: Rule[Case],
    all_saved: Sequence[Saved],
    executor: Executor[Case],
    scope: Scope[Case],
    accepted: Collection[str],
    write: Callable[[Fault[Case]], Finding],
) -> Outcome:
    """Stop at the first failure. Earlier cases are judged too, as a fault may have moved there."""
    contract, scope = scope.contract, scope.copy()
    for other in contract.rules:
        if other.id != rule.id and (other.id in accepted or other.is_optional):
            for part in other.parts:
                if isinstance(part, Aspect):
                    scope.leave_out(part, other.id, with_dependents=False)
    played = work = 0
    for saved in all_saved:
        for case, observed, earlier in _plays(saved, executor, scope):
            played, work = played + 1, work + contract.work(case)
            if observed is not None and (found := scope.judge(case, observed).found):
                fault = Fault(rule.id, None, Reproduction(found, earlier, saved.repeats))
                fault = _renamed(fault, rule, Trials(executor, scope))
                is_known = fault.rule == rule.id and rule.id in accepted and not found.is_fatal
                status: Status = "known" if is_known else "failed"
                return Outcome(rule.id, status, [write(fault)], cases=played, work=work)
    return Outcome(rule.id, "passed", cases=played, work=work)


def _plays(
    saved: Saved, executor: Executor[Case], scope: Scope[Case]
) -> Iterator[tuple[Case, Any, tuple[Case, ...]]]:
    """In a new process: each case, what was observed of it, and the saved cases before it."""
    executor.restart()
    cases = [case for case in map(scope.adapted, saved.cases) if case is not None]
    for place, (case, observed) in enumerate(executor.stream(cases * saved.repeats)):
        yield case, observed, tuple(cases[: place % len(cases)])
    if scope.contract.stand_ins is not None:
        for case in scope.contract.stand_ins(cases[-1], executor.play_one):
            yield case, executor.play_one(case), ()


def _renamed(fault: Fault[Case], rule: Rule[Case], trials: Trials[Case]) -> Fault[Case]:
    """A saved case may fail today for another reason. Then it goes by the rule of that."""
    found, scope = fault.reproduction.found, trials.scope
    involved = [*scope.situations_of(found.case), *scope.aspects_of(found)]
    if set(rule.parts).intersection(involved) or found.is_fatal or fault.reproduction.earlier:
        return fault
    shrunk = trials.shrink(found, trials.unless_fatal)
    part = scope.last_part(shrunk)
    return Fault(scope.rule_of(part).id, part, fault.reproduction._replace(found=shrunk))
