"""The ``emit`` of an asyncio adapter: an async function that records its batch when it is called.

A real ``async def`` would record the batch only once awaited, and warn a batcher that answers
nobody and so never awaits it.
"""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any


class Handling(asyncio.Future[Any]):
    """One call of the handler. It is a coroutine too, so that a task can be made of it."""

    def __init__(
        self, loop: asyncio.AbstractEventLoop, outcome: object, seconds_left: Callable[[], float]
    ) -> None:
        super().__init__(loop=loop)
        self._outcome, self._seconds_left = outcome, seconds_left
        self._coroutine: Coroutine[Any, Any, Any] | None = None

    def finish(self) -> None:
        if self.done():
            return
        if isinstance(self._outcome, Exception):
            self.set_exception(self._outcome)
            self.exception()  # The batcher is free to ignore it, so don't let asyncio log that.
        else:
            self.set_result(self._outcome)

    def send(self, value: None) -> Any:
        return self._started().send(value)

    def throw(self, *error: Any) -> Any:
        self.cancel()
        return self._started().throw(*error)

    def close(self) -> None:
        if self._coroutine is not None:
            self._coroutine.close()

    def _started(self) -> Coroutine[Any, Any, Any]:
        """Made only on demand, since a coroutine that is never run gives a warning."""
        if self._coroutine is None:
            self._coroutine = self._on_any_loop()
        return self._coroutine

    async def _on_any_loop(self) -> Any:
        """On a thread, ``asyncio.run(emit(items))`` makes its loop only after the call."""
        if asyncio.get_running_loop() is self.get_loop():
            return await self
        await asyncio.sleep(self._seconds_left())
        if isinstance(self._outcome, Exception):
            raise self._outcome
        return self._outcome


async def emit(items: Any) -> Any:
    """Never called: `AsyncEmit` only takes its name and its code."""


class AsyncEmit:
    """It has the attributes by which ``inspect.iscoroutinefunction`` knows an async function."""

    def __init__(self, start: Callable[[Any], Handling], blocking: Callable[[Any], Any]) -> None:
        self._start, self.blocking = start, blocking
        for name in ("name", "qualname", "code", "defaults", "kwdefaults", "annotations"):
            setattr(self, f"__{name}__", getattr(emit, f"__{name}__"))

    def __call__(self, items: Any) -> Handling:
        return self._start(items)
