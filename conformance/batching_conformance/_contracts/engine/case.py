"""A case for an engine, and what is seen when it is played."""

from collections.abc import Iterable
from heapq import nlargest
from typing import NamedTuple

from batching_conformance._core.abort import Abort
from batching_conformance._text import plain_ids

END_TOKEN, LAST_TOKEN = 0, 999
# A cache holds a multiple of this many tokens, and every request leaves this many to spare.
BLOCK = 4
# What an adapter may use in place of a limit that is None.
DEFAULT_KV_TOKENS, DEFAULT_STEP_TOKENS = 2048, 256


class Request(NamedTuple):
    """It is added before step ``add_at``, and aborted before each step in ``abort_at``.

    Steps count from 0. With ``ends_after``, the model gives that many tokens and then token 0.
    """

    id: str
    prompt: tuple[int, ...]
    max_tokens: int
    add_at: int = 0
    abort_at: tuple[int, ...] = ()
    ends_after: int | None = None

    @property
    def size(self) -> int:
        return len(self.prompt) + self.max_tokens

    def delayed(self, steps: int) -> "Request":
        abort_at = tuple(step + steps for step in self.abort_at)
        return self._replace(add_at=self.add_at + steps, abort_at=abort_at)


class Workload(NamedTuple):
    """Requests in order of arrival. With ``leak_check``, more follow once these are done."""

    requests: tuple[Request, ...]
    max_batch_size: int
    max_step_tokens: int | None = None
    kv_tokens: int | None = None
    leak_check: bool = False


# These two are plain tuples, since a gate sends tens of thousands of them between processes.
# A request's ID, the first position that is computed, and the one after the last.
Row = tuple[str, int, int]
# A request's ID, a token, and whether it is marked finished.
Output = tuple[str, int, bool]


class Step(NamedTuple):
    """What the model and the clients saw of one call of ``step``."""

    rows: list[Row]
    outputs: list[Output]
    model_calls: int
    # How many different KV slots have been written so far.
    slots_used: int
    # What was wrong with a row's tokens, or with the context that it read.
    misread: str


class Run(NamedTuple):
    """What an engine did with a workload."""

    # As they were played: with the leak check's, and with no aborts if the engine has none.
    requests: tuple[Request, ...]
    steps: list[Step]
    lag: int
    can_abort: bool
    has_slots: bool
    # The step from which no request got any further, if the run was given up for that.
    stalled_at: int | None
    # The call that raised, or that broke the interface. It belongs to the last step.
    failure: Abort | None
    # The leak check's requests on a new engine. They are played only if there is a doubt.
    on_new_engine: "Run | None" = None


def weigh(workload: Workload) -> int:
    return sum(request.size for request in workload.requests)


def whole_blocks(tokens: int) -> int:
    """``tokens``, rounded up to a multiple of `BLOCK`."""
    return -(-tokens // BLOCK) * BLOCK


def smallest_cache(requests: Iterable[Request]) -> int:
    return whole_blocks(max(request.size for request in requests)) + BLOCK


def with_plain_ids(requests: Iterable[Request]) -> tuple[Request, ...]:
    named = zip(requests, plain_ids(), strict=False)
    return tuple(request._replace(id=name) for request, name in named)


def objection(workload: Workload) -> str | None:
    """Why the contract does not ask an engine to serve this workload, if it does not."""
    requests, size, budget, kv_tokens, _ = workload
    if not requests:
        return "there must be at least one request"
    if len({request.id for request in requests}) < len(requests):
        return "each request needs an ID of its own"
    if any(step < request.add_at for request in requests for step in request.abort_at):
        return "a request cannot be aborted before it is added"
    if (budget or DEFAULT_STEP_TOKENS) < max(size, BLOCK):
        return f"max_step_tokens must be at least {max(size, BLOCK)}"
    if kv_tokens is None:
        sizes = (whole_blocks(request.size) for request in requests)
        if sum(nlargest(size, sizes)) > DEFAULT_KV_TOKENS - BLOCK:
            return f"a batch could fill {DEFAULT_KV_TOKENS:,} tokens of cache, so give kv_tokens"
    elif kv_tokens % BLOCK or kv_tokens < smallest_cache(requests):
        return f"kv_tokens must be a multiple of {BLOCK}, and at least {smallest_cache(requests)}"
    return None
