"""The requests that follow a workload, to see whether the engine is as good as new."""

from itertools import chain, cycle

from batching_conformance._contracts.engine.case import (
    BLOCK,
    DEFAULT_KV_TOKENS,
    LAST_TOKEN,
    Request,
    Workload,
    whole_blocks,
)
from batching_conformance._text import plain_ids


def leak_check_rounds(workload: Workload) -> list[list[Request]]:
    """A full batch; and then, if the cache has a limit, the largest request that it allows."""
    used_ids = {request.id for request in workload.requests}
    ids = (id for id in plain_ids() if id not in used_ids)
    # A prompt that starts like no other cannot be served from a prefix cache.
    used_tokens = {request.prompt[0] for request in workload.requests}
    every_token = range(LAST_TOKEN, 0, -1)
    tokens = chain((token for token in every_token if token not in used_tokens), cycle(every_token))

    width = _full_width(workload)
    rounds = [[Request(next(ids), (next(tokens),), _length(width)) for _ in range(width)]]
    if workload.kv_tokens is not None:
        prompt = (next(tokens),) * (workload.kv_tokens - BLOCK - 2)
        rounds.append([Request(next(ids), prompt, 2)])
    return rounds


def _full_width(workload: Workload) -> int:
    """The widest batch that puts no pressure on the cache. Under pressure, admission is free."""
    room = (workload.kv_tokens or DEFAULT_KV_TOKENS // 2) - BLOCK
    width = 1
    while width < workload.max_batch_size:
        if (width + 1) * whole_blocks(1 + _length(width + 1)) > room:
            break
        width += 1
    return width


def _length(width: int) -> int:
    """Long enough that all overlap, even if only one is admitted in a step."""
    return max(width, BLOCK - 1)
