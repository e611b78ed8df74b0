"""Segment's `Client`, whose consumer calls `emit` in place of the HTTP request."""

import atexit
from contextlib import contextmanager

from segment.analytics import Client

from batching_conformance import Unsupported, declare


@declare(timer="periodic")
@contextmanager
def adapter(max_batch_size, max_wait_ms, emit):
    if max_wait_ms == 0:
        raise Unsupported("Segment reads its queue only during the interval")
    client = Client(
        "example",
        "http://in-memory.invalid",
        upload_size=max_batch_size,
        upload_interval=max_wait_ms / 1000,
    )
    atexit.unregister(client.join)
    [consumer] = client.consumers
    consumer.request = lambda batch: emit([message["event"] for message in batch])

    def submit(item):
        client.track("user", event=item)

    yield submit
    client.shutdown()
