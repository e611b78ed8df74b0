"""Playing a scenario on an asyncio batcher. Each caller is a task."""

import asyncio
import contextlib
import inspect
from collections import deque
from collections.abc import Callable, Coroutine
from itertools import groupby
from operator import itemgetter
from typing import Any, TypeVar

from batching_conformance._contracts.timed.case import Scenario
from batching_conformance._contracts.timed.drivers.async_emit import AsyncEmit, Handling
from batching_conformance._contracts.timed.drivers.stage import Stage
from batching_conformance._contracts.timed.drivers.virtually import for_a_gate, in_virtual_time
from batching_conformance._contracts.timed.run import Run
from batching_conformance._core.runner import Driver, Heartbeat
from batching_conformance._declaration import TOLERANCE_MS
from batching_conformance._virtual.event_loop import VirtualLoop
from batching_conformance._virtual.session import Episode
from batching_conformance._virtual.world import Stuck

T = TypeVar("T")


def play(adapter: Any, scenario: Scenario, heartbeat: Heartbeat) -> Run:
    return in_virtual_time(_AsyncioStage, adapter, scenario, heartbeat)


def play_in_real_time(adapter: Any, scenario: Scenario) -> Run:
    return _AsyncioStage(adapter, scenario, None).play()


DRIVER = Driver(play, for_a_gate)


