"""Playing a trace of one's own on a batcher."""

import contextlib
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from batching_conformance._adapter import Unsupported
from batching_conformance._contracts.timed.case import Scenario
from batching_conformance._contracts.timed.cases.races import stand_ins
from batching_conformance._contracts.timed.contract import ON_ASYNCIO
from batching_conformance._contracts.timed.drivers.player import Player
from batching_conformance._contracts.timed.fields import from_arguments
from batching_conformance._contracts.timed.judge import judge
from batching_conformance._contracts.timed.mismatch import Mismatch
from batching_conformance._contracts.timed.plainer import WITHOUT
from batching_conformance._contracts.timed.probe import design_shown_by, first_run
from batching_conformance._contracts.timed.render import timeline
from batching_conformance._contracts.timed.rules import RULE, RULES
from batching_conformance._contracts.timed.run import Run
from batching_conformance._core.abort import Unusable
from batching_conformance._core.rules import Aspect, Rule, rule_shown_by
from batching_conformance._core.scope import Scope
from batching_conformance._core.validation import require as require_that
from batching_conformance._core.violation import Violation
from batching_conformance._declaration import TOLERANCE_MS, declaration_of
from batching_conformance._text import describe, suggestion

_TRY_ISOLATED = "\nFor a batcher whose instances share a thread or a lock, pass isolated=True."


@dataclass(frozen=True, repr=False)
class BatcherRun:
    """What a batcher did with a trace. Its ``repr`` is the violations and the timeline."""

    #: When each batch left, in milliseconds to three decimals, and its IDs.
    batches: list[tuple[float, list[str]]]
    #: Each is a string: a rule's id, a colon, and one sentence. Its ``rule`` is that id.
    violations: list[Violation]
    timeline: str
    #: For each request: "own result", "another's result", "wrong result", "no result", "error",
    #: "rejected", "gave up", "hangs" or "not sent".
    outcomes: list[str] = field(default_factory=list)
    #: Like the violations, for the rules that are only advice and were not required.
    advice: list[Violation] = field(default_factory=list)
    #: For each request, when its caller had that outcome. None if it hangs or was not sent.
    answered_at: list[float | None] = field(default_factory=list)

    def __repr__(self) -> str:
        return "\n".join([*self.violations, self.timeline])


def run_batcher(
    adapter: Any,
    max_batch_size: int,
    max_wait_ms: float,
    arrivals: Sequence[float],
    *,
    ids: Sequence[str] | None = None,
    weights: Sequence[int] | None = None,
    keys: Sequence[str] | None = None,
    max_batch_weight: int | None = None,
    cancel: Mapping[int, float] | None = None,
    handler_ms: Sequence[float] = (),
    fail: Mapping[int, str] | None = None,
    result: str | None = None,
    leave_at: float | None = None,
    clock_step: tuple[float, float] | None = None,
    lag_turns: int = 0,
    holds: Sequence[Sequence[Any]] = (),
    accept: Collection[str] = (),
    require: Collection[str] = (),
    tolerance_ms: float = TOLERANCE_MS,
    threaded: bool | None = None,
    real_time: bool = False,
    isolated: bool = False,
) -> BatcherRun:
    """Submit a request at each of ``arrivals``, in virtual time, and judge what comes out.

    The adapter is of either kind, and is held to what it declares; ``threaded`` says which kind,
    if it could be both. Times are milliseconds from when it yields.

    ``ids`` default to a, b, c and so on. ``weights``, ``max_batch_weight`` and ``keys`` are for an
    adapter that declares them. ``cancel`` maps a request's index to when its caller gives up.

    The handler's calls take turns at the durations in ``handler_ms``. ``fail`` maps a call's index
    to "raises", "raises TimeoutError", "too few" or "too many". With ``result``, the source of a
    literal such as "0", the handler gives that for every item.

    The context is left at ``leave_at``, or else when all is done. ``clock_step`` is a time, and
    how many milliseconds the wall clock then steps. ``lag_turns`` and ``holds`` stage a race, as a
    finding gives them. If the holds show nothing, as when their lines have moved, the other places
    to hold a thread are tried too.

    ``accept`` names known failures, which are left out of the violations. ``require`` names advice
    to count among them; what goes wrong with a request after ``leave_at``, or with ``clock_step``,
    always counts. ``real_time`` uses the real clock, slowed until the wait is at least 400 ms.
    ``isolated`` imports the adapter anew in a worker process, for a batcher that depends on a
    thread which all its instances share.

    Raises `Unsupported` for a run that cannot be judged, as when the adapter refuses these limits.
    """
    scenario = from_arguments(locals())._replace(design=declaration_of(adapter))
    _require_what_it_uses(scenario, real_time)
    accepted, required = _rules("accept", accept), _rules("require", require)
    for rule in accepted:
        require_that(rule.can_be_accepted, f"accept: {rule.id} cannot be a known failure")
    try:
        player = Player(adapter, threaded, real_time, isolated and not real_time)
        with contextlib.closing(player):
            referee = _Referee(player, accepted, required)
            judged = referee.judged(scenario)
            if judged.violations or not scenario.holds:
                return judged
            others = map(referee.judged, stand_ins(scenario, player.play))
            return next((other for other in others if other.violations), judged)
    except Unusable as error:
        raise Unsupported(f"{error}{'' if isolated else _TRY_ISOLATED}") from None


