"""What the asyncio and the threaded batchers have in common."""

import asyncio
import threading
from concurrent.futures import Future
from dataclasses import dataclass, field

STOP = object()
ALL_BUT_MERGE = ("backlog", "steady-clock")


@dataclass(eq=False)
class Request:
    item: object
    arrived: float
    answer: Future = field(default_factory=Future)


def items_of(batch):
    return [request.item for request in batch]


def still_wanted(batch):
    return [request for request in batch if not request.answer.done()]


def refuse():
    # Imported late, to keep this module cheap to import.
    from batching_conformance import Rejected

    raise Rejected("too busy")


class LoopThread:
    """An event loop on a thread of its own."""

    def __init__(self):
        self.loop = asyncio.new_event_loop()
        self.thread = threading.Thread(target=self.loop.run_forever, daemon=True)
        self.thread.start()

    def run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self.loop)

    def build(self, factory, *args):
        async def on_loop():
            return factory(*args)

        return self.run(on_loop())

    async def drain(self):
        if others := asyncio.all_tasks() - {asyncio.current_task()}:
            await asyncio.wait(others)
        await self.loop.shutdown_default_executor()

    def stop(self):
        self.run(self.drain()).result()
        self.loop.call_soon_threadsafe(self.loop.stop)
        self.thread.join()
        self.loop.close()


class BatcherClosedError(RuntimeError):
    """The batcher takes no more requests."""
