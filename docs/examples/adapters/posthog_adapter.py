"""PostHog's `Client`, whose consumer calls `emit` in place of the HTTP request."""

from contextlib import contextmanager

from posthog import Client
from posthog.utils import system_context

from batching_conformance import Unsupported, declare

# The first call starts a process, which virtual time cannot follow. Its answer is kept.
system_context()


@declare(timer="periodic")
@contextmanager
def adapter(max_batch_size, max_wait_ms, emit):
    if max_wait_ms == 0:
        raise Unsupported("PostHog reads its queue only during the interval")
    client = Client(
        "phc_example",
        "http://in-memory.invalid",
        flush_at=max_batch_size,
        flush_interval=max_wait_ms / 1000,
    )
    [consumer] = client.consumers
    consumer.request = lambda batch: emit([event["properties"]["id"] for event in batch])

    def submit(item):
        client.capture("example", distinct_id="user", properties={"id": item})

    yield submit
    client.shutdown()
