"""The reference asyncio batcher: the reference scheduler, with a timer and answers."""

import asyncio
import contextvars
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Generic, Self, TypeVar

from batching_reference._scheduler import BatchScheduler

Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass(frozen=True)
class _Request(Generic[Item, Result]):
    item: Item
    answer: asyncio.Future[Result]


class AsyncBatcher(Generic[Item, Result]):
    """Gathers concurrent calls of :meth:`submit` into calls of one handler.

    ``await handler(items)`` must give one result per item, in order. A batch leaves when it is
    full, or when its oldest request has waited ``max_wait_ms``. Each runs in a task of its own, so
    a slow batch delays no other; to limit how many run at once, hold a semaphore in the handler.

    A batcher belongs to the event loop that first uses it, and is not thread-safe.
    """

    def __init__(
        self,
        handler: Callable[[list[Item]], Awaitable[Iterable[Result]]],
        max_batch_size: int,
        max_wait_ms: float,
    ) -> None:
        if not callable(handler):
            raise TypeError(f"handler must be an async callable that takes a list, not {handler!r}")
        self._handler = handler
        self._scheduler: BatchScheduler[_Request[Item, Result]] = BatchScheduler(
            max_batch_size, max_wait_ms, now_ms=lambda: self._own_loop().time() * 1000
        )
        # A batch serves many callers, so it must not inherit the context variables of one.
        self._context = contextvars.copy_context()
        self._loop: asyncio.AbstractEventLoop | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._running: set[asyncio.Task[None]] = set()
        self._closed = False

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self.aclose()

    async def submit(self, item: Item) -> Result:
        """Return the handler's result for ``item``, or raise the error of its batch.

        If the caller is cancelled before the handler starts, the handler never sees ``item``.
        """
        if self._closed:
            raise RuntimeError("cannot submit to an AsyncBatcher that is closed")
        loop = self._own_loop()
        answer: asyncio.Future[Result] = loop.create_future()
        self._dispatch(self._scheduler.add(_Request(item, answer)))
        deadline_ms = self._scheduler.deadline_ms
        if deadline_ms is not None and self._timer is None:
            # The timer has the last word. Asking flush_due could get a "not yet": a loop may fire
            # a hair early, and milliseconds do not survive the trip through float seconds.
            self._timer = loop.call_at(deadline_ms / 1000, self._flush)
        return await answer

    async def aclose(self) -> None:
        """Refuse new requests, send off those that are pending, and wait for all handlers.

        If this call is cancelled the handlers run on, and it may be made again.
        """
        self._own_loop()
        self._closed = True
        self._flush()
        # A handler that closes its own batcher must not wait for itself.
        if others := self._running - {asyncio.current_task()}:
            await asyncio.wait(others)

    def _own_loop(self) -> asyncio.AbstractEventLoop:
        loop = asyncio.get_running_loop()
        if self._loop is None:
            self._loop = loop
        elif self._loop is not loop:
            raise RuntimeError("this AsyncBatcher belongs to another event loop")
        return loop

    def _flush(self) -> None:
        self._dispatch(self._scheduler.flush_all())

    def _dispatch(self, batch: list[_Request[Item, Result]] | None) -> None:
        if batch is None:
            return
        if self._timer is not None:
            self._timer.cancel()
            self._timer = None
        task = asyncio.create_task(self._answer(batch), context=self._context.copy())
        self._running.add(task)
        # Not try/finally in the task, which would miss a cancellation before its first step.
        task.add_done_callback(partial(self._finish, batch))

    async def _answer(self, batch: list[_Request[Item, Result]]) -> None:
        wanted = [request for request in batch if not request.answer.done()]
        if not wanted:
            return
        results = list(await self._handler([request.item for request in wanted]))
        if len(results) != len(wanted):
            raise ValueError(
                f"the handler must return one result per item: {len(wanted)}, not {len(results)}"
            )
        for request, result in zip(wanted, results, strict=True):
            if not request.answer.done():
                request.answer.set_result(result)

    def _finish(self, batch: list[_Request[Item, Result]], task: asyncio.Task[None]) -> None:
        self._running.discard(task)
        # A CancelledError would tell the callers, wrongly, that they were cancelled themselves.
        error = RuntimeError("the handler was cancelled") if task.cancelled() else task.exception()
        if error is None:
            return
        for request in batch:
            if not request.answer.done():
                request.answer.set_exception(error)