class _AsyncioStage(Stage):
    def __init__(self, adapter: Any, scenario: Scenario, episode: Episode | None) -> None:
        super().__init__(adapter, scenario, episode)
        self._loop = VirtualLoop(episode.world.clock) if episode else asyncio.SelectorEventLoop()
        self._tasks: list[asyncio.Task[Any]] = []
        self._callers: dict[int, asyncio.Task[None]] = {}
        # The events whose time has come. A batcher that blocks the loop lets them pile up.
        self._due: deque[tuple[float, str, int]] = deque()
        self._settled: asyncio.Future[None] | None = None

    def play(self) -> Run:
        self._loop.set_task_factory(self._track)
        self._loop.set_exception_handler(self._note_loop_error)
        try:
            return self._supervise()
        except Stuck:
            self.note_waiting_threads(is_stuck=True)
            return self.record(None, is_stuck=True)
        finally:
            self.allow(0)
            with contextlib.suppress(Stuck):
                self._cancel_leftovers()
            self._loop.close()

    def wake_if_settled(self) -> None:
        if self._settled is not None:
            _on_its_loop(self._settled, _resolve, self._settled)

    def _supervise(self) -> Run:
        """From outside the loop, so that a batcher cannot cancel or await the supervisor."""
        host = self._start(self._host())
        # The limit moves once the adapter has yielded.
        while not host.done() and self.now() < self.limit_ms:
            timeout = min(self.limit_ms - self.now(), self.patience_ms) * self.unit
            timer = self._loop.call_later(timeout + 1e-6, self._loop.stop)
            self._loop.run_forever()
            timer.cancel()
        error = host.result() if host.done() else None
        if not host.done():
            self.note_waiting_threads(is_stuck=True)
        elif self.phase == "leaving":
            self.end_leaving()
            self._watch_after_closing()
        for task in self._tasks:
            if task.done() and not task.cancelled() and (failure := task.exception()):
                self.note_error(failure)
        return self.record(error, is_stuck=not host.done())

    def _watch_after_closing(self) -> None:
        if isinstance(self._loop, VirtualLoop) and self._loop.has_nothing_to_wait_for():
            return
        settling = self._start(self._settle())
        while not settling.done():
            self._loop.run_forever()

    def _start(self, coroutine: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """A task that stops the loop when it is done."""
        task = self._loop.create_task(coroutine)
        task.add_done_callback(lambda _: self._loop.stop())
        return task

    async def _host(self) -> BaseException | None:
        """One task enters and leaves the context, as task groups and cancel scopes require."""
        emit = AsyncEmit(self._emit, self.emit_blocking)
        try:
            async with self.build(emit, "__aenter__", "__enter__") as submit:
                self.begin(submit)
                if step := self.scenario.clock_step:
                    self._loop.call_at(self.landmark(step[0]), self.step_wall_clock)
                # One timer an instant, since the order of timers that tie is not promised.
                for at, events in groupby(self.events(), itemgetter(0)):
                    self._loop.call_at(self.landmark(at), self._fall_due, submit, list(events))
                if self.scenario.leave_at is None:
                    await self._settle()
                    self.stop_holding()  # This closing only tidies up.
                else:
                    await self._sleep_until(self.scenario.leave_at)
                    await self._let_earlier_callers_in(self.scenario.leave_at)
                self.begin_leaving()
        except (GeneratorExit, Stuck):
            raise
        except BaseException as error:
            return error
        return None

    def _fall_due(self, submit: Any, events: list[tuple[float, str, int]]) -> None:
        is_acting = bool(self._due)
        self._due += events
        if not is_acting:
            self._act(submit, self.scenario.lag_turns)

    def _act(self, submit: Any, turns_left: int) -> None:
        while self._due and not turns_left:
            _, what, request = self._due.popleft()
            if what == "submit":
                self._callers[request] = self._loop.create_task(self._call(submit, request))
            elif request in self._callers and self._callers[request].cancel():
                self.recorder.give_up(request)
            turns_left = self.scenario.lag_turns
        if self._due:
            if self.episode:
                self.episode.world.note_progress()  # or these turns could be taken for polling
            self._loop.call_soon(self._act, submit, turns_left - 1)

    async def _let_earlier_callers_in(self, leave_at: float) -> None:
        """They are late only if the batcher has blocked the loop."""
        outcomes = self.recorder.outcomes
        for index, request in enumerate(self.scenario.requests):
            while request.at < leave_at and outcomes[index].kind == "not sent":
                await asyncio.sleep(0)

    async def _call(self, submit: Callable[[str], Any], request: int) -> None:
        try:
            answer = submit(self.recorder.send(request))
            if inspect.isawaitable(answer):
                answer = await answer
        except (GeneratorExit, Stuck):
            raise
        except BaseException as error:
            self.recorder.fail(request, error)
        else:
            self.recorder.answer(request, answer)

    def _emit(self, items: Any) -> Handling:
        """The future belongs to the caller's loop, or to ours if it runs on a plain thread."""
        self.note_emit()
        running = running_loop()
        self.emits_on_threads |= running is not self._loop
        number, duration, outcome = self.recorder.emit(items)
        until = self.now() + duration
        handling = Handling(running or self._loop, outcome, lambda: self.seconds_until(until))
        if not duration:
            handling.finish()
            return handling

        def note_end(handling: Handling) -> None:
            if handling.cancelled():
                self.recorder.note_cancelled(number)

        handling.add_done_callback(note_end)
        _on_its_loop(handling, handling.get_loop().call_at, self.landmark(until), handling.finish)
        return handling

    async def _sleep_until(self, at: float, or_settled: bool = False) -> None:
        alarm = self._loop.create_future()
        self._settled = alarm if or_settled else None
        timer = self._loop.call_at(self.landmark(at), _resolve, alarm)
        try:
            await alarm
        finally:
            timer.cancel()

    async def _settle(self) -> None:
        """Wait until all is delivered, and a while longer, for what should not come."""
        while not self.recorder.is_settled and self.now() < self.patience_ends - TOLERANCE_MS:
            await self._sleep_until(self.patience_ends, or_settled=True)
        await self._sleep_until(max(self.now(), self.last_event_ms) + self.scenario.quiet_ms)

    def _track(self, loop: Any, coroutine: Any, /, **options: Any) -> Any:
        task = asyncio.Task(coroutine, loop=loop, **options)
        self._tasks.append(task)
        return task

    def _note_loop_error(self, loop: object, context: dict[str, Any]) -> None:
        if context.get("exception") is not None:
            self.note_error(context["exception"])

    def _cancel_leftovers(self) -> None:
        """A few rounds only: a task may swallow its cancellation."""
        for _ in range(8):
            if not (leftovers := asyncio.all_tasks(self._loop)):
                return
            for task in leftovers:
                task.cancel()
            for _ in range(3):
                self._loop.call_soon(self._loop.stop)
                self._loop.run_forever()


def running_loop() -> asyncio.AbstractEventLoop | None:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None


def _on_its_loop(future: "asyncio.Future[Any]", function: Any, *arguments: object) -> None:
    loop = future.get_loop()
    if loop is running_loop():
        function(*arguments)
    elif not loop.is_closed():
        loop.call_soon_threadsafe(function, *arguments)


def _resolve(future: "asyncio.Future[None]") -> None:
    if not future.done():
        future.set_result(None)
