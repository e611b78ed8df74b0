"""The requests that follow a workload, to see whether the engine is as good as new."""

from itertools import chain, cycle

from batching_conformance._contracts.engine.case import (
    DEFAULT_KV_TOKENS,
    DEFAULT_STEP_TOKENS,
    LAST_TOKEN,
    Request,
    Workload,
)
from batching_conformance._contracts.engine.design import BLOCK, Design
from batching_conformance._text import plain_ids


def leak_check_rounds(workload: Workload, design: Design) -> list[list[Request]]:
    """A full batch; and then, if the cache has a limit, the largest request that it allows."""
    used_ids = {request.id for request in workload.requests}
    ids = (id for id in plain_ids() if id not in used_ids)
    # A prompt that starts like no other cannot be served from a prefix cache.
    used_tokens = {request.prompt[0] for request in workload.requests}
    every_token = range(LAST_TOKEN, 0, -1)
    tokens = chain((token for token in every_token if token not in used_tokens), cycle(every_token))

    largest = _largest_request(workload, design)
    width = _full_width(workload, design, largest)
    max_tokens = min(_answer_length(width), largest - 1)
    rounds = [[Request(next(ids), (next(tokens),), max_tokens) for _ in range(width)]]
    if workload.kv_tokens is not None:
        prompt = (next(tokens),) * max(largest - 2, 1)
        rounds.append([Request(next(ids), prompt, largest - len(prompt))])
    return rounds


def _largest_request(workload: Workload, design: Design) -> int:
    if workload.kv_tokens is None:
        return DEFAULT_KV_TOKENS
    # No request has fewer than two tokens, though a cache of very small blocks may have four.
    largest = max(workload.kv_tokens - design.block, 2)
    if design.splits_prompts:
        return largest
    return min(largest, workload.max_step_tokens or DEFAULT_STEP_TOKENS)


def _full_width(workload: Workload, design: Design, largest: int) -> int:
    """The widest batch that puts no pressure on the cache. Under pressure, admission is free."""
    room = (workload.kv_tokens or DEFAULT_KV_TOKENS // 2) - design.block
    for width in range(2, workload.max_batch_size + 1):
        size = 1 + _answer_length(width)
        if size > largest or width * design.whole_blocks(size) > room:
            return width - 1
    return workload.max_batch_size


def _answer_length(width: int) -> int:
    """Long enough that all overlap, even if only one is admitted in a step."""
    return max(width, BLOCK - 1)
