"""watchtower's `CloudWatchLogHandler`, with a stand-in for the boto3 client.

A request's weight is its size in hundreds of bytes, and its key is its log stream.
"""

import logging
from contextlib import contextmanager
from types import SimpleNamespace

from watchtower import CloudWatchLogHandler

from batching_conformance import Unsupported, declare

BYTES_PER_WEIGHT = 100


@declare(timer="periodic", full_batch_waits=True, weights="sum", keys=True)
@contextmanager
def adapter(max_batch_size, max_wait_ms, emit, max_batch_weight):
    if max_wait_ms == 0:
        raise Unsupported("watchtower spins at an interval of 0")

    def put_log_events(logEvents, **request):
        emit([event["message"].rstrip() for event in logEvents])
        return {}

    handler = CloudWatchLogHandler(
        boto3_client=SimpleNamespace(put_log_events=put_log_events),
        create_log_group=False,
        log_stream_name="{logger_name}",
        send_interval=max_wait_ms / 1000,
        max_batch_count=max_batch_size,
        max_batch_size=max_batch_weight * BYTES_PER_WEIGHT,
    )

    def submit(item):
        text = item.ljust(item.weight * BYTES_PER_WEIGHT - handler.EXTRA_MSG_PAYLOAD_SIZE)
        handler.handle(logging.makeLogRecord({"name": item.key, "msg": text}))

    yield submit
    handler.close()
