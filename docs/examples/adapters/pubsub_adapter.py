"""Google Pub/Sub's publisher, on a transport that has no channel and no credentials to look up."""

from contextlib import contextmanager

from google.api_core.exceptions import InvalidArgument
from google.auth.credentials import AnonymousCredentials
from google.cloud.pubsub_v1 import PublisherClient
from google.cloud.pubsub_v1.types import BatchSettings, PublisherOptions, PublishResponse
from google.pubsub_v1.services.publisher.transports import PublisherTransport


class InMemoryTransport(PublisherTransport):
    """The results of the handler stand for the server's message IDs."""

    def __init__(self, handler):
        super().__init__(host="in-memory.invalid", credentials=AnonymousCredentials())
        self.handler = handler
        self._wrapped_methods = {self.publish: self.publish}

    def publish(self, request, **options):
        try:
            ids = self.handler([message.data.decode() for message in request.messages])
        except Exception as error:
            # The client expects only its own errors from a transport.
            raise InvalidArgument(str(error)) from error
        return PublishResponse(message_ids=ids)


@contextmanager
def adapter(max_batch_size, max_wait_ms, emit):
    client = PublisherClient(
        BatchSettings(max_messages=max_batch_size, max_latency=max_wait_ms / 1000),
        PublisherOptions(enable_open_telemetry_tracing=False),
        transport=InMemoryTransport(emit),
    )
    yield lambda item: client.publish("projects/example/topics/example", item.encode())
    client.stop()
