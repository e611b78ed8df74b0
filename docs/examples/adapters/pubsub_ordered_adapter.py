"""Google Pub/Sub's publisher with ordering keys."""

from contextlib import contextmanager

from google.cloud.pubsub_v1 import PublisherClient
from google.cloud.pubsub_v1.types import BatchSettings, PublisherOptions
from pubsub_adapter import TOPIC, InMemoryTransport

from batching_conformance import declare


@declare(timer="adaptive", full_batch_waits=True, keys=True)
@contextmanager
def adapter(max_batch_size, max_wait_ms, emit):
    client = PublisherClient(
        BatchSettings(max_messages=max_batch_size, max_latency=max_wait_ms / 1000),
        PublisherOptions(enable_message_ordering=True, retry=None),
        transport=InMemoryTransport(emit),
    )
    yield lambda item: client.publish(TOPIC, item.encode(), ordering_key=item.key)
    client.stop()
