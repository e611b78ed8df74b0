"""Ray's `serve.batch`, with no cluster. Its task cannot be stopped, and ends with the loop.

A request's key is its multiplexed model.
"""

import math
from contextlib import asynccontextmanager
from types import SimpleNamespace
from unittest.mock import patch

from ray import serve

from batching_conformance import declare

# Ray asks the replica for its request limit, only to warn if that is below the batch size.
REPLICA = SimpleNamespace(_deployment_config=SimpleNamespace(max_ongoing_requests=math.inf))


@declare(keys=True)
@asynccontextmanager
async def adapter(max_batch_size, max_wait_ms, emit):
    @serve.batch(max_batch_size=max_batch_size, batch_wait_timeout_s=max_wait_ms / 1000)
    async def predict(items):
        return await emit(items)

    async def submit(item):
        serve.context._set_request_context(multiplexed_model_id=item.key)
        return await predict(item)

    with patch.object(serve, "get_replica_context", lambda: REPLICA):
        yield submit
