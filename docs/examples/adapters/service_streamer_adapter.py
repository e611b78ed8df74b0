"""service-streamer's `ThreadedStreamer`, which needs no Redis."""

from contextlib import contextmanager

from service_streamer import ThreadedStreamer

from batching_conformance import declare


@declare(timer="adaptive", tolerance_ms=1)
@contextmanager
def adapter(max_batch_size, max_wait_ms, emit):
    streamer = ThreadedStreamer(emit, batch_size=max_batch_size, max_latency=max_wait_ms / 1000)
    yield lambda item: streamer.predict([item])[0]
    streamer.destroy_workers()
