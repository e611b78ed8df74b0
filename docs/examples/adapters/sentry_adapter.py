"""Sentry's `LogBatcher`, with no client and so no transport."""

from contextlib import contextmanager

from sentry_sdk._log_batcher import LogBatcher

from batching_conformance import declare

LOG = {"severity_number": 9, "severity_text": "info", "time_unix_nano": 0}


# Each tick is longer by a random time of up to a second.
@declare(timer="periodic", tolerance_ms=1000)
@contextmanager
def adapter(max_batch_size, max_wait_ms, emit):
    def capture(envelope):
        emit([log["body"] for log in envelope.items[0].payload.json["items"]])

    batcher = LogBatcher(capture, record_lost_func=print)
    batcher.MAX_BEFORE_FLUSH = max_batch_size
    batcher.FLUSH_WAIT_TIME = max_wait_ms / 1000
    batcher.MAX_BEFORE_DROP = 1_000_000  # A full queue drops logs, by design.
    yield lambda item: batcher.add({**LOG, "body": item, "attributes": {}})
    batcher.flush()
    batcher.kill()
