"""Three sound asyncio batcher designs. Each class is its own adapter."""

import asyncio
import contextlib
import logging
from collections import Counter, deque
from dataclasses import dataclass
from typing import Any

from corpus.batcher_parts import BatcherClosedError

log = logging.getLogger(__name__)


@dataclass(eq=False)
class ServiceRequest:
    item: Any
    future: asyncio.Future
    deadline: float


class ServiceBatcher:
    """Accepts requests, calls the handler and answers the callers."""

    def __init__(self, max_batch_size: int, max_wait_ms: float, emit) -> None:
        self.size = max_batch_size
        self.wait_s = max_wait_ms / 1000
        self.handler = emit
        self.closed = False
        self.metrics: Counter[str] = Counter()

    async def __aenter__(self):
        self.loop = asyncio.get_running_loop()
        self.start()
        return self.submit

    async def __aexit__(self, *exc_info) -> None:
        self.closed = True
        await self.stop()

    def start(self) -> None:
        raise NotImplementedError

    async def stop(self) -> None:
        raise NotImplementedError

    def enqueue(self, request: ServiceRequest) -> None:
        raise NotImplementedError

    def accept(self, item: Any) -> asyncio.Future:
        if self.closed:
            raise BatcherClosedError
        request = ServiceRequest(item, self.loop.create_future(), self.loop.time() + self.wait_s)
        self.metrics["accepted"] += 1
        self.enqueue(request)
        return request.future

    async def submit(self, item: Any) -> Any:
        return await self.accept(item)

    async def call(self, items: list) -> list:
        return await self.handler(items)

    async def process(self, batch: list[ServiceRequest]) -> None:
        self.metrics["batches"] += 1
        try:
            results = list(await self.call([request.item for request in batch]))
            self.validate(batch, results)
        except Exception as error:
            self.fail(batch, error)
        else:
            self.resolve(batch, results)

    def validate(self, batch: list[ServiceRequest], results: list) -> None:
        if len(results) != len(batch):
            raise ValueError(f"{len(results)} results for {len(batch)} requests")

    def resolve(self, batch: list[ServiceRequest], results: list) -> None:
        for request, result in zip(batch, results, strict=False):
            if not request.future.done():
                request.future.set_result(result)

    def fail(self, batch: list[ServiceRequest], error: Exception) -> None:
        log.debug("batch of %d failed: %r", len(batch), error)
        for request in batch:
            if not request.future.done():
                request.future.set_exception(error)


class ServiceTimerBatcher(ServiceBatcher):
    """Arms a loop timer, and runs each batch in a task of its own."""

    def start(self):
        self.pending: list[ServiceRequest] = []
        self.timer: asyncio.TimerHandle | None = None
        self.tasks: set[asyncio.Task] = set()

    def enqueue(self, request):
        self.pending.append(request)
        if len(self.pending) >= self.size:
            self.flush()
        elif len(self.pending) == 1:
            self.timer = self.loop.call_later(self.wait_s, self.flush)

    def disarm(self):
        if self.timer is not None:
            self.timer.cancel()
            self.timer = None

    def flush(self):
        self.disarm()
        batch, self.pending = self.pending, []
        if batch:
            self.spawn(batch)

    def spawn(self, batch):
        task = self.loop.create_task(self.process(batch))
        self.tasks.add(task)
        task.add_done_callback(self.tasks.discard)

    async def stop(self):
        self.flush()
        await asyncio.gather(*self.tasks, return_exceptions=True)


class ServiceQueueBatcher(ServiceBatcher):
    """One worker reads a queue until it meets the end marker."""

    def start(self):
        self.queue: asyncio.Queue[ServiceRequest | None] = asyncio.Queue()
        self.finished = False
        self.worker = self.loop.create_task(self.run(), name="batch-worker")

    def enqueue(self, request):
        self.queue.put_nowait(request)

    async def run(self):
        while not self.finished and (first := await self.queue.get()) is not None:
            await self.process(await self.collect(first))

    async def next_request(self, deadline: float) -> ServiceRequest | None:
        try:
            request = self.queue.get_nowait()
        except asyncio.QueueEmpty:
            try:
                async with asyncio.timeout_at(deadline):
                    request = await self.queue.get()
            except TimeoutError:
                return None
        self.finished = request is None
        return request

    def deadline(self, batch: list[ServiceRequest]) -> float:
        return batch[0].deadline

    async def collect(self, first: ServiceRequest) -> list[ServiceRequest]:
        batch = [first]
        while len(batch) < self.size:
            request = await self.next_request(self.deadline(batch))
            if request is None:
                break
            batch.append(request)
        return batch

    async def stop(self):
        self.queue.put_nowait(None)
        await self.worker


class ServiceEventBatcher(ServiceBatcher):
    """One worker watches a deque and sleeps on an event."""

    def start(self):
        self.buffer: deque[ServiceRequest] = deque()
        self.changed = asyncio.Event()
        self.worker = self.loop.create_task(self.run())

    def enqueue(self, request):
        self.buffer.append(request)
        self.changed.set()

    async def linger(self):
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout_at(self.buffer[0].deadline):
                while len(self.buffer) < self.size and not self.closed:
                    self.changed.clear()
                    await self.changed.wait()

    def take(self) -> list[ServiceRequest]:
        return [self.buffer.popleft() for _ in range(min(self.size, len(self.buffer)))]

    async def serve(self):
        await self.process(self.take())

    async def run(self):
        while self.buffer or not self.closed:
            if self.buffer:
                await self.linger()
                await self.serve()
            else:
                self.changed.clear()
                await self.changed.wait()

    async def stop(self):
        self.changed.set()
        await self.worker
