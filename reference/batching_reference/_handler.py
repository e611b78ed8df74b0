"""Calling a batcher's handler: telling its kind, running it on a thread, reading its results."""

import asyncio
import contextvars
import inspect
import sys
from collections.abc import Awaitable, Callable, Iterable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
Handler = Callable[[list[Item]], Awaitable[Iterable[Result]] | Iterable[Result]]

if sys.version_info >= (3, 12):
    _is_coroutine_function = inspect.iscoroutinefunction
else:
    # Before inspect had a mark for coroutine functions, asyncio had its own.
    _is_coroutine_function = asyncio.iscoroutinefunction

# These can be iterated, but would give each caller a key, a character or another's result.
_NOT_RESULTS = (Mapping, set, frozenset, str, bytes, bytearray)
# What asyncio says to a thread that asks for the loop. It has no error class for that.
_NO_LOOP_HERE = ("no running event loop", "There is no current event loop", "Non-thread-safe")


def is_async(function: object) -> bool:
    """Whether it is defined, or marked, as a coroutine function."""
    if _is_coroutine_function(function) or _is_coroutine_function(type(function).__call__):
        return True
    return isinstance(function, partial) and is_async(function.func)


def as_results(outcome: Any) -> list[Any]:
    """What a handler gave, as a list."""
    if type(outcome) is list:
        return outcome
    is_table = hasattr(outcome, "columns")  # A data frame iterates over those, not its rows.
    is_iterable = isinstance(outcome, Iterable) or hasattr(outcome, "__getitem__")
    if is_table or isinstance(outcome, _NOT_RESULTS) or not is_iterable:
        raise TypeError(
            "the handler must return a list, or another iterable, of one result per item and in "
            f"their order; it returned {type(outcome).__name__}"
        )
    return list(outcome)


class HandlerThreads:
    """The threads on which a plain handler runs. None starts until it is needed."""

    def __init__(self, handler: Handler[Any, Any], count: int) -> None:
        self._handler = handler
        # Not the loop's pool, whose few threads would be a hidden limit, and are any job's.
        self._pool = ThreadPoolExecutor(count, "AsyncBatcher")

    async def call(self, items: list[Any]) -> Awaitable[Any] | list[Any]:
        """The handler's results, or the awaitable that it returned."""
        call: Future[Awaitable[Any] | list[Any]] = Future()
        try:
            self._pool.submit(contextvars.copy_context().run, self._run, call, items)
        except RuntimeError:
            # A pool that cannot start a thread raises, but keeps the job for its next thread.
            if call.cancel():
                raise
        return await asyncio.wrap_future(call)

    def close(self) -> None:
        """Let the threads end. No call may follow."""
        self._pool.shutdown(wait=False)

    def _run(self, call: Future[Awaitable[Any] | list[Any]], items: list[Any]) -> None:
        if not call.set_running_or_notify_cancel():
            return
        try:
            outcome = self._handler(items)
            if not inspect.isawaitable(outcome):
                outcome = as_results(outcome)  # A generator does its work as it is read.
        except BaseException as error:
            call.set_exception(_for_the_callers(error))
        else:
            call.set_result(outcome)


def _for_the_callers(error: BaseException) -> BaseException:
    if isinstance(error, StopIteration):
        # No future of asyncio's can carry this one, and the callers would hang.
        message = "the handler raised StopIteration"
    elif isinstance(error, RuntimeError) and str(error).startswith(_NO_LOOP_HERE):
        message = (
            "the handler needs the event loop, but a plain function runs on a thread; "
            "define it with async def"
        )
    else:
        return error
    explained = RuntimeError(message)
    explained.__cause__ = error
    return explained
