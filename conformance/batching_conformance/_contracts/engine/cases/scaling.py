"""Making workloads for blocks of 4 as hard on large blocks, a long window, or steps of many rounds.

Only raising the limits would leave every request inside one block, one window and one step.
"""

from collections.abc import Callable, Iterable, Iterator

from batching_conformance._contracts.engine.case import LONGEST, Request, Workload
from batching_conformance._contracts.engine.design import BLOCK, PLAIN, Design
from batching_conformance._contracts.engine.limits import smallest_cache
from batching_conformance._core.sampling import Sampler

Generator = Callable[[Sampler], Iterable[Workload]]

LARGEST_WINDOW = LONGEST // 4
# With larger blocks than this, an answer that fills several would take too many steps.
_LARGEST_BLOCK_TO_DECODE = 32
_LONGEST_ANSWER_TO_STRETCH = 16


def design_of(sampler: Sampler) -> Design:
    """The probe finds none if the engine dies at once."""
    return sampler.design or PLAIN


def scaled(generator: Generator) -> Generator:
    """The workloads, stretched to the engine's blocks and rounds."""

    def generate(sampler: Sampler) -> Iterator[Workload]:
        design = design_of(sampler)
        for turn, workload in enumerate(generator(sampler)):
            if design.rounds > 1 and turn % 2 == 0:
                workload = _with_answers_of_as_many_steps(workload, design.rounds)
            if design.block == BLOCK:
                yield workload
                continue
            long_answers = turn % 3 == 1 and design.block <= _LARGEST_BLOCK_TO_DECODE
            yield stretched(workload, design, long_answers)
            if turn % 3 == 2:
                yield workload  # Its budget and its prompts are smaller than a block.

    return generate


def _with_answers_of_as_many_steps(workload: Workload, rounds: int) -> Workload:
    """Otherwise no request would be decoding between two steps, where an abort could meet it."""
    if any(request.max_tokens > _LONGEST_ANSWER_TO_STRETCH for request in workload.requests):
        return workload
    requests = tuple(
        request._replace(
            max_tokens=request.max_tokens * rounds,
            ends_after=request.ends_after and request.ends_after * rounds + 1,
        )
        for request in workload.requests
    )
    kv_tokens = workload.kv_tokens
    if kv_tokens is not None:
        kv_tokens += smallest_cache(requests) - smallest_cache(workload.requests)
    return workload._replace(requests=requests, kv_tokens=kv_tokens)


def stretched(workload: Workload, design: Design, long_answers: bool = False) -> Workload:
    """With as many blocks in each prompt, in the budget, and to spare in the cache.

    What ends at the edge of a block, or a token from it, still does; and prompts share as many
    blocks as they did. One that would grow too large is left as it is.
    """
    requests = tuple(_stretched_request(one, design, long_answers) for one in workload.requests)
    if max(request.size for request in requests) > LONGEST:
        return workload
    budget, kv_tokens = workload.max_step_tokens, workload.kv_tokens
    if budget is not None:
        budget = _stretched_length(budget, design)
    if kv_tokens is not None:
        spare_blocks = (kv_tokens - smallest_cache(workload.requests)) // BLOCK
        kv_tokens = smallest_cache(requests, design) + spare_blocks * design.block
    return workload._replace(requests=requests, max_step_tokens=budget, kv_tokens=kv_tokens)


def _stretched_length(length: int, design: Design) -> int:
    if design.block < BLOCK:
        return length
    blocks, rest = divmod(length, BLOCK)
    return blocks * design.block + (0, 1, design.block - 2, design.block - 1)[rest]


def _stretched_request(request: Request, design: Design, long_answer: bool) -> Request:
    prompt: list[int] = []
    for length, token in enumerate(request.prompt, 1):
        prompt += [token] * (_stretched_length(length, design) - len(prompt))
    max_tokens = request.max_tokens
    if long_answer:
        max_tokens = _stretched_length(request.size, design) - len(prompt)
    ends_after = request.ends_after
    if long_answer and ends_after is not None:
        ends_after = _stretched_length(len(request.prompt) + ends_after, design) - len(prompt)
    return request._replace(prompt=tuple(prompt), max_tokens=max_tokens, ends_after=ends_after)


def past_the_window(generator: Generator) -> Generator:
    """The workloads with longer prompts, for an engine that has a window; and else none."""

    def generate(sampler: Sampler) -> Iterator[Workload]:
        design = design_of(sampler)
        if design.window is not None and design.window <= LARGEST_WINDOW:
            for turn, workload in enumerate(generator(sampler)):
                yield padded(workload, design, has_room_for_two=turn % 2 == 1)

    return generate


def padded(workload: Workload, design: Design, has_room_for_two: bool = False) -> Workload:
    """With a window's worth of whole blocks before each prompt. Prompts share what they did."""
    padding = design.whole_blocks(design.window or 0)
    requests = tuple(
        request._replace(prompt=request.prompt[:1] * padding + request.prompt)
        for request in workload.requests
    )
    if padding > LARGEST_WINDOW or max(request.size for request in requests) > LONGEST:
        return workload
    budget, kv_tokens = workload.max_step_tokens, workload.kv_tokens
    if budget is not None:
        budget += padding // 4  # Or a long window would take hundreds of steps to fill.
    if kv_tokens is not None:
        kv_tokens += 2 * padding if has_room_for_two else padding
    return workload._replace(requests=requests, max_step_tokens=budget, kv_tokens=kv_tokens)
