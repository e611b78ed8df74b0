"""influxdb-client's batching `WriteApi`, with no HTTP client. A request's key is its bucket."""

from contextlib import contextmanager
from types import SimpleNamespace

from influxdb_client import WriteApi, WriteOptions
from reactivex.scheduler import ThreadPoolScheduler

from batching_conformance import Unsupported, declare

CLIENT = SimpleNamespace(api_client=object(), default_tags=None, org="example")


@declare(timer="periodic", keys=True)
@contextmanager
def adapter(max_batch_size, max_wait_ms, emit):
    if max_wait_ms == 0:
        raise Unsupported("influxdb-client spins at an interval of 0")

    class InMemoryWriteApi(WriteApi):
        def _post_write(self, is_async, bucket, org, body, precision, **options):
            emit(body.decode().split("\n"))

    # The default scheduler is the same, but all instances share it.
    writer = ThreadPoolScheduler(max_workers=1)
    options = WriteOptions(
        batch_size=max_batch_size, flush_interval=max_wait_ms, write_scheduler=writer
    )
    with InMemoryWriteApi(CLIENT, options) as api:
        yield lambda item: api.write(item.key, record=item)
    writer.executor.shutdown()
