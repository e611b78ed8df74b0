"""The reference batcher behind adapters: with its defaults, and with each of its options."""

import asyncio
from contextlib import asynccontextmanager
from functools import partial
from operator import attrgetter

from batching_conformance import Rejected, declare
from batching_reference import AsyncBatcher, Overloaded


@asynccontextmanager
async def adapter(max_batch_size, max_wait_ms, emit):
    async with AsyncBatcher(emit, max_batch_size, max_wait_ms) as batcher:
        yield batcher.submit


def _with(max_concurrency=None, is_bounded=False, is_blocking=False):
    @asynccontextmanager
    async def adapter(max_batch_size, max_wait_ms, emit):
        loop = asyncio.get_running_loop()

        async def handle(items):
            return await emit(items)

        def handle_blocking(items):
            return asyncio.run_coroutine_threadsafe(handle(items), loop).result()

        async def submit(item):
            try:
                return await batcher.submit(item)
            except Overloaded as error:
                raise Rejected from error

        async with AsyncBatcher(
            handle_blocking if is_blocking else handle,
            max_batch_size,
            max_wait_ms,
            max_concurrency=max_concurrency,
            max_pending=max_batch_size + 1 if is_bounded else None,
        ) as batcher:
            yield submit

    return adapter


one_at_a_time = _with(max_concurrency=1)
two_at_a_time = _with(max_concurrency=2)
bounded = _with(is_bounded=True)
on_threads = _with(is_blocking=True)
all_options = _with(max_concurrency=1, is_bounded=True, is_blocking=True)


@declare(weights="sum", keys=True)
@asynccontextmanager
async def budget_and_keys(max_batch_size, max_wait_ms, emit, max_batch_weight, **options):
    async with AsyncBatcher(
        emit,
        max_batch_size,
        max_wait_ms,
        max_batch_weight=max_batch_weight,
        weight=attrgetter("weight"),
        key=attrgetter("key"),
        **options,
    ) as batcher:
        yield batcher.submit


budget_and_keys_one_at_a_time = partial(budget_and_keys, max_concurrency=1)
