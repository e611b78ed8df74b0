"""A few runs before the checks, to learn a batcher's design and which rules apply to it."""

from collections.abc import Callable
from typing import Any

from batching_conformance._contracts.timed.case import Scenario, arriving, with_design
from batching_conformance._contracts.timed.judge import judge
from batching_conformance._contracts.timed.run import Run
from batching_conformance._core.abort import Abort, Unusable
from batching_conformance._core.contract import Applicability
from batching_conformance._core.rules import Part, Setting
from batching_conformance._declaration import TOLERANCE_MS, Declaration

Play = Callable[[Scenario], Any]

# One batch leaves by size, and one by time. The handler takes a while, so that a caller who waits
# for it can be told from one who does not.
BOTH_WAYS = Scenario(2, 10, arriving([0, 1, 20]), handler_ms=(3,))
EDGES = {
    "a size of 1": Scenario(1, 10, arriving([0])),
    "a wait of 0": Scenario(2, 0, arriving([0])),
}
_LONGER_LAG = Setting[Scenario](
    "a lag of several turns, which on threads is the same as one",
    lambda scenario: scenario.lag_turns > 1,
)
_NO_TEXT = Setting[Scenario](
    "a result that is no string", lambda scenario: scenario.result not in (None, "''")
)
_ASYNC_SHAPE = """\
    @contextlib.asynccontextmanager
    async def adapter(max_batch_size, max_wait_ms, emit{}):
        ...  # build the batcher, with a handler that returns await emit(items)
        yield batcher.submit"""
_THREADED_SHAPE = """\
    @contextlib.contextmanager
    def adapter(max_batch_size, max_wait_ms, emit{}):
        ...  # build the batcher, with a handler that returns emit(items)
        yield batcher.submit"""


def probe(play: Play, *, threaded: bool) -> Applicability:
    run = first_run(play)
    if isinstance(run, Abort):
        # The checks will report the crash.
        return Applicability(_undeclared(Declaration()), design=Declaration(), needless=["races"])
    _require_an_adapter(run, threaded)
    design = design_shown_by(run)
    not_applicable = _undeclared(design) | _without_answers(design, run)
    if threaded:
        not_applicable["handler-finishes"] = "a thread cannot be cancelled"
    notes = [
        f"the adapter does not support {edge}, so that was not checked"
        for edge in unsupported_edges(play, design)
    ]
    left_out: list[Part] = [_LONGER_LAG] if threaded else []
    if design.results is not False and _gives_results(run) and _carries_only_text(play, design):
        left_out.append(_NO_TEXT)
        notes.append("it passes on only results that are strings, so no others were tried")
    return Applicability(
        not_applicable,
        left_out,
        notes,
        # An exporter drops what comes after its shutdown by design.
        optional=["after-close"] if design.results is False else [],
        needless=[] if threaded or run.traits.has_threads else ["races"],
        design=design,
        declared=run.traits.declaration.keywords,
    )


def first_run(play: Play) -> Run | Abort:
    """A run tells the declaration, whose tolerance may then call for a longer wait."""
    run: Run | Abort = play(BOTH_WAYS)
    if isinstance(run, Run):
        slowed = with_design(BOTH_WAYS, run.traits.declaration)
        if slowed.wait != BOTH_WAYS.wait:
            run = play(slowed)
    return run


def design_shown_by(first: Run) -> Declaration:
    """The declaration, with ``results=False`` if it leaves that open and nobody is answered."""
    declared = first.traits.declaration
    kinds = {outcome.kind for outcome in first.outcomes}
    gives_none = "no result" in kinds and kinds.isdisjoint(
        {"own result", "another's result", "wrong result"}
    )
    # A submit that waits for its batch and then gives None has more likely forgotten to return.
    if declared.results is None and gives_none and not _waits_for_its_batch(first):
        return declared._replace(results=False)
    return declared


def unsupported_edges(play: Play, design: Declaration) -> list[str]:
    runs = {edge: play(with_design(scenario, design)) for edge, scenario in EDGES.items()}
    return [e for e, run in runs.items() if isinstance(run, Run) and run.traits.refuses_limits]


def _waits_for_its_batch(first: Run) -> bool:
    """Judged by the last request, which fills no batch."""
    last = len(first.outcomes) - 1
    outcome = first.outcomes[last]
    for emission in first.emissions:
        if last in emission.members:
            has_waited = emission.at > outcome.sent_at + TOLERANCE_MS
            return outcome.at >= (emission.at if has_waited else emission.until) - TOLERANCE_MS
    return False


def _undeclared(design: Declaration) -> dict[str, str]:
    """The rules about what the declaration does not promise, each with that reason."""
    reasons = {}
    if design.full_batch_waits:
        reasons["full-batch"] = "it declares that a full batch may wait"
    if design.timer in ("adaptive", "none"):
        reasons["never-early"] = f'with the timer "{design.timer}" a batch may leave at once'
    if not design.weights:
        reasons |= dict.fromkeys(("weight-limit", "oversized"), "it declares no weights")
    if not design.keys:
        reasons["one-key"] = "it declares no keys"
    return reasons


def _without_answers(design: Declaration, first: Run) -> dict[str, str]:
    """The rules about callers that these callers are out of the reach of."""
    if design.results is False and not _waits_for_its_batch(first):
        rules = ("own-result", "cancellation", "result-count")
        return dict.fromkeys(rules, "submit answers nobody")
    reasons = {}
    if design.results is False:
        reasons["own-result"] = "it declares that callers get no results"
    if not first.traits.can_cancel:
        reasons["cancellation"] = "submit blocks, so no caller can give up"
    return reasons


def _carries_only_text(play: Play, design: Declaration) -> bool:
    """Results may travel in a typed message. If 7 does not get through, 0 would prove nothing."""
    run = play(with_design(BOTH_WAYS._replace(result="7"), design))
    return isinstance(run, Run) and not _gives_results(run)


def _gives_results(run: Run) -> bool:
    return any(outcome.kind == "own result" for outcome in run.outcomes)


def _require_an_adapter(run: Run, threaded: bool) -> None:
    # The judge raises for what virtual time cannot follow.
    list(judge(with_design(BOTH_WAYS, run.traits.declaration), run))
    if run.traits.is_other_kind and threaded:
        raise Unusable("the adapter is an async context manager, so use --batching-async")
    if run.traits.is_other_kind:
        raise Unusable("the adapter is a plain context manager, so use --batching-threaded")
    if run.abort is not None and run.failed_before_closing and not run.emissions:
        shape = _THREADED_SHAPE if threaded else _ASYNC_SHAPE
        lines = [
            f"the adapter {run.abort.what}",
            run.abort.where,
            "An adapter has this shape:",
            shape.format(", max_batch_weight" if run.traits.declaration.weights else ""),
        ]
        if "max_batch_weight" in run.abort.what and not run.traits.declaration.weights:
            lines.append('It gets max_batch_weight only with @declare(weights="sum") or "padded".')
        raise Unusable("\n".join(filter(None, lines)))
