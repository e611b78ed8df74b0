"""Workloads that are listed and not drawn: all the small ones, the edges, and large ones.

They are written for blocks of 4. Those in which the edges of blocks matter are `scaled`.
"""

from collections.abc import Iterable, Iterator
from itertools import product

from batching_conformance._contracts.engine.case import (
    LAST_TOKEN,
    Request,
    Workload,
    with_plain_ids,
)
from batching_conformance._contracts.engine.cases.scaling import scaled
from batching_conformance._contracts.engine.design import BLOCK
from batching_conformance._contracts.engine.judge.policy import MOST_ROUNDS
from batching_conformance._contracts.engine.limits import smallest_cache
from batching_conformance._core.moves import replaced
from batching_conformance._core.sampling import Sampler
from batching_conformance._text import count


def unrelated(lengths: Iterable[tuple[int, int]]) -> tuple[Request, ...]:
    """Requests with prompts of their own. Each is a prompt's length and ``max_tokens``."""
    return with_plain_ids(
        Request("", (n % LAST_TOKEN + 1,) * prompt, max_tokens)
        for n, (prompt, max_tokens) in enumerate(lengths)
    )


# Batch size, token budget and cache. Twelve tokens of cache admit two prompts of four, and then
# pre-empt one.
_SMALL_LIMITS = ((1, None, None), (2, 4, None), (2, None, 12))


def _small(sampler: Sampler) -> tuple[int, int]:
    """The most requests, and the last step before which one is aborted."""
    return sampler.by_effort((1, 3), (2, 3), (3, 5))


def exhaustive(sampler: Sampler) -> Iterator[Workload]:
    most, last_abort = _small(sampler)
    for number in range(1, most + 1):
        for lengths in product(product((1, 4), (1, 3)), repeat=number):
            for late, limits in product(range(number), _SMALL_LIMITS):
                early = unrelated(lengths)
                requests = (
                    *early[: number - late],
                    *(r.delayed(1) for r in early[number - late :]),
                )
                yield Workload(requests, *limits)
                for n, request in enumerate(requests):
                    for step in range(request.add_at, last_abort + 1):
                        aborted = request._replace(abort_at=(step,))
                        yield Workload(replaced(requests, n, aborted), *limits)


def exhaustive_claim(sampler: Sampler) -> str:
    most, last_abort = _small(sampler)
    return (
        f"every list of up to {count(most, 'request')} with a prompt of 1 or 4 tokens and "
        "max_tokens of 1 or 3, added before step 0 or 1, with up to one abort by step "
        f"{last_abort}, under three sets of limits"
    )


