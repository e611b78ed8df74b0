"""The public Hypothesis strategy for timer-driven batchers."""

from typing import Any

from hypothesis import strategies as st

from batching_conformance._contracts.timed import generate
from batching_conformance._contracts.timed.arguments import as_arguments, as_scenario
from batching_conformance._contracts.timed.case import FAILURES, Scenario
from batching_conformance._core.drawing import sequences, value_or_strategy
from batching_conformance._core.validation import finite, whole
from batching_conformance._text import plain_ids

# The simplest come first, since Hypothesis shrinks towards the start.
_GAPS = (0, 1, 3, 0, 6, "before", "due", "after", 12, 27)
_KINDS = (*("plain",) * 9, "out of order", "repeat", 5, 1, 10, 12)
# A caller is its gap, and what is special about it. A number is the time before it gives up.
_CALLERS = [(gap, kind) for kind in _KINDS for gap in _GAPS]


def batcher_traces(
    *,
    max_batch_size: int | st.SearchStrategy[int] | None = None,
    max_wait_ms: float | st.SearchStrategy[float] | None = None,
    max_requests: int = 18,
    handler_failures: bool = False,
) -> st.SearchStrategy[dict[str, Any]]:
    """Keyword arguments for `run_batcher`: all but the adapter.

    ``max_batch_size`` and ``max_wait_ms`` are each a value or a strategy. With
    ``handler_failures``, the handler may also raise, or give too few or too many results.
    """
    failures = st.dictionaries(st.integers(0, 3), st.sampled_from(FAILURES), max_size=3)
    return st.builds(
        _compose,
        value_or_strategy(max_batch_size, st.sampled_from(generate.SIZES)),
        value_or_strategy(max_wait_ms, st.sampled_from(generate.WAITS * 4 + generate.ODD_WAITS)),
        sequences(st.sampled_from(_CALLERS), whole(max_requests, 1)),
        st.sampled_from(((),) * 16 + generate.HANDLERS),
        st.sampled_from((None,) * 10 + generate.LEAVINGS),
        st.sampled_from((0,) * 16 + tuple(generate.LAGS)),
        failures if handler_failures else st.just({}),
    )


def cases() -> st.SearchStrategy[Scenario]:
    """What the ``differential`` check draws."""
    return batcher_traces().map(lambda arguments: as_scenario(**arguments))


def _compose(
    size: int,
    wait: float,
    drawn: list[tuple[generate.Gap, Any]],
    handler: tuple[float, ...],
    leaving: float | None,
    lag_turns: int,
    failures: dict[int, Any],
) -> dict[str, Any]:
    callers: list[tuple[generate.Gap, str, float | None]] = []
    for (gap, kind), name in zip(drawn, plain_ids(), strict=False):
        if kind == "repeat" and callers:
            name = callers[-1][1]
        elif kind == "out of order":
            name = name.upper()
        callers.append((gap, name, None if isinstance(kind, str) else kind))
    scenario = generate.compose(
        whole(size, 1), finite(wait, 0), callers, handler, leaving, lag_turns=lag_turns
    )
    return as_arguments(scenario._replace(failures=tuple(sorted(failures.items()))))
