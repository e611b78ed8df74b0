"""Infinity's `BatchHandler`, with no server. Callers await, and the model runs on a thread."""

import os
from contextlib import asynccontextmanager
from types import SimpleNamespace

from batching_conformance import declare

os.environ["DO_NOT_TRACK"] = "1"  # Importing the package reads it.

from infinity_emb.inference.batch_handler import BatchHandler


def as_vectors(results):
    return [[result] for result in results]


@declare(timer="adaptive")
@asynccontextmanager
async def adapter(max_batch_size, max_wait_ms, emit):
    model = SimpleNamespace(
        capabilities={"embed"}, encode_pre=list, encode_core=emit.blocking, encode_post=as_vectors
    )
    handler = BatchHandler([model], max_batch_size, batch_delay=max_wait_ms / 1000)

    async def submit(item):
        [[result]], _ = await handler.embed([item])
        return result

    await handler.spawn()
    yield submit
    await handler.shutdown()
