"""What differs for a batcher in another language: its cases, and the rules that apply to it."""

import math
from functools import cache

from batching_conformance._contracts.timed import case
from batching_conformance._contracts.timed.case import MISCOUNTS, Failure, Request, Scenario
from batching_conformance._contracts.timed.judge import judge
from batching_conformance._contracts.timed.probe import BOTH_WAYS, Play, first_run
from batching_conformance._contracts.timed.probe import probe as probe_any_batcher
from batching_conformance._contracts.timed.run import Run
from batching_conformance._core.abort import Abort, Unusable
from batching_conformance._core.contract import Applicability
from batching_conformance._core.diagnosis import LEAK
from batching_conformance._declaration import Declaration
from batching_conformance._syntax import declaration

LEAK_ADVICE = (
    "Each scenario gets a new batcher, and the timers of the last are cleared. Look for state that "
    "batchers share, as in a module's variables, and make it anew in the adapter."
)
# The other errors that a handler may raise are Python's own.
_PORTABLE_FAILURES = ("raises TimeoutError", "raises TypeError", *MISCOUNTS)


def with_design(scenario: Scenario, design: Declaration) -> Scenario:
    """Besides, times are rounded up to whole milliseconds, as fake clocks need."""
    scenario = case.scaled(case.with_design(scenario, design), math.ceil)
    step = scenario.clock_step
    return scenario._replace(
        requests=tuple(_with_room_to_cancel(one, scenario) for one in scenario.requests),
        failures=tuple(
            one if one.how in _PORTABLE_FAILURES else Failure(one.call) for one in scenario.failures
        ),
        clock_step=step and (step[0], math.ceil(step[1])),
        holds=(),
    )


def _with_room_to_cancel(request: Request, scenario: Scenario) -> Request:
    """Rounding may have moved a cancellation onto its arrival, or onto the closing."""
    if request.cancel_at is None:
        return request
    cancel_at = max(request.cancel_at, request.at + 1)
    return request._replace(cancel_at=cancel_at if cancel_at < scenario.closing_time else None)


def probe(play: Play) -> Applicability:
    play_once = cache(play)
    run = first_run(play_once)
    if isinstance(run, Abort) and not run.is_fatal:
        raise Unusable(f"building the batcher {run.what}\n{run.details}")
    if not isinstance(run, Abort) and run.traits.refuses_limits:
        raise Unusable("the adapter may refuse only a size of 1 or a wait of 0")
    found = probe_any_batcher(play_once, threaded=False)
    reasons = {"handler-finishes": "the protocol's handler cannot be cancelled"}
    if isinstance(run, Abort):
        return found._replace(not_applicable={**found.not_applicable, **reasons})
    _require_no_leak(with_design(BOTH_WAYS, found.design), run, play)
    traits = run.traits
    if not traits.can_cancel:
        reasons["cancellation"] = f"it has no {declaration({'cancels': True}, traits.language)}"
    if run.left_at == math.inf:
        reasons |= dict.fromkeys(("shutdown", "after-close"), "it has no close")
    if not traits.has_wall_clock:
        reasons["steady-clock"] = "its driver does not step the wall clock"
    not_applicable = {**found.not_applicable, **reasons}
    return found._replace(not_applicable=not_applicable, declared=traits.declared)


def _require_no_leak(scenario: Scenario, first: Run, play: Play) -> None:
    """Most leaks show when the first scenario is played again, before any rule's item can fail."""
    if any(judge(scenario, first)):
        return
    if mismatch := next(judge(scenario, play(scenario)), None):
        raise Unusable(
            f"{LEAK}\nA case passed at first, but when it was played again, {mismatch.sentence}\n"
            + LEAK_ADVICE
        )
