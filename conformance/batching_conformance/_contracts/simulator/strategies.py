"""The public Hypothesis strategy for simulators."""

from typing import Any

from hypothesis import strategies as st

from batching_conformance._contracts.simulator.case import Group, Workload, requests_of
from batching_conformance._core.drawing import composed, sequences, value_or_strategy
from batching_conformance._core.validation import whole

Arguments = tuple[list[dict[str, Any]], int, float]

# In steps. Whole gaps land on step boundaries, and the others just miss them. A negative one
# makes the list unsorted.
_GAPS = (0, 1, 0.5, 0, 2, 0.25, 0.75, 0, 3, 1.5, 9, 20.25, -1, -2.5)
_TOKENS = (1, 2, 3, 1, 2, 4, 5, 8, 13, 0, 70)
_STEPS = (1.0, 0.5, 2.0, 0.25, 0.75, 3.0, 2**-5, 3 * 2**-6, 2**-20, 2.0**10)
# A request is the gap before it and its tokens. Hypothesis draws one value faster than two.
_REQUESTS = [(gap, tokens) for tokens in _TOKENS for gap in _GAPS]


def simulator_workloads(
    *,
    max_batch_size: int | st.SearchStrategy[int] | None = None,
    time_per_token: float | st.SearchStrategy[float] | None = None,
    max_requests: int = 80,
) -> st.SearchStrategy[Arguments]:
    """The three arguments of a simulator, with arrivals on and around the step boundaries.

    ``max_batch_size`` and ``time_per_token`` are each a value or a strategy. All sums of times are
    exact by default, and also with a ``time_per_token`` of yours that is a short binary fraction.
    """
    return composed(
        "simulator_workloads",
        _compose,
        sequences(st.sampled_from(_REQUESTS), whole(max_requests, 1)),
        value_or_strategy(max_batch_size, st.sampled_from((1, 2, 3, 2, 4, 5, 8, 16))),
        value_or_strategy(time_per_token, st.sampled_from(_STEPS)),
        st.sampled_from(("indexes",) * 4 + ("descending", "equal")),
    )


def cases() -> st.SearchStrategy[Workload]:
    """What the ``differential`` check draws."""
    return simulator_workloads().map(_as_case)


def _compose(requests: list[tuple[float, int]], size: int, step: float, ids: str) -> Arguments:
    groups, steps = [], 0.0
    for place, (gap, tokens) in enumerate(requests):
        steps = max(steps + gap, 0.0)
        name = {"indexes": None, "descending": len(requests) - place, "equal": 7}[ids]
        groups.append(Group(steps * step, tokens, name))
    return requests_of(Workload(tuple(groups), size, step)), size, step


def _as_case(arguments: Arguments) -> Workload:
    requests, size, step = arguments
    groups = tuple(
        Group(one["arrival_time"], one["num_tokens"], None if one["id"] == place else one["id"])
        for place, one in enumerate(requests)
    )
    return Workload(groups, size, step)
