"""The public Hypothesis strategy for engines."""

from typing import Any, NamedTuple

from hypothesis import assume
from hypothesis import strategies as st

from batching_conformance._contracts.engine.case import (
    DEFAULT_STEP_TOKENS,
    LAST_TOKEN,
    Request,
    Workload,
    with_plain_ids,
)
from batching_conformance._contracts.engine.cases.scaling import padded, stretched
from batching_conformance._contracts.engine.design import BLOCK, PLAIN, Design
from batching_conformance._contracts.engine.limits import fitted, smallest_cache
from batching_conformance._contracts.engine.public import design_of_adapter
from batching_conformance._contracts.engine.storage import to_json
from batching_conformance._core.drawing import composed, value_or_strategy
from batching_conformance._core.validation import one_of, whole


class _Draft(NamedTuple):
    """A request that does not refer to the others, so that Hypothesis can delete any one.

    It has four fields and no more: Hypothesis leaves longer elements of a list in place.
    """

    # Steps since the request before.
    gap: int
    # Its length, and how many of its first tokens are from a stem that all requests share.
    prompt: tuple[int, int]
    # ``max_tokens`` and ``ends_after``.
    answer: tuple[int, int | None]
    # Steps from its arrival to its abort.
    patience: int | None


# Each list is in order of plainness, and a value that matters most comes more than once.
_PROMPTS = [
    (length, shared)
    for length in (1, 2, 3, 4, 4, 5, 7, 8, 8, 9, 13)
    for shared in (0, 0, length // 2, length)
]
# Its blocks are alike, so a prefix cache has to tell them apart by what comes before.
_STEM = (901, 902, 903, 904) * 4
_ANSWERS = [
    (max_tokens, ends_after)
    for max_tokens in (1, 2, 3, 3, 4, 5, 6, 8)
    for ends_after in (None, None, None, 0, max_tokens // 2, max_tokens - 1)
]
# By ``limit_cache``. None is no limit, and 100 blocks are ample for most workloads.
_SPARE_BLOCKS = {None: (None, 0, 0, 0, 1, 3), True: (0, 0, 0, 1, 3, 100), False: (None,)}
_DRAFTS = st.builds(
    _Draft,
    st.sampled_from((0, 0, 0, 0, 0, 1, 2, 3, 7)),
    st.sampled_from(_PROMPTS),
    st.sampled_from(_ANSWERS),
    st.sampled_from((None,) * 9 + (0, 1, 2, 2, 3, 4, 6)),
)


def engine_workloads(
    *,
    max_batch_size: int | st.SearchStrategy[int] | None = None,
    max_requests: int = 12,
    aborts: bool = True,
    limit_cache: bool | None = None,
    adapter: Any = None,
) -> st.SearchStrategy[dict[str, Any]]:
    """Keyword arguments for `run_engine`: tight limits, shared prompts, early ends and aborts.

    ``max_batch_size`` is a value or a strategy. ``limit_cache`` says whether ``kv_tokens`` is a
    number or None; by default both are drawn. Give the ``adapter`` if its engine has a
    ``block_size``, ``splits_prompts`` or ``window``: the workloads are then made to suit.
    """
    design = PLAIN if adapter is None else design_of_adapter(adapter)
    workloads = _workloads(max_batch_size, max_requests, aborts, limit_cache)

    def suited(workload: Workload, is_stretched: bool, is_padded: bool) -> dict[str, Any]:
        if is_stretched:
            workload = stretched(workload, design)
        if is_padded:
            workload = padded(workload, design)
        if limit_cache is False:
            workload = _within_the_default_cache(workload, design)
        return to_json(fitted(workload, design))

    stretch, pad = _coin_if(design.block != BLOCK), _coin_if(design.window is not None)
    return composed("engine_workloads", suited, workloads, stretch, pad)


def _coin_if(condition: bool) -> st.SearchStrategy[bool]:
    return st.booleans() if condition else st.just(False)


def cases() -> st.SearchStrategy[Workload]:
    """What the ``differential`` check draws. The gate suits them to the engine itself."""
    return _workloads(None, 12, True, None)


def _workloads(
    max_batch_size: int | st.SearchStrategy[int] | None,
    max_requests: int,
    aborts: bool,
    limit_cache: bool | None,
) -> st.SearchStrategy[Workload]:
    spare_blocks = _SPARE_BLOCKS[one_of(limit_cache, _SPARE_BLOCKS)]
    return st.builds(
        _compose,
        st.lists(_DRAFTS, min_size=1, max_size=whole(max_requests, 1)),
        value_or_strategy(max_batch_size, st.sampled_from((1, 2, 2, 3, 3, 4, 8))),
        st.sampled_from((None, None, 4, 5, 8, 16)),
        st.sampled_from(spare_blocks),
        st.booleans(),
        st.just(aborts),
    )


def _within_the_default_cache(workload: Workload, design: Design) -> Workload:
    """Without the last requests, if it would otherwise need a limit on the cache."""
    while len(workload.requests) > 1 and fitted(workload, design).kv_tokens is not None:
        workload = workload._replace(requests=workload.requests[:-1])
    assume(fitted(workload, design).kv_tokens is None)
    return workload


def _compose(
    drafts: list[_Draft],
    size: int,
    budget: int | None,
    spare_blocks: int | None,
    leak_check: bool,
    aborts: bool,
) -> Workload:
    requests, now = [], 0
    for place, (gap, (length, shared), (max_tokens, ends_after), patience) in enumerate(drafts):
        now += gap
        prompt = (*_STEM[:shared], *[place % LAST_TOKEN + 1] * length)[:length]
        abort_at = (now + patience,) if aborts and patience is not None else ()
        requests.append(Request("", prompt, max_tokens, now, abort_at, ends_after))
    if budget is not None or whole(size, 1) > DEFAULT_STEP_TOKENS:
        budget = max(budget or 0, size)
    kv_tokens = None if spare_blocks is None else smallest_cache(requests) + BLOCK * spare_blocks
    return Workload(with_plain_ids(requests), size, budget, kv_tokens, leak_check)
