"""Ray's `serve.batch` with a `batch_size_fn`, which takes the place of the count of requests."""

from contextlib import asynccontextmanager
from unittest.mock import patch

from ray import serve
from ray_adapter import REPLICA

from batching_conformance import declare


@declare(weights="sum")
@asynccontextmanager
async def adapter(max_batch_size, max_wait_ms, emit, max_batch_weight):
    def size(items):
        """Whichever of the two limits is nearer, on a scale that ends at their product."""
        weight = sum(item.weight for item in items)
        return max(len(items) * max_batch_weight, weight * max_batch_size)

    @serve.batch(
        max_batch_size=max_batch_size * max_batch_weight,
        batch_wait_timeout_s=max_wait_ms / 1000,
        batch_size_fn=size,
    )
    async def submit(items):
        return await emit(items)

    with patch.object(serve, "get_replica_context", lambda: REPLICA):
        yield submit
