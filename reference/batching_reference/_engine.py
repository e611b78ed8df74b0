"""The reference engine: the step scheduler of an LLM server, without the model."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from batching_reference._arguments import require_count

END_TOKEN = 0

# A request's ID, a position, the tokens to compute from there, and the KV slot of each position.
Row = tuple[str, int, list[int], Callable[[int], int]]
Model = Callable[[list[Row]], Sequence[int]]


@dataclass(eq=False)
class _Request:
    id: str
    # The prompt, and then the output so far.
    tokens: list[int]
    tokens_left: int
    # How many of the tokens are in the KV cache.
    computed: int = 0
    # The KV slot of each position, for whole blocks.
    slots: list[int] = field(default_factory=list)


class ContinuousBatcher:
    """Continuous batching with a token budget, chunked prefill and a paged KV cache.

    Each step serves the running requests, oldest first, and then admits waiting ones in arrival
    order, each once its whole prompt fits the free blocks. When the cache is full, the newest
    running request is pre-empted: it gives up its blocks, goes to the head of the queue, and is
    computed again when it is readmitted.

    ``model(rows)`` gives the next token of each row. Either limit may be None, for no limit.
    """

    def __init__(
        self,
        model: Model,
        max_batch_size: int,
        max_step_tokens: int | None = None,
        kv_tokens: int | None = None,
        *,
        block_size: int = 4,
    ) -> None:
        self._model = model
        self._max_batch_size = require_count("max_batch_size", max_batch_size, minimum=1)
        self.block_size = require_count("block_size", block_size, minimum=1)
        self._max_step_tokens = self._max_blocks = math.inf
        if max_step_tokens is not None:
            self._max_step_tokens = require_count("max_step_tokens", max_step_tokens, minimum=1)
        if kv_tokens is not None:
            kv_tokens = require_count("kv_tokens", kv_tokens, minimum=block_size)
            self._max_blocks = kv_tokens // block_size
        self._unfinished: dict[str, _Request] = {}
        self._waiting: deque[_Request] = deque()
        self._running: list[_Request] = []
        self._free_blocks: list[int] = []
        self._blocks_in_use = 0

    def add(self, id: str, prompt: Iterable[int], max_tokens: int) -> None:
        """Queue a request. Raises ValueError for one that the cache could never hold."""
        request = _Request(id, list(prompt), require_count("max_tokens", max_tokens, minimum=1))
        if id in self._unfinished:
            raise ValueError(f"request {id!r} is already under way")
        if not request.tokens:
            raise ValueError(f"request {id!r} has an empty prompt")
        # The last token is sent to the client and never computed, so it needs no slot.
        slots = len(request.tokens) + max_tokens - 1
        if self._blocks_for(slots) > self._max_blocks:
            raise ValueError(f"request {id!r} needs {slots:,} KV slots, more than the cache has")
        self._unfinished[id] = request
        self._waiting.append(request)

    def abort(self, id: str) -> None:
        """Drop a request. One that has ended already is passed over."""
        if id in self._unfinished:
            self._remove(self._unfinished[id])

    def step(self) -> list[tuple[str, int, bool]]:
        """Run the model once, and return ``(id, token, finished)`` for each new token."""
        chunks = self._schedule()
        if not chunks:
            return []
        next_tokens = self._model([self._row(request, size) for request, size in chunks.items()])
        outputs = []
        for (request, size), token in zip(chunks.items(), next_tokens, strict=True):
            request.computed += size
            if request.computed < len(request.tokens):
                continue  # More of its prompt is to come, so this token is of no use.
            request.tokens.append(token)
            request.tokens_left -= 1
            finished = token == END_TOKEN or request.tokens_left == 0
            if finished:
                self._remove(request)
            outputs.append((request.id, token, finished))
        return outputs

    def _schedule(self) -> dict[_Request, int]:
        """Decide how many tokens of which requests this step computes."""
        chunks: dict[_Request, int] = {}
        budget = self._max_step_tokens
        has_preempted = False
        while budget and len(chunks) < len(self._running):
            request = self._running[len(chunks)]
            size = _next_chunk(request, budget)
            if self._allocate(request, size):
                chunks[request] = size
                budget -= size
            else:
                self._preempt(self._running.pop())
                has_preempted = True
        if has_preempted:
            return chunks  # Admitting now would hand the freed blocks straight back.
        while budget and self._waiting and len(self._running) < self._max_batch_size:
            request = self._waiting[0]
            # With room for one chunk only, it would be admitted and pre-empted over and over.
            if self._blocks_in_use + self._blocks_for(len(request.tokens)) > self._max_blocks:
                break
            size = _next_chunk(request, budget)
            self._allocate(request, size)
            self._running.append(self._waiting.popleft())
            chunks[request] = size
            budget -= size
        return chunks

    def _allocate(self, request: _Request, size: int) -> bool:
        """Give a request the blocks for ``size`` more tokens, if that many are free."""
        needed = self._blocks_for(request.computed + size - len(request.slots))
        if self._blocks_in_use + needed > self._max_blocks:
            return False
        for _ in range(needed):
            # With no freed block at hand, those in use are numbered 0 to n - 1, so n is new.
            block = self._free_blocks.pop() if self._free_blocks else self._blocks_in_use
            request.slots += range(block * self.block_size, (block + 1) * self.block_size)
            self._blocks_in_use += 1
        return True

    def _preempt(self, request: _Request) -> None:
        self._free(request)
        self._waiting.appendleft(request)

    def _remove(self, request: _Request) -> None:
        del self._unfinished[request.id]
        if request in self._running:
            self._running.remove(request)
        else:
            self._waiting.remove(request)
        self._free(request)

    def _free(self, request: _Request) -> None:
        blocks = [slot // self.block_size for slot in request.slots[:: self.block_size]]
        self._free_blocks += blocks
        self._blocks_in_use -= len(blocks)
        request.slots, request.computed = [], 0

    def _row(self, request: _Request, size: int) -> Row:
        start = request.computed
        return request.id, start, request.tokens[start : start + size], request.slots.__getitem__

    def _blocks_for(self, tokens: int) -> int:
        return math.ceil(tokens / self.block_size)


def _next_chunk(request: _Request, budget: float) -> int:
    return int(min(len(request.tokens) - request.computed, budget))
