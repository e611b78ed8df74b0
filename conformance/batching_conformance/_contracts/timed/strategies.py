"""The public Hypothesis strategy for timer-driven batchers."""

import contextlib
from typing import Any, NamedTuple

from hypothesis import strategies as st

from batching_conformance._adapter import Unsupported
from batching_conformance._contracts.timed.case import MISCOUNTS, Failure, Scenario, with_design
from batching_conformance._contracts.timed.cases import generate
from batching_conformance._contracts.timed.fields import needed_arguments, to_arguments
from batching_conformance._core.abort import Unusable
from batching_conformance._core.drawing import sequences, value_or_strategy
from batching_conformance._core.validation import finite, whole
from batching_conformance._declaration import Declaration, declaration_of
from batching_conformance._text import plain_ids

# The simplest come first, since Hypothesis shrinks towards the start.
_GAPS = (0, 1, 3, 0, 6, "before", "due", "after", 12, 27)
_KINDS = (*("plain",) * 9, "out of order", "repeat", 5, 1, 10, 12)
# A caller is its gap, and what is special about it. A number is the time before it gives up.
_CALLERS: list[tuple[generate.Gap, Any]] = [(gap, kind) for kind in _KINDS for gap in _GAPS]
_FAILURES = ("raises", *MISCOUNTS, "raises TimeoutError")
# A trace has these keys even where their values are the defaults.
_ALWAYS = ("ids", "cancel", "handler_ms", "leave_at", "lag_turns")


class _Support(NamedTuple):
    """What an adapter declares and supports."""

    design: Declaration = Declaration()
    takes_size_1: bool = True
    takes_wait_0: bool = True


def batcher_traces(
    *,
    adapter: Any = None,
    max_batch_size: int | st.SearchStrategy[int] | None = None,
    max_wait_ms: float | st.SearchStrategy[float] | None = None,
    max_requests: int = 18,
    handler_failures: bool = False,
) -> st.SearchStrategy[dict[str, Any]]:
    """Keyword arguments for `run_batcher`: all but the adapter.

    Given the ``adapter``, the traces have weights and keys if it declares them, and no limits that
    it refuses. ``max_batch_size`` and ``max_wait_ms`` are each a value or a strategy. With
    ``handler_failures``, the handler may also raise, or give too few or too many results.
    """
    support = _Support() if adapter is None else _support_of(adapter)
    scenarios = _scenarios(support, max_batch_size, max_wait_ms, max_requests, handler_failures)

    @st.composite
    def batcher_traces(draw: st.DrawFn) -> dict[str, Any]:
        scenario = draw(scenarios)
        every = to_arguments(scenario)
        return needed_arguments(scenario) | {name: every[name] for name in _ALWAYS}

    return batcher_traces()


def cases() -> st.SearchStrategy[Scenario]:
    """What the ``differential`` check draws."""
    return _scenarios(_Support(), None, None, 18, handler_failures=False)


def _support_of(adapter: Any) -> _Support:
    # Imported here, since the process that only draws cases has no use for the drivers.
    from batching_conformance._contracts.timed.drivers.player import Player
    from batching_conformance._contracts.timed.probe import EDGES, unsupported_edges

    if not callable(adapter):
        raise TypeError("adapter must be the adapter itself, not its name")
    design = declaration_of(adapter)
    try:
        with contextlib.closing(Player(adapter, None, real_time=False, isolated=False)) as player:
            refused = unsupported_edges(player.play, design)
    except Unusable as error:
        raise Unsupported(str(error)) from None
    return _Support(design, *(edge not in refused for edge in EDGES))


def _scenarios(
    support: _Support,
    max_batch_size: int | st.SearchStrategy[int] | None,
    max_wait_ms: float | st.SearchStrategy[float] | None,
    max_requests: int,
    handler_failures: bool,
) -> st.SearchStrategy[Scenario]:
    design = support.design
    usual_sizes = [size for size in generate.SIZES if size > 1 or support.takes_size_1]
    usual_waits = [
        ms for ms in generate.WAITS * 4 + generate.ODD_WAITS if ms or support.takes_wait_0
    ]
    sizes = value_or_strategy(max_batch_size, st.sampled_from(usual_sizes))
    waits = value_or_strategy(max_wait_ms, st.sampled_from(usual_waits))
    callers = sequences(st.sampled_from(_CALLERS), whole(max_requests, 1))
    handlers = st.sampled_from(((),) * 16 + generate.HANDLERS)
    leavings = st.sampled_from((None,) * 10 + generate.LEAVINGS)
    lags = st.sampled_from((0,) * 16 + tuple(generate.LAGS))
    failures = st.dictionaries(st.integers(0, 3), st.sampled_from(_FAILURES), max_size=3)
    weights = st.lists(st.sampled_from(generate.WEIGHTS * 2 + generate.OVERSIZED), min_size=1)
    keys = st.lists(st.sampled_from(generate.KEYS), min_size=1)

    @st.composite
    def scenarios(draw: st.DrawFn) -> Scenario:
        scenario = generate.compose(
            whole(draw(sizes), 1),
            finite(draw(waits), 0),
            _named(draw(callers)),
            draw(handlers),
            draw(leavings),
            lag_turns=draw(lags),
        )
        if handler_failures:
            drawn = sorted(draw(failures).items())
            scenario = scenario._replace(failures=tuple(Failure(*one) for one in drawn))
        if design.weights:
            scenario = scenario._replace(budget=generate.BUDGET)
            scenario = generate.with_each(scenario, "weight", draw(weights))
        if design.keys:
            scenario = generate.with_each(scenario, "key", draw(keys))
        # A wait that the user chose stays as it is, whatever the tolerance.
        return with_design(scenario, design) if max_wait_ms is None else scenario

    return scenarios()


def _named(drawn: list[tuple[generate.Gap, Any]]) -> list[tuple[generate.Gap, str, float | None]]:
    callers: list[tuple[generate.Gap, str, float | None]] = []
    for (gap, kind), name in zip(drawn, plain_ids(), strict=False):
        if kind == "repeat" and callers:
            name = callers[-1][1]
        elif kind == "out of order":
            name = name.upper()
        callers.append((gap, name, None if isinstance(kind, str) else kind))
    return callers
