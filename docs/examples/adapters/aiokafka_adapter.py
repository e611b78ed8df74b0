"""aiokafka's accumulator and sender, with a broker in memory. A request's key is its topic.

Kafka limits a batch in bytes alone. So all records have one size, and the limit fits just
`max_batch_size` of them.
"""

import asyncio
from contextlib import asynccontextmanager
from types import SimpleNamespace

from aiokafka.errors import NoError, UnknownError
from aiokafka.producer.message_accumulator import MessageAccumulator
from aiokafka.producer.sender import Sender
from aiokafka.record.memory_records import MemoryRecords
from aiokafka.structs import TopicPartition

from batching_conformance import declare

BATCH_HEADER_BYTES = 61
VALUE_BYTES = 100
RECORD_BYTES = VALUE_BYTES + 10  # One byte less for the first 64, which frees no room for another.
TIMEOUT_MS = 86_400_000


class Broker:
    """The only node. Its log holds the handler's results, so an offset stands for one."""

    def __init__(self, handler):
        self.handler, self.log = handler, []

    def leader_for_partition(self, partition):
        return 0

    async def send(self, node, request):
        appends = [self.append(topic, data) for topic, [(_, data)] in request._topics]
        return SimpleNamespace(API_VERSION=0, topics=await asyncio.gather(*appends))

    async def append(self, topic, data):
        records = MemoryRecords(bytes(data)).next_batch()
        items = [record.value.decode().rstrip() for record in records]
        try:
            results = await self.handler(items)
        except Exception:
            results = []
        if len(results) != len(items):
            return topic, [(0, UnknownError.errno, -1)]
        offset = len(self.log)
        self.log += results
        return topic, [(0, NoError.errno, offset)]


@declare(full_batch_waits=True, keys=True)
@asynccontextmanager
async def adapter(max_batch_size, max_wait_ms, emit):
    broker = Broker(emit)
    limit = max_batch_size * RECORD_BYTES + BATCH_HEADER_BYTES
    accumulator = MessageAccumulator(broker, limit, 0, TIMEOUT_MS / 1000, linger_ms=max_wait_ms)
    sender = Sender(
        broker,
        acks=1,
        txn_manager=None,
        message_accumulator=accumulator,
        retry_backoff_ms=100,
        request_timeout_ms=TIMEOUT_MS,
    )

    async def submit(item):
        partition, value = TopicPartition(item.key, 0), item.encode().ljust(VALUE_BYTES)
        delivery = await accumulator.add_message(
            partition, None, value, TIMEOUT_MS / 1000, timestamp_ms=0
        )
        metadata = await delivery
        return broker.log[metadata.offset]

    await sender.start()
    yield submit
    await accumulator.close()
    await sender.close()
