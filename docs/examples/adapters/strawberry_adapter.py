"""Strawberry's `DataLoader`. It sends what one turn of the loop has gathered."""

from contextlib import asynccontextmanager

from strawberry.dataloader import DataLoader

from batching_conformance import declare


@declare(timer="none")
@asynccontextmanager
async def adapter(max_batch_size, max_wait_ms, emit):
    # With the cache, a repeated key would be loaded once.
    yield DataLoader(emit, max_batch_size, cache=False).load
