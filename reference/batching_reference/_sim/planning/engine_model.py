"""The policy of :class:`ContinuousBatcher`, on counts of tokens instead of tokens.

Under that policy every running request is in every step, and only the newest can be in the middle
of its prompt. All the others decode one token. So they are kept as a few sums, and the work of a
step does not grow with its batch. A test holds the two to the same steps.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from batching_reference._sim.planning.configuration import BLOCK_TOKENS, Configuration


@dataclass(slots=True, eq=False)
class _Request:
    index: int
    # The tokens to compute before the next output: the prompt, and any output so far.
    length: int
    # How many tokens are in the cache when it ends. The last output is never computed.
    final_length: int
    # The tokens in the cache. While it decodes, this is not counted up: see `last_step`.
    computed: int = 0
    last_step: int = 0


def blocks_for(tokens: int) -> int:
    """Return how many blocks of the KV cache hold ``tokens``."""
    return (tokens + BLOCK_TOKENS - 1) // BLOCK_TOKENS


def final_length(prompt: int, output: int) -> int:
    """Return the most tokens that a request has in the cache. Either count is at least 1."""
    return (prompt or 1) + (output or 1) - 1


class EngineModel:
    """One replica, and the requests that it gets, in order of arrival. Each must fit the cache.

    :meth:`run` fills ``starts``, ``first_tokens`` and ``finishes``, and the totals.
    """

    def __init__(
        self,
        arrivals: Sequence[float],
        prompts: Sequence[int],
        outputs: Sequence[int],
        configuration: Configuration,
    ) -> None:
        self.starts: list[float] = []
        self.first_tokens = [math.inf] * len(arrivals)
        self.finishes = [math.inf] * len(arrivals)
        self.preemptions = 0
        self.peak_blocks = 0
        self.slot_seconds = 0.0
        self.steps = 0

        self._arrivals = arrivals
        self._max_batch_size = configuration.max_batch_size
        self._max_step_tokens = configuration.max_step_tokens or math.inf
        self._max_blocks = math.inf
        if configuration.kv_tokens is not None:
            self._max_blocks = configuration.kv_tokens // BLOCK_TOKENS
        self._step_cost = configuration.time_per_token
        self._prefill_cost = configuration.prefill_time_per_token or 0.0
        self._context_cost = configuration.context_time_per_token or 0.0

        self._now = 0.0
        self._blocks = 0
        # The head of the queue is the last item. Those that have yet to arrive are in it too.
        self._waiting = [
            _Request(index, prompts[index] or 1, final_length(prompts[index], outputs[index]))
            for index in reversed(range(len(arrivals)))
        ]
        self._prefilling: _Request | None = None
        # An ordered set, oldest first.
        self._decoding: dict[_Request, None] = {}
        self._decoding_context = 0
        # How many of those need a new block in a step, by its number modulo the block size.
        self._blocks_due = [0] * BLOCK_TOKENS
        self._ending_in_step: dict[int, list[_Request]] = {}

    def run(self) -> None:
        """Serve all the requests."""
        while self._waiting or self._decoding or self._prefilling:
            if self._prefilling is None:
                self._skip_to_next_event()
            self._step()

    def _skip_to_next_event(self) -> None:
        """Take the steps in which nobody joins, ends or is pre-empted. Most steps are such."""
        running = len(self._decoding)
        next_admission = math.inf
        if self._has_room(running, self._max_step_tokens - running):
            next_admission = self._arrivals[self._waiting[-1].index]
        if not running:
            self._now = max(self._now, next_admission)
            return
        # Local names make this loop twice as fast.
        now, step, context = self._now, self.steps, self._decoding_context
        blocks, max_blocks, due = self._blocks, self._max_blocks, self._blocks_due
        step_cost, context_cost, ending = self._step_cost, self._context_cost, self._ending_in_step
        while now < next_admission and step not in ending:
            needed = blocks + due[step % BLOCK_TOKENS]
            if needed > max_blocks:
                break
            blocks = needed
            context += running
            now += step_cost + context_cost * context
            step += 1
        self.slot_seconds += running * (now - self._now)
        self.peak_blocks = max(self.peak_blocks, blocks)
        self._now, self.steps = now, step
        self._decoding_context, self._blocks = context, blocks

    def _step(self) -> None:
        has_preempted = False
        while self._blocks + self._blocks_needed() > self._max_blocks:
            self._preempt_newest()
            has_preempted = True
        self._blocks += self._blocks_due[self.steps % BLOCK_TOKENS]
        self._decoding_context += len(self._decoding)
        prefills, prefill_tokens = self._schedule_prefills(may_admit=not has_preempted)
        self.peak_blocks = max(self.peak_blocks, self._blocks)

        context = self._decoding_context
        for request in prefills:
            context += request.computed
        cost = self._step_cost + self._prefill_cost * prefill_tokens + self._context_cost * context
        self.slot_seconds += cost * (len(self._decoding) + len(prefills))
        self._now += cost

        ending = self._ending_in_step.pop(self.steps, [])
        self.steps += 1
        for request in ending:
            self._stop_decoding(request)
            self._finish(request)
        self._prefilling = None
        for request in prefills:
            self._end_chunk(request)

    def _blocks_needed(self) -> int:
        """Return how many more blocks the running requests need for this step."""
        needed = self._blocks_due[self.steps % BLOCK_TOKENS]
        if request := self._prefilling:
            budget = self._max_step_tokens - len(self._decoding)
            end = int(min(request.length, request.computed + budget))
            needed += blocks_for(end) - blocks_for(request.computed)
        return needed

    def _preempt_newest(self) -> None:
        if request := self._prefilling:
            self._prefilling = None
        else:
            request = next(reversed(self._decoding))
            self._ending_in_step[request.last_step].pop()  # The newest is the last there too.
            self._stop_decoding(request)
            request.length = request.computed + 1
        self._blocks -= blocks_for(request.computed)
        request.computed = 0
        self._waiting.append(request)
        self.preemptions += 1

    def _schedule_prefills(self, *, may_admit: bool) -> tuple[list[_Request], int]:
        """Spend what the decoding requests leave of the budget. Return on whom, and how much."""
        budget = self._max_step_tokens - len(self._decoding)
        prefills, spent = [], 0
        if self._prefilling:
            prefills.append(self._prefilling)
            spent += self._compute_chunk(self._prefilling, budget)
        while may_admit and self._has_room(len(self._decoding) + len(prefills), budget - spent):
            if self._arrivals[self._waiting[-1].index] > self._now:
                break
            request = self._waiting.pop()
            if request.index == len(self.starts):
                self.starts.append(self._now)
            prefills.append(request)
            spent += self._compute_chunk(request, budget - spent)
        return prefills, spent

    def _has_room(self, running: int, budget: float) -> bool:
        """Return whether the head of the queue could join, if it has arrived."""
        if not self._waiting or running >= self._max_batch_size or budget <= 0:
            return False
        return self._blocks + blocks_for(self._waiting[-1].length) <= self._max_blocks

    def _compute_chunk(self, request: _Request, budget: float) -> int:
        size = int(min(request.length - request.computed, budget))
        self._blocks += blocks_for(request.computed + size) - blocks_for(request.computed)
        request.computed += size
        return size

    def _end_chunk(self, request: _Request) -> None:
        if request.computed < request.length:
            self._prefilling = request
            return
        self.first_tokens[request.index] = min(self.first_tokens[request.index], self._now)
        if request.computed == request.final_length:
            self._finish(request)
        else:
            self._start_decoding(request)

    def _start_decoding(self, request: _Request) -> None:
        request.last_step = self.steps + request.final_length - request.computed - 1
        self._ending_in_step.setdefault(request.last_step, []).append(request)
        self._decoding[request] = None
        self._decoding_context += request.computed
        self._blocks_due[(self.steps - request.computed) % BLOCK_TOKENS] += 1

    def _stop_decoding(self, request: _Request) -> None:
        steps_left = request.last_step + 1 - self.steps
        request.computed = request.final_length - steps_left
        del self._decoding[request]
        self._decoding_context -= request.computed
        self._blocks_due[(self.steps - request.computed) % BLOCK_TOKENS] -= 1

    def _finish(self, request: _Request) -> None:
        self._blocks -= blocks_for(request.computed)
        self.finishes[request.index] = self._now
