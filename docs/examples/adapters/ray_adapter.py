"""Ray's `serve.batch`, with no cluster. Its task cannot be stopped, and ends with the loop."""

import math
from contextlib import asynccontextmanager
from types import SimpleNamespace
from unittest.mock import patch

from ray import serve

# Ray asks the replica for its request limit, only to warn if that is below the batch size.
REPLICA = SimpleNamespace(_deployment_config=SimpleNamespace(max_ongoing_requests=math.inf))


@asynccontextmanager
async def adapter(max_batch_size, max_wait_ms, emit):
    @serve.batch(max_batch_size=max_batch_size, batch_wait_timeout_s=max_wait_ms / 1000)
    async def submit(items):
        return await emit(items)

    with patch.object(serve, "get_replica_context", lambda: REPLICA):
        yield submit
