"""Playing a trace of one's own on a batcher."""

import asyncio
import contextlib
import inspect
import os
import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from batching_conformance._adapter import Unsupported
from batching_conformance._contracts.timed.arguments import as_scenario
from batching_conformance._contracts.timed.case import TOLERANCE_MS, Run, Scenario
from batching_conformance._contracts.timed.contract import ON_ASYNCIO
from batching_conformance._contracts.timed.drivers import on_asyncio, on_threads
from batching_conformance._contracts.timed.history import Mismatch
from batching_conformance._contracts.timed.judge import judge
from batching_conformance._contracts.timed.probe import BOTH_WAYS, answers_nobody
from batching_conformance._contracts.timed.render import timeline
from batching_conformance._contracts.timed.rules import RULES, rule_shown_by
from batching_conformance._core import validation
from batching_conformance._core.abort import Abort, Unusable
from batching_conformance._runners.conditions import Conditions
from batching_conformance._runners.worker import Worker

_OPTIONAL = [rule for rule in RULES if rule.is_optional]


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

    ``lag_turns`` and ``holds`` stage a race, as a finding gives them. ``require`` names optional
    rules to count as violations; those that ``fail`` or a request after ``leave_at`` asks about
    always are. ``real_time`` uses the real clock, slowed until the wait is at least 400 ms.
    ``isolated`` imports the adapter anew in a worker process, for a batcher that depends on a
    thread which its module starts.

    Raises `Unsupported` for a run that cannot be judged, as when the adapter refuses these limits.
    """
    scenario = as_scenario(
        *(max_batch_size, max_wait_ms, arrivals, ids, cancel, handler_ms, leave_at, lag_turns),
        *(fail, holds, tolerance_ms),
    )
    required = [validation.one_of(rule, [r.id for r in _OPTIONAL]) for rule in require]
    validation.require(not (real_time and (holds or isolated)), "that needs virtual time")

    def play(scenario: Scenario) -> Run:
        is_threaded = _looks_threaded(adapter) if threaded is None else threaded
        run = _play(adapter, scenario, is_threaded, real_time, isolated)
        if run.is_other_kind and threaded is None:
            return _play(adapter, scenario, not is_threaded, real_time, isolated)
        return run

    try:
        return _judged(scenario, play, required)
    except Unusable as error:
        raise Unsupported(str(error)) from None


def _judged(scenario: Scenario, play: Callable[[Scenario], Run], required: list[str]) -> BatcherRun:
    run = play(scenario)
    if run.refused and run.abort is not None:
        raise Unsupported(f"the adapter {run.abort.what}")
    if run.ambiguous:
        raise Unsupported("the batcher copies IDs, so a cancelled one cannot be told from its twin")
    mismatches = list(judge(scenario, run))
    if answers_nobody(run) and answers_nobody(play(BOTH_WAYS)):
        mismatches = [one for one in mismatches if rule_shown_by(one).id != "own-result"]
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

    for optional in () if rule.is_optional else _OPTIONAL:
        if ON_ASYNCIO.situations_in(scenario, optional.situations):
            rule = optional
    return f"{rule.id}: {mismatch.sentence}"


def _looks_threaded(adapter: Any) -> bool:
    if isinstance(adapter, type):
        return hasattr(adapter, "__enter__") and not hasattr(adapter, "__aenter__")
    return inspect.isgeneratorfunction(inspect.unwrap(adapter))


def _play(adapter: Any, scenario: Scenario, threaded: bool, real_time: bool, isolated: bool) -> Run:
    driver = on_threads if threaded else on_asyncio
    if isolated:
        with contextlib.closing(Worker(_target_of(adapter), driver.DRIVER, Conditions())) as worker:
            worker.send([scenario])
            (run,) = worker.receive([Conditions().timeout])
        if isinstance(run, Abort):
            raise Unusable(f"the batcher {run.what}\n{run.details}")
        return run  # type: ignore[no-any-return]

    def here() -> Run:
        play_here: Callable[..., Run] = driver.play_in_real_time
        if not real_time:
            play_here = partial(driver.play, heartbeat=[0])
        return play_here(adapter, scenario)

    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        # One thread cannot run two event loops.
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(here).result()
    return here()


def _target_of(adapter: Any) -> str:
    """A name by which another process can import it."""
    home = sys.modules.get(getattr(adapter, "__module__", ""))
    for module in filter(None, [home, *list(sys.modules.values())]):
        for name, value in list(vars(module).items()):
            if value is adapter and (file := vars(module).get("__file__")):
                return f"{os.path.abspath(file)}:{name}"
    raise ValueError("isolated=True needs an adapter that a module defines at its top level")
