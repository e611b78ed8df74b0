"""Calling a batcher's handler in the right place: on the event loop, or on a thread."""

import asyncio
import contextvars
import inspect
import sys
from collections.abc import Awaitable, Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Generic, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
Handler = Callable[[list[Item]], Awaitable[Iterable[Result]] | Iterable[Result]]

_FUTURE_MAKERS = {"create_future", "create_task", "ensure_future", "run_in_executor", "wrap_future"}
# What asyncio says to a thread that asks for the loop. It has no error class for that.
_NO_LOOP_HERE = ("no running event loop", "There is no current event loop", "Non-thread-safe")


class HandlerCalls(Generic[Item, Result]):
    """Calls a handler that gives an awaitable on the loop, and any other on a thread.

    Only a call can tell a blocking function from one such as ``lambda items: predict(items)``,
    where ``predict`` is async. So a plain function begins on a thread, unless it visibly needs the
    loop, and what it returns decides where later calls go.
    """

    def __init__(self, handler: Handler[Item, Result], most_at_once: float) -> None:
        if not callable(handler):
            raise TypeError(f"handler must be a callable that takes a list, not {handler!r}")
        self._handler = handler
        self._is_on_loop = _needs_loop(handler)
        # Not the loop's pool, whose few threads would be a hidden limit. None starts until needed.
        self._pool = ThreadPoolExecutor(int(min(most_at_once, sys.maxsize)), "AsyncBatcher")
        # One for each call that has not yet begun to await its results, oldest first.
        self._starting: list[asyncio.Event] = []

    async def call(self, items: list[Item]) -> list[Result]:
        if self._is_on_loop and not self._starting:
            outcome = self._handler(items)
        else:
            outcome = await self._start(items)
        self._is_on_loop = inspect.isawaitable(outcome)
        return list(await outcome if inspect.isawaitable(outcome) else outcome)

    def close(self) -> None:
        """Let the threads end. No call may follow."""
        self._pool.shutdown(wait=False)

    async def _start(self, items: list[Item]) -> Awaitable[Iterable[Result]] | Iterable[Result]:
        started = asyncio.Event()
        self._starting.append(started)
        try:
            outcome = None
            if not self._is_on_loop:
                job = partial(contextvars.copy_context().run, self._on_thread, items)
                outcome = await asyncio.get_running_loop().run_in_executor(self._pool, job)
            if isinstance(outcome, list):
                return outcome
            # Threads finish in any order, but async handlers must begin in the batches' order.
            while self._starting[0] is not started:
                await self._starting[0].wait()
            return self._handler(items) if outcome is None else outcome
        finally:
            self._starting.remove(started)
            started.set()

    def _on_thread(self, items: list[Item]) -> Awaitable[Iterable[Result]] | list[Result] | None:
        """None means that the handler asked for the loop, and has to be called there."""
        try:
            outcome = self._handler(items.copy())
            # A generator does its work as it is read, so read it here.
            return outcome if inspect.isawaitable(outcome) else list(outcome)
        except StopIteration as error:
            # No future can carry this one, and the callers would hang.
            raise RuntimeError("the handler raised StopIteration") from error
        except RuntimeError as error:
            if str(error).startswith(_NO_LOOP_HERE):
                return None
            raise


def _needs_loop(handler: object) -> bool:
    """Whether it is ``async def``, or its own code makes a future or a task."""
    while isinstance(handler, partial):
        handler = handler.func
    for function in (handler, type(handler).__call__):
        names = set(getattr(getattr(function, "__code__", None), "co_names", ()))
        makes_future = names & _FUTURE_MAKERS or names >= {"asyncio", "gather"}
        if makes_future or inspect.iscoroutinefunction(function):
            return True
    return False
