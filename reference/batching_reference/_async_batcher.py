"""The reference asyncio batcher."""

import asyncio
import contextvars
import math
import numbers
from collections import OrderedDict
from collections.abc import Callable, Hashable
from functools import partial
from typing import Any, Generic, Self

from batching_reference._arguments import require_count, require_finite
from batching_reference._handler import Handler, HandlerThreads, Item, Result, as_results, is_async
from batching_reference._key_queue import Batch, KeyQueue


class Overloaded(RuntimeError):
    """An `AsyncBatcher` refused a request, because it has ``max_pending`` of them already."""


class AsyncBatcher(Generic[Item, Result]):
    """Gathers concurrent calls of :meth:`submit` into calls of one handler.

    ``handler(items)`` must give one result per item, in order. An ``async def`` runs on the event
    loop. Any other handler runs on a thread, and an awaitable that it returns is awaited on the
    loop. A batch leaves when it is full, or when its oldest request has waited ``max_wait_ms``.

    At most ``max_concurrency`` batches run at once. By default there is no limit on the loop, and
    there is one thread, so a plain handler need not be thread-safe. A batch is cut only when a
    handler is free, so it takes along what has come meanwhile.

    While ``max_pending`` requests wait for a handler, :meth:`submit` raises `Overloaded`. Without
    ``max_concurrency``, the requests that are being handled count too.

    With ``max_batch_weight``, the sum of ``weight(item)`` over a batch is at most that, and a
    heavier request leaves alone. With ``key``, a batch holds only items of an equal ``key(item)``.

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
        max_batch_weight: float | None = None,
        weight: Callable[[Item], float] | None = None,
        key: Callable[[Item], Hashable] | None = None,
    ) -> None:
        if not callable(handler):
            raise TypeError(f"handler must be a callable that takes a list, not {handler!r}")
        self._handler: Callable[[list[Item]], Any] = handler
        self._max_batch_size = require_count("max_batch_size", max_batch_size, minimum=1)
        self._max_wait = require_finite("max_wait_ms", max_wait_ms, minimum=0) / 1000
        self._max_concurrency = _limit("max_concurrency", max_concurrency)
        self._max_pending = _limit("max_pending", max_pending)
        self._max_weight = _budget(max_batch_weight, weight)
        self._weight = _function_of_item("weight", weight)
        self._key = _function_of_item("key", key)

        # How many more batches may start now.
        self._free_handlers = self._max_concurrency or math.inf
        self._threads: HandlerThreads | None = None
        if not is_async(handler):
            self._free_handlers = self._max_concurrency or 1
            self._threads = HandlerThreads(handler, self._free_handlers)
        limits = (max_concurrency, max_pending, weight, key, self._threads)
        self._has_limits = any(limit is not None for limit in limits)
        # A batch serves many callers, so it must not inherit the context variables of one.
        self._context = contextvars.copy_context()
        self._loop: asyncio.AbstractEventLoop | None = None
        self._closed = False

        self._queues: dict[Hashable, KeyQueue] = {}
        # Those with a batch that only waits for a handler. They take turns, so that none starves.
        self._ready: OrderedDict[KeyQueue, None] = OrderedDict()
        self._pending = self._being_handled = 0
        # The handlers' tasks, those that wait in aclose(), and those that have left their thread.
        self._running: set[asyncio.Task[Any]] = set()
        self._closing: set[asyncio.Task[Any]] = set()
        self._off_thread: set[asyncio.Task[Any]] = set()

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
        # The user's functions come first, so that an error in one changes nothing.
        weight = 0 if self._weight is None else self._checked_weight(self._weight(item))
        key = None if self._key is None else self._key(item)
        queue = self._queues.get(key)
        if queue is None:
            queue = self._queues[key] = KeyQueue(key)

        answer: asyncio.Future[Result] = asyncio.Future(loop=loop)
        queue.requests[answer] = item, loop.time() + self._max_wait, weight
        self._pending += 1
        count = len(queue.requests)
        if weight:
            queue.weight += weight
        if weight or count == 1 or count == self._max_batch_size:
            self._review(queue)
            self._dispatch()
        try:
            return await answer
        except asyncio.CancelledError:
            self._withdraw(queue, answer)
            raise

    async def aclose(self) -> None:
        """Refuse new requests, send off those that are pending, and wait for all handlers.

        If this call is cancelled the handlers run on, and it may be made again. A handler that
        makes it waits only for the other handlers that are running and not closing too.
        """
        self._own_loop()
        self._closed = True
        for queue in self._queues.values():
            self._review(queue)
        self._dispatch()
        task = asyncio.current_task()
        if task not in self._running:
            while self._running:
                await asyncio.wait(self._running)
            if self._threads is not None:
                self._threads.close()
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
        count = self._pending
        if self._max_concurrency is None:
            count += self._being_handled
        if count >= limit:
            raise Overloaded(f"the batcher has reached its limit of max_pending={limit} requests")

    def _checked_weight(self, weight: Any) -> float:
        if type(weight) is not int and not isinstance(weight, numbers.Real):
            raise TypeError(f"weight(item) must be a number, not {weight!r}")
        if weight < 0 or weight != weight:  # NaN equals nothing.
            raise ValueError(f"weight(item) must be at least 0, not {weight!r}")
        # All that are too heavy count alike. A huge one would swallow the rest of a sum of floats.
        return min(_plain_number(weight), 2 * self._max_weight)

    def _withdraw(self, queue: KeyQueue, answer: asyncio.Future[Result]) -> None:
        """Give a cancelled request's place to others. With no limits, nobody needs it."""
        if self._has_limits and answer in queue.requests:
            queue.remove(answer)
            self._pending -= 1
            self._review(queue)
            self._dispatch()

    def _review(self, queue: KeyQueue) -> None:
        """After a change, a queue is dropped, or waits for a handler, or waits for its timer."""
        count = len(queue.requests)
        is_full = count >= self._max_batch_size or queue.weight >= self._max_weight
        if count and (is_full or queue.is_due or self._closed):
            self._ready[queue] = None
            return
        if queue in self._ready:
            del self._ready[queue]
        if not count and self._key is not None:
            del self._queues[queue.key]
        elif count and queue.timer is None:
            _, deadline, _ = next(iter(queue.requests.values()))
            queue.timer = self._own_loop().call_at(deadline, partial(self._on_deadline, queue))

    def _on_deadline(self, queue: KeyQueue) -> None:
        # Don't ask the clock again: a loop may fire a hair early.
        queue.is_due = True
        self._review(queue)
        self._dispatch()

    def _dispatch(self) -> None:
        """Start each batch that is ready and has a free handler."""
        assert self._loop is not None
        while self._ready and self._free_handlers:
            queue, _ = self._ready.popitem(False)
            batch = queue.cut(self._max_batch_size, self._max_weight)
            self._review(queue)
            self._pending -= len(batch)
            self._being_handled += len(batch)
            self._free_handlers -= 1
            task = self._loop.create_task(self._answer(batch), context=self._context.copy())
            self._running.add(task)
            # A `finally` in the task would miss a cancellation before its first step.
            task.add_done_callback(partial(self._finish, batch))

    async def _answer(self, batch: Batch) -> None:
        task = asyncio.current_task(self._loop)
        assert task is not None
        self._running.add(task)  # An eager task gets here before create_task has returned it.
        answers, items = [], []
        for answer, (item, _, _) in batch:
            if not answer.done():
                answers.append(answer)
                items.append(item)
        if not answers:
            return
        if self._threads is None:
            results = as_results(await self._handler(items))
        else:
            results = await self._call_on_thread(self._threads, items, task)
        if len(results) != len(answers):
            raise ValueError(
                f"the handler must return one result per item: {len(answers)}, not {len(results)}"
            )
        for answer, result in zip(answers, results, strict=True):
            if not answer.done():
                answer.set_result(result)
        # The callers wake before _finish runs, and must find room for their next requests.
        self._being_handled -= len(batch)
        batch.clear()

    async def _call_on_thread(
        self, threads: HandlerThreads, items: list[Item], task: asyncio.Task[Any]
    ) -> list[Result]:
        outcome = await threads.call(items)
        if isinstance(outcome, list):
            return outcome
        if self._max_concurrency is None:
            # The rest is on the loop, where there is no limit. So the next batch may start.
            self._off_thread.add(task)
            self._free_handlers += 1
            self._dispatch()
        return as_results(await outcome)

    def _finish(self, batch: Batch, task: asyncio.Task[None]) -> None:
        self._running.remove(task)
        if task in self._off_thread:
            self._off_thread.remove(task)
        else:
            self._free_handlers += 1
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


def _budget(max_batch_weight: float | None, weight: object) -> float:
    if max_batch_weight is None:
        if weight is not None:
            raise ValueError("weight must be given with max_batch_weight, the limit of their sum")
        return math.inf
    if require_finite("max_batch_weight", max_batch_weight) <= 0:
        raise ValueError(f"max_batch_weight must be above 0, not {max_batch_weight!r}")
    if weight is None:
        raise ValueError("max_batch_weight must be given with weight, a function of an item")
    return _plain_number(max_batch_weight)


def _function_of_item(name: str, function: Any) -> Callable[[Any], Any] | None:
    if function is not None and (not callable(function) or is_async(function)):
        raise TypeError(f"{name} must be a plain function of an item, not {function!r}")
    return function  # type: ignore[no-any-return]


def _plain_number(number: Any) -> float:
    """NumPy's numbers have a fixed width, so a sum of them can overflow."""
    if type(number) is int or isinstance(number, numbers.Integral):
        return int(number)
    return float(number)
