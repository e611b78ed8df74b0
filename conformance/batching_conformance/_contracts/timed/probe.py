"""A few runs before the checks, to learn which rules apply to a batcher."""

from collections.abc import Callable
from typing import Any

from batching_conformance._contracts.timed.case import Run, Scenario
from batching_conformance._contracts.timed.generate import arriving
from batching_conformance._contracts.timed.judge import judge
from batching_conformance._contracts.timed.rules import RULES
from batching_conformance._core.abort import Abort, Unusable
from batching_conformance._core.contract import Applicability
from batching_conformance._core.rules import Part, Setting

# One batch leaves by size, and one by time.
BOTH_WAYS = Scenario(2, 10, arriving([0, 1, 20]))
_EDGES = {
    "a size of 1": Scenario(1, 10, arriving([0])),
    "a wait of 0": Scenario(2, 0, arriving([0])),
}
_LONGER_LAG = Setting[Scenario](
    "a lag of several turns, which on threads is the same as one",
    lambda scenario: scenario.lag_turns > 1,
)
_TOO_MANY_THREADS = Setting[Scenario](
    "more blocked callers than a process is sure to have threads for",
    lambda scenario: len(scenario.requests) > 2000,
)
_ASYNC_SHAPE = """\
    @contextlib.asynccontextmanager
    async def adapter(max_batch_size, max_wait_ms, emit):
        ...  # build the batcher, with a handler that returns await emit(items)
        yield batcher.submit"""
_THREADED_SHAPE = """\
    @contextlib.contextmanager
    def adapter(max_batch_size, max_wait_ms, emit):
        ...  # build the batcher, with a handler that returns emit(items)
        yield batcher.submit"""


def probe(play: Callable[[Scenario], Any], *, threaded: bool) -> Applicability:
    run = play(BOTH_WAYS)
    not_applicable = {"handler-finishes": "a thread cannot be cancelled"} if threaded else {}
    if isinstance(run, Abort):
        return Applicability(not_applicable)  # The checks will report the crash.
    _require_an_adapter(run, threaded)
    notes = [
        f"the adapter does not support {edge}, so that was not checked"
        for edge, scenario in _EDGES.items()
        if isinstance(at_edge := play(scenario), Run) and at_edge.refused
    ]
    left_out: list[Part] = [_LONGER_LAG] if threaded else []
    if answers_nobody(run):
        rules = ("own-result", "cancellation", "result-count")
        not_applicable |= dict.fromkeys(rules, "submit answers nobody")
        left_out += next(rule.parts for rule in RULES if rule.id == "own-result")
    elif not run.can_cancel:
        not_applicable["cancellation"] = "submit blocks, so no caller can give up"
        left_out.append(_TOO_MANY_THREADS)
    return Applicability(not_applicable, left_out, notes)


def answers_nobody(run: Run) -> bool:
    kinds = {fate.kind for fate in run.fates}
    return "no result" in kinds and kinds.isdisjoint(
        {"own result", "another's result", "wrong result"}
    )


def _require_an_adapter(run: Run, threaded: bool) -> None:
    list(judge(BOTH_WAYS, run))  # It raises for what virtual time cannot follow.
    if run.is_other_kind and threaded:
        raise Unusable("the adapter is an async context manager, so use --batching-async")
    if run.is_other_kind:
        raise Unusable("the adapter is a plain context manager, so use --batching-threaded")
    if run.abort is not None and not run.leaving and not run.emissions:
        lines = [
            f"the adapter {run.abort.what}",
            run.abort.where,
            "An adapter has this shape:",
            _THREADED_SHAPE if threaded else _ASYNC_SHAPE,
        ]
        raise Unusable("\n".join(filter(None, lines)))