def _require_what_it_uses(scenario: Scenario, real_time: bool) -> None:
    is_weighed = scenario.budget is not None or any(r.weight != 1 for r in scenario.requests)
    if is_weighed and not scenario.design.weights:
        raise ValueError('weights and max_batch_weight need an adapter with declare(weights="sum")')
    if scenario.has_several_keys and not scenario.design.keys:
        raise ValueError("keys need an adapter with declare(keys=True)")
    if real_time and scenario.holds:
        raise ValueError("holds: a thread can be held only in virtual time")
    if real_time and scenario.clock_step:
        raise ValueError("clock_step: the wall clock can be stepped only in virtual time")


def _rules(argument: str, ids: Collection[str]) -> list[Rule[Scenario]]:
    require_that(not isinstance(ids, str), f"{argument} is a list of rules")
    for rule in ids:
        hint = suggestion(str(rule), list(RULE))
        require_that(rule in RULE, f"{argument}: {describe(rule)} is not a rule. {hint}".strip())
    return [RULE[rule] for rule in ids]


class _Referee:
    """Plays a scenario, and names what goes wrong in it as the gate would."""

    def __init__(
        self, player: Player, accepted: list[Rule[Scenario]], required: list[Rule[Scenario]]
    ) -> None:
        self._player, self._required = player, required
        # As in the gate, a known failure takes along the parts that build on it.
        scope = Scope(ON_ASYNCIO)
        for rule in accepted:
            for part in rule.parts:
                scope.leave_out(part, rule.id)
        self._accepted_parts = set(filter(scope.cause, ON_ASYNCIO.parts))

    def judged(self, scenario: Scenario) -> BatcherRun:
        run = self._player.play(scenario)
        if run.traits.refuses_limits and run.abort is not None:
            raise Unsupported(f"the adapter {run.abort.what}")
        if run.traits.blurs_repeated_ids:
            raise Unsupported(
                "the batcher copies IDs, so a cancelled or retried one looks like its twin"
            )
        mismatches = list(judge(scenario, run))
        if self._may_answer_nobody(scenario, run, mismatches):
            first = first_run(self._player.play)
            if isinstance(first, Run):
                scenario = scenario._replace(design=design_shown_by(first))
                mismatches = list(judge(scenario, run))
        violations, advice = list[Violation](), list[Violation]()
        for mismatch, rule in self._named(scenario, mismatches):
            is_advice = rule_shown_by(mismatch, RULES).is_optional and rule not in self._required
            (advice if is_advice else violations).append(Violation.of(rule.id, mismatch.sentence))
        return BatcherRun(
            batches=[
                (round(one.at, 3), [_id(scenario, member) for member in one.members])
                for one in run.emissions
            ],
            violations=violations,
            timeline="\n".join(timeline(scenario, run)),
            outcomes=[outcome.kind for outcome in run.outcomes],
            advice=advice,
            answered_at=[round(one.at, 3) if one.at < math.inf else None for one in run.outcomes],
        )

    def _may_answer_nobody(self, scenario: Scenario, run: Run, mismatches: list[Mismatch]) -> bool:
        """One trace cannot tell, so this calls for the run by which the gate finds that out."""
        is_in_question = any(mismatch.kind == "wrong answer" for mismatch in mismatches)
        gives_none = any(outcome.kind == "no result" for outcome in run.outcomes)
        return scenario.design.results is None and is_in_question and gives_none

    def _named(
        self, scenario: Scenario, mismatches: list[Mismatch]
    ) -> list[tuple[Mismatch, Rule[Scenario]]]:
        """Each with its rule, less the known failures."""
        counting = [one for one in mismatches if not self._is_accepted(one)]
        needs = self._unusual_needs(scenario, {one.kind for one in counting})
        named = []
        for mismatch in counting:
            rule = rule_shown_by(mismatch, RULES)
            if (need := needs.get(mismatch.kind)) and not rule.is_optional:
                if self._accepted_parts.intersection(need.situations):
                    continue
                rule = max(rule, need, key=RULES.index)
            named.append((mismatch, rule))
        return named

    def _is_accepted(self, mismatch: Mismatch) -> bool:
        aspects = (part for part in self._accepted_parts if isinstance(part, Aspect))
        return any(aspect.covers(mismatch) for aspect in aspects)

    def _unusual_needs(self, scenario: Scenario, kinds: set[str]) -> dict[str, Rule[Scenario]]:
        """For each kind of mismatch that goes away without something unusual, the rule of that."""
        needs: dict[str, Rule[Scenario]] = {}
        for rule in reversed(RULES):
            if kinds and rule.id in WITHOUT and ON_ASYNCIO.situations_in(scenario, rule.situations):
                scenario = WITHOUT[rule.id](scenario)
                remaining = {one.kind for one in judge(scenario, self._player.play(scenario))}
                needs |= dict.fromkeys(kinds - remaining, rule)
                kinds = kinds & remaining
        return needs


def _id(scenario: Scenario, member: int | str) -> str:
    return scenario.requests[member].id if isinstance(member, int) else member
