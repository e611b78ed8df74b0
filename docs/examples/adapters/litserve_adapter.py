"""LitServe's `BatchedLoop` on a thread. The server would run it in a process of its own."""

import threading
import time
from concurrent.futures import Future
from contextlib import contextmanager
from queue import Queue
from types import SimpleNamespace

from litserve import LitAPI
from litserve.callbacks import CallbackRunner
from litserve.loops.base import _SENTINEL_VALUE
from litserve.loops.simple_loops import BatchedLoop
from litserve.utils import LitAPIStatus

from batching_conformance import Unsupported, declare


def answer(response, consumer_id):
    """A request's future serves as its ID."""
    future, (result, status, *_) = response
    if status == LitAPIStatus.OK:
        future.set_result(result)
    else:
        future.set_exception(RuntimeError("the worker answered with an error"))


@declare(timer="periodic")
@contextmanager
def adapter(max_batch_size, max_wait_ms, emit):
    if max_batch_size == 1:
        raise Unsupported("LitServe runs another loop at a size of 1")

    class API(LitAPI):
        def predict(self, items):
            return emit(items)

    api = API(max_batch_size=max_batch_size, batch_timeout=max_wait_ms / 1000)
    api.request_timeout = False
    api.pre_setup()
    requests, transport = Queue(), SimpleNamespace(send=answer)
    worker = threading.Thread(
        target=BatchedLoop().run_batched_loop,
        args=(api, requests, transport, CallbackRunner()),
        daemon=True,
    )
    worker.start()

    def submit(item):
        future = Future()
        requests.put((0, future, time.monotonic(), item))
        return future.result()

    yield submit
    requests.put(_SENTINEL_VALUE)
    worker.join()
