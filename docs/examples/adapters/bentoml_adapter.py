"""BentoML's `CorkDispatcher`, with no server. Where that would answer 503, this raises `Rejected`.

It has no wait limit. The nearest thing is `max_latency_in_ms`, after which it sheds a request.
"""

import os
from contextlib import asynccontextmanager

from bentoml._internal.marshal.dispatcher import CorkDispatcher

from batching_conformance import Rejected, Unsupported, declare

os.environ["BENTOML_DO_NOT_TRACK"] = "true"


def shed():
    raise Rejected("process is overloaded")


@declare(timer="adaptive", full_batch_waits=True, tolerance_ms=1)
@asynccontextmanager
async def adapter(max_batch_size, max_wait_ms, emit):
    if max_wait_ms == 0:
        raise Unsupported("BentoML needs a latency above 0")
    dispatcher = CorkDispatcher(
        max_wait_ms, max_batch_size, fallback=shed, get_batch_size=lambda item: 1
    )

    @dispatcher
    async def submit(items):
        return await emit(items)

    yield submit
    dispatcher.shutdown()
