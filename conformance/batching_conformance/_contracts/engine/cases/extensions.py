"""Workloads for the states that copies, windows and recurrent state add.

An engine that uses none of these, and has small blocks, gets none of them.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import product
from operator import attrgetter

from batching_conformance._contracts.engine.case import LAST_TOKEN, LONGEST, Request, Run, Workload
from batching_conformance._contracts.engine.cases.aiming import aborted, healthy_run, states_by_step
from batching_conformance._contracts.engine.cases.scaling import (
    LARGEST_WINDOW,
    Generator,
    design_of,
)
from batching_conformance._contracts.engine.cases.sweeps import unrelated
from batching_conformance._contracts.engine.design import BLOCK, Design
from batching_conformance._contracts.engine.limits import fitted, smallest_cache
from batching_conformance._core.sampling import Sampler

# An abort is aimed at each of these distances before a step that copies. A copy that takes time
# is seen only when it lands, and one that a plan asks for is seen before its row.
_STEPS_BEFORE_A_COPY = (2, 1, 0, -1)
_LONGEST_CROWDED_ANSWER = 40


def if_extended(generator: Generator) -> Generator:
    """The workloads, but only for an engine that uses an extension of its cache."""

    def generate(sampler: Sampler) -> Iterable[Workload]:
        design = design_of(sampler)
        if design.copies_or_has_state or design.window is not None or design.block > BLOCK:
            return generator(sampler)
        return ()

    return generate


def prefix_hits(sampler: Sampler) -> Iterator[Workload]:
    """A prompt that parts from another at each position: inside a block, a chunk or a window.

    It comes while the first request decodes, or after it has finished.
    """
    lengths, budgets = sampler.by_effort(
        ((9,), (6,)), ((6, 13), (None, 6)), ((5, 6, 8, 11, 13, 18), (None, 4, 5, 6, 7))
    )
    for length, budget in product(lengths, budgets):
        first = Request("a", tuple(range(1, length + 1)), 4)
        steps_of_prompt = -(-length // (budget or length))
        for shared, wait in product(range(1, length + 1), (0, 5)):
            prompt = (*first.prompt[:shared], LAST_TOKEN, LAST_TOKEN)
            yield Workload((first, Request("b", prompt, 2, steps_of_prompt + wait)), 2, budget)
    # A shorter prompt leaves a checkpoint, from which the next runs past several edges at once.
    stem = tuple(range(1, 4 * BLOCK + 2))
    earlier = Request("a", stem[: BLOCK + 1], 1), Request("b", stem, 1, add_at=3)
    for shared in range(2 * BLOCK, len(stem), sampler.by_effort(BLOCK, 1, 1)):
        yield Workload((*earlier, Request("c", (*stem[:shared], LAST_TOKEN), 2, add_at=6)), 2)


def sliding_windows(sampler: Sampler) -> Iterator[Workload]:
    """A block leaves the window of a request, while new prompts wait to overwrite any free one.

    A block that is freed too soon does no harm until it is overwritten, and a free list may hand it
    out last. So the new prompts have every number of blocks in turn.
    """
    design = design_of(sampler)
    if design.window is None or design.window > LARGEST_WINDOW:
        return
    block = design.block
    for blocks_behind, budget in product((1, 2), (None, design.window + block)):
        # The first block that it attends to is about to leave its window.
        first = Request("a", (1,) * (design.window + blocks_behind * block - 3), 7)
        kv_tokens = smallest_cache([first], design)
        run = healthy_run(sampler, Workload((first,), 2, budget, kv_tokens))
        decodes_at = next((now for now, s in enumerate(run.steps) if s.outputs), 0) if run else 0
        for blocks in range(1, min(kv_tokens // block - 1, 6)):
            others = (
                Request(f"n{n}", (2 + n,) * (blocks * block), 1, decodes_at + n) for n in range(7)
            )
            yield Workload((first, *others), 2, budget, kv_tokens)


def crowded_windows(sampler: Sampler) -> Iterator[Workload]:
    """Requests that are pre-empted once blocks have left their windows.

    Such a request holds little, so the cache runs short only if several decode side by side.
    """
    design = design_of(sampler)
    if design.window is None or design.window > LARGEST_WINDOW:
        return
    block = design.block
    # Each prompt ends at the edge of a block, so all need their next one in the same step.
    length = design.whole_blocks(design.window) + block
    max_tokens = min(3 * block + 1, _LONGEST_CROWDED_ANSWER)
    requests = tuple(Request(f"w{n}", (1 + n,) * length, max_tokens) for n in range(6))
    for spare_blocks in range(0, 2 * length // block, max(length // block // 4, 1)):
        yield Workload(requests, 6, None, smallest_cache(requests, design) + spare_blocks * block)


def worth_offloading(sampler: Sampler) -> Iterator[Workload]:
    """A prompt of one block or several, alone or beside another, in a tight cache."""
    lengths = sampler.by_effort((9,), (5, 8, 13), (4, 5, 8, 9, 12, 13, 17))
    for length, (others, spare_blocks) in product(lengths, ((0, 0), (1, 2))):
        requests = unrelated([(length, 3), *[(5, 2)] * others])
        yield Workload(requests, 2 + others, None, smallest_cache(requests) + spare_blocks * BLOCK)


def with_returns(generator: Generator) -> Generator:
    """When a workload is done, two large requests evict it, and then its prompts come again."""

    def generate(sampler: Sampler) -> Iterator[Workload]:
        design = design_of(sampler)
        for workload in generator(sampler):
            workload = fitted(workload, design)
            earlier = workload.requests[:3]
            if run := healthy_run(sampler, workload):
                evictors = (_evictor(workload, design, n, len(run.steps) - 2) for n in (0, 1))
                workload = _with_more(workload, evictors)
            if run := healthy_run(sampler, workload):
                now = len(run.steps) - 2
                workload = _with_more(workload, (_again(one, "+", now) for one in earlier))
            yield workload

    return generate


def with_aborts_at_copies(generator: Generator, each: int) -> Generator:
    """Each workload, and ``each`` more in which a request is aborted around a copy of slots.

    A large request comes with the abort and takes the freed blocks, in which a late load would
    land. Then the aborted prompt comes again, and reads whatever a late store has saved.
    """

    def generate(sampler: Sampler) -> Iterator[Workload]:
        [choices] = sampler.choices(1, "aborts at copies")
        design = design_of(sampler)
        tried: Counter[str] = Counter()
        for workload in generator(sampler):
            yield workload
            run = healthy_run(sampler, workload)
            targets = _around_copies(run) if run and run.can_abort else {}
            moments = sorted(targets, key=lambda moment: (tried[moment], choices.below(100)))
            for moment in moments[: sampler.by_effort(each // 2, each, 4 * each)]:
                tried[moment] += 1
                now, request = choices.pick(targets[moment])
                case = fitted(aborted(workload, now, [request.id]), design)
                comeback = _again(request, "*", now + choices.pick((1, 8)))
                yield _with_more(case, [_evictor(case, design, 2, now), comeback])

    return generate


def _around_copies(run: Run) -> dict[str, list[tuple[int, Request]]]:
    """For each kind of moment, such as waiting a step before a load, the steps and the requests."""
    targets: dict[str, list[tuple[int, Request]]] = {}
    requests = {request.id: request for request in run.requests}
    for now, states in enumerate(states_by_step(run)):
        for distance in _STEPS_BEFORE_A_COPY:
            if not 0 <= now + distance < len(run.steps):
                continue
            copies = run.steps[now + distance].copies
            for (_, direction), (id, state) in product(copies, states.items()):
                if state != "finished":
                    moment = f"{state}, {distance} before a {direction}"
                    targets.setdefault(moment, []).append((now, requests[id]))
    return targets


def _evictor(workload: Workload, design: Design, number: int, add_at: int) -> Request:
    """The largest request that the cache allows. It reads its blocks for a few steps."""
    kv_tokens = workload.kv_tokens or smallest_cache(workload.requests, design)
    size = min(kv_tokens - design.block, LONGEST)
    max_tokens = min(4, size - 1)
    return Request(f"x{number}", (LAST_TOKEN - number,) * (size - max_tokens), max_tokens, add_at)


def _again(request: Request, suffix: str, add_at: int) -> Request:
    return Request(request.id + suffix, request.prompt, request.max_tokens, add_at)


def _with_more(workload: Workload, requests: Iterable[Request]) -> Workload:
    in_order = sorted((*workload.requests, *requests), key=attrgetter("add_at"))
    return workload._replace(requests=tuple(in_order))
