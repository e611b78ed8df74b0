"""Playing a trace of one's own on a batcher."""

import contextlib
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from batching_conformance._adapter import Unsupported
from batching_conformance._contracts.timed.arguments import as_scenario
from batching_conformance._contracts.timed.case import TOLERANCE_MS, Run, Scenario
from batching_conformance._contracts.timed.contract import ON_ASYNCIO
from batching_conformance._contracts.timed.drivers.player import Player
from batching_conformance._contracts.timed.history import Mismatch
from batching_conformance._contracts.timed.judge import judge
from batching_conformance._contracts.timed.probe import BOTH_WAYS, answers_nobody
from batching_conformance._contracts.timed.render import timeline
from batching_conformance._contracts.timed.rules import RULES, rule_shown_by
from batching_conformance._core import validation
from batching_conformance._core.abort import Unusable
from batching_conformance._text import describe

_OPTIONAL = [rule.id for rule in RULES if rule.is_optional]
_MOST_SCHEDULES = 10_000
_TRY_ISOLATED = "\nFor a batcher whose instances share a thread or a lock, pass isolated=True."


@dataclass(frozen=True, repr=False)
class BatcherRun:
    """What a batcher did with a trace. Its ``repr`` is the violations and the timeline."""

    #: When each batch left, in milliseconds to three decimals, and its IDs.
    batches: list[tuple[float, list[str]]]
    #: Each is a rule's id, a colon, and one sentence.
    violations: list[str]
    timeline: str
    #: For each request: "own result", "another's result", "wrong result", "no result", "error",
    #: "rejected", "gave up", "hangs" or "not sent".
    outcomes: list[str] = field(default_factory=list)
    #: Like the violations, for the optional rules that were not required.
    advice: list[str] = field(default_factory=list)

    def __repr__(self) -> str:
        return "\n".join([*self.violations, self.timeline])


def run_batcher(
    adapter: Any,
    max_batch_size: int,
    max_wait_ms: float,
    arrivals: Sequence[float],
    *,
    ids: Sequence[str] | None = None,
    cancel: Mapping[int, float] | None = None,
    handler_ms: Sequence[float] = (),
    fail: Mapping[int, str] | None = None,
    leave_at: float | None = None,
    lag_turns: int = 0,
    holds: Sequence[Sequence[Any]] = (),
    require: Collection[str] = (),
    tolerance_ms: float = TOLERANCE_MS,
    threaded: bool | None = None,
    real_time: bool = False,
    isolated: bool = False,
) -> BatcherRun:
    """Submit a request at each of ``arrivals``, in virtual time, and judge what comes out.

    The adapter is of either kind; ``threaded`` says which, if it could be both. Times are
    milliseconds from when it yields. ``ids`` default to a, b, c and so on. ``cancel`` maps a
    request's index to when its caller gives up. The handler's calls take turns at the durations in
    ``handler_ms``, and ``fail`` maps a call's index to "raises", "too few" or "too many". The
    context is left at ``leave_at``, or else when all is done.

    ``lag_turns`` and ``holds`` stage a race, as a finding gives them. If the holds show nothing,
    as when their lines have moved, the other places to hold a thread are tried too.

    ``require`` names optional rules to count as violations; those that ``fail`` or a request after
    ``leave_at`` asks about always are. ``real_time`` uses the real clock, slowed until the wait is
    at least 400 ms. ``isolated`` imports the adapter anew in a worker process, for a batcher that
    depends on a thread which all its instances share.

    Raises `Unsupported` for a run that cannot be judged, as when the adapter refuses these limits.
    """
    scenario = as_scenario(
        *(max_batch_size, max_wait_ms, arrivals, ids, cancel, handler_ms, leave_at, lag_turns),
        *(fail, holds, tolerance_ms),
    )
    validation.require(not isinstance(require, str), "require is a list of rules")
    for rule in require:
        optional = ", ".join(_OPTIONAL)
        validation.require(rule in _OPTIONAL, f"{describe(rule)} is not one of {optional}")
    validation.require(not (real_time and holds), "a thread can be held only in virtual time")
    try:
        with contextlib.closing(
            Player(adapter, threaded, real_time, isolated and not real_time)
        ) as player:
            result = _judged(scenario, player.play, require)
            if scenario.holds and not result.violations:
                return _with_another_hold(scenario, player.play, require) or result
            return result
    except Unusable as error:
        raise Unsupported(f"{error}{'' if isolated else _TRY_ISOLATED}") from None


def _with_another_hold(
    scenario: Scenario, play: Callable[[Scenario], Run], required: Collection[str]
) -> BatcherRun | None:
    """A hold names a line, so an edit that merely moves the line must not make a test pass."""
    schedules = [scenario._replace(holds=())]
    for _ in range(min(len(scenario.holds), 2)):
        longer = []
        for schedule in schedules:
            for point in play(schedule._replace(lists_points=True)).points:
                longer.append(schedule._replace(holds=(*schedule.holds, point)))
        schedules = longer[:_MOST_SCHEDULES]
        for schedule in schedules:
            if (result := _judged(schedule, play, required)).violations:
                return result
    return None


def _judged(
    scenario: Scenario, play: Callable[[Scenario], Run], required: Collection[str]
) -> BatcherRun:
    run = play(scenario)
    if run.refused and run.abort is not None:
        raise Unsupported(f"the adapter {run.abort.what}")
    if run.ambiguous:
        raise Unsupported("the batcher copies IDs, so a cancelled one cannot be told from its twin")
    mismatches = list(judge(scenario, run))
    about_answers = [one for one in mismatches if rule_shown_by(one).id == "own-result"]
    if about_answers and answers_nobody(run) and answers_nobody(play(BOTH_WAYS)):
        mismatches = [one for one in mismatches if one not in about_answers]
    violations, advice = list[str](), list[str]()
    for mismatch in mismatches:
        rule = rule_shown_by(mismatch)
        is_advice = rule.is_optional and rule.id not in required
        (advice if is_advice else violations).append(_line(scenario, mismatch))
    batches = [
        (
            round(one.at, 3),
            [scenario.requests[m].id if isinstance(m, int) else m for m in one.members],
        )
        for one in run.emissions
    ]
    outcomes: list[str] = [fate.kind for fate in run.fates]
    return BatcherRun(batches, violations, "\n".join(timeline(scenario, run)), outcomes, advice)


def _line(scenario: Scenario, mismatch: Mismatch) -> str:
    """What goes wrong in the situation of an optional rule counts under that rule."""
    rule = rule_shown_by(mismatch)
    for other in () if rule.is_optional else RULES:
        if other.is_optional and ON_ASYNCIO.situations_in(scenario, other.situations):
            rule = other
    return f"{rule.id}: {mismatch.sentence}"
