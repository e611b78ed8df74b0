"""Which workloads the contract asks an engine to serve, and the limits that make one such."""

from collections.abc import Iterable
from heapq import nlargest

from batching_conformance._contracts.engine.case import (
    DEFAULT_KV_TOKENS,
    DEFAULT_STEP_TOKENS,
    LONGEST,
    Request,
    Workload,
)
from batching_conformance._contracts.engine.design import BLOCK, PLAIN, Design


def smallest_cache(requests: Iterable[Request], design: Design = PLAIN) -> int:
    """Room for the largest request, and a block to spare."""
    return design.whole_blocks(max(request.size for request in requests)) + design.block


def ample_cache(requests: Iterable[Request], design: Design) -> int:
    """So much room that lack of it excuses nothing: twice what all the requests need at once."""
    return 2 * sum(design.whole_blocks(request.size) for request in requests)


def why_malformed(workload: Workload) -> str | None:
    """Why no engine is asked to serve this workload, if none is."""
    requests, size, budget, kv_tokens, leak_check = workload
    if not requests:
        return "there must be at least one request"
    if len({request.id for request in requests}) < len(requests):
        return "each request needs an ID of its own"
    if any(step < request.add_at for request in requests for step in request.abort_at):
        return "a request cannot be aborted before it is added"
    if (budget or DEFAULT_STEP_TOKENS) < max(size, BLOCK):
        return f"max_step_tokens must be at least {max(size, BLOCK)}"
    if leak_check and (kv_tokens or 0) > LONGEST:
        return f"a leak check fills the cache, so kv_tokens is {LONGEST:,} at most"
    return None


def why_unfit(workload: Workload, design: Design) -> str | None:
    """Why an engine of this design is not asked to serve a well-formed workload, if it is not."""
    requests, _, budget, kv_tokens, _ = workload
    block = design.block_size
    if kv_tokens is None:
        if _largest_batch(workload, design) > DEFAULT_KV_TOKENS - design.block:
            return f"a batch could fill {DEFAULT_KV_TOKENS:,} tokens of cache, so give kv_tokens"
    else:
        largest = max(request.size for request in requests)
        least = largest + -largest % block + block
        if kv_tokens % block or kv_tokens < least:
            return f"kv_tokens must be a multiple of {block}, and at least {least}"
    if not design.splits_prompts and (budget or DEFAULT_STEP_TOKENS) < _longest_row(workload):
        return (
            "the engine does not split prompts, so max_step_tokens must be at least "
            f"{_longest_row(workload)}"
        )
    return None


def fitted(workload: Workload, design: Design) -> Workload:
    """The same requests, under limits that are raised just as far as the design needs.

    The gate puts every case through this: its own, those that Hypothesis draws, and saved ones.
    """
    requests, size, budget, kv_tokens, leak_check = workload
    if kv_tokens is not None:
        kv_tokens = max(design.whole_blocks(kv_tokens), smallest_cache(requests, design))
    elif _largest_batch(workload, design) > _room_without_a_limit(design):
        # The same rules are judged under an ample cache as under none.
        kv_tokens = ample_cache(requests, design)
    leak_check = leak_check and (kv_tokens or 0) <= LONGEST
    workload = Workload(requests, size, budget, kv_tokens, leak_check)
    if not design.splits_prompts and (budget or DEFAULT_STEP_TOKENS) < _longest_row(workload):
        return workload._replace(max_step_tokens=_longest_row(workload))
    return workload


def _room_without_a_limit(design: Design) -> int:
    """A few large blocks soon fill the default cache, which must never be under pressure."""
    if design.block == BLOCK:
        return DEFAULT_KV_TOKENS - BLOCK
    return DEFAULT_KV_TOKENS // 2


def _largest_batch(workload: Workload, design: Design) -> int:
    sizes = [request.size for request in workload.requests]
    return sum(map(design.whole_blocks, nlargest(workload.max_batch_size, sizes)))


def _longest_row(workload: Workload) -> int:
    """If prompts are not split. After a pre-emption, the answer so far is computed with one."""
    if workload.kv_tokens is None:
        return max(len(request.prompt) for request in workload.requests)
    return max(request.size for request in workload.requests)
