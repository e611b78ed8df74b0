"""Google Pub/Sub's publisher, on a transport that has no channel and no credentials to look up.

A request's weight is its size on the wire, in hundreds of bytes.
"""

from contextlib import contextmanager

from google.api_core.exceptions import InvalidArgument
from google.auth.credentials import AnonymousCredentials
from google.cloud.pubsub_v1 import PublisherClient
from google.cloud.pubsub_v1.types import BatchSettings, PublishRequest, PublishResponse
from google.pubsub_v1.services.publisher.transports import PublisherTransport

from batching_conformance import declare

TOPIC = "projects/example/topics/example"
BYTES_PER_WEIGHT = 100


class InMemoryTransport(PublisherTransport):
    """The results of the handler stand for the server's message IDs."""

    def __init__(self, handler):
        super().__init__(host="in-memory.invalid", credentials=AnonymousCredentials())
        self.handler = handler
        self._wrapped_methods = {self.publish: self.publish}

    def publish(self, request, **options):
        try:
            ids = self.handler([message.data.decode().rstrip() for message in request.messages])
        except Exception as error:
            # The client expects only its own errors from a transport.
            raise InvalidArgument(str(error)) from error
        return PublishResponse(message_ids=ids)


def wire_size(**fields):
    return PublishRequest.pb()(**fields).ByteSize()


def padded(item):
    size = item.weight * BYTES_PER_WEIGHT
    data = item.encode().ljust(size)
    while wire_size(messages=[{"data": data}]) > size:
        data = data.removesuffix(b" ")
    return data


@declare(timer="adaptive", weights="sum")
@contextmanager
def adapter(max_batch_size, max_wait_ms, emit, max_batch_weight):
    client = PublisherClient(
        BatchSettings(
            max_messages=max_batch_size,
            max_latency=max_wait_ms / 1000,
            max_bytes=wire_size(topic=TOPIC) + max_batch_weight * BYTES_PER_WEIGHT,
        ),
        transport=InMemoryTransport(emit),
    )
    yield lambda item: client.publish(TOPIC, padded(item))
    client.stop()