def full_batches(sampler: Sampler) -> Iterator[Workload]:
    """More than a batch holds. The first ends early, so its place is taken over."""
    for size in sampler.by_effort((2, 9), (2, 3, 5, 9, 17, 33), (*range(2, 20), 33, 65)):
        yield Workload(unrelated([(1, 2), *[(1, size // 8 + 4)] * (size + 1)]), size)


def wide_batches(sampler: Sampler) -> Iterator[Workload]:
    for size in sampler.by_effort((20,), (20, 70), (20, 70, 130, 250)):
        yield Workload(unrelated([(1, 3)] * (size + 2)), size)
    yield Workload(unrelated([(1, 24)] * 19), 18)  # Full even at one admission a step.


@scaled
def budget_edges(sampler: Sampler) -> Iterator[Workload]:
    """Prompts around the budget and its double, alone and beside a request that decodes."""
    for budget in sampler.by_effort((4,), (4, 7, 33), (4, 5, 6, 7, 8, 16, 33, 64, 257)):
        for length in (budget - 1, budget, budget + 1, 2 * budget - 1, 2 * budget + 1):
            first, second = unrelated([(1, 4), (length, 2)])
            yield Workload((second,), 1, budget)
            yield Workload((first, second.delayed(1)), 2, budget)


@scaled
def full_caches(sampler: Sampler) -> Iterator[Workload]:
    """Requests that fill their blocks to the last slot, and together want more than there is."""
    for kv_tokens in sampler.by_effort((12,), (12, 16, 28), (12, 16, 20, 28, 40, 64, 100)):
        count = kv_tokens // BLOCK + 2
        for lengths in ((4, 1), (1, 4), (3, 2)):
            yield Workload(unrelated([lengths] * count), count, None, kv_tokens)
        yield Workload(unrelated([(4, 4)] * count), count, count + BLOCK, kv_tokens)


@scaled
def largest_requests(sampler: Sampler) -> Iterator[Workload]:
    """The most that a cache must serve, as prompt or as answer, alone and against its like."""
    for kv_tokens in sampler.by_effort((8, 16), (8, 12, 20, 40), (*range(8, 68, 4), 128, 256)):
        size = kv_tokens - BLOCK
        for prompt, budget in product({1, size // 2, size - 1}, (None, BLOCK)):
            yield Workload(unrelated([(prompt, size - prompt)]), 2, budget, kv_tokens)
            if kv_tokens <= 20:
                yield Workload(unrelated([(prompt, size - prompt)] * 3), 3, budget, kv_tokens)


@scaled
def eventful(sampler: Sampler) -> Iterator[Workload]:
    """Short workloads in which a request waits, a prompt is split, and the cache runs out."""
    yield Workload(unrelated([(4, 4), (7, 3), (1, 1)]), 2, BLOCK, 16)
    if sampler.effort != "quick":
        yield Workload(unrelated([(4, 3), (4, 3), (4, 2)]), 3, None, 12)
        twins = Request("a", (1,) * 5, 5), Request("b", (1,) * 5, 2), Request("c", (1,) * 9, 2)
        yield Workload(twins, 2, 6, 16)


@scaled
def aborts_at_each_step(sampler: Sampler) -> Iterator[Workload]:
    """Of a request that is alone and has its prompt split, and of one that is pre-empted."""
    [alone] = unrelated([(9, 2)])
    for step in range(6):
        yield Workload((alone._replace(abort_at=(step,)),), 1, BLOCK, 16)
    first, victim = unrelated([(4, 4), (4, 4)])
    for step in range(1, 5):
        yield Workload((first, victim._replace(abort_at=(step,))), 2, None, 12)


@scaled
def near_misses(sampler: Sampler) -> Iterator[Workload]:
    """A prefix cache is offered a prompt with one token changed, in each block in turn.

    A lookup stops at its first miss. So the changed prompt comes in part first, and a key that
    forgets what is further back then matches a block of the original.
    """
    prompt = tuple(range(1, 4 * BLOCK + 2))
    for position, blocks in ((0, 1), (0, 2), (3, 3), (5, 2), (10, 3)):
        changed = (*prompt[:position], LAST_TOKEN, *prompt[position + 1 :])
        prompts = prompt, changed[: blocks * BLOCK + 1], changed
        yield Workload(with_plain_ids(Request("", one, 1) for one in prompts), 1)


@scaled
def answers_that_fill_a_block(sampler: Sampler) -> Iterator[Workload]:
    """The last token is never computed, so its block is full only in appearance."""
    yield Workload(unrelated([(BLOCK - 1, 1), (BLOCK + 2, 2), (BLOCK - 1, 2)]), 3)


@scaled
def thrashing(sampler: Sampler) -> Iterator[Workload]:
    """Each request grows to fill the cache, so the last are pre-empted again and again."""
    for kv_tokens, number in sampler.by_effort([(16, 4)], [(16, 6), (28, 8)], [(16, 6), (64, 20)]):
        lengths = ((1 + n % 2, kv_tokens - BLOCK - 2) for n in range(number))
        yield Workload(unrelated(lengths), number, None, kv_tokens)


def ends_within_prompts(sampler: Sampler) -> Iterator[Workload]:
    """The model gives token 0 after a chunk of a prompt, where it ends nothing."""
    for chunk in range(1, sampler.by_effort(2, 5, 9)):
        short = Request("b", (1,) * (BLOCK + 1 - chunk % 5), 1, add_at=6, ends_after=0)
        yield Workload((Request("a", (1,) * 9, 2), short), 1, BLOCK)


@scaled
def long_requests(sampler: Sampler) -> Iterator[Workload]:
    """Past 256 blocks, 1,024 positions and 256 tokens of an answer."""
    prompt, answer = sampler.by_effort((300, 40), (1100, 260), (4200, 1100))
    long_prompts = unrelated([(prompt, 2), (prompt // 2, 3)])
    yield Workload(long_prompts, 2, 512, smallest_cache(long_prompts))
    yield Workload(unrelated([(2, answer), (1, 2)]), 1)


def long_answers(sampler: Sampler) -> Iterator[Workload]:
    """Others wait beside an answer that is too long to be decoded in one step without them."""
    yield Workload(unrelated([(1, MOST_ROUNDS + 6), (1, 2), (1, 2)]), 2)


def long_queues(sampler: Sampler) -> Iterator[Workload]:
    count = sampler.by_effort(40, 1100, 4200)
    yield Workload(unrelated((1 + n % 3, 1 + n % 2) for n in range(count)), 16)


def long_lives(sampler: Sampler) -> Iterator[Workload]:
    """Many requests through a small cache, for a leak that needs many."""
    count = sampler.by_effort(60, 210, 2100)
    requests = unrelated((1 + n % 5, 1 + n % 3) for n in range(count))
    yield Workload(requests, 3, 8, 20, leak_check=True)
