"""The public Hypothesis strategy for schedulers."""

from typing import Any, Literal, NamedTuple

from hypothesis import strategies as st

from batching_conformance._contracts.scheduler.case import (
    ADD,
    FLUSH_ALL,
    FLUSH_DUE,
    Trace,
    spell_out,
)
from batching_conformance._contracts.scheduler.generate import (
    ODD_STARTS,
    ODD_WAITS,
    WAITS,
    Composer,
)
from batching_conformance._contracts.scheduler.judge import expected_results
from batching_conformance._core.drawing import composed, sequences, value_or_strategy
from batching_conformance._core.validation import finite, whole
from batching_conformance._text import plain_ids

# Adds until the batch is full. As one step, it lets Hypothesis lower the size and lose nothing.
_FILL = "fill"
# The simplest come first, since Hypothesis shrinks towards the start.
_STEPS = [
    *((move, FLUSH_DUE) for move in ("stay", "deadline", "before", "after", "half", "far")),
    ("stay", FLUSH_ALL),
    ("after", FLUSH_ALL),
    *((move, ADD) for move in ("stay", "tick", "half", "before", "deadline", "after", "far")),
    *((move, ADD) for move in ("stay", "tick", "half")),
    ("stay", "add again"),
    ("tick", "add out of order"),
    ("deadline", FLUSH_DUE),
    ("before", FLUSH_DUE),
]


class SchedulerCall(NamedTuple):
    """With the clock at ``at``, ``getattr(scheduler, method)(*args)`` must give ``expected``."""

    at: float
    method: Literal["add", "flush_due", "flush_all"]
    args: tuple[str, ...]
    expected: list[str] | None


class SchedulerTrace(NamedTuple):
    """Calls to a scheduler that is built with these limits, while the clock reads ``start_ms``."""

    max_batch_size: int
    max_wait_ms: float
    start_ms: float
    calls: list[SchedulerCall]


def scheduler_traces(
    *,
    max_batch_size: int | st.SearchStrategy[int] | None = None,
    max_wait_ms: float | st.SearchStrategy[float] | None = None,
    max_calls: int = 160,
) -> st.SearchStrategy[SchedulerTrace]:
    """Calls to one scheduler, aimed at its deadlines, each with the reference's result.

    ``max_batch_size`` and ``max_wait_ms`` are each a value or a strategy. A trace has at most
    ``max_calls`` calls, and none whose result is left free.
    """
    sizes = value_or_strategy(max_batch_size, st.sampled_from((2, 3, 4, 1, 2, 3, 5, 8, 16)))
    waits = value_or_strategy(max_wait_ms, st.sampled_from((*WAITS * 4, 0, 0, 0, 0, *ODD_WAITS)))
    starts = st.sampled_from((0, 1, 7, 100) * 20 + ODD_STARTS)
    steps = st.sampled_from([("stay", _FILL), ("tick", _FILL), *_STEPS])
    most = whole(max_calls, 1)
    return composed(
        "scheduler_traces", _compose, sizes, waits, starts, sequences(steps, most), st.just(most)
    )


def as_case(trace: SchedulerTrace) -> Trace:
    calls = tuple((at, method, *(args or [None]), 0) for at, method, args, _ in trace.calls)
    return Trace(((trace.max_batch_size, trace.max_wait_ms),), calls, trace.start_ms)  # type: ignore[arg-type]


def cases() -> st.SearchStrategy[Trace]:
    """What the ``differential`` check draws."""
    return scheduler_traces().map(as_case)


def _compose(
    size: int, wait: float, start: float, steps: list[tuple[str, str]], max_calls: int
) -> SchedulerTrace:
    limits = whole(size, 1), finite(wait, 0)
    is_whole = type(wait) is type(start) is int
    composer = Composer(Trace((limits,), (), start), 1 if is_whole else 0.0)
    ids = plain_ids()
    latest = "a"
    for move, action in steps:
        if action in (FLUSH_DUE, FLUSH_ALL):
            composer.step(move, action)
        elif action == "add again":
            composer.step(move, ADD, latest)
        elif action == "add out of order":
            composer.step(move, ADD, latest := next(ids).upper())
        else:
            for _ in range(min(composer.room(), max_calls) if action == _FILL else 1):
                composer.step(move, ADD, latest := next(ids))
                move = "stay"
    trace = composer.trace._replace(calls=tuple(composer.calls[:max_calls]))
    pairs: Any = zip(spell_out(trace), expected_results(trace), strict=True)
    calls = [
        SchedulerCall(at, method, () if name is None else (name,), expected)
        for (at, method, name, _), expected in pairs
    ]
    return SchedulerTrace(size, wait, start, calls)
