"""Holding the record of a run against the rules. Each module of this folder asks one question."""

from collections.abc import Iterator

from batching_conformance._contracts.timed.case import Scenario
from batching_conformance._contracts.timed.judge import answers, backlog, batches, progress, timing
from batching_conformance._contracts.timed.judge.history import History
from batching_conformance._contracts.timed.mismatch import (
    Kind,
    Mismatch,
    failure_in_words,
    ms,
    name,
    result_in_words,
)
from batching_conformance._contracts.timed.run import Run
from batching_conformance._core.abort import Abort, Unusable

# What a batcher seems to do if virtual time runs on, or stands still, while it waits for real.
_SIGNS_OF_WAITING: tuple[Kind, ...] = (
    "adapter failed",
    "lost",
    "abandoned",
    "unanswered at closing",
    "closing failed",
    "full batch waits",
    "early",
    "late",
    "stall",
    "no answer",
    "overdue in backlog",
    "full in backlog",
)


def judge(scenario: Scenario, run: Run | Abort) -> Iterator[Mismatch]:
    """Raises `Unusable` if the run depended on something that virtual time cannot follow."""
    if isinstance(run, Abort):
        yield Mismatch("adapter failed", f"the batcher {run.what}", abort=run)
        return
    mismatches = list(_mismatches(scenario, run))
    reason = run.clock.unsupported_reason
    may_be_invented = reason and any(one.kind in _SIGNS_OF_WAITING for one in mismatches)
    if run.clock.is_surely_unsupported or may_be_invented:
        raise Unusable(f"not supported: {reason}; virtual time cannot follow that")
    causes = list(_causes(scenario, run)) if mismatches else []
    for mismatch in mismatches:
        untold = [one for one in causes if one.partition(" at ")[0] not in mismatch.sentence]
        yield mismatch._replace(sentence="; ".join([*untold, mismatch.sentence]))


def _mismatches(scenario: Scenario, run: Run) -> Iterator[Mismatch]:
    if run.crash is not None:
        yield Mismatch("adapter failed", f"the batcher {run.crash.what}", abort=run.crash)
        return
    is_at_an_edge = scenario.size == 1 or scenario.wait == 0
    if (run.traits.refuses_limits and is_at_an_edge) or run.traits.blurs_repeated_ids:
        return
    if run.abort is not None and run.failed_before_closing:
        hint = ""
        if is_at_an_edge and not run.emissions:
            hint = " (to refuse these limits, raise batching_conformance.Unsupported)"
        elif run.traits.refuses_limits:
            hint = " (only a size of 1 or a wait of 0 may be refused)"
        yield Mismatch("adapter failed", f"the adapter {run.abort.what}{hint}", abort=run.abort)
        return
    history = History(scenario, run)
    for module in (batches, timing, progress, answers, backlog):
        yield from module.mismatches(history)
    if run.abort is not None:
        yield Mismatch("closing failed", f"the adapter {run.abort.what}", abort=run.abort)


def _causes(scenario: Scenario, run: Run) -> Iterator[str]:
    """The verdict shows a sentence with no timeline, so that has to tell what went before."""
    if scenario.clock_step is not None:
        at, step = scenario.clock_step
        way = "back" if step < 0 else "forward"
        yield f"the wall clock steps {ms(abs(step))} ms {way} at {ms(at)}"
    if scenario.result is not None:
        yield f"the handler's result is {result_in_words(scenario.result, run.traits.language)}"
    givings_up = [
        (outcome.at, f"{name(scenario, request)} gave up")
        for request, outcome in enumerate(run.outcomes)
        if outcome.kind == "gave up"
    ]
    failures = [
        (emission.at, f"the handler {failure_in_words(emission.failure)}")
        for emission in run.emissions
        if emission.failure
    ]
    for at, what in sorted(givings_up[:1] + failures[:1]):
        yield f"{what} at {ms(at)}"
