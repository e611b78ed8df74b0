"""The reference asyncio batcher."""

import asyncio
import contextvars
import math
from collections import OrderedDict
from functools import partial
from typing import Any, Generic, Self

from batching_reference._arguments import require_count, require_finite
from batching_reference._handler import Handler, HandlerCalls, Item, Result

# For each request: its answer, its item and its deadline.
_Batch = list[tuple[asyncio.Future[Result], tuple[Item, float]]]


class Overloaded(RuntimeError):
    """An `AsyncBatcher` refused a request, because it has ``max_pending`` of them already."""


class AsyncBatcher(Generic[Item, Result]):
    """Gathers concurrent calls of :meth:`submit` into calls of one handler.

    ``handler(items)`` must give one result per item, in order. It is async, or a plain function,
    which runs on a thread. A batch leaves when it is full, or when its oldest request has waited
    ``max_wait_ms``.

    At most ``max_concurrency`` batches run at once. The next is cut only when a handler is free, so
    it takes along what has come meanwhile. While ``max_pending`` requests wait for a handler,
    :meth:`submit` raises `Overloaded`. Without ``max_concurrency`` there is always a free handler,
    so the requests that are being handled count too.

    A batcher belongs to the event loop that first uses it, and is not thread-safe.
    """

    def __init__(
        self,
        handler: Handler[Item, Result],
        max_batch_size: int,
        max_wait_ms: float,
        *,
        max_concurrency: int | None = None,
        max_pending: int | None = None,
    ) -> None:
        self._max_batch_size = require_count("max_batch_size", max_batch_size, minimum=1)
        self._max_wait = require_finite("max_wait_ms", max_wait_ms, minimum=0) / 1000
        self._max_concurrency = _limit("max_concurrency", max_concurrency) or math.inf
        self._max_pending = _limit("max_pending", max_pending)
        self._has_limits = max_concurrency is not None or max_pending is not None
        self._handler = HandlerCalls(handler, self._max_concurrency)
        # A batch serves many callers, so it must not inherit the context variables of one.
        self._context = contextvars.copy_context()
        self._loop: asyncio.AbstractEventLoop | None = None
        self._closed = False

        # From each request's answer to its item and its deadline, oldest first.
        self._pending: OrderedDict[asyncio.Future[Result], tuple[Item, float]] = OrderedDict()
        # The timer for the oldest request, and whether it has fired.
        self._timer: asyncio.TimerHandle | None = None
        self._is_due = False
        # The handlers' tasks, those of them that wait in aclose(), and how many requests they have.
        self._running: set[asyncio.Task[Any]] = set()
        self._closing: set[asyncio.Task[Any]] = set()
        self._being_handled = 0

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
        loop = asyncio.get_running_loop()
        if loop is not self._loop:
            self._own_loop()
        if self._max_pending is not None:
            self._require_room(self._max_pending)
        answer: asyncio.Future[Result] = loop.create_future()
        self._pending[answer] = item, loop.time() + self._max_wait
        count = len(self._pending)
        if count == 1 or count == self._max_batch_size:
            self._dispatch()
        try:
            return await answer
        except asyncio.CancelledError:
            self._withdraw(answer)
            raise

    async def aclose(self) -> None:
        """Refuse new requests, send off those that are pending, and wait for all handlers.

        If this call is cancelled the handlers run on, and it may be made again. A handler that
        makes it waits only for the other handlers that are running and not closing too.
        """
        self._own_loop()
        self._closed = True
        self._dispatch()
        task = asyncio.current_task()
        if task not in self._running:
            while self._running:
                await asyncio.wait(self._running)
            self._handler.close()
            return
        self._closing.add(task)
        try:
            if others := self._running - self._closing:
                await asyncio.wait(others)
        finally:
            self._closing.remove(task)

    def _own_loop(self) -> asyncio.AbstractEventLoop:
        loop = asyncio.get_running_loop()
        if self._loop is None:
            self._loop = loop
        elif self._loop is not loop:
            raise RuntimeError("this AsyncBatcher belongs to another event loop")
        return loop

    def _require_room(self, limit: int) -> None:
        count = len(self._pending)
        if self._max_concurrency == math.inf:
            count += self._being_handled
        if count >= limit:
            raise Overloaded(f"the batcher has reached its limit of max_pending={limit} requests")

    def _withdraw(self, answer: asyncio.Future[Result]) -> None:
        """Give a cancelled request's place to others. With no limits, nobody needs it."""
        if not self._has_limits or answer not in self._pending:
            return
        if answer is next(iter(self._pending)):
            self._reset_timer()
        del self._pending[answer]
        self._dispatch()

    def _dispatch(self) -> None:
        """Start each batch that is ready and has a free handler. Set the timer for the rest."""
        while self._is_ready() and len(self._running) < self._max_concurrency:
            self._reset_timer()
            batch = self._cut()
            task = asyncio.create_task(self._answer(batch), context=self._context.copy())
            self._running.add(task)
            # A `finally` in the task would miss a cancellation before its first step.
            task.add_done_callback(partial(self._finish, batch))
        if self._pending and self._timer is None and not self._is_ready():
            _, deadline = next(iter(self._pending.values()))
            self._timer = self._own_loop().call_at(deadline, self._on_deadline)

    def _is_ready(self) -> bool:
        count = len(self._pending)
        return count >= self._max_batch_size or (count > 0 and (self._is_due or self._closed))

    def _on_deadline(self) -> None:
        # Don't ask the clock again: a loop may fire a hair early.
        self._is_due = True
        self._dispatch()

    def _reset_timer(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
        self._timer, self._is_due = None, False

    def _cut(self) -> _Batch[Result, Item]:
        count = min(len(self._pending), self._max_batch_size)
        self._being_handled += count
        return [self._pending.popitem(False) for _ in range(count)]

    async def _answer(self, batch: _Batch[Result, Item]) -> None:
        # An eager task gets here before create_task has returned it.
        if task := asyncio.current_task():
            self._running.add(task)
        wanted = [request for request in batch if not request[0].done()]
        if not wanted:
            return
        results = await self._handler.call([item for _, (item, _) in wanted])
        if len(results) != len(wanted):
            raise ValueError(
                f"the handler must return one result per item: {len(wanted)}, not {len(results)}"
            )
        for (answer, _), result in zip(wanted, results, strict=True):
            if not answer.done():
                answer.set_result(result)
        # The callers wake before _finish runs, and must find room for their next requests.
        self._being_handled -= len(batch)
        batch.clear()

    def _finish(self, batch: _Batch[Result, Item], task: asyncio.Task[None]) -> None:
        self._running.remove(task)
        self._being_handled -= len(batch)
        # A CancelledError would tell the callers, wrongly, that they were cancelled themselves.
        error = RuntimeError("the handler was cancelled") if task.cancelled() else task.exception()
        if error is not None:
            for answer, _ in batch:
                if not answer.done():
                    answer.set_exception(error)
        self._dispatch()


def _limit(name: str, value: int | None) -> int | None:
    return None if value is None else require_count(name, value, minimum=1)
