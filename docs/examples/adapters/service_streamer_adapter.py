"""service-streamer's `ThreadedStreamer`, which needs no Redis."""

from contextlib import contextmanager

from service_streamer import ThreadedStreamer, service_streamer

# It gives up on its worker after a fixed 20 s, and some of the gate's waits are longer.
service_streamer.WORKER_TIMEOUT = None


@contextmanager
def adapter(max_batch_size, max_wait_ms, emit):
    streamer = ThreadedStreamer(emit, batch_size=max_batch_size, max_latency=max_wait_ms / 1000)
    yield lambda item: streamer.predict([item])[0]
    streamer.destroy_workers()
